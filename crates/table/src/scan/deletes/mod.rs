//! Which rows of a data file are deleted.
//!
//! Planning pairs data files with delete files from the manifests alone. A delete file is read when a data
//! file first needs it, and what it holds is then shared by the whole scan.

mod equality;
mod index;
mod positions;

use std::sync::Arc;

use roaring::RoaringTreemap;
use tokio::sync::OnceCell;

pub(super) use self::equality::{EqualityGroup, Keys};
pub(super) use self::index::{DeleteIndex, Partition};
pub(super) use self::positions::{PositionFile, Vector, mask};
use super::file::ScanFile;
use super::metrics::ScanMetrics;
use crate::Result;

/// The deletes that apply to one data file.
#[derive(Debug, Default)]
pub(super) struct Deletes {
    pub vector: Option<Arc<Vector>>,
    /// Empty if there is a vector, which holds all that they do.
    pub position_files: Vec<Arc<PositionFile>>,
    pub equality: Vec<Arc<EqualityGroup>>,
    positions: OnceCell<RoaringTreemap>,
}

impl Deletes {
    pub fn is_empty(&self) -> bool {
        self.row_count() == Some(0)
    }

    /// How many rows they delete, if the manifests tell. Position files may repeat a row, or name other files.
    pub fn row_count(&self) -> Option<u64> {
        (self.position_files.is_empty() && self.equality.is_empty())
            .then(|| self.vector.as_ref().map_or(0, |vector| vector.cardinality))
    }
}

impl ScanFile {
    /// The rows that a vector or position delete files remove.
    pub async fn deleted_positions(&self, metrics: &ScanMetrics) -> Result<&RoaringTreemap> {
        let load = || async {
            if let Some(vector) = &self.deletes.vector {
                return vector.load(self.rows, metrics).await;
            }
            let mut all = RoaringTreemap::new();
            for file in &self.deletes.position_files {
                if let Some(positions) = file.load(metrics).await?.get(&self.handle.location) {
                    all |= positions;
                }
            }
            all.remove_range(self.rows..);
            Ok(all)
        };
        self.deletes.positions.get_or_try_init(load).await
    }
}
