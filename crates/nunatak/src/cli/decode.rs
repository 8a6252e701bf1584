//! A script's bytes as text, piece by piece: UTF-8, or UTF-16 as Windows saves it.

use std::io::{self, Read};

const PIECE_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy)]
enum Encoding {
    Utf8,
    Utf16 { big_endian: bool },
}

/// Why there is no more text, though the input has not ended.
#[derive(Debug)]
pub enum Unreadable {
    Io(io::Error),
    /// The bytes at this place are no character.
    Invalid {
        encoding: &'static str,
        line: usize,
        column: usize,
    },
}

/// Reads text as it arrives.
pub struct Decoder<R> {
    reader: R,
    piece: Vec<u8>,
    /// Bytes that were read and are not yet text.
    pending: Vec<u8>,
    encoding: Option<Encoding>,
    invalid: bool,
    /// The line and column of the next character, from 1.
    place: (usize, usize),
}

impl<R: Read> Decoder<R> {
    pub fn new(reader: R) -> Self {
        let piece = vec![0; PIECE_BYTES];
        Self { reader, piece, pending: Vec::new(), encoding: None, invalid: false, place: (1, 1) }
    }

    /// The text of one read, or `None` at the end. All text before a bad byte comes before its error.
    pub fn next_text(&mut self) -> Result<Option<String>, Unreadable> {
        if self.invalid {
            return Err(self.invalid_here());
        }
        let ended = self.read().map_err(Unreadable::Io)? == 0;
        if ended && self.pending.is_empty() {
            return Ok(None);
        }
        let Some(encoding) = self.encoding.or_else(|| detect(&self.pending, ended)) else {
            return Ok(Some(String::new()));
        };
        self.encoding = Some(encoding);

        let Decoded { mut text, bytes, invalid } = match encoding {
            Encoding::Utf8 => utf8(&self.pending),
            Encoding::Utf16 { big_endian } => utf16(&self.pending, big_endian),
        };
        self.pending.drain(..bytes);
        self.invalid = invalid || (ended && !self.pending.is_empty());
        if self.place == (1, 1) && text.starts_with('\u{feff}') {
            text.remove(0);
        }
        self.place = match text.rsplit_once('\n') {
            Some((_, last)) => (self.place.0 + text.matches('\n').count(), last.chars().count() + 1),
            None => (self.place.0, self.place.1 + text.chars().count()),
        };
        Ok(Some(text))
    }

    fn read(&mut self) -> io::Result<usize> {
        loop {
            match self.reader.read(&mut self.piece) {
                Ok(count) => {
                    self.pending.extend(self.piece.get(..count).unwrap_or_default());
                    return Ok(count);
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
    }

    fn invalid_here(&self) -> Unreadable {
        let encoding = if matches!(self.encoding, Some(Encoding::Utf16 { .. })) { "UTF-16" } else { "UTF-8" };
        Unreadable::Invalid { encoding, line: self.place.0, column: self.place.1 }
    }
}

/// The encoding, once two bytes are there. SQL starts with ASCII, so a zero byte also means UTF-16.
fn detect(start: &[u8], ended: bool) -> Option<Encoding> {
    match start {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => Some(Encoding::Utf16 { big_endian: false }),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => Some(Encoding::Utf16 { big_endian: true }),
        [] | [_] if !ended => None,
        _ => Some(Encoding::Utf8),
    }
}

/// The whole characters that some bytes start with.
struct Decoded {
    text: String,
    /// How many bytes they took.
    bytes: usize,
    /// Whether what follows is wrong, rather than just unfinished.
    invalid: bool,
}

fn utf8(bytes: &[u8]) -> Decoded {
    let (text, invalid) = match std::str::from_utf8(bytes) {
        Ok(text) => (text, false),
        Err(error) => {
            (bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()), error.error_len().is_some())
        }
    };
    Decoded { text: text.to_owned(), bytes: text.len(), invalid }
}

fn utf16(bytes: &[u8], big_endian: bool) -> Decoded {
    let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
    let units = bytes.as_chunks::<2>().0.iter().copied().map(unit);
    let text: String = char::decode_utf16(units).map_while(Result::ok).collect();
    let taken = 2 * text.encode_utf16().count();
    // A character takes four bytes at most.
    Decoded { text, bytes: taken, invalid: bytes.len() - taken >= 4 }
}
