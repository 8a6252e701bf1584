//! Tests of `nunatak-table`.

mod scan;
mod writing;
