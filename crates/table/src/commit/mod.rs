//! Committing changes to tables.

mod append;
mod create;
mod retry;
mod snapshot;

pub use self::append::append;
pub use self::create::{NewTable, new_table_metadata};
pub use self::retry::{TableChange, commit_table};
