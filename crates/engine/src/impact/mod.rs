//! What a change does to views: the preview, the guard, and renames that views follow.
//!
//! None of it has rules of its own about what breaks. Each makes the real change on an overlay of
//! the catalog, binds the views that may depend on it before and after, and compares.

mod cascade;
mod compare;
mod dependents;
mod fate;
mod finding;
mod guard;
mod losses;
mod policy;
mod positions;
mod preview;
mod refusals;
mod tracker;

use std::sync::Arc;

pub(crate) use cascade::Renaming;
pub use finding::{Effect, Finding};
pub(crate) use guard::Guarded;
use nunatak_catalog::Overlay;
pub(crate) use policy::check_guard_properties;
pub(crate) use preview::Preview;
pub(crate) use tracker::same_shape;

use crate::run::Run;

/// One catalog, seen as it was and as a change leaves it.
struct Trial {
    before: Run,
    after: Run,
    overlay: Arc<Overlay>,
}

impl Trial {
    fn new(run: &Run) -> Self {
        // This layer is never written. It makes both sides see the same version of each object.
        let before = run.on(Arc::new(Overlay::new(Arc::clone(&run.catalog))));
        let overlay = Arc::new(Overlay::new(Arc::clone(&before.catalog)));
        Self { after: run.on(Arc::clone(&overlay) as _), before, overlay }
    }
}
