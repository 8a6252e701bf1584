//! A manifest's entries as they are stored, before the table's schema gives their values a meaning.
//!
//! The `iceberg` crate decodes entries by the schema and the spec in the header, and trusts them too far. It
//! finds partition values by name, so one that Avro had to rename (`a.b`, `a b`) silently reads as null. It
//! fails on a spec whose source was dropped, on format 1's `void` fields, and on bounds older than their
//! column's type. Here partition values go by position and have Avro's types, and bounds stay bytes.

use bytes::Bytes;
use iceberg::spec::{DataContentType, DataFileFormat, Literal, ManifestStatus, PrimitiveLiteral};

use super::avro::{Container, Input, Shape};
use super::header::Header;
use super::id_map::IdMap;
use crate::scan::convert::big_endian;

pub(super) struct StoredManifest {
    pub header: Header,
    pub entries: Vec<StoredEntry>,
}

pub(super) struct StoredEntry {
    pub status: ManifestStatus,
    pub snapshot_id: Option<i64>,
    pub sequence_number: Option<i64>,
    pub file_sequence_number: Option<i64>,
    pub file: StoredFile,
}

/// A data file or a delete file.
pub(in crate::scan) struct StoredFile {
    pub content: DataContentType,
    pub location: String,
    pub format: DataFileFormat,
    pub partition: Vec<Option<Literal>>,
    pub rows: u64,
    pub size: u64,
    pub column_sizes: IdMap,
    pub value_counts: IdMap,
    pub null_counts: IdMap,
    pub nan_counts: IdMap,
    pub lower_bounds: IdMap,
    pub upper_bounds: IdMap,
    pub key_metadata: Option<Vec<u8>>,
    pub split_offsets: Option<Vec<i64>>,
    pub equality_ids: Option<Vec<i32>>,
    pub sort_order_id: Option<i32>,
    pub first_row_id: Option<i64>,
    pub referenced_data_file: Option<String>,
    pub content_offset: Option<i64>,
    pub content_size: Option<i64>,
}

impl StoredManifest {
    /// The manifest and about how much memory it takes, or what is wrong with it.
    pub fn parse(file: &Bytes) -> Result<(Self, usize), &'static str> {
        let container = Container::read(file).ok_or("it is not valid Avro")?;
        let header = Header::new(&container.header).ok_or("its header is not that of a manifest")?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for (records, block) in &container.blocks {
            let mut reader = Reader { block, input: Input(block) };
            for _ in 0..*records {
                let entry = reader.entry(&container.shape);
                let fits = |entry: &StoredEntry| entry.file.partition.len() == header.partition_fields.len();
                entries.push(entry.filter(fits).ok_or("an entry is not that of a manifest")?);
            }
            if !reader.input.0.is_empty() {
                return Err("a block holds more than its entries");
            }
            bytes += block.len() + 2 * records * size_of::<StoredEntry>();
        }
        Ok((Self { header, entries }, bytes))
    }
}

impl StoredEntry {
    pub fn is_alive(&self) -> bool {
        self.status != ManifestStatus::Deleted
    }
}

struct Reader<'a> {
    block: &'a Bytes,
    input: Input<'a>,
}

impl<'a> Reader<'a> {
    /// Has `field` read each field of a record that is not null.
    fn fields(
        &mut self,
        record: &Shape,
        mut field: impl FnMut(&mut Self, &str, &Shape) -> Option<()>,
    ) -> Option<()> {
        let Shape::Record(fields) = record else { return None };
        fields.iter().try_for_each(|(name, shape)| match self.input.choice(shape)? {
            Shape::Null => Some(()),
            shape => field(self, name, shape),
        })
    }

    fn entry(&mut self, record: &Shape) -> Option<StoredEntry> {
        let Shape::Record(fields) = record else { return None };
        // Format 1 has no sequence numbers, and doesn't inherit them.
        let absent = Some(0).filter(|_| fields.iter().all(|(name, _)| name != "sequence_number"));
        let (mut sequence_number, mut file_sequence_number) = (absent, absent);
        let (mut status, mut snapshot_id, mut file) = (None, None, None);
        self.fields(record, |reader, name, shape| {
            match name {
                "status" => status = ManifestStatus::try_from(reader.integer::<i32>(shape)?).ok(),
                "snapshot_id" => snapshot_id = Some(reader.integer(shape)?),
                "sequence_number" => sequence_number = Some(reader.integer(shape)?),
                "file_sequence_number" => file_sequence_number = Some(reader.integer(shape)?),
                "data_file" => file = Some(reader.file(shape)?),
                _ => reader.input.skip(shape)?,
            }
            Some(())
        })?;
        Some(StoredEntry { status: status?, snapshot_id, sequence_number, file_sequence_number, file: file? })
    }

