//! Branches, tags and rollback.

use iceberg::spec::{MAIN_BRANCH, Operation, Snapshot, SnapshotReference, SnapshotRetention, TableMetadata};
use iceberg::{TableRequirement, TableUpdate};
use nunatak_catalog::{Catalog, Table};

use super::files::Manifests;
use super::retry::{TableChange, commit_table};
use super::snapshot::{Edit, write_snapshot};
use crate::{Error, ErrorKind, Result, table_refs};

/// What [`set_ref`] does about a name that is free, or taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RefMode {
    /// The name must be free.
    Create,
    /// If the name is taken, nothing changes.
    CreateIfMissing,
    /// The name must be taken, by a ref of the same kind.
    Replace,
    /// The name may be free, or taken by a ref of the same kind.
    CreateOrReplace,
}

/// Whether a ref moves with commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefKind {
    /// It does.
    Branch,
    /// It names one snapshot.
    Tag,
}

impl RefKind {
    fn of(retention: &SnapshotRetention) -> Self {
        match retention {
            SnapshotRetention::Branch { .. } => Self::Branch,
            SnapshotRetention::Tag { .. } => Self::Tag,
        }
    }
}

impl std::fmt::Display for RefKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Branch { "branch" } else { "tag" })
    }
}

/// What [`rollback_to_snapshot`] did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Rollback {
    /// The new version.
    pub table: Table,
    /// The snapshot that was current.
    pub previous_snapshot_id: i64,
    /// The snapshot that is current.
    pub current_snapshot_id: i64,
}

/// Points a branch or a tag, as `retention` says, at a snapshot: by default the current one.
///
/// A ref that is replaced keeps each retention setting that is not given. A branch of a table without a
/// current snapshot starts at an empty one.
///
/// # Errors
///
/// [`ErrorKind::InvalidValue`] if `mode` forbids it, the snapshot is missing or a setting is not positive.
pub async fn set_ref(
    catalog: &dyn Catalog,
    base: &Table,
    name: &str,
    snapshot_id: Option<i64>,
    retention: SnapshotRetention,
    mode: RefMode,
) -> Result<Table> {
    let (kind, retention) = (RefKind::of(&retention), &retention);
    if name.is_empty() || (name == MAIN_BRANCH && kind == RefKind::Tag) {
        return Err(invalid(format!("A {kind} cannot be named '{name}'.")));
    }
    if settings(retention).into_iter().flatten().any(|setting| setting <= 0) {
        return Err(invalid(format!("The retention of the {kind} {name} must be above zero.")));
    }
    let build = |table: Table| async move {
        let (metadata, old) = (table.metadata(), find_ref(&table, name)?);
        match (&old, mode) {
            (Some(_), RefMode::CreateIfMissing) => return Ok(TableChange::default()),
            (Some(old), RefMode::Create) => {
                let taken_by = RefKind::of(&old.retention);
                return Err(invalid(format!("The table {} has a {taken_by} {name} already.", table.ident())));
            }
            (Some(old), _) => require_kind(&table, name, old, kind)?,
            (None, RefMode::Replace) => return Err(no_such_ref(&table, name, kind)),
            (None, _) => {}
        }
        let mut change = TableChange::new(Vec::new(), vec![still_at(name, old.as_ref())]);
        let snapshot_id = match snapshot_id.or(metadata.current_snapshot_id()) {
            Some(id) => snapshot(&table, id)?.snapshot_id(),
            None if kind == RefKind::Branch && old.is_none() => {
                let (manifests, empty) =
                    (Manifests::new(catalog.storage()), Edit::new(Operation::Append, []));
                let (snapshot, files) = write_snapshot(&manifests, metadata, None, &empty).await?;
                let id = snapshot.snapshot_id();
                change.updates.push(TableUpdate::AddSnapshot { snapshot });
                change.files.push(files);
                id
            }
            None => {
                let message =
                    format!("The table {} has no current snapshot for the {kind} {name}.", table.ident());
                return Err(invalid(message));
            }
        };
        let retention = old.map_or_else(|| retention.clone(), |old| overlaid(retention, &old.retention));
        let reference = SnapshotReference::new(snapshot_id, retention);
        change.updates.push(TableUpdate::SetSnapshotRef { ref_name: name.to_owned(), reference });
        Ok(change)
    };
    commit_table(catalog, base, build).await
}

/// Removes a branch or a tag. Its snapshots stay until they expire.
///
/// # Errors
///
/// [`ErrorKind::InvalidValue`] for `main`, for a ref of the other kind, and for a missing one unless `if_exists`.
pub async fn drop_ref(
    catalog: &dyn Catalog,
    base: &Table,
    name: &str,
    kind: RefKind,
    if_exists: bool,
) -> Result<Table> {
    if name == MAIN_BRANCH {
        return Err(invalid(format!("The branch {MAIN_BRANCH} cannot be dropped.")));
    }
    let build = |table: Table| async move {
        let Some(old) = find_ref(&table, name)? else {
            return if if_exists { Ok(TableChange::default()) } else { Err(no_such_ref(&table, name, kind)) };
        };
        require_kind(&table, name, &old, kind)?;
        let remove = TableUpdate::RemoveSnapshotRef { ref_name: name.to_owned() };
        Ok(TableChange::new(vec![remove], vec![still_at(name, Some(&old))]))
    };
    commit_table(catalog, base, build).await
}

