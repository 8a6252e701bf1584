//! The result of an update.

use std::collections::BTreeSet;
use std::fmt;

use iceberg::spec::{MAIN_BRANCH, Schema, SchemaRef, TableMetadata, TableMetadataBuilder};
use iceberg::{TableRequirement, TableUpdate};

use crate::draft::Outcome;
use crate::promote::is_date_promotion;
use crate::{ColumnPath, Result, layout, properties, validate};

/// Something that the user should know about an update that succeeds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A date became a timestamp. Iceberg Java 1.10 can't read that column in older files.
    DatePromoted {
        /// The column, by its new name.
        column: ColumnPath,
    },
    /// A struct got the default `{}`. Iceberg Java 1.10 can't read it.
    EmptyStructDefault {
        /// The column, by its new name.
        column: ColumnPath,
    },
    /// A column took a name that the name mapping gives to another field, and the mapping was left so. In
    /// data files without field ids, that name keeps its meaning.
    NameMappingKept {
        /// The column, by its new name.
        column: ColumnPath,
    },
}

impl Notice {
    /// The notices that a new table's schema deserves.
    pub fn for_new_table(schema: &Schema) -> Vec<Self> {
        let index = crate::index::Index::new(schema.as_struct().fields());
        let structs = index.nodes().iter().filter(|node| validate::gained_empty_struct(&node.field, None));
        structs.map(|node| Self::EmptyStructDefault { column: node.path.clone() }).collect()
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DatePromoted { column } => write!(
                f,
                "Column {column} changed from a date to a timestamp, which format 3 allows but Iceberg Java \
                 1.10 can't read."
            ),
            Self::EmptyStructDefault { column } => write!(
                f,
                "Column {column} has the default {{}}, which format 3 allows but Iceberg Java 1.10 can't read."
            ),
            Self::NameMappingKept { column } => write!(
                f,
                "In data files without field ids, the name {column} still means the column that had it before."
            ),
        }
    }
}

/// An update that was found sound, ready to be committed to a catalog.
#[derive(Debug, Clone)]
pub struct Evolved {
    schema: SchemaRef,
    last_column_id: i32,
    updates: Vec<TableUpdate>,
    requirements: Vec<TableRequirement>,
    notices: Vec<Notice>,
}

impl Evolved {
    pub(crate) fn new(base: &TableMetadata, outcome: &Outcome) -> Result<Self> {
        layout::check(base, outcome)?;
        let schema = schema_of(base, outcome)?;
        let mut notices = notices(outcome);
        let mut updates = Vec::new();
        if schema.schema_id() != base.current_schema_id() {
            updates.push(TableUpdate::AddSchema { schema: (*schema).clone() });
            updates.push(TableUpdate::SetCurrentSchema { schema_id: TableMetadataBuilder::LAST_ADDED });
            updates.extend(properties::updates(base.properties(), outcome, &mut notices)?);
        }
        Ok(Self {
            last_column_id: base.last_column_id().max(schema.highest_field_id()),
            schema,
            updates,
            requirements: requirements(base, outcome),
            notices,
        })
    }

    /// The new schema. If the table has had this very schema before, it has the id that it had then.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The highest field id that the table has ever used, once the update is committed.
    pub fn last_column_id(&self) -> i32 {
        self.last_column_id
    }

    /// What to commit: the schema, and the changes that keep the name mapping and the per-column properties
    /// in step with it.
    pub fn updates(&self) -> &[TableUpdate] {
        &self.updates
    }

    /// What must still be true of the table when [`updates`](Self::updates) are committed. If it is not,
    /// [`rebase`](crate::UpdateSchema::rebase) the update.
    pub fn requirements(&self) -> &[TableRequirement] {
        &self.requirements
    }

    /// Whether the schema stays as it is, so that there is nothing to commit.
    pub fn is_noop(&self) -> bool {
        self.updates.is_empty()
    }

    /// What the user should be told.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }
}

fn schema_of(base: &TableMetadata, outcome: &Outcome) -> Result<SchemaRef> {
    let is_same = |schema: &&SchemaRef| {
        schema.as_struct().fields() == outcome.columns
            && schema.identifier_field_ids().collect::<BTreeSet<_>>() == outcome.identifier_ids
    };
    // The iceberg crate compares identifier ids in hash order, so it is sure to know a schema again only
    // when it is handed a copy of its own.
    if let Some(known) = std::iter::once(base.current_schema()).chain(base.schemas_iter()).find(is_same) {
        return Ok(known.clone());
    }
    let highest_id = base.schemas_iter().map(|schema| schema.schema_id()).max().unwrap_or_default();
    let identifier_ids = outcome.identifier_ids.iter().copied();
    validate::build_schema(outcome.columns.clone(), identifier_ids, highest_id.saturating_add(1))
        .map(Into::into)
}

fn notices(outcome: &Outcome) -> Vec<Notice> {
    let notices = outcome.new.nodes().iter().filter_map(|node| {
        let old = outcome.old.get(node.field.id).map(|old| &*old.field);
        if old.is_some_and(|old| is_date_promotion(&old.field_type, &node.field.field_type)) {
            Some(Notice::DatePromoted { column: node.path.clone() })
        } else if validate::gained_empty_struct(&node.field, old) {
            Some(Notice::EmptyStructDefault { column: node.path.clone() })
        } else {
            None
        }
    });
    notices.collect()
}

fn requirements(base: &TableMetadata, outcome: &Outcome) -> Vec<TableRequirement> {
    let mut requirements = vec![
        TableRequirement::UuidMatch { uuid: base.uuid() },
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: base.current_schema_id() },
        TableRequirement::LastAssignedFieldIdMatch { last_assigned_field_id: base.last_column_id() },
        // The update was checked against this partitioning and sort order.
        TableRequirement::DefaultSpecIdMatch { default_spec_id: base.default_partition_spec_id() },
        TableRequirement::LastAssignedPartitionIdMatch {
            last_assigned_partition_id: base.last_partition_id(),
        },
        TableRequirement::DefaultSortOrderIdMatch { default_sort_order_id: base.default_sort_order_id() },
    ];
    if outcome.trace.verified.is_some() {
        requirements.push(TableRequirement::RefSnapshotIdMatch {
            r#ref: MAIN_BRANCH.to_owned(),
            snapshot_id: base.current_snapshot_id(),
        });
    }
    requirements
}
