//! The Puffin blob `deletion-vector-v1`: a length, magic bytes, a portable Roaring bitmap and a checksum.

use roaring::RoaringTreemap;

use crate::{Error, ErrorKind, Result};

const MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];

/// The whole blob for these row positions.
pub(crate) fn encode_vector(positions: &RoaringTreemap) -> Vec<u8> {
    let mut checked = MAGIC.to_vec();
    // Writing to a vector can't fail.
    let _ = positions.serialize_into(&mut checked);
    // A length that doesn't fit is left wrong, for every reader to refuse.
    let length = u32::try_from(checked.len()).unwrap_or(u32::MAX);
    [&length.to_be_bytes(), checked.as_slice(), &crc32fast::hash(&checked).to_be_bytes()].concat()
}

/// The row positions in a whole blob. An error says what is wrong, and the caller names the file.
pub(crate) fn decode_vector(blob: &[u8]) -> Result<RoaringTreemap> {
    let invalid = |fault: &str| Error::new(ErrorKind::CorruptFile, format!("a deletion vector {fault}"));
    let (length, rest) = blob.split_first_chunk().ok_or_else(|| invalid("is cut short"))?;
    let (checked, checksum) = rest.split_last_chunk().ok_or_else(|| invalid("is cut short"))?;
    let mut bitmap = checked.strip_prefix(&MAGIC).ok_or_else(|| invalid("lacks its magic bytes"))?;
    if u64::from(u32::from_be_bytes(*length)) != checked.len() as u64 {
        return Err(invalid("is not of the length that it states"));
    }
    if u32::from_be_bytes(*checksum) != crc32fast::hash(checked) {
        return Err(invalid("fails its checksum"));
    }
    match RoaringTreemap::deserialize_from(&mut bitmap) {
        Ok(positions) if bitmap.is_empty() => Ok(positions),
        _ => Err(invalid("is not a valid bitmap")),
    }
}
