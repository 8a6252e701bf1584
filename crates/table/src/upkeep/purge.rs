//! Drops a table together with its files.

use std::collections::BTreeSet;

use futures::StreamExt;
use nunatak_catalog::{Catalog, Change, CommitOutcome, ObjectKind, Table};

use super::bounds::Bounds;
use super::delete::delete_each;
use super::reach::Reach;
use crate::commit::{overtaken, reload};
use crate::{Error, ErrorKind, Result};

const MAX_ATTEMPTS: usize = 100;

/// How far [`purge`] may go.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PurgeOptions {
    /// Goes ahead even if the catalog did not make the table's location.
    pub allow_registered: bool,
}

/// Drops the table's name, then deletes its files, and returns how many went.
///
/// These are the files inside its location that its metadata leads to and, unless it was registered, all else
/// in its `data` and `metadata` folders. A file that cannot be deleted is left, and not counted.
///
/// # Errors
///
/// Nothing is deleted after any error, and the name stays unless the error is [`ErrorKind::CommitStateUnknown`].
///
/// - [`ErrorKind::UnsafeDeletion`] if `gc.enabled` is false, the location overlaps another in the catalog, or
///   the table was registered.
/// - Any failure to read a manifest.
pub async fn purge(catalog: &dyn Catalog, base: &Table, options: &PurgeOptions) -> Result<u64> {
    let (storage, ident) = (catalog.storage(), base.ident());
    for _ in 0..MAX_ATTEMPTS {
        let table = reload(catalog, base).await?;
        let bounds = Bounds::checked(catalog, &table).await?;
        bounds.check_own(ident, options.allow_registered)?;
        let reach = Reach::of_table(storage, &table).await.map_err(|error| match error.kind() {
            ErrorKind::MissingFile | ErrorKind::CorruptFile => {
                error.with_hint("Drop the table without purging it.")
            }
            _ => error,
        })?;
        let mut doomed: BTreeSet<_> = reach.0.keys().filter_map(|location| bounds.inside(location)).collect();
        for folder in ["data", "metadata"].into_iter().filter(|_| bounds.is_own()) {
            let found = storage.list_without_links(&format!("{}/{folder}", bounds.root())).await?;
            doomed.extend(found.into_iter().map(|file| file.location));
        }

        let drop = Change::Drop { ident: ident.clone(), kind: ObjectKind::Table };
        match catalog.commit(vec![Change::AssertUnchanged(table.entry()), drop]).await? {
            CommitOutcome::Committed(_) => {}
            CommitOutcome::Conflict(_) => continue,
            CommitOutcome::Unknown(cause) => {
                let message = format!("The table {ident} may or may not have been dropped. {cause}");
                return Err(
                    Error::new(ErrorKind::CommitStateUnknown, message).with_hint("Its files are all kept.")
                );
            }
        }
        let (mut outcomes, mut deleted) = (delete_each(storage, doomed.into_iter().collect()), 0);
        while let Some(outcome) = outcomes.next().await {
            deleted += u64::from(outcome.is_ok());
        }
        storage.remove_empty_folders(bounds.root()).await;
        return Ok(deleted);
    }
    Err(overtaken(ident, "changed again and again"))
}
