//! Tests of `nunatak-dialect`.
