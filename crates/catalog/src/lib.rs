//! Iceberg catalogs and storage for nunatak.
