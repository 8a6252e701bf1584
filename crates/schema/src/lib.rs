//! Iceberg schema evolution with column defaults, as a pure function of table metadata.
