//! Tests of `nunatak-schema`.
