//! Time zones, as Spark names them.

use std::sync::Arc;

/// A region or a fixed offset.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Zone {
    name: Arc<str>,
}

impl Zone {
    /// The name that the zone was given by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// UTC, the zone of a new session.
    pub fn utc() -> Self {
        Self { name: "UTC".into() }
    }
}
