//! A client of any Iceberg REST catalog.
