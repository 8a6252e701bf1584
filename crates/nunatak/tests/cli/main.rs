//! Tests of `nunatak`.
