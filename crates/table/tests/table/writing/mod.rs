//! Writing data files and committing them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod appends;
mod constraints;
mod creation;
mod faults;
mod files;
mod lake;
mod metrics;
