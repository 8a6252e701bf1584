//! Tests of `nunatak-catalog`.
