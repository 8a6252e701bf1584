//! CSV: its fields, its layout, and its rows as a survey or a batch.

mod decode;
mod dialect;
mod layout;
mod records;
mod rows;
mod sniff;

pub(crate) use decode::{decode, observe};
pub(crate) use layout::Layout;
