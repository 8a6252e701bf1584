//! Tests of the `nunatak` binary.

#![allow(clippy::unwrap_used, clippy::panic)]

mod arguments;
mod check;
mod client;
#[cfg(unix)]
mod cluster;
mod crashes;
mod errors;
#[cfg(unix)]
mod fixture;
#[cfg(unix)]
mod flight;
mod formats;
#[cfg(unix)]
mod loading;
mod odd_names;
#[cfg(unix)]
mod process;
mod races;
mod scripts;
mod serial_order;
#[cfg(unix)]
mod serve;
mod spill;
mod support;
mod upkeep;
