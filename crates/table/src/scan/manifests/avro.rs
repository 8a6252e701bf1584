//! Reads Avro container files in place.
//!
//! The `apache-avro` crate builds a tree of values for every record, which takes most of the time of planning a
//! scan. Here a caller takes the fields that it needs, and the rest are skipped. `None` means damaged input.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use apache_avro::Codec;
use bytes::Bytes;
use flate2::bufread::DeflateDecoder;
use serde_json::Value;

const MAGIC: &[u8] = b"Obj\x01";
const MARKER_BYTES: usize = 16;
const MAX_BLOCK_BYTES: u64 = 1 << 30;
/// Counted with named types written out, which could otherwise double at each level.
const MAX_SCHEMA_NODES: usize = 100_000;

/// A type, as far as its encoding goes.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Shape {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    Text,
    Fixed(usize),
    Decimal(Arc<Shape>),
    Array(Arc<Shape>),
    Map(Arc<Shape>),
    Union(Arc<[Shape]>),
    Record(Arc<[(String, Shape)]>),
}

/// A file's header, and its records in uncompressed blocks.
pub(super) struct Container {
    pub header: HashMap<String, Bytes>,
    pub shape: Shape,
    /// Each with its number of records.
    pub blocks: Vec<(usize, Bytes)>,
}

impl Container {
    pub fn read(file: &Bytes) -> Option<Self> {
        let mut input = Input(file.strip_prefix(MAGIC)?);
        let mut header = HashMap::new();
        input.items(|input| {
            header.insert(input.text()?.to_owned(), file.slice_ref(input.bytes()?));
            Some(())
        })?;
        let marker = input.fixed(MARKER_BYTES)?;
        let shape = Names::default().shape(&serde_json::from_slice(header.get("avro.schema")?).ok()?)?;
        let codec = header.get("avro.codec").map_or(Ok("null"), |name| str::from_utf8(name)).ok()?;
        let mut blocks = Vec::new();
        while !input.0.is_empty() {
            let (records, stored) = (usize::try_from(input.long()?).ok()?, input.bytes()?);
            input.fixed(MARKER_BYTES).filter(|found| *found == marker)?;
            let block = decompress(codec, file.slice_ref(stored)).filter(|block| records <= block.len())?;
            blocks.push((records, block));
        }
        Some(Self { header, shape, blocks })
    }
}

fn decompress(codec: &str, stored: Bytes) -> Option<Bytes> {
    let mut block = Vec::new();
    match codec {
        "null" => return Some(stored),
        "deflate" => {
            block.reserve(4 * stored.len());
            let read = DeflateDecoder::new(&*stored).take(MAX_BLOCK_BYTES).read_to_end(&mut block);
            read.ok().filter(|length| (*length as u64) < MAX_BLOCK_BYTES)?;
            block.shrink_to_fit();
        }
        other => {
            block.extend_from_slice(&stored);
            other.parse::<Codec>().ok()?.decompress(&mut block).ok()?;
        }
    }
    Some(block.into())
}

/// The named types met so far in a schema, each with its number of nodes.
#[derive(Default)]
struct Names {
    known: HashMap<String, (Shape, usize)>,
    nodes: usize,
}

impl Names {
    fn shape(&mut self, schema: &Value) -> Option<Shape> {
        let before = self.nodes;
        self.nodes = Some(before + 1).filter(|nodes| *nodes <= MAX_SCHEMA_NODES)?;
        let members = match schema {
            Value::String(name) => return self.named(name),
            Value::Array(options) => {
                return options
                    .iter()
                    .map(|option| self.shape(option))
                    .collect::<Option<_>>()
                    .map(Shape::Union);
            }
            other => other.as_object()?,
        };
        let mut shape = match members.get("type")?.as_str() {
            Some("record") => {
                let field =
                    |field: &Value| Some((field["name"].as_str()?.into(), self.shape(&field["type"])?));
                Shape::Record(schema["fields"].as_array()?.iter().map(field).collect::<Option<_>>()?)
            }
            Some("array") => Shape::Array(self.shape(&schema["items"])?.into()),
            Some("map") => Shape::Map(self.shape(&schema["values"])?.into()),
            Some("fixed") => Shape::Fixed(schema["size"].as_u64()?.try_into().ok()?),
            Some("enum") => Shape::Int,
            _ => self.shape(&schema["type"])?,
        };
        if schema["logicalType"] == "decimal" && matches!(shape, Shape::Bytes | Shape::Fixed(_)) {
            shape = Shape::Decimal(shape.into());
        }
        if let Some(name) = schema["name"].as_str() {
            self.known.insert(without_namespace(name).to_owned(), (shape.clone(), self.nodes - before));
        }
        Some(shape)
    }

    fn named(&mut self, name: &str) -> Option<Shape> {
        Some(match name {
            "null" => Shape::Null,
            "boolean" => Shape::Boolean,
            "int" => Shape::Int,
            "long" => Shape::Long,
            "float" => Shape::Float,
            "double" => Shape::Double,
            "bytes" => Shape::Bytes,
            "string" => Shape::Text,
            _ => {
                let (shape, nodes) = self.known.get(without_namespace(name))?;
                self.nodes = Some(self.nodes + nodes).filter(|nodes| *nodes <= MAX_SCHEMA_NODES)?;
                shape.clone()
            }
        })
    }
}

fn without_namespace(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, name)| name)
}

/// Encoded values that are still to be read.
pub(super) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    /// Avro's `int` and `long`: zigzag-coded, seven bits to a byte.
    #[inline]
    pub fn long(&mut self) -> Option<i64> {
        let zigzag = crate::varint::read(&mut self.0)?;
        Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    #[inline]
    pub fn fixed(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.long()?).ok()?;
        self.fixed(length)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    /// Has `item` read each item of an array or a map.
    #[inline]
    pub fn items(&mut self, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        loop {
            let count = self.long()?;
            if count == 0 {
                return Some(());
            }
            // A negative count is followed by the size of its block.
            if count < 0 {
                self.long()?;
            }
            let count = Some(count.unsigned_abs()).filter(|count| *count <= self.0.len() as u64)?;
            (0..count).try_for_each(|_| item(self))?;
        }
    }

    /// The shape of the next value: for a union, that of the option which it takes.
    #[inline]
    pub fn choice<'s>(&mut self, shape: &'s Shape) -> Option<&'s Shape> {
        match shape {
            Shape::Union(options) => options.get(usize::try_from(self.long()?).ok()?),
            single => Some(single),
        }
    }

    pub fn skip(&mut self, shape: &Shape) -> Option<()> {
        match shape {
            Shape::Null => Some(()),
            Shape::Boolean | Shape::Int | Shape::Long => self.long().map(drop),
            Shape::Float => self.fixed(4).map(drop),
            Shape::Double => self.fixed(8).map(drop),
            Shape::Bytes | Shape::Text => self.bytes().map(drop),
            Shape::Fixed(length) => self.fixed(*length).map(drop),
            Shape::Decimal(stored) => self.skip(stored),
            Shape::Array(item) => self.items(|input| input.skip(item)),
            Shape::Map(value) => self.items(|input| input.bytes().and_then(|_| input.skip(value))),
            Shape::Union(_) => self.choice(shape).and_then(|chosen| self.skip(chosen)),
            Shape::Record(fields) => fields.iter().try_for_each(|(_, field)| self.skip(field)),
        }
    }
}
