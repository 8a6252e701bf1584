//! The client of REST catalogs.
