//! What a SQL layer does with this crate, in a few lines each, on a table `(id, part, note)`.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::logical_expr::Expr;
use datafusion::prelude::{SessionConfig, SessionContext};
use iceberg::spec::{Schema, Transform};
use nunatak_catalog::{Catalog, Storage, Table};
use nunatak_table::{
    Error, ExpireOptions, PartitionTerm, RemovedRows, Result, RewriteOptions, RewriteResult, RowChange,
    RowOperation, SpecChange, TableReader, WrittenFiles, change_partition_spec, commit_table,
    rewrite_data_files, write_changed_rows,
};
use serde_json::json;

use super::lake::*;

/// Each format with each mode that it has.
pub const FORMATS_AND_MODES: [(&str, &str); 5] = [
    ("1", "copy-on-write"),
    ("2", "copy-on-write"),
    ("2", "merge-on-read"),
    ("3", "copy-on-write"),
    ("3", "merge-on-read"),
];

pub fn notes_schema() -> Schema {
    schema([
        field(1, "id", false, "long"),
        field(2, "part", false, "string"),
        field(3, "note", false, "string"),
    ])
}

/// Rows whose `part` is `a` below 10, `b` below 20, and so on.
pub fn notes(ids: impl IntoIterator<Item = u8>) -> RecordBatch {
    let row = |id: u8| json!({"id": id, "part": char::from(b'a' + id / 10)});
    rows(&notes_schema(), ids.into_iter().map(row).collect())
}

pub fn term(column: &str, transform: Transform) -> PartitionTerm {
    PartitionTerm::new([column], transform, None)
}

pub fn session() -> SessionContext {
    SessionContext::new_with_config(SessionConfig::new().with_target_partitions(2))
}

/// Reads without any injected fault.
pub fn reader(table: &Table, branch: &str) -> TableReader {
    let metadata = table.metadata();
    let reader = TableReader::new(Storage::local(), Arc::clone(metadata)).unwrap();
    match metadata.snapshot_for_ref(branch) {
        Some(head) => reader.at(head.snapshot_id(), Arc::clone(metadata.current_schema())).unwrap(),
        None => reader,
    }
}

pub async fn select(reader: TableReader, sql: &str) -> Vec<RecordBatch> {
    let session = session();
    session.register_table("t", Arc::new(reader.with_row_metadata())).unwrap();
    session.sql(sql).await.unwrap().collect().await.unwrap()
}

/// The answer as sorted text, with `|` between values and a space between rows.
pub async fn answer_from(reader: TableReader, sql: &str) -> String {
    let (options, mut lines) = (FormatOptions::new().with_null("-"), Vec::new());
    for batch in select(reader, sql).await {
        let columns: Vec<_> =
            batch.columns().iter().map(|it| ArrayFormatter::try_new(it, &options).unwrap()).collect();
        let line = |row| columns.iter().map(|it| it.value(row).to_string()).collect::<Vec<_>>().join("|");
        lines.extend((0..batch.num_rows()).map(line));
    }
    lines.sort_by_key(|line| (line.split('|').next().unwrap().parse::<i64>().ok(), line.clone()));
    lines.join(" ")
}

pub async fn answer(table: &Table, sql: &str) -> String {
    answer_from(reader(table, "main"), sql).await
}

pub async fn id_list(table: &Table) -> String {
    answer(table, "SELECT id FROM t").await
}

pub async fn data_files(table: &Table) -> BTreeSet<String> {
    answer(table, "SELECT DISTINCT _file FROM t").await.split_whitespace().map(str::to_owned).collect()
}

/// Values of the current snapshot's summary, with `-` for a missing one.
pub fn summary(table: &Table, keys: &str) -> String {
    let summary = table.metadata().current_snapshot().unwrap().summary();
    let value = |key| match key {
        "operation" => summary.operation.as_str(),
        _ => summary.additional_properties.get(key).map_or("-", String::as_str),
    };
    keys.split(' ').map(value).collect::<Vec<_>>().join(" ")
}

