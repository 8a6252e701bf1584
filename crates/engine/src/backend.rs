//! Running queries in other processes.

/// Where queries run, if not in this process.
#[doc(hidden)]
pub trait Backend: Send + Sync {}
