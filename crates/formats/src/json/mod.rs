//! JSON: records as lines, as one array, or pretty-printed.

mod parse;
mod records;
mod tape;

pub(crate) use records::{Place, Records, last_boundary};
pub(crate) use tape::{Json, Kind, Tape};

use crate::ErrorKind;
use crate::error::{Fault, excerpt};

pub(crate) fn duplicate_key(key: &str, offset: usize) -> Fault {
    Fault::new(
        offset,
        ErrorKind::Malformed,
        format!("the key {} is in one object twice.", excerpt(key)),
        "Remove one, or set the option 'rescuedDataColumn' to keep the second value there.",
    )
}
