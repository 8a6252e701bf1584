//! Creating or replacing a table, with its first rows, in one commit.

use std::sync::Arc;

use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, Schema, SortOrder, TableMetadata, TableMetadataBuilder, TableProperties,
    UnboundPartitionSpec,
};
use iceberg::{TableIdent, TableRequirement};
use nunatak_catalog::{Catalog, Change, CommitOutcome, Properties, Table, map_fields};
use serde_json::json;
use uuid::Uuid;

use super::retry::{TableChange, commit_table, commit_with_files, confirm, first_table, overtaken};
use super::snapshot::PendingSnapshot;
use crate::write::{WrittenFiles, check_write_properties};
use crate::{Error, ErrorKind, Result};

const NAME_MAPPING: &str = "schema.name-mapping.default";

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
    let (version, properties) = split_properties(properties)?;
    let version = version.unwrap_or(FormatVersion::V3);
    check_schema(&schema, version)?;
    // The crate's constructor renumbers fields. Starting from a stand-in schema avoids that, and as its id
    // is -1 the real one gets 0.
    let blank = json!({
        "format-version": version,
        "table-uuid": uuid,
        "location": location,
        "last-sequence-number": 0,
        "last-updated-ms": 0,
        "last-column-id": 0,
        "schemas": [{"schema-id": -1, "type": "struct", "fields": []}],
        "current-schema-id": -1,
        "partition-specs": [{"spec-id": 0, "fields": []}],
        "default-spec-id": 0,
        "last-partition-id": 999,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
        "next-row-id": 0,
    });
    let blank: TableMetadata = serde_json::from_value(blank).map_err(|error| {
        Error::new(ErrorKind::Internal, format!("Cannot start a table's metadata: {error}"))
    })?;
    let builder = blank.into_builder(None).add_current_schema(schema)?.remove_schemas(&[-1])?;
    Ok(builder.set_properties(properties)?.build()?.metadata)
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
    version: Option<FormatVersion>,
    properties: Properties,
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

    /// A table in place of `base`, as Iceberg's `REPLACE TABLE` makes it.
    ///
    /// The UUID, the location, the earlier snapshots, and the format and properties that are not given stay.
    /// Every field gets an id that the table has never used, so no old value can show in a new column.
    pub fn replace(base: &Table, schema: Schema, properties: Properties) -> Result<Self> {
        let (version, properties) = split_properties(properties)?;
        check_schema(&schema, version.unwrap_or(base.metadata().format_version()))?;
        let lowest = schema.field_id_to_fields().keys().min().copied().unwrap_or(1);
        let shift = base.metadata().last_column_id().saturating_sub(lowest).saturating_add(1).max(0);
        let schema = map_fields(&schema, |field| field.id = field.id.saturating_add(shift))?;
        let replacement = Replacement { base: base.clone(), schema, version, properties };
        let metadata = replacement.applied_to(base.metadata())?.build()?.metadata;
        Ok(Self { ident: base.ident().clone(), metadata, replaces: Some(replacement) })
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
        let pending = match &written {
            Some(written) if !written.data_files.is_empty() => {
                Some(PendingSnapshot::new(&self.metadata, written).await?)
            }
            _ => None,
        };
        let pending = pending.as_ref();
        if let Some(replacement) = &self.replaces {
            let build = |table: Table| async move { replacement.change(&table, pending).await };
            return commit_table(catalog, &replacement.base, build).await;
        }
        let (mut metadata, mut files) = (self.metadata, Vec::new());
        if let Some(pending) = pending {
            let snapshot;
            (snapshot, files) = pending.on_top_of(&metadata).await?;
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
        Ok(table
            .clone()
            .into_builder(None)
            .upgrade_format_version(self.version.unwrap_or(table.format_version()))?
            .remove_ref(MAIN_BRANCH)
            .add_current_schema(self.schema.clone())?
            .add_default_partition_spec(UnboundPartitionSpec::builder().build())?
            .add_sort_order(SortOrder::unsorted_order())?
            .set_default_sort_order(SortOrder::unsorted_order().order_id)?
            .remove_properties(&[NAME_MAPPING.to_owned()])?
            .set_properties(self.properties.clone())?)
    }

    async fn change(&self, table: &Table, pending: Option<&PendingSnapshot<'_>>) -> Result<TableChange> {
        let last_assigned_field_id = self.base.metadata().last_column_id();
        if table.metadata().last_column_id() != last_assigned_field_id {
            // The ids in our files are taken.
            return Err(overtaken(table.ident(), "given new columns"));
        }
        let (mut builder, mut files) = (self.applied_to(table.metadata())?, Vec::new());
        if let Some(pending) = pending {
            let snapshot;
            (snapshot, files) = pending.on_top_of(&builder.clone().build()?.metadata).await?;
            builder = builder.set_branch_snapshot(snapshot, MAIN_BRANCH)?;
        }
        let requirements = vec![
            TableRequirement::LastAssignedFieldIdMatch { last_assigned_field_id },
            TableRequirement::RefSnapshotIdMatch {
                r#ref: MAIN_BRANCH.to_owned(),
                snapshot_id: table.metadata().current_snapshot_id(),
            },
        ];
        Ok(TableChange { files, ..TableChange::new(builder.build()?.changes, requirements) })
    }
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
    if schema.as_struct().fields().is_empty() {
        return Err(Error::new(ErrorKind::InvalidValue, "A table needs at least one column."));
    }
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
