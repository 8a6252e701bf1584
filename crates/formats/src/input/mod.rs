//! From stored bytes to chunks of whole records in UTF-8.

mod chunks;
mod compression;
mod source;
mod text;

pub(crate) use chunks::{Chunk, Chunks, Extent, Syntax, count_lines};
pub use source::{Control, LocalFile, MemoryFile, Source};
