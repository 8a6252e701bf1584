//! Keeps manifests few and of a good size, by the rules of Iceberg's Java library.

use iceberg::spec::{ManifestContentType, ManifestEntry, ManifestFile, ManifestStatus, TableMetadata};
use nunatak_catalog::Properties;

use super::files::{LiveFile, Manifests};
use crate::Result;
use crate::manifest::{Kind, estimated_size};

const DEFAULT_TARGET_BYTES: u64 = 8 << 20;
const DEFAULT_MIN_COUNT: u64 = 100;

/// A manifest of the snapshot being made.
pub(super) enum Planned {
    Kept(ManifestFile),
    New(Kind, Vec<ManifestEntry>),
}

impl Planned {
    fn kind(&self) -> Kind {
        match self {
            Self::Kept(manifest) => Kind::of(manifest),
            Self::New(kind, _) => *kind,
        }
    }

    fn size(&self) -> u64 {
        match self {
            Self::Kept(manifest) => manifest.manifest_length.unsigned_abs(),
            Self::New(_, entries) => entries.iter().map(estimated_size).sum(),
        }
    }
}

/// The entry that carries a file over into a new manifest.
pub(super) fn existing(file: &LiveFile) -> ManifestEntry {
    ManifestEntry { status: ManifestStatus::Existing, ..file.entry.clone() }
}

pub(super) struct MergeOptions {
    is_enabled: bool,
    target_bytes: u64,
    min_count: u64,
}

impl MergeOptions {
    pub(super) fn new(properties: &Properties) -> Self {
        let number =
            |key: &str, default| properties.get(key).and_then(|it| it.parse().ok()).unwrap_or(default);
        let enabled = properties.get("commit.manifest-merge.enabled");
        Self {
            is_enabled: enabled.is_none_or(|value| value.eq_ignore_ascii_case("true")),
            target_bytes: number("commit.manifest.target-size-bytes", DEFAULT_TARGET_BYTES),
            min_count: number("commit.manifest.min-count-to-merge", DEFAULT_MIN_COUNT),
        }
    }

    /// Takes and gives manifests newest first. Data comes before deletes, and later specs before earlier.
    pub(super) async fn apply(
        &self,
        manifests: &Manifests,
        table: &TableMetadata,
        planned: Vec<Planned>,
    ) -> Result<Vec<Planned>> {
        let newest_of = |content| planned.iter().map(Planned::kind).find(|kind| kind.content == content);
        let growing = [ManifestContentType::Data, ManifestContentType::Deletes].map(newest_of);
        let mut oldest_first: Vec<_> = planned.into_iter().rev().collect();
        oldest_first.sort_by_key(|it| (it.kind().content == ManifestContentType::Data, it.kind().spec_id));

        let mut merged = Vec::new();
        let same_kind = |a: &Planned, b: &Planned| a.kind() == b.kind();
        let mut bins = pack(oldest_first, self.target_bytes, Planned::size, same_kind).into_iter().peekable();
        while let Some(bin) = bins.next() {
            let Some(kind) = bin.first().map(Planned::kind) else { continue };
            let is_last_of_kind =
                bins.peek().and_then(|next| next.first()).is_none_or(|it| it.kind() != kind);
            // The bin that commits are adding to waits, or each of them would rewrite it.
            let waits =
                is_last_of_kind && growing.contains(&Some(kind)) && (bin.len() as u64) < self.min_count;
            if self.is_enabled && bin.len() > 1 && !waits {
                merged.push(Planned::New(kind, entries_of(manifests, table, bin).await?));
            } else {
                merged.extend(bin.into_iter().flat_map(|planned| self.split(planned)));
            }
        }
        merged.reverse();
        Ok(merged)
    }

    fn split(&self, planned: Planned) -> Vec<Planned> {
        match planned {
            Planned::New(kind, entries) => (pack(entries, self.target_bytes, estimated_size, |_, _| true))
                .into_iter()
                .map(|entries| Planned::New(kind, entries))
                .collect(),
            kept => vec![kept],
        }
    }
}

async fn entries_of(
    manifests: &Manifests,
    table: &TableMetadata,
    bin: Vec<Planned>,
) -> Result<Vec<ManifestEntry>> {
    // Loads them several at a time.
    let kept = bin.iter().filter_map(|planned| match planned {
        Planned::Kept(manifest) => Some(manifest.clone()),
        Planned::New(..) => None,
    });
    let kept = kept.collect();
    manifests.all_live(table, kept).await?;
    let mut entries = Vec::new();
    for planned in bin {
        match planned {
            Planned::Kept(it) => {
                entries.extend(manifests.live(table, &it).await?.iter().map(|it| existing(it)))
            }
            Planned::New(_, new) => entries.extend(new),
        }
    }
    Ok(entries)
}

/// Cuts a sequence into runs of items that belong together, each within `limit` unless it has a single item.
pub(crate) fn pack<T>(
    items: impl IntoIterator<Item = T>,
    limit: u64,
    size: impl Fn(&T) -> u64,
    belong_together: impl Fn(&T, &T) -> bool,
) -> Vec<Vec<T>> {
    let (mut bins, mut filled): (Vec<Vec<T>>, u64) = (Vec::new(), 0);
    for item in items {
        let size = size(&item);
        filled = filled.saturating_add(size);
        match bins.last_mut() {
            Some(bin) if filled <= limit && bin.last().is_some_and(|last| belong_together(last, &item)) => {
                bin.push(item);
            }
            _ => {
                bins.push(vec![item]);
                filled = size;
            }
        }
    }
    bins
}
