//! `nunatak serve --flight`.
