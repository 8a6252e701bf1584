//! Turns a file's bytes into UTF-8.
//!
//! Without a byte-order mark or an option, the first character beyond ASCII decides between UTF-8 and
//! Windows-1252. All before it reads the same in both, so it may come at any point of the stream.

use std::io::Read;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::compression::{Bytes, peek, read_error};
use crate::{Error, ErrorKind, Result};

const SNIFFED_BYTES: usize = 64;
const LONGEST_CHARACTER: usize = 4;
/// Western words have fewer accented letters in a row than this; Cyrillic, Greek and Chinese ones have more.
const FOREIGN_RUN: usize = 5;

enum Mode {
    /// Only ASCII so far.
    Undecided,
    Utf8,
    /// Guessed, so it is watched for signs of another encoding.
    Western(Decoder, Suspicion),
    Declared(Decoder),
}

pub(super) struct Text {
    bytes: Bytes,
    mode: Mode,
    /// The start of a character whose end is not read yet.
    partial: Vec<u8>,
    is_finished: bool,
}

impl Text {
    pub fn new(bytes: Bytes, declared: Option<&'static Encoding>) -> Result<Self> {
        let (start, mut bytes) = peek(bytes, SNIFFED_BYTES)?;
        let marked = Encoding::for_bom(&start);
        if let Some((_, length)) = marked {
            bytes.read_exact(&mut vec![0; length]).map_err(read_error)?;
        }
        let mode = match marked.map(|mark| mark.0).or(declared).or_else(|| unmarked_utf16(&start)) {
            None => Mode::Undecided,
            Some(encoding) if encoding == UTF_8 => Mode::Utf8,
            Some(encoding) => Mode::Declared(encoding.new_decoder_without_bom_handling()),
        };
        Ok(Self { bytes, mode, partial: Vec::new(), is_finished: false })
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Appends whole characters until `text` has `length` bytes or the file ends. After an error, `text`
    /// ends about where the fault is.
    pub fn fill(&mut self, text: &mut Vec<u8>, length: usize) -> Result<()> {
        while text.len() < length && !self.is_finished {
            let (start, wanted) = (text.len(), length - text.len());
            text.reserve(wanted + LONGEST_CHARACTER);
            text.append(&mut self.partial);
            let count = self.bytes.by_ref().take(wanted as u64).read_to_end(text).map_err(read_error)?;
            self.is_finished = count < wanted;
            self.convert(text, start)?;
        }
        Ok(())
    }

    /// Converts the stored bytes from `start` on.
    fn convert(&mut self, text: &mut Vec<u8>, start: usize) -> Result<()> {
        let stored = &text[start..];
        match &mut self.mode {
            Mode::Undecided if stored.is_ascii() => Ok(()),
            Mode::Undecided | Mode::Utf8 => {
                let Err(fault) = simdutf8::compat::from_utf8(stored) else {
                    self.mode = Mode::Utf8;
                    return Ok(());
                };
                if !stored[..fault.valid_up_to()].is_ascii() {
                    self.mode = Mode::Utf8;
                }
                let end = start + fault.valid_up_to();
                if fault.error_len().is_none() && !self.is_finished {
                    self.partial = text.split_off(end);
                    Ok(())
                } else if matches!(self.mode, Mode::Utf8) {
                    text.truncate(end);
                    Err(wrong_encoding("the file is UTF-8 up to here, but the next bytes are not."))
                } else {
                    let decoder = WINDOWS_1252.new_decoder_without_bom_handling();
                    self.mode = Mode::Western(decoder, Suspicion::default());
                    self.convert(text, start)
                }
            }
            Mode::Western(decoder, suspicion) => {
                if let Some(position) = stored.iter().position(|byte| suspicion.is_raised_by(*byte)) {
                    text.truncate(start + position);
                    return Err(wrong_encoding("the file is neither all UTF-8 nor all Windows-1252."));
                }
                decode(decoder, text, start, self.is_finished)
            }
            Mode::Declared(decoder) => decode(decoder, text, start, self.is_finished),
        }
    }
}

fn decode(decoder: &mut Decoder, text: &mut Vec<u8>, start: usize, is_last: bool) -> Result<()> {
    let stored = text.split_off(start);
    let room = decoder.max_utf8_buffer_length_without_replacement(stored.len());
    text.resize(start + room.ok_or_else(|| Error::internal("a block of text is too large"))?, 0);
    let (result, _, written) =
        decoder.decode_to_utf8_without_replacement(&stored, &mut text[start..], is_last);
    text.truncate(start + written);
    match result {
        DecoderResult::InputEmpty => Ok(()),
        _ => Err(wrong_encoding(&format!("the bytes are not valid {}.", decoder.encoding().name()))),
    }
}

fn wrong_encoding(message: &str) -> Error {
    Error::new(ErrorKind::Malformed, message).with_hint(
        "Name the file's encoding with the option 'encoding', such as 'windows-1251' or 'Shift_JIS', \
         or save it again as UTF-8.",
    )
}

/// In UTF-16, every other byte of mostly Latin text is zero.
fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    let zeros = |first| start.iter().skip(first).step_by(2).filter(|byte| **byte == 0).count();
    let many = start.len() / 4;
    match (zeros(0), zeros(1)) {
        (0, odd) if odd > many => Some(UTF_16LE),
        (even, 0) if even > many => Some(UTF_16BE),
        _ => None,
    }
}

/// Looks for bytes that Western text in Windows-1252 doesn't have.
#[derive(Default)]
struct Suspicion {
    previous: u8,
    run: usize,
}

impl Suspicion {
    fn is_raised_by(&mut self, byte: u8) -> bool {
        let previous = std::mem::replace(&mut self.previous, byte);
        if byte.is_ascii() {
            self.run = 0;
            return false;
        }
        self.run += usize::from(byte != previous);
        let is_unassigned = matches!(byte, 0x81 | 0x8d | 0x8f | 0x90 | 0x9d);
        let is_utf8 = matches!((previous, byte), (0xc2 | 0xc3, 0x80..=0xbf) | (0xe2, 0x80 | 0x82));
        is_unassigned || is_utf8 || self.run >= FOREIGN_RUN
    }
}
