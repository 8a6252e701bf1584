//! Avro's binary encoding, as far as manifests need it.
//!
//! The `apache-avro` crate writes a schema back without the attributes that Iceberg puts on types.

use uuid::Uuid;

const BLOCK_BYTES: usize = 64 << 10;

/// Encoded values.
#[derive(Default)]
pub(super) struct Encoder(Vec<u8>);

impl Encoder {
    /// Avro's `int` and `long`: zigzag-coded, seven bits to a byte.
    pub(super) fn long(&mut self, value: i64) {
        let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
        while zigzag >= 0x80 {
            self.0.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        self.0.push(zigzag as u8);
    }

    pub(super) fn fixed(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    /// Avro's `bytes` and `string`.
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.long(bytes.len() as i64);
        self.fixed(bytes);
    }

    /// A union of null and one other type, in that order.
    pub(super) fn optional<T>(&mut self, value: Option<T>, encode: impl FnOnce(&mut Self, T)) {
        self.long(value.is_some().into());
        if let Some(value) = value {
            encode(self, value);
        }
    }

    /// Avro's `array` and `map`.
    pub(super) fn items<T>(&mut self, items: &[T], encode: impl Fn(&mut Self, &T)) {
        if !items.is_empty() {
            self.long(items.len() as i64);
            items.iter().for_each(|item| encode(self, item));
        }
        self.long(0);
    }
}

/// An uncompressed object container file.
pub(super) struct Container {
    file: Encoder,
    marker: [u8; 16],
    block: Encoder,
    records_in_block: i64,
}

impl Container {
    pub(super) fn new(header: &[(&str, String)]) -> Self {
        let (mut file, marker) = (Encoder::default(), Uuid::new_v4().into_bytes());
        file.fixed(b"Obj\x01");
        file.items(&[header, &[("avro.codec", "null".to_owned())]].concat(), |file, (key, value)| {
            file.bytes(key.as_bytes());
            file.bytes(value.as_bytes());
        });
        file.fixed(&marker);
        Self { file, marker, block: Encoder::default(), records_in_block: 0 }
    }

    /// Where to encode one more record.
    pub(super) fn next_record(&mut self) -> &mut Encoder {
        if self.block.0.len() >= BLOCK_BYTES {
            self.end_block();
        }
        self.records_in_block += 1;
        &mut self.block
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        if self.records_in_block > 0 {
            self.end_block();
        }
        self.file.0
    }

    fn end_block(&mut self) {
        self.file.long(std::mem::take(&mut self.records_in_block));
        self.file.bytes(&std::mem::take(&mut self.block).0);
        self.file.fixed(&self.marker);
    }
}

/// A name that Avro allows, escaped as Iceberg's Java library does it.
///
/// Java leaves letters of other scripts alone. Avro's specification does not allow them, so they are escaped too.
pub(super) fn sanitised(name: &str) -> String {
    let mut safe = String::new();
    for (at, unit) in name.encode_utf16().enumerate() {
        match u8::try_from(unit).map(char::from) {
            Ok(digit @ '0'..='9') if at == 0 => safe.extend(['_', digit]),
            Ok(plain) if plain.is_ascii_alphanumeric() || plain == '_' => safe.push(plain),
            _ => safe.push_str(&format!("_x{unit:X}")),
        }
    }
    safe
}
