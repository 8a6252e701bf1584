//! What a value is computed from, as a digest.

use std::collections::{BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use super::Hazard;

/// The digest of a constant is 0.
#[derive(Clone, Default)]
pub(super) struct Source {
    pub digest: u64,
    pub hazards: BTreeSet<Hazard>,
    /// The stored fields inside the value, which matter where values are compared whole.
    pub inner: Vec<u64>,
    /// For a struct that the query builds, each field's source.
    pub fields: Rc<[Source]>,
}

impl Source {
    pub(super) fn of(digest: u64) -> Self {
        Self { digest, ..Self::default() }
    }

    pub(super) fn compared(self) -> Self {
        if self.inner.is_empty() { self } else { Self { digest: digest((self.digest, &self.inner)), ..self } }
    }
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// One source stays itself, however often it is used.
pub(super) fn combine(sources: impl IntoIterator<Item = Source>) -> Source {
    let mut seen = HashSet::new();
    in_order(
        sources
            .into_iter()
            .map(|source| if seen.insert(source.digest) { source } else { Source { digest: 0, ..source } }),
    )
}

pub(super) fn in_order(sources: impl IntoIterator<Item = Source>) -> Source {
    let (mut digests, mut all) = (Vec::new(), Source::default());
    for source in sources {
        if source.digest != 0 {
            digests.push(source.digest);
        }
        all.hazards.extend(source.hazards);
        if all.inner.is_empty() {
            all.inner = source.inner;
        }
    }
    Source { digest: if digests.len() > 1 { digest(&digests) } else { digests.pop().unwrap_or(0) }, ..all }
}

pub(super) fn built_struct(fields: Vec<Source>) -> Source {
    Source { fields: fields.clone().into(), ..in_order(fields) }
}

pub(super) fn in_role(role: &str, source: Source) -> Source {
    Source { digest: if source.digest == 0 { 0 } else { digest((role, source.digest)) }, ..source }
}
