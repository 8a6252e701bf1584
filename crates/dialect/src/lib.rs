//! Spark SQL on DataFusion: parser, binder, types, casts and functions.
