//! Statements with `?` parameters.
