//! Runs Spark SQL statements on Iceberg tables and views.
