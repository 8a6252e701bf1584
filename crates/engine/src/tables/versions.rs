//! Which state of a table a name means: a branch, a tag, a snapshot or a time.

use std::sync::Arc;

use iceberg::spec::{MAIN_BRANCH, SchemaRef};
use nunatak_catalog::{Object, Table};
use nunatak_dialect::ast::Path;
use nunatak_dialect::names::{quoted, suggestion};
use nunatak_dialect::{AsOf, Error, ErrorClass, Relation, Result};
use nunatak_table::{TableReader, table_refs};

use crate::errors::Classify;
use crate::lookup::sql_name;
use crate::run::Run;
use crate::types::sql_fields;

/// A snapshot, and the schema to read it with.
pub(crate) struct Version {
    /// `None` is the current state, which may be empty.
    pub snapshot_id: Option<i64>,
    pub schema: SchemaRef,
}

/// The branch of a table that a statement writes to.
pub(crate) struct Target {
    pub table: Table,
    pub branch: String,
}

impl Target {
    pub fn version(&self) -> Result<Version> {
        let as_of = (self.branch != MAIN_BRANCH).then(|| AsOf::Version(self.branch.clone()));
        Version::of(&self.table, as_of.as_ref())
    }
}

/// What a last part such as `branch_audit` or `tag_v1` selects.
pub(crate) fn selector(part: &str) -> Option<AsOf> {
    let version = ["branch_", "tag_", "snapshot_id_"].iter().find_map(|prefix| part.strip_prefix(prefix));
    let millis = || part.strip_prefix("at_timestamp_")?.parse::<i64>().ok()?.checked_mul(1000);
    version.map(|version| AsOf::Version(version.to_owned())).or_else(|| millis().map(AsOf::Timestamp))
}

impl Version {
    /// As Iceberg prescribes, a branch is read with the table's schema, and anything else with its snapshot's.
    pub fn of(table: &Table, as_of: Option<&AsOf>) -> Result<Self> {
        let metadata = table.metadata();
        let current = |snapshot_id| Ok(Self { snapshot_id, schema: Arc::clone(metadata.current_schema()) });
        let missing = |what: String| {
            let name = sql_name(table.ident());
            Error::new(ErrorClass::SNAPSHOT_NOT_FOUND, format!("The table {name} has no {what}."))
                .with_hint(format!("It may have expired. {name}.history and {name}.refs list what there is."))
        };
        let id = match as_of {
            None => return current(None),
            Some(AsOf::Timestamp(micros)) => {
                let by_then =
                    metadata.history().iter().rfind(|entry| entry.timestamp_ms <= micros.div_euclid(1000));
                let time = chrono::DateTime::from_timestamp_micros(*micros)
                    .map_or_else(|| micros.to_string(), |time| time.to_string());
                by_then.ok_or_else(|| missing(format!("snapshot from {time} or before")))?.snapshot_id
            }
            Some(AsOf::Version(version)) => {
                let refs = table_refs(table).classify()?;
                let as_id = version.parse().ok().filter(|id| metadata.snapshot_by_id(*id).is_some());
                match (as_id, refs.get(version)) {
                    (Some(id), _) => id,
                    (_, Some(branch)) if branch.is_branch() => return current(Some(branch.snapshot_id)),
                    (_, Some(tag)) => tag.snapshot_id,
                    _ if version == MAIN_BRANCH => return current(None),
                    _ => {
                        let near = suggestion(
                            version,
                            "branches and tags",
                            &refs.keys().map(String::as_str).collect::<Vec<_>>(),
                        );
                        return Err(missing(format!("snapshot, branch or tag {}", quoted(version)))
                            .with_optional_hint(near));
                    }
                }
            }
        };
        let snapshot = metadata.snapshot_by_id(id).ok_or_else(|| missing(format!("snapshot {id}")))?;
        let schema = match snapshot.schema_id() {
            Some(schema_id) => metadata
                .schema_by_id(schema_id)
                .ok_or_else(|| missing(format!("schema {schema_id}, which the snapshot {id} needs")))?,
            None => metadata.current_schema(),
        };
        Ok(Self { snapshot_id: Some(id), schema: Arc::clone(schema) })
    }
}

impl Run {
    pub fn reader(&self, table: &Table, version: &Version) -> Result<TableReader> {
        let mut reader =
            TableReader::new(self.catalog().storage().clone(), Arc::clone(table.metadata())).classify()?;
        if let Some(id) = version.snapshot_id {
            reader = reader.at(id, Arc::clone(&version.schema)).classify()?;
        }
        Ok(reader.with_pruning(self.state.settings.pruning()))
    }

    pub fn scan(&self, table: &Table, version: &Version) -> Result<Relation> {
        Relation::scan(
            &sql_name(table.ident()),
            Arc::new(self.reader(table, version)?),
            sql_fields(&version.schema)?,
        )
    }

    /// The table that `command` writes to, or its branch if the name ends in `.branch_…`.
    pub async fn target(&self, name: &Path, command: &str) -> Result<Target> {
        let whole = self.table(name, command).await;
        let is_unknown =
            whole.as_ref().is_err_and(|error| error.class() == ErrorClass::TABLE_OR_VIEW_NOT_FOUND);
        if is_unknown
            && name.parts.len() > 1
            && selector(name.last()).is_some()
            && let Some(Object::Table(table)) = self
                .find(&self.ident_in(&self.state.namespace, name.parent())?, self.context.case_sensitive)
                .await?
        {
            let refs = table_refs(&table).classify()?;
            let is_branch = |branch: &&str| {
                *branch == MAIN_BRANCH || refs.get(*branch).is_some_and(|found| found.is_branch())
            };
            let Some(branch) = name.last().strip_prefix("branch_").filter(is_branch) else {
                let error = Error::new(
                    ErrorClass::SNAPSHOT_NOT_FOUND,
                    format!("{name} is no branch, and only a branch can be written to."),
                );
                return Err(error.with_hint("Make one with ALTER TABLE … CREATE BRANCH.").at(name.place));
            };
            return Ok(Target { branch: branch.to_owned(), table });
        }
        Ok(Target { table: whole?, branch: MAIN_BRANCH.to_owned() })
    }
}
