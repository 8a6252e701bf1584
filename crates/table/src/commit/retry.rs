//! The loop that builds a change again until it wins its race.

use std::time::{Duration, Instant};

use iceberg::{TableIdent, TableRequirement, TableUpdate};
use nunatak_catalog::{Catalog, Change, CommitOutcome, Object, Properties, Table, UncommittedFiles};

use crate::loaded::updated_marks;
use crate::{Error, ErrorKind, Result};

// Far more patient than Iceberg's four retries: a lost race means that another writer got through.
const DEFAULT_RETRIES: u64 = 10_000;
const DEFAULT_TIMEOUT_MS: u64 = 10 * 60 * 1000;
const DEFAULT_MIN_WAIT_MS: u64 = 5;
const DEFAULT_MAX_WAIT_MS: u64 = 1000;
const MAX_FRESH_STARTS: usize = 20;

/// One attempt at changing a table. The default changes nothing.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct TableChange {
    /// The updates to the table, in order.
    pub updates: Vec<TableUpdate>,
    /// All that the updates rely on. The table's UUID is required in any case.
    pub requirements: Vec<TableRequirement>,
    /// Changes to other tables and views, applied in the same commit, after the updates.
    pub other_changes: Vec<Change>,
    /// New files that the updates refer to. They are kept unless the attempt certainly failed.
    pub files: Vec<UncommittedFiles>,
}

impl TableChange {
    /// A change to the table's metadata alone.
    pub fn new(updates: Vec<TableUpdate>, requirements: Vec<TableRequirement>) -> Self {
        Self { updates, requirements, ..Self::default() }
    }
}

/// Commits the change that `build` makes from a version of the table, and returns the new version.
///
/// `build` gets `base` first. After each lost race, it gets the version that won, and may refuse with an error
/// of its own. The waits between attempts are random and grow; the table's `commit.retry.*` properties bound
/// them, by default to a second each and ten minutes in all.
///
/// # Errors
///
/// - [`ErrorKind::Conflict`] if the table is gone, another has its name, or the retries run out.
/// - [`ErrorKind::CommitStateUnknown`] if the commit may have landed. No file is removed then.
pub async fn commit_table<F, E>(
    catalog: &dyn Catalog,
    base: &Table,
    mut build: impl FnMut(Table) -> F,
) -> Result<Table, E>
where
    F: Future<Output = Result<TableChange, E>>,
    E: From<Error>,
{
    let mut backoff = Backoff::new(base.metadata().properties());
    let mut current = base.clone();
    loop {
        let change = build(current.clone()).await?;
        if let Some(committed) = attempt(catalog, &current, change).await? {
            return Ok(committed);
        }
        backoff.wait(base.ident()).await?;
        current = reload(catalog, base).await?;
    }
}

/// Like [`commit_table`], for a change that reads manifests: those of an outdated version may have expired.
pub(crate) async fn commit_reading_files<F: Future<Output = Result<TableChange>>>(
    catalog: &dyn Catalog,
    base: &Table,
    mut build: impl FnMut(Table) -> F,
) -> Result<Table> {
    let mut base = base.clone();
    for _ in 0..MAX_FRESH_STARTS {
        match commit_table(catalog, &base, &mut build).await {
            Err(error) if error.kind() == ErrorKind::MissingFile => {
                let present = reload(catalog, &base).await?;
                if present.metadata_location() == base.metadata_location() {
                    return Err(error);
                }
                base = present;
            }
            other => return other,
        }
    }
    commit_table(catalog, &base, build).await
}

/// Takes a missing file for a stale change if the snapshot that was being read has expired meanwhile.
pub(crate) async fn stale_if_expired<T>(
    catalog: &dyn Catalog,
    base: &Table,
    branch: &str,
    result: Result<T>,
) -> Result<T> {
    if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::MissingFile)
        && let Some(id) = base.metadata().snapshot_for_ref(branch).map(|read| read.snapshot_id())
        && reload(catalog, base).await?.metadata().snapshot_by_id(id).is_none()
    {
        return Err(Error::stale(format!(
            "The snapshot {id} of {} expired while it was read.",
            base.ident()
        )));
    }
    result
}

/// `None` if it lost a race.
async fn attempt(catalog: &dyn Catalog, base: &Table, change: TableChange) -> Result<Option<Table>> {
    let TableChange { mut updates, mut requirements, other_changes, files } = change;
    updates.extend(updated_marks(base, &updates)?);
    let new_snapshot = updates.iter().find_map(|update| match update {
        TableUpdate::AddSnapshot { snapshot } => Some(snapshot.snapshot_id()),
        _ => None,
    });
    let uuid = TableRequirement::UuidMatch { uuid: base.metadata().uuid() };
    if !requirements.contains(&uuid) {
        requirements.push(uuid);
    }
    let expires = updates.iter().any(|update| matches!(update, TableUpdate::RemoveSnapshots { .. }));
    let changes_table = !updates.is_empty();
    let own = if changes_table {
        Change::UpdateTable { base: base.clone(), updates, requirements }
    } else if other_changes.is_empty() {
        return Ok(Some(base.clone()));
    } else {
        Change::AssertUnchanged(base.entry())
    };
    match commit_with_files(catalog, std::iter::once(own).chain(other_changes).collect(), &files).await? {
        CommitOutcome::Committed(objects) if changes_table => {
            let committed = first_table(objects)?;
            if expires {
                refuse_unseen_snapshots(base, &committed, new_snapshot)?;
            }
            Ok(Some(committed))
        }
        CommitOutcome::Committed(_) => Ok(Some(base.clone())),
        CommitOutcome::Conflict(_) => Ok(None),
        CommitOutcome::Unknown(cause) => {
            let has_snapshot =
                |table: &Table| new_snapshot.is_some_and(|id| table.metadata().snapshot_by_id(id).is_some());
            confirm(catalog, base.ident(), &cause, has_snapshot).await.map(Some)
        }
    }
}

