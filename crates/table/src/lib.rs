//! Reads, writes and commits Iceberg data by field id.
