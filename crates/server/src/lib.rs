//! Serves a nunatak catalog over Iceberg REST, and its SQL over Arrow Flight SQL.
