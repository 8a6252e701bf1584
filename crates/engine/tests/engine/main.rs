//! Tests of `nunatak-engine`.
#![allow(clippy::unwrap_used, clippy::panic)]

use std::ops::Range;

mod atomicity;
mod confinement;
mod docs;
mod foreign_views;
mod fuzz;
mod history;
mod impact;
mod joins;
mod lake;
mod library;
mod limits;
mod loading;
mod parameters;
mod pruning;
#[path = "../../../../tests/support/recorded.rs"]
mod recorded;
mod replay;
mod round_trips;
mod splitter;
mod stories;
mod traps;
mod view_storage;

/// The seeds that an environment variable gives, as in `100..200`, or else the usual ones.
fn seeds(variable: &str, usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var(variable) else { return usual };
    let (first, end) = text.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}
