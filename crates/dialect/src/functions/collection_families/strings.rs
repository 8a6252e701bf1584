//! Functions on strings and binaries. Positions and lengths in a string count characters.

pub(super) mod basic;
mod digits;
pub(super) mod encodings;
pub(super) mod format;
pub(super) mod hashes;
pub(super) mod joining;
pub(super) mod parts;
pub(super) mod patterns;
mod printf;
pub(super) mod regex;
pub(super) mod search;
pub(super) mod urls;

use super::arguments::{BYTES, TEXT, has_type};
use crate::functions::Call;
use crate::types::SqlType;

/// `binary` if the arguments at all these indexes are, and otherwise `string`.
fn text_or_bytes(call: &Call<'_>, indexes: impl IntoIterator<Item = usize>) -> SqlType {
    let mut indexes = indexes.into_iter().filter(|index| *index < call.args.len()).peekable();
    if indexes.peek().is_some() && indexes.all(|index| has_type(call, index, &BYTES)) { BYTES } else { TEXT }
}

/// The byte at which the character with this index starts, or the end of the text.
fn byte_offset(text: &str, characters: usize) -> usize {
    match text.as_bytes().get(..characters) {
        None => text.len(),
        Some(start) if start.is_ascii() => characters,
        Some(_) => text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset),
    }
}

/// The position, from 1, of the character that starts at this byte.
fn position_at(text: &str, offset: usize) -> i32 {
    text.get(..offset).map_or(0, |before| before.chars().count()) as i32 + 1
}
