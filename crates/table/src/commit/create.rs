//! Creating or replacing a table, with its first rows, in one commit.

use std::sync::Arc;

use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, Operation, Schema, Snapshot, SortOrder, TableMetadata, TableMetadataBuilder,
    TableProperties,
};
use iceberg::{TableIdent, TableRequirement};
use nunatak_catalog::{Catalog, Change, CommitOutcome, Properties, Table, UncommittedFiles, map_fields};
use serde_json::json;
use uuid::Uuid;

use super::files::Manifests;
use super::fit::check_spec;
use super::retry::{TableChange, commit_table, commit_with_files, confirm, first_table, overtaken};
use super::snapshot::{Edit, write_snapshot};
use crate::partition::{PartitionTerm, first_spec};
use crate::write::{WrittenFiles, check_write_properties};
use crate::{Error, ErrorKind, NAME_MAPPING, Result, table_refs};

const BEFORE_FIRST_PARTITION_ID: i32 = 999;

/// The metadata of an empty, unpartitioned table. The schema keeps its field ids and its defaults.
///
/// The format is 3 unless the property `format-version` says otherwise. That property, and the others that
/// Iceberg reserves, are not stored.
pub fn new_table_metadata(
    uuid: Uuid,
    location: &str,
    schema: Schema,
    properties: Properties,
) -> Result<TableMetadata> {
    Ok(blank_table(uuid, location, schema, properties, 0)?.build()?.metadata)
}

/// An empty table whose one spec has no fields. If that has the id -1, the next spec gets 0.
fn blank_table(
    uuid: Uuid,
    location: &str,
    schema: Schema,
    properties: Properties,
    spec_id: i32,
) -> Result<TableMetadataBuilder> {
    let (version, properties) = split_properties(properties)?;
    let version = version.unwrap_or(FormatVersion::V3);
    check_schema(&schema, version)?;
    let blank = stand_in_table(version, uuid, location, spec_id)?;
    let builder = blank.into_builder(None).add_current_schema(schema)?.remove_schemas(&[-1])?;
    Ok(builder.set_properties(properties)?)
}

/// A table to start from, since the crate's constructor renumbers fields. Its schema is like no other and has the
/// id -1, so the first real one gets 0.
#[doc(hidden)]
pub fn stand_in_table(
    version: FormatVersion,
    uuid: Uuid,
    location: &str,
    spec_id: i32,
) -> Result<TableMetadata> {
    let field = json!({"id": 0, "name": Uuid::new_v4(), "type": "int", "required": false});
    let blank = json!({
        "format-version": version,
        "table-uuid": uuid,
        "location": location,
        "last-sequence-number": 0,
        "last-updated-ms": 0,
        "last-column-id": 0,
        "schemas": [{"schema-id": -1, "type": "struct", "fields": [field]}],
        "current-schema-id": -1,
        "partition-specs": [{"spec-id": spec_id, "fields": []}],
        "default-spec-id": spec_id,
        "last-partition-id": BEFORE_FIRST_PARTITION_ID,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
        "next-row-id": 0,
    });
    serde_json::from_value(blank)
        .map_err(|error| Error::new(ErrorKind::Internal, format!("Cannot start a table's metadata: {error}")))
}

/// A table that no one sees until it is committed, so that it can appear together with its rows.
///
/// Write the rows with [`write_data`](crate::write_data) and [`metadata`](Self::metadata), then
/// [`commit`](Self::commit).
#[derive(Debug, Clone)]
pub struct NewTable {
    ident: TableIdent,
    metadata: TableMetadata,
    replaces: Option<Replacement>,
}

#[derive(Debug, Clone)]
struct Replacement {
    base: Table,
    schema: Schema,
    partitioning: Vec<PartitionTerm>,
    version: Option<FormatVersion>,
    properties: Properties,
    reads_target: bool,
}

impl NewTable {
    /// A table under a free name, in a fresh location, as [`new_table_metadata`] makes it.
    pub fn create(
        catalog: &dyn Catalog,
        ident: TableIdent,
        schema: Schema,
        properties: Properties,
    ) -> Result<Self> {
        let uuid = Uuid::new_v4();
        let metadata = new_table_metadata(uuid, &catalog.new_location(&ident, uuid), schema, properties)?;
        Ok(Self { ident, metadata, replaces: None })
    }

