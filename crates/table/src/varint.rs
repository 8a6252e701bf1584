//! The variable-length integers of Avro and Parquet.

/// Takes an integer of seven bits to a byte, lowest first, from the front. `None` if it is cut or too long.
#[inline]
pub(crate) fn read(input: &mut &[u8]) -> Option<u64> {
    let (mut value, mut shift) = (0_u64, 0);
    while shift < u64::BITS {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
        shift += 7;
    }
    None
}
