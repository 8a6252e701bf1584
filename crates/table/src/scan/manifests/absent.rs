//! Which data files have no value for a field.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::Snapshot;
use super::entry::Entry;
use crate::scan::column::{Column, FieldPath};
use crate::scan::file::ScanFile;
use crate::scan::metrics::ScanMetrics;
use crate::scan::prune::Predicate;
use crate::{Error, ErrorKind, Result};

const FOOTERS_AT_ONCE: usize = 16;

impl Snapshot<'_> {
    pub async fn files_without(&self, columns: &[Arc<Column>], field_id: i32) -> Result<HashSet<String>> {
        let path = &FieldPath::find(columns, field_id).ok_or_else(|| {
            Error::new(ErrorKind::InvalidValue, format!("The schema has no field with the id {field_id}."))
        })?;
        let outermost = std::slice::from_ref(path.outermost());
        let (mut without, mut unknown) = (HashSet::new(), HashSet::new());
        let mut manifests = self.load_all(self.manifests().await?.0);
        while let Some(manifest) = manifests.try_next().await? {
            for listed in manifest.live().filter(|listed| self.includes(listed.file)) {
                let entry = Entry::new(self, manifest.header(), listed);
                if entry.has_metrics(&path.field)
                    || entry.partition_values(outermost)?.contains_key(&field_id)
                {
                    continue;
                }
                let files = if entry.lacks(&path.field) { &mut without } else { &mut unknown };
                files.insert(listed.file.location.clone());
            }
        }
        if !unknown.is_empty() {
            let rest = Snapshot { only_files: Some(&unknown), ..*self };
            let files = rest.files(outermost, &Predicate::ALWAYS, &ScanMetrics::new()).await?;
            let judge = |file: Arc<ScanFile>| async move {
                Ok::<_, Error>(file.lacks(path, self.matching).await?.then(|| file.handle.location.clone()))
            };
            let judged = stream::iter(files.into_iter().map(judge).collect::<Vec<_>>());
            let judged: Vec<_> = judged.buffer_unordered(FOOTERS_AT_ONCE).try_collect().await?;
            without.extend(judged.into_iter().flatten());
        }
        Ok(without)
    }
}