pub fn head(table: &Table) -> i64 {
    table.metadata().current_snapshot_id().unwrap()
}

pub fn rewrite_options(pairs: &[(&str, &str)]) -> RewriteOptions {
    let mut options = RewriteOptions::default();
    options.options = properties(pairs);
    options
}

pub fn expire_everything() -> ExpireOptions {
    let mut options = ExpireOptions::default();
    options.older_than_ms = Some(i64::MAX);
    options
}

/// A row change that is worked out and not yet committed.
pub struct Prepared {
    pub base: Table,
    pub change: RowChange,
    pub removed: RemovedRows,
    pub added: Option<WrittenFiles>,
}

impl Prepared {
    pub async fn commit(self, catalog: &dyn Catalog) -> Result<Table> {
        self.change.commit(catalog, &session().state(), &self.base, self.removed, self.added).await
    }
}

impl Lake {
    /// An empty table of notes, partitioned by `part`.
    pub async fn notes_table(&self, format: &str, mode: &str) -> Table {
        let pairs = [("format-version", format), ("write.delete.mode", mode), ("write.update.mode", mode)];
        let staged = self.stage(notes_schema(), &pairs).partitioned_by(&[term("part", Transform::Identity)]);
        staged.unwrap().commit(&self.catalog, None).await.unwrap()
    }

    pub async fn add(&self, ids: impl IntoIterator<Item = u8>) -> Table {
        self.insert(&self.load().await, notes(ids)).await.unwrap()
    }

    pub async fn set(&self, key: &str, value: &str) -> Table {
        self.update(vec![iceberg::TableUpdate::SetProperties { updates: properties(&[(key, value)]) }]).await
    }

    pub async fn repartition(&self, changes: &[SpecChange]) -> Result<Table> {
        let build = |table: Table| async move { change_partition_spec(table.metadata(), changes) };
        commit_table::<_, Error>(&self.catalog, &self.load().await, build).await
    }

    /// Deletes the rows that meet `condition`, or replaces each with the `columns` worked out from it.
    pub async fn prepare(
        &self,
        base: &Table,
        branch: &str,
        condition: &str,
        columns: Option<&str>,
    ) -> Result<Prepared> {
        let matching = async |columns: &str| {
            select(reader(base, branch), &format!("SELECT {columns} FROM t WHERE {condition}")).await
        };
        let mut removed = RemovedRows::new();
        for batch in matching("_file, _pos").await {
            assert_eq!(removed.add(batch.column(0), batch.column(1)).unwrap(), 0);
        }
        let (mut operation, mut added) = (RowOperation::Delete, None);
        if let Some(columns) = columns {
            let rows = stream(matching(&format!("{columns}, _row_id")).await);
            added = Some(write_changed_rows(self.catalog.storage(), base.metadata(), vec![rows]).await?);
            operation = RowOperation::Update;
        }
        let change = RowChange::new(operation).on_branch(branch).depending_on(vec![filter(base, condition)]);
        Ok(Prepared { base: base.clone(), change, removed, added })
    }

    pub async fn delete(&self, condition: &str) -> Result<Table> {
        self.prepare(&self.load().await, "main", condition, None).await?.commit(&self.catalog).await
    }

    pub async fn change(&self, condition: &str, columns: &str) -> Result<Table> {
        self.prepare(&self.load().await, "main", condition, Some(columns)).await?.commit(&self.catalog).await
    }

    pub async fn compact(&self, base: &Table, pairs: &[(&str, &str)]) -> Result<RewriteResult> {
        rewrite_data_files(&self.catalog, &session().state(), base, &rewrite_options(pairs)).await
    }
}

fn filter(table: &Table, condition: &str) -> Expr {
    let schema = nunatak_table::arrow_schema(table.metadata().current_schema());
    session().parse_sql_expr(condition, &schema.try_into().unwrap()).unwrap()
}
