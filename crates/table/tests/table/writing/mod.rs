//! Writing data files and committing them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod appends;
mod atomicity;
mod compaction;
mod constraints;
mod creation;
mod deletion;
mod faults;
mod files;
mod lake;
mod metrics;
mod overwrites;
mod partitioning;
mod refs;
mod row_changes;
mod s3;
mod statements;
