//! Tests of `nunatak-engine`.
