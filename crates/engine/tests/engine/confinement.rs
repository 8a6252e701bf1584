//! Statements on storage that is confined to some folders.
