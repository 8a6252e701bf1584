//! Reading tables and files. Every query runs with pruning on and off, and the answers must agree.

#![allow(clippy::unwrap_used, clippy::panic)]

mod damage;
mod evolution;
mod fixture;
mod foreign;
mod histories;
mod nulls;
mod parallel;
mod parquet_files;
mod partitions;
mod pruning;
mod query;
mod values;
mod written;