    fn file(&mut self, record: &Shape) -> Option<StoredFile> {
        let (mut content, mut location, mut format, mut rows, mut size) = (0, None, None, None, None);
        let (mut partition, mut maps) = (Vec::new(), <[IdMap; 6]>::default());
        let (mut key_metadata, mut split_offsets, mut equality_ids) = (None, None, None);
        let (mut sort_order_id, mut first_row_id, mut referenced_data_file) = (None, None, None);
        let (mut content_offset, mut content_size) = (None, None);
        self.fields(record, |reader, name, shape| {
            match name {
                "content" => content = reader.integer::<i32>(shape)?,
                "file_path" => location = Some(reader.text(shape)?.to_owned()),
                "file_format" => format = reader.text(shape)?.parse().ok(),
                "partition" => partition = reader.partition(shape)?,
                "record_count" => rows = Some(reader.integer(shape)?),
                "file_size_in_bytes" => size = Some(reader.integer(shape)?),
                "column_sizes" => maps[0] = reader.id_map(shape)?,
                "value_counts" => maps[1] = reader.id_map(shape)?,
                "null_value_counts" => maps[2] = reader.id_map(shape)?,
                "nan_value_counts" => maps[3] = reader.id_map(shape)?,
                "lower_bounds" => maps[4] = reader.id_map(shape)?,
                "upper_bounds" => maps[5] = reader.id_map(shape)?,
                "key_metadata" => key_metadata = Some(reader.binary(shape)?.to_vec()),
                "split_offsets" => split_offsets = Some(reader.integers(shape)?),
                "equality_ids" => equality_ids = Some(reader.integers(shape)?),
                "sort_order_id" => sort_order_id = Some(reader.integer(shape)?),
                "first_row_id" => first_row_id = Some(reader.integer(shape)?),
                "referenced_data_file" => referenced_data_file = Some(reader.text(shape)?.to_owned()),
                "content_offset" => content_offset = Some(reader.integer(shape)?),
                "content_size_in_bytes" => content_size = Some(reader.integer(shape)?),
                _ => reader.input.skip(shape)?,
            }
            Some(())
        })?;
        let [column_sizes, value_counts, null_counts, nan_counts, lower_bounds, upper_bounds] = maps;
        Some(StoredFile {
            content: content.try_into().ok()?,
            location: location?,
            format: format?,
            partition,
            rows: rows?,
            size: size?,
            column_sizes,
            value_counts,
            null_counts,
            nan_counts,
            lower_bounds,
            upper_bounds,
            key_metadata,
            split_offsets,
            equality_ids,
            sort_order_id,
            first_row_id,
            referenced_data_file,
            content_offset,
            content_size,
        })
    }

    fn partition(&mut self, record: &Shape) -> Option<Vec<Option<Literal>>> {
        let Shape::Record(fields) = record else { return None };
        let value = |(_, shape): &(String, Shape)| {
            Some(Some(match self.input.choice(shape)? {
                Shape::Null => return Some(None),
                Shape::Boolean => Literal::bool(self.input.fixed(1)? != [0]),
                Shape::Int => Literal::int(self.integer::<i32>(&Shape::Int)?),
                Shape::Long => Literal::long(self.input.long()?),
                Shape::Float => Literal::float(f32::from_le_bytes(*self.input.fixed(4)?.first_chunk()?)),
                Shape::Double => Literal::double(f64::from_le_bytes(*self.input.fixed(8)?.first_chunk()?)),
                Shape::Text => Literal::string(self.input.text()?),
                Shape::Decimal(stored) => {
                    let bytes = self.binary(stored).filter(|bytes| bytes.len() <= size_of::<i128>())?;
                    Literal::Primitive(PrimitiveLiteral::Int128(big_endian(bytes)))
                }
                other => Literal::binary(self.binary(other)?.iter().copied()),
            }))
        };
        fields.iter().map(value).collect()
    }

    fn id_map(&mut self, shape: &Shape) -> Option<IdMap> {
        IdMap::read(self.block, &mut self.input, shape)
    }

    fn integer<T: TryFrom<i64>>(&mut self, shape: &Shape) -> Option<T> {
        self.input.long().filter(|_| matches!(shape, Shape::Int | Shape::Long))?.try_into().ok()
    }

    fn integers<T: TryFrom<i64>>(&mut self, shape: &Shape) -> Option<Vec<T>> {
        let mut all = Vec::new();
        matches!(shape, Shape::Array(item) if matches!(**item, Shape::Int | Shape::Long)).then_some(())?;
        self.input.items(|input| input.long()?.try_into().ok().map(|integer| all.push(integer)))?;
        Some(all)
    }

    fn text(&mut self, shape: &Shape) -> Option<&'a str> {
        self.input.text().filter(|_| *shape == Shape::Text)
    }

    fn binary(&mut self, shape: &Shape) -> Option<&'a [u8]> {
        match shape {
            Shape::Bytes => self.input.bytes(),
            Shape::Fixed(length) => self.input.fixed(*length),
            _ => None,
        }
    }
}
