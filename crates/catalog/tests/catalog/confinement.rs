//! Storage that is confined to some folders.