/// Makes an ancestor of the current snapshot current again. The schema and the spec stay as they are.
///
/// # Errors
///
/// [`ErrorKind::InvalidValue`] if the snapshot is missing, or is not the current one or an ancestor of it.
pub async fn rollback_to_snapshot(catalog: &dyn Catalog, base: &Table, snapshot_id: i64) -> Result<Rollback> {
    let mut previous_snapshot_id = snapshot_id;
    let mut plan = |table: Table| {
        snapshot(&table, snapshot_id)?;
        let leads_back = |main: &SnapshotReference| {
            ancestors(table.metadata(), main.snapshot_id).any(|it| it.snapshot_id() == snapshot_id)
        };
        let main = find_ref(&table, MAIN_BRANCH)?.filter(leads_back).ok_or_else(|| {
            invalid(format!(
                "The snapshot {snapshot_id} is not an ancestor of the state of {}.",
                table.ident()
            ))
            .with_hint("Choose a snapshot from the table's history that is a current ancestor.")
        })?;
        previous_snapshot_id = main.snapshot_id;
        if main.snapshot_id == snapshot_id {
            return Ok(TableChange::default());
        }
        let requirement = still_at(MAIN_BRANCH, Some(&main));
        let reference = SnapshotReference { snapshot_id, ..main };
        let update = TableUpdate::SetSnapshotRef { ref_name: MAIN_BRANCH.to_owned(), reference };
        Ok::<_, Error>(TableChange::new(vec![update], vec![requirement]))
    };
    let table = commit_table(catalog, base, |table| std::future::ready(plan(table))).await?;
    Ok(Rollback { table, previous_snapshot_id, current_snapshot_id: snapshot_id })
}

/// The snapshot that a write to a branch builds on. Only `main` may have none.
pub(crate) fn branch_head<'a>(table: &'a Table, branch: &str) -> Result<Option<&'a Snapshot>> {
    if branch != MAIN_BRANCH {
        let found = find_ref(table, branch)?.ok_or_else(|| no_such_ref(table, branch, RefKind::Branch))?;
        require_kind(table, branch, &found, RefKind::Branch)?;
    }
    Ok(table.metadata().snapshot_for_ref(branch).map(AsRef::as_ref))
}

/// A snapshot and those before it that have not expired, newest first.
#[doc(hidden)]
pub fn ancestors(table: &TableMetadata, id: i64) -> impl Iterator<Item = &Snapshot> {
    let chain =
        std::iter::successors(table.snapshot_by_id(id), |it| table.snapshot_by_id(it.parent_snapshot_id()?));
    // Corrupt metadata may have a cycle.
    chain.take(table.snapshots().len()).map(AsRef::as_ref)
}

fn find_ref(table: &Table, name: &str) -> Result<Option<SnapshotReference>> {
    Ok(table_refs(table)?.remove(name))
}

fn snapshot(table: &Table, id: i64) -> Result<&Snapshot> {
    table.metadata().snapshot_by_id(id).map(AsRef::as_ref).ok_or_else(|| {
        invalid(format!("The table {} has no snapshot {id}.", table.ident()))
            .with_hint("It may have expired. Choose one that the table still lists.")
    })
}

fn still_at(name: &str, old: Option<&SnapshotReference>) -> TableRequirement {
    TableRequirement::RefSnapshotIdMatch {
        r#ref: name.to_owned(),
        snapshot_id: old.map(|old| old.snapshot_id),
    }
}

/// The fewest snapshots to keep, the greatest age of a snapshot, and that of the ref.
fn settings(retention: &SnapshotRetention) -> [Option<i64>; 3] {
    match *retention {
        SnapshotRetention::Branch { min_snapshots_to_keep, max_snapshot_age_ms, max_ref_age_ms } => {
            [min_snapshots_to_keep.map(i64::from), max_snapshot_age_ms, max_ref_age_ms]
        }
        SnapshotRetention::Tag { max_ref_age_ms } => [None, None, max_ref_age_ms],
    }
}

fn overlaid(new: &SnapshotRetention, old: &SnapshotRetention) -> SnapshotRetention {
    let (given, kept) = (settings(new), settings(old));
    let [count, snapshot_age, max_ref_age_ms] = [0, 1, 2].map(|at| given[at].or(kept[at]));
    match RefKind::of(new) {
        RefKind::Branch => {
            SnapshotRetention::branch(count.and_then(|it| it.try_into().ok()), snapshot_age, max_ref_age_ms)
        }
        RefKind::Tag => SnapshotRetention::Tag { max_ref_age_ms },
    }
}

fn require_kind(table: &Table, name: &str, found: &SnapshotReference, wanted: RefKind) -> Result<()> {
    match RefKind::of(&found.retention) {
        kind if kind == wanted => Ok(()),
        kind => Err(invalid(format!("In the table {}, {name} is a {kind}, not a {wanted}.", table.ident()))),
    }
}

fn no_such_ref(table: &Table, name: &str, kind: RefKind) -> Error {
    invalid(format!("The table {} has no {kind} {name}.", table.ident()))
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidValue, message)
}
