//! Tests of `nunatak-table`.
