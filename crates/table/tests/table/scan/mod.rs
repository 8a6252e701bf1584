//! Reading tables and files. Every query runs with pruning on and off, in one process and as a cluster's tasks,
//! and the answers must agree.

#![allow(clippy::unwrap_used, clippy::panic)]

mod damage;
mod decoding;
mod delete_damage;
mod delete_files;
mod equality_deletes;
mod evolution;
mod fixture;
mod foreign;
mod histories;
mod metadata_tables;
mod nulls;
mod parallel;
mod parquet_files;
mod partitions;
mod position_deletes;
mod pruning;
mod query;
mod row_metadata;
mod shipping;
mod tasks;
mod values;
mod written;
