//! Spark SQL on Apache Iceberg, where a schema change never surprises a reader.
