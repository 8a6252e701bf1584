//! Which state of a table a name means: a branch, a tag, a snapshot or a time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use iceberg::spec::{MAIN_BRANCH, NestedField, SchemaRef, Type};
use nunatak_catalog::{Object, Table};
use nunatak_dialect::ast::Path;
use nunatak_dialect::names::{quoted, suggestion};
use nunatak_dialect::{AsOf, Error, ErrorClass, Field, Provenance, Relation, Result, Scanned, SqlType};
use nunatak_table::{TableReader, table_refs};
use uuid::Uuid;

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
        let as_of = (self.branch != MAIN_BRANCH).then(|| AsOf::Branch(self.branch.clone()));
        Version::of(&self.table, as_of.as_ref())
    }
}

/// What a last part such as `branch_audit` or `tag_v1` selects.
pub(crate) fn selector(part: &str) -> Option<AsOf> {
    let named =
        |prefix, kind: fn(String) -> AsOf| part.strip_prefix(prefix).map(|name: &str| kind(name.to_owned()));
    let number = |prefix| part.strip_prefix(prefix)?.parse::<i64>().ok();
    named("branch_", AsOf::Branch)
        .or_else(|| named("tag_", AsOf::Tag))
        .or_else(|| number("snapshot_id_").map(AsOf::Snapshot))
        .or_else(|| number("at_timestamp_")?.checked_mul(1000).map(AsOf::Timestamp))
}

/// Tells a stored field from those of every table.
pub(crate) fn field_provenance(table: Uuid, field_id: i32) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((table, field_id))
}

/// Gives a column, and each field inside it, its provenance.
fn mark(field: &mut Field, stored: &NestedField, table: Uuid) {
    fn inside(ty: &mut SqlType, stored: &Type, table: Uuid) {
        match (ty, stored) {
            (SqlType::Struct(fields), Type::Struct(stored)) => {
                fields.iter_mut().zip(stored.fields()).for_each(|(field, stored)| mark(field, stored, table))
            }
            (SqlType::Array { element, .. }, Type::List(list)) => {
                inside(element, &list.element_field.field_type, table)
            }
            (SqlType::Map { key, value, .. }, Type::Map(map)) => {
                inside(key, &map.key_field.field_type, table);
                inside(value, &map.value_field.field_type, table);
            }
            _ => {}
        }
    }
    field.provenance = Some(Provenance { id: field_provenance(table, stored.id), is_named_after: true });
    inside(&mut field.ty, &stored.field_type, table);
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
            Some(AsOf::Snapshot(id)) => *id,
            Some(kind @ (AsOf::Version(name) | AsOf::Branch(name) | AsOf::Tag(name))) => {
                let (may_be_branch, may_be_tag) =
                    (!matches!(kind, AsOf::Tag(_)), !matches!(kind, AsOf::Branch(_)));
                let refs = table_refs(table).classify()?;
                let as_id = name
                    .parse()
                    .ok()
                    .filter(|id| may_be_branch && may_be_tag && metadata.snapshot_by_id(*id).is_some());
                match (as_id, refs.get(name)) {
                    (Some(id), _) => id,
                    (_, Some(branch)) if may_be_branch && branch.is_branch() => {
                        return current(Some(branch.snapshot_id));
                    }
                    (_, Some(tag)) if may_be_tag && !tag.is_branch() => tag.snapshot_id,
                    _ if may_be_branch && name == MAIN_BRANCH => return current(None),
                    _ => {
                        let what = if !may_be_tag {
                            "branch"
                        } else if !may_be_branch {
                            "tag"
                        } else {
                            "snapshot, branch or tag"
                        };
                        let mut names: Vec<_> =
                            refs.keys().map(String::as_str).filter(|known| known != name).collect();
                        names.sort_unstable();
                        return Err(missing(format!("{what} {}", quoted(name)))
                            .with_optional_hint(suggestion(name, "branches and tags", &names)));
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

    /// The rows, and what their columns are, by the label that the scan has in plans.
    pub fn scan(&self, table: &Table, version: &Version) -> Result<(Relation, String, Scanned)> {
        let (uuid, stored) = (table.metadata().uuid(), version.schema.as_struct().fields());
        let mut fields = sql_fields(&version.schema)?;
        fields.iter_mut().zip(stored).for_each(|(field, stored)| mark(field, stored, uuid));
        let defaulted = stored
            .iter()
            .filter(|field| field.initial_default.is_some())
            .map(|field| field.name.clone())
            .collect();
        let label = sql_name(table.ident())
            + &version
                .snapshot_id
                .map(|id| format!("@{id}:{}", version.schema.schema_id()))
                .unwrap_or_default();
        let rows = Relation::scan(&label, Arc::new(self.reader(table, version)?), fields.clone())?;
        Ok((rows, label, Scanned { id: field_provenance(uuid, 0), fields, defaulted }))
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
