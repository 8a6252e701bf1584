//! Finds gzip and zstd by their first bytes, and refuses other binary formats by name.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;

use super::source::Counted;
use crate::{Error, ErrorKind, Result};

pub(super) type Bytes = Box<dyn Read + Send>;

const LONGEST_SIGNATURE: usize = 10;

/// The content of a file, decompressed if need be.
pub(super) fn decompress(stored: Counted) -> Result<Bytes> {
    let (start, bytes) = peek(Box::new(stored), LONGEST_SIGNATURE)?;
    let content: Bytes = match start.as_slice() {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(bytes)),
        // The second is a skippable frame, with which parallel compressors begin.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::new(bytes).map_err(read_error)?)
        }
        _ => bytes,
    };
    let (start, content) = peek(content, LONGEST_SIGNATURE)?;
    let (what, hint) = match start.as_slice() {
        [b'P', b'A', b'R', b'1', 0x15, ..] => ("a Parquet file", "Read it as PARQUET."),
        [b'P', b'K', 3, 4, ..] => ("a zip archive or an Excel workbook", "Unpack it, or save it as CSV."),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an Excel workbook", "Save it as CSV."),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => ("compressed with bzip2", "Use gzip or zstd."),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("compressed with xz", "Use gzip or zstd."),
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => ("compressed twice", "Decompress it once."),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => ("UTF-32", "Save it as UTF-8."),
        _ => return Ok(content),
    };
    Err(Error::new(ErrorKind::Malformed, format!("the file is {what}.")).with_hint(hint))
}

/// The first bytes of a stream, and the whole stream again.
pub(super) fn peek(mut bytes: Bytes, count: usize) -> Result<(Vec<u8>, Bytes)> {
    let mut start = Vec::with_capacity(count);
    bytes.by_ref().take(count as u64).read_to_end(&mut start).map_err(read_error)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}

pub(super) fn read_error(cause: io::Error) -> Error {
    cause.downcast::<Error>().unwrap_or_else(|cause| {
        Error::new(ErrorKind::Malformed, format!("the compressed data is cut short or damaged ({cause})."))
            .with_hint("Copy or export the file again.")
    })
}