/// A REST catalog cannot assert that there is no new branch, and one may need the files of expired snapshots.
fn refuse_unseen_snapshots(base: &Table, committed: &Table, ours: Option<i64>) -> Result<()> {
    let mut ids = committed.metadata().snapshots().map(|snapshot| snapshot.snapshot_id());
    if ids.all(|id| Some(id) == ours || base.metadata().snapshot_by_id(id).is_some()) {
        return Ok(());
    }
    let message = format!(
        "The snapshots of {} expired, but another writer added one meanwhile, so no file was deleted.",
        base.ident()
    );
    Err(Error::new(ErrorKind::Conflict, message).with_hint("Remove the table's orphan files later."))
}

/// Commits, and keeps the files unless the commit certainly failed.
pub(super) async fn commit_with_files(
    catalog: &dyn Catalog,
    changes: Vec<Change>,
    files: &[UncommittedFiles],
) -> Result<CommitOutcome> {
    // Beforehand, because a commit that is cancelled half-way may land.
    files.iter().for_each(UncommittedFiles::keep);
    let outcome = catalog.commit(changes).await;
    if matches!(outcome, Err(_) | Ok(CommitOutcome::Conflict(_))) {
        files.iter().for_each(UncommittedFiles::release);
    }
    Ok(outcome?)
}

pub(super) fn first_table(objects: Vec<Object>) -> Result<Table> {
    let table = objects.into_iter().next().and_then(Object::into_table);
    table.ok_or_else(|| {
        Error::new(ErrorKind::Internal, "The catalog committed a table and did not return it.")
    })
}

/// After an unknown outcome, finding our mark on the table proves success. Not finding it proves nothing.
pub(super) async fn confirm(
    catalog: &dyn Catalog,
    ident: &TableIdent,
    cause: &nunatak_catalog::Error,
    has_our_mark: impl Fn(&Table) -> bool,
) -> Result<Table> {
    let table = catalog.load(ident).await.ok().flatten().and_then(Object::into_table);
    table.filter(has_our_mark).ok_or_else(|| {
        Error::new(
            ErrorKind::CommitStateUnknown,
            format!("The commit to {ident} may or may not have landed. {cause}"),
        )
        .with_hint("Look at the table before running the statement again.")
    })
}

/// The table's present version.
pub(crate) async fn reload(catalog: &dyn Catalog, base: &Table) -> Result<Table> {
    let what = match catalog.load(base.ident()).await? {
        Some(Object::Table(table)) if table.metadata().uuid() == base.metadata().uuid() => return Ok(table),
        Some(_) => "dropped and its name used again",
        None => "dropped or renamed",
    };
    Err(overtaken(base.ident(), what))
}

/// The error for a change that no longer applies, because of what happened to the table meanwhile.
pub(crate) fn overtaken(ident: &TableIdent, what: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("The table {ident} was {what} while this change was being made."))
        .with_hint("Nothing was changed. Check the table, and run the statement again.")
}

struct Backoff {
    started: Instant,
    timeout: Duration,
    retries: u64,
    max_retries: u64,
    wait_ms: u64,
    max_wait_ms: u64,
}

impl Backoff {
    fn new(properties: &Properties) -> Self {
        // A value that is not a number counts as absent, or the commit that mends it could not be made.
        let number =
            |key: &str, default| properties.get(key).and_then(|it| it.parse().ok()).unwrap_or(default);
        Self {
            started: Instant::now(),
            timeout: Duration::from_millis(number("commit.retry.total-timeout-ms", DEFAULT_TIMEOUT_MS)),
            retries: 0,
            max_retries: number("commit.retry.num-retries", DEFAULT_RETRIES),
            wait_ms: number("commit.retry.min-wait-ms", DEFAULT_MIN_WAIT_MS).max(1),
            max_wait_ms: number("commit.retry.max-wait-ms", DEFAULT_MAX_WAIT_MS),
        }
    }

    async fn wait(&mut self, ident: &TableIdent) -> Result<()> {
        let time_left = self.timeout.saturating_sub(self.started.elapsed());
        if self.retries >= self.max_retries || time_left.is_zero() {
            let message =
                format!("Other writers changed {ident} first, in each of {} attempts.", self.retries + 1);
            return Err(Error::new(ErrorKind::Conflict, message)
                .with_hint("Run the statement again, or raise the table's commit.retry.* properties."));
        }
        let wait = Duration::from_millis(rand::random_range(0..=self.wait_ms.min(self.max_wait_ms)));
        tokio::time::sleep(wait.min(time_left)).await;
        self.retries += 1;
        self.wait_ms = self.wait_ms.saturating_mul(2);
        Ok(())
    }
}
