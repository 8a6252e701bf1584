//! Partition fields, tags and branches.

use iceberg::TableUpdate;
use iceberg::spec::{self, Operation, Snapshot, SnapshotRetention, Summary, TableMetadata};
use nunatak_catalog::{Change, Table};
use nunatak_dialect::ast::{CreateMode, PartitionChange, PartitionField, RefChange, RefKind, Transform};
use nunatak_dialect::names::dotted;
use nunatak_dialect::{Error, ErrorClass, Result};
use nunatak_table::{
    self as table, PartitionTerm, RefMode, SpecChange, change_partition_spec, commit_table, drop_ref, set_ref,
};

use super::columns::lineage;
use crate::errors::{Classify, Refusal};
use crate::run::Run;

pub(super) fn partition_term(field: &PartitionField) -> PartitionTerm {
    let transform = match field.transform {
        Transform::Identity => spec::Transform::Identity,
        Transform::Year => spec::Transform::Year,
        Transform::Month => spec::Transform::Month,
        Transform::Day => spec::Transform::Day,
        Transform::Hour => spec::Transform::Hour,
        Transform::Bucket(count) => spec::Transform::Bucket(count),
        Transform::Truncate(width) => spec::Transform::Truncate(width),
        Transform::Void => spec::Transform::Void,
    };
    PartitionTerm::new(&field.column.parts, transform, field.name.clone())
}

/// The fields of the current partitioning, as `PARTITIONED BY` spells them.
pub(crate) fn partitioning_sql(metadata: &TableMetadata) -> Vec<String> {
    let spelled = |field: &spec::PartitionField| {
        let column = dotted(
            lineage(metadata.current_schema().as_struct().fields(), field.source_id)?
                .iter()
                .map(|field| &field.name),
        );
        Some(match field.transform {
            spec::Transform::Identity => column,
            spec::Transform::Void => return None,
            spec::Transform::Bucket(count) => format!("bucket({count}, {column})"),
            spec::Transform::Truncate(width) => format!("truncate({width}, {column})"),
            time => format!("{time}s({column})"),
        })
    };
    metadata.default_partition_spec().fields().iter().filter_map(spelled).collect()
}

impl Run {
    pub(super) async fn change_partitioning(&self, original: &Table, change: &PartitionChange) -> Result<()> {
        let changes =
            &match (change.remove.as_ref().map(partition_term), change.add.as_ref().map(partition_term)) {
                (Some(old), Some(new)) => vec![SpecChange::Replace { old, new }],
                (old, new) => old.map(SpecChange::Drop).into_iter().chain(new.map(SpecChange::Add)).collect(),
            };
        let source = |table: &Table, field: &PartitionField| {
            super::columns::find(table.metadata().current_schema(), &field.column.parts, false)
                .ok()
                .map(|found| found.field.id)
        };
        let attempt = |current: Table| async move {
            if let Some(field) = change
                .remove
                .iter()
                .chain(&change.add)
                .find(|field| source(original, field) != source(&current, field))
            {
                let error = Error::new(
                    ErrorClass::COMMIT_CONFLICT,
                    format!("Another writer changed what {} means.", field.column),
                );
                return Err(Refusal(
                    error.with_hint("Nothing was changed. Check the table, and run the statement again."),
                ));
            }
            self.activity.check()?;
            Ok(change_partition_spec(current.metadata(), changes)?)
        };
        let place = change.add.iter().chain(&change.remove).next().map(|field| field.column.place);
        commit_table(self.catalog(), original, attempt)
            .await
            .classify()
            .map(drop)
            .map_err(|error| error.at(place))
    }

    /// Makes a tag or a branch in a preview. A table with no snapshot gets one that has no file, in place of those not written.
    pub async fn rehearse_ref(
        &self,
        table: &Table,
        change: &RefChange,
        has_rows_pending: bool,
    ) -> Result<()> {
        let (metadata, is_branch) =
            (table.metadata(), matches!(change, RefChange::Set { kind: RefKind::Branch, .. }));
        if metadata.current_snapshot().is_some() || !(has_rows_pending || is_branch) {
            return self.change_ref(table, change).await;
        }
        let snapshot = Snapshot::builder()
            .with_snapshot_id(rand::random_range(1..i64::MAX))
            .with_sequence_number(metadata.next_sequence_number())
            .with_timestamp_ms(chrono::Utc::now().timestamp_millis())
            .with_manifest_list("")
            .with_summary(Summary { operation: Operation::Append, additional_properties: Default::default() })
            .with_schema_id(metadata.current_schema_id())
            .with_row_range(metadata.next_row_id(), 0)
            .build();
        let mut change = change.clone();
        if let RefChange::Set { snapshot_id, .. } = &mut change {
            snapshot_id.get_or_insert(snapshot.snapshot_id());
        }
        let updates = vec![TableUpdate::AddSnapshot { snapshot }];
        self.commit(vec![Change::UpdateTable { base: table.clone(), updates, requirements: Vec::new() }])
            .await?;
        self.change_ref(&self.reload(table).await?, &change).await
    }

    pub(super) async fn change_ref(&self, table: &Table, change: &RefChange) -> Result<()> {
        self.activity.check()?;
        let changed = match *change {
            RefChange::Drop { kind, ref name, if_exists } => {
                let kind = if kind == RefKind::Tag { table::RefKind::Tag } else { table::RefKind::Branch };
                drop_ref(self.catalog(), table, name, kind, if_exists).await
            }
            RefChange::Set {
                kind,
                ref name,
                mode,
                must_exist,
                snapshot_id,
                max_ref_age_ms,
                min_snapshots,
                max_snapshot_age_ms,
            } => {
                if let (RefKind::Branch, Some(id)) = (kind, snapshot_id) {
                    self.require_fit_for_current_schema(table, id).await?;
                }
                let min_snapshots_to_keep =
                    min_snapshots.map(|count| i32::try_from(count).unwrap_or(i32::MAX));
                let retention = match kind {
                    RefKind::Tag => SnapshotRetention::Tag { max_ref_age_ms },
                    RefKind::Branch => SnapshotRetention::Branch {
                        min_snapshots_to_keep,
                        max_snapshot_age_ms,
                        max_ref_age_ms,
                    },
                };
                let mode = match mode {
                    CreateMode::New => RefMode::Create,
                    CreateMode::IfNotExists => RefMode::CreateIfMissing,
                    CreateMode::OrReplace if must_exist => RefMode::Replace,
                    CreateMode::OrReplace => RefMode::CreateOrReplace,
                };
                set_ref(self.catalog(), table, name, snapshot_id, retention, mode).await
            }
        };
        changed.classify().map(drop)
    }
}
