//! Finds a file's records: objects one after another, or in arrays.

use super::parse::{Cursor, string_end};
use super::{Json, Tape};
use crate::MAX_NESTING;
use crate::error::Fault;

/// Where a file is between two records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Outside,
    /// After an element of an array of records.
    InArray,
}

/// The records of one chunk.
pub(crate) struct Records<'a> {
    cursor: Cursor<'a>,
    place: Place,
    ends_file: bool,
    tape: Tape,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, place: Place, ends_file: bool) -> Self {
        Self { cursor: Cursor { text, at: 0 }, place, ends_file, tape: Tape::default() }
    }

    /// The next record, which is an object.
    pub fn read(&mut self) -> Result<Option<Json<'_>>, Fault> {
        let cursor = &mut self.cursor;
        loop {
            if cursor.peek().is_none() && (self.place == Place::Outside || !self.ends_file) {
                return Ok(None);
            }
            match self.place {
                Place::Outside if !cursor.eat(b'[') => break,
                Place::Outside if cursor.eat(b']') => {}
                Place::Outside => {
                    self.place = Place::InArray;
                    break;
                }
                Place::InArray if cursor.eat(b',') => break,
                Place::InArray if cursor.eat(b']') => self.place = Place::Outside,
                Place::InArray => return Err(cursor.expected("',' or ']'")),
            }
        }
        if cursor.peek() != Some(b'{') {
            return Err(cursor.expected("an object"));
        }
        cursor.parse(&mut self.tape).map(Some)
    }
}

/// The end of the last whole record in a text that may stop anywhere, and the place there.
///
/// This follows only brackets and quotes. If the first record is plainly broken, the end is past the flaw,
/// so that the parser reports it without waiting for a bracket that may never come.
pub(crate) fn last_boundary(text: &[u8], mut place: Place) -> Option<(usize, Place)> {
    let (mut at, mut depth, mut previous, mut boundary) = (0, 0, b',', None);
    while let Some(&byte) = text.get(at) {
        match byte {
            b' ' | b'\n' | b'\r' | b'\t' => {
                at += 1;
                continue;
            }
            b'[' if depth == 0 && place == Place::Outside => place = Place::InArray,
            b']' if depth == 0 && place == Place::InArray => place = Place::Outside,
            b',' if depth == 0 && place == Place::InArray => {}
            b'{' if depth == 0 => depth = 1,
            _ if depth == 0 => break,
            b'{' | b'[' if depth == MAX_NESTING || !matches!(previous, b':' | b',' | b'[') => break,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => {
                depth -= 1;
                if depth == 0 {
                    boundary = Some((at + 1, place));
                }
            }
            b'"' => {
                at = string_end(text, at).0;
                if text.get(at) != Some(&b'"') {
                    break;
                }
            }
            _ => {}
        }
        (at, previous) = (at + 1, byte);
    }
    let last_character = text.iter().rposition(|byte| byte & 0xc0 != 0x80);
    boundary.or(last_character.filter(|end| *end > at).map(|end| (end, place)))
}
