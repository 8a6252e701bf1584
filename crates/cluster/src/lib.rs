//! Runs nunatak's queries on an Apache DataFusion Ballista cluster.
