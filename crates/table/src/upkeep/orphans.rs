//! Deletes the files in a table's folder that its metadata does not lead to.

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use nunatak_catalog::{Catalog, Table};

use super::bounds::{Bounds, Protected, is_within};
use super::delete::delete_each;
use super::reach::Reach;
use crate::commit::reload;
use crate::{Error, ErrorKind, Result};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;
const DEFAULT_AGE_MS: i64 = 3 * DAY_MS;

/// Which files [`remove_orphan_files`] considers.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct OrphanOptions {
    /// Only files last written before this time, in milliseconds since 1970, which must be at least 24 hours
    /// ago. By default, three days ago.
    pub older_than_ms: Option<i64>,
    /// A folder within the table's location. By default, all of it.
    pub location: Option<String>,
    /// Lists the orphans and deletes nothing.
    pub dry_run: bool,
    /// Goes ahead even if the catalog did not make the table's location.
    pub allow_registered: bool,
}

/// Deletes old files that no snapshot, statistics entry or metadata log entry needs, and returns their locations.
///
/// Links are neither followed nor deleted. As in Spark, files and folders whose names start with `.` or `_` stay.
///
/// # Errors
///
/// - [`ErrorKind::InvalidValue`] for a time less than 24 hours ago: commits in flight may need such files.
/// - [`ErrorKind::UnsafeDeletion`] if `gc.enabled` is false, the location overlaps another in the catalog, the
///   table was registered, or the folder is outside its location.
/// - Any failure to read a manifest, in which case nothing is deleted.
pub async fn remove_orphan_files(
    catalog: &dyn Catalog,
    base: &Table,
    options: &OrphanOptions,
) -> Result<Vec<String>> {
    let now = Utc::now().timestamp_millis();
    let cutoff = options.older_than_ms.unwrap_or(now - DEFAULT_AGE_MS);
    if cutoff > now - DAY_MS {
        let message = "Cannot remove orphan files less than 24 hours old: a commit in flight may need them.";
        return Err(Error::new(ErrorKind::InvalidValue, message).with_hint("Choose an earlier time."));
    }
    let (storage, table) = (catalog.storage(), reload(catalog, base).await?);
    let bounds = Bounds::checked(catalog, &table).await?;
    bounds.check_own(table.ident(), options.allow_registered)?;
    let folder = options.location.as_deref().unwrap_or(bounds.root());
    storage.check_reach(folder)?;
    let folder = storage.real_location(folder)?;
    if !is_within(&folder, bounds.root()) {
        let message = format!("The folder {folder} is outside the location of {}.", table.ident());
        return Err(Error::new(ErrorKind::UnsafeDeletion, message)
            .with_hint(format!("Choose a folder within {}.", bounds.root())));
    }

    let mut found = storage.list_without_links(&folder).await?;
    found.retain(|file| {
        let below = file.location.strip_prefix(bounds.root()).unwrap_or_default();
        DateTime::<Utc>::from(file.modified).timestamp_millis() < cutoff && !is_exempt(below)
    });
    // Loaded after the listing, so that it has every commit that took up one of these files meanwhile.
    let needed = Reach::of_table(storage, &reload(catalog, &table).await?).await?;
    let protected = Protected::new(storage, needed.0.keys());
    let orphans: Vec<_> =
        found.into_iter().map(|file| file.location).filter(|it| !protected.covers(it)).collect();
    if !options.dry_run {
        delete_each(storage, orphans.clone()).try_collect::<()>().await?;
    }
    Ok(orphans)
}

/// A partition's folder may start as a hidden name does.
fn is_exempt(path: &str) -> bool {
    let is_hidden = |name: &str| name.starts_with(['.', '_']) && !name.contains('=');
    path.split('/').any(is_hidden) || path.ends_with("/version-hint.text")
}