    /// A table in place of `base`, which must have no branch but `main`.
    ///
    /// The UUID, the location, the earlier snapshots, and the format and properties that are not given stay.
    /// Every field gets an id that the table has never used, so no old value can show in a new column.
    pub fn replace(base: &Table, schema: Schema, properties: Properties) -> Result<Self> {
        let (version, properties) = split_properties(properties)?;
        check_schema(&schema, version.unwrap_or(base.metadata().format_version()))?;
        let lowest = schema.field_id_to_fields().keys().min().copied().unwrap_or(1);
        let shift = base.metadata().last_column_id().saturating_sub(lowest).saturating_add(1).max(0);
        let schema = map_fields(&schema, |field| field.id = field.id.saturating_add(shift))?;
        let replacement = Replacement {
            base: base.clone(),
            schema,
            partitioning: Vec::new(),
            version,
            properties,
            reads_target: false,
        };
        refuse_other_branches(base)?;
        let metadata = replacement.applied_to(base.metadata())?.build()?.metadata;
        Ok(Self { ident: base.ident().clone(), metadata, replaces: Some(replacement) })
    }

    /// Partitions the table, which is unpartitioned otherwise. Call it before writing rows.
    ///
    /// # Errors
    ///
    /// Those of [`change_partition_spec`](crate::change_partition_spec), and [`ErrorKind::Unsupported`] in place
    /// of a format 1 table that has ever been partitioned.
    pub fn partitioned_by(mut self, terms: &[PartitionTerm]) -> Result<Self> {
        let builder = match &mut self.replaces {
            _ if terms.is_empty() => return Ok(self),
            Some(replacement) => {
                replacement.partitioning = terms.to_vec();
                replacement.applied_to(replacement.base.metadata())?
            }
            None => {
                let (table, schema) = (&self.metadata, self.metadata.current_schema());
                let spec = first_spec(schema, terms, BEFORE_FIRST_PARTITION_ID)?.bind(Arc::clone(schema))?;
                let mut properties = table.properties().clone();
                let version = (table.format_version() as u8).to_string();
                properties.insert(TableProperties::PROPERTY_FORMAT_VERSION.to_owned(), version);
                let blank =
                    blank_table(table.uuid(), table.location(), Schema::clone(schema), properties, -1)?;
                blank.add_default_partition_spec(spec.into_unbound())?.remove_partition_specs(&[-1])?
            }
        };
        Ok(Self { metadata: builder.build()?.metadata, ..self })
    }

    /// Lets the catalog choose the location. On a REST catalog, this must come before writing rows.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Catalog`] if that catalog finds the name taken or its namespace missing.
    pub async fn placed_by(self, catalog: &dyn Catalog) -> Result<Self> {
        if self.replaces.is_some() {
            return Ok(self);
        }
        Ok(Self { metadata: catalog.place_table(&self.ident, self.metadata).await?, ..self })
    }

    /// Says that the rows were worked out from the table that is replaced. The commit is then
    /// [stale](Error::is_stale) if those have changed.
    #[must_use]
    pub fn reading_target(mut self) -> Self {
        if let Some(replacement) = &mut self.replaces {
            replacement.reads_target = true;
        }
        self
    }

    /// The table as it will be, before any rows.
    pub fn metadata(&self) -> &TableMetadata {
        &self.metadata
    }

    /// Makes the table visible, with the files as its first snapshot. If it certainly failed, they are removed.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Catalog`] if the name is taken or its namespace is missing, and those of [`commit_table`].
    pub async fn commit(self, catalog: &dyn Catalog, written: Option<WrittenFiles>) -> Result<Table> {
        let written = written.as_ref().filter(|written| !written.data_files.is_empty());
        if let Some(replacement) = &self.replaces {
            let build = |table: Table| async move { replacement.change(&table, written).await };
            return commit_table(catalog, &replacement.base, build).await;
        }
        let (mut metadata, mut files) = (self.metadata, Vec::new());
        if let Some(written) = written {
            let snapshot;
            (snapshot, files) = first_snapshot(&self.ident, &metadata, written).await?;
            metadata =
                metadata.into_builder(None).set_branch_snapshot(snapshot, MAIN_BRANCH)?.build()?.metadata;
        }
        let uuid = metadata.uuid();
        let create = Change::CreateTable { ident: self.ident.clone(), metadata: Arc::new(metadata) };
        match commit_with_files(catalog, vec![create], &files).await? {
            CommitOutcome::Committed(objects) => first_table(objects),
            CommitOutcome::Conflict(ident) => Err(overtaken(&ident, "created by another writer")),
            CommitOutcome::Unknown(cause) => {
                confirm(catalog, &self.ident, &cause, |table| table.metadata().uuid() == uuid).await
            }
        }
    }
}

impl Replacement {
    fn applied_to(&self, table: &TableMetadata) -> Result<TableMetadataBuilder> {
        let version = self.version.unwrap_or(table.format_version());
        let last_id = table.last_partition_id().max(BEFORE_FIRST_PARTITION_ID);
        if version == FormatVersion::V1
            && last_id > BEFORE_FIRST_PARTITION_ID
            && !self.partitioning.is_empty()
        {
            // Its new partition fields would have the ids of the old, which Java's library refuses to read.
            let message = "Replacing a partitioned format 1 table with a partitioned one is not supported.";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_hint("Give it the property format-version 2, or drop it and create it again."));
        }
        Ok(table
            .clone()
            .into_builder(None)
            .upgrade_format_version(version)?
            .remove_ref(MAIN_BRANCH)
            .add_current_schema(self.schema.clone())?
            .add_default_partition_spec(first_spec(&self.schema, &self.partitioning, last_id)?)?
            .add_sort_order(SortOrder::unsorted_order())?
            .set_default_sort_order(SortOrder::unsorted_order().order_id)?
            .remove_properties(&[NAME_MAPPING.to_owned()])?
            .set_properties(self.properties.clone())?)
    }

    async fn change(&self, table: &Table, written: Option<&WrittenFiles>) -> Result<TableChange> {
        let last_assigned_field_id = self.base.metadata().last_column_id();
        if table.metadata().last_column_id() != last_assigned_field_id {
            // The ids in our files are taken.
            return Err(overtaken(table.ident(), "given new columns"));
        }
        if self.reads_target
            && table.metadata().current_snapshot_id() != self.base.metadata().current_snapshot_id()
        {
            return Err(Error::stale(format!("The rows of {} changed during this write.", table.ident())));
        }
        refuse_other_branches(table)?;
        let (mut builder, mut files) = (self.applied_to(table.metadata())?, Vec::new());
        if let Some(written) = written {
            let snapshot;
            (snapshot, files) =
                first_snapshot(table.ident(), &builder.clone().build()?.metadata, written).await?;
            builder = builder.set_branch_snapshot(snapshot, MAIN_BRANCH)?;
        }
        let requirements = vec![
            TableRequirement::LastAssignedFieldIdMatch { last_assigned_field_id },
            TableRequirement::LastAssignedPartitionIdMatch {
                last_assigned_partition_id: table.metadata().last_partition_id(),
            },
            TableRequirement::RefSnapshotIdMatch {
                r#ref: MAIN_BRANCH.to_owned(),
                snapshot_id: table.metadata().current_snapshot_id(),
            },
        ];
        Ok(TableChange { files, ..TableChange::new(builder.build()?.changes, requirements) })
    }
}

/// A branch is read with the current schema, so after a replacement its rows would be all null.
fn refuse_other_branches(table: &Table) -> Result<()> {
    let branches =
        table_refs(table)?.into_iter().filter(|(name, head)| head.is_branch() && name != MAIN_BRANCH);
    let Some(name) = branches.map(|(name, _)| name).min() else { return Ok(()) };
    let message = format!("Cannot replace {}: its branch {name} would lose every column.", table.ident());
    Err(Error::new(ErrorKind::InvalidValue, message)
        .with_hint("Drop the branch first; a tag keeps its rows readable. To keep the columns, overwrite the rows instead."))
}

/// A snapshot of the files alone, and every new file that it refers to.
async fn first_snapshot(
    ident: &TableIdent,
    table: &TableMetadata,
    written: &WrittenFiles,
) -> Result<(Snapshot, Vec<UncommittedFiles>)> {
    check_spec(ident, table, written)?;
    let manifests = Manifests::new(written.uncommitted.storage());
    let edit = Edit::new(Operation::Append, [written]);
    let (snapshot, files) = write_snapshot(&manifests, table, None, &edit).await?;
    Ok((snapshot, vec![files, written.uncommitted.clone()]))
}

/// The format that was asked for, and the properties to store.
fn split_properties(mut properties: Properties) -> Result<(Option<FormatVersion>, Properties)> {
    let version = match properties.get(TableProperties::PROPERTY_FORMAT_VERSION).map(|it| it.trim()) {
        None => None,
        Some("1") => Some(FormatVersion::V1),
        Some("2") => Some(FormatVersion::V2),
        Some("3") => Some(FormatVersion::V3),
        Some(other) => {
            let message = format!("The table property format-version cannot be '{other}'.");
            return Err(Error::new(ErrorKind::InvalidValue, message).with_hint("Set it to 1, 2 or 3."));
        }
    };
    properties.retain(|key, _| !TableProperties::RESERVED_PROPERTIES.contains(&key.as_str()));
    check_write_properties(&properties)?;
    Ok((version, properties))
}

fn check_schema(schema: &Schema, version: FormatVersion) -> Result<()> {
    let fields = schema.field_id_to_fields().values();
    let with_default = fields.filter(|field| field.initial_default.is_some()).map(|field| field.id).min();
    let message = match with_default.and_then(|id| schema.name_by_field_id(id)) {
        Some(name) if version < FormatVersion::V3 => {
            format!(
                "The column `{name}` has an initial default, which format {} cannot store.",
                version as u8
            )
        }
        _ => match schema.check_format_compatibility(version) {
            Ok(()) => return Ok(()),
            Err(error) => error.message().replace("\n-", ""),
        },
    };
    Err(Error::new(ErrorKind::InvalidValue, message).with_hint("Set the table property format-version to 3."))
}
