//! A warehouse in a temporary folder, and short ways to fill and inspect it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::Schema as ArrowSchema;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{Stream, StreamExt};
use iceberg::TableUpdate;
use iceberg::spec::{DataFile, ManifestFile, ManifestList, NestedField, PrimitiveType, Schema};
use nunatak_catalog::{Catalog, Properties, SqlCatalog, SqlCatalogOptions, Storage, Table, TableIdent};
use nunatak_table::{
    Error, NewTable, Result, TableChange, WrittenFiles, append, arrow_schema, commit_table, write_data,
};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Lake {
    pub catalog: SqlCatalog,
    pub folder: TempDir,
}

impl Lake {
    pub async fn new() -> Self {
        Self::on(Storage::local()).await
    }

    pub async fn on(storage: Storage) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut options = SqlCatalogOptions::new(folder.path().to_str().unwrap());
        options.storage = storage;
        Self { catalog: SqlCatalog::open(options).await.unwrap(), folder }
    }

    pub fn stage(&self, schema: Schema, pairs: &[(&str, &str)]) -> NewTable {
        NewTable::create(&self.catalog, name(), schema, properties(pairs)).unwrap()
    }

    pub async fn create(&self, schema: Schema, pairs: &[(&str, &str)]) -> Table {
        self.stage(schema, pairs).commit(&self.catalog, None).await.unwrap()
    }

    pub async fn load(&self) -> Table {
        self.catalog.load(&name()).await.unwrap().unwrap().into_table().unwrap()
    }

    pub async fn write(&self, table: &Table, batches: impl Into<Vec<RecordBatch>>) -> Result<WrittenFiles> {
        write_data(self.catalog.storage(), table.metadata(), vec![stream(batches)]).await
    }

    pub async fn insert(&self, table: &Table, batch: RecordBatch) -> Result<Table> {
        append(&self.catalog, table, self.write(table, [batch]).await?).await
    }

    pub async fn update(&self, updates: Vec<TableUpdate>) -> Table {
        let build = |_| async { Ok::<_, Error>(TableChange::new(updates.clone(), Vec::new())) };
        commit_table(&self.catalog, &self.load().await, build).await.unwrap()
    }

    pub async fn set_schema(&self, schema: Schema) -> Table {
        self.update(vec![TableUpdate::AddSchema { schema }, TableUpdate::SetCurrentSchema { schema_id: -1 }])
            .await
    }

    /// Every file and folder of the warehouse but the catalog, staged copies included.
    pub fn paths(&self) -> Vec<String> {
        let (mut paths, mut pending) = (Vec::new(), vec![self.folder.path().join("default")]);
        while let Some(folder) = pending.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                paths.push(entry.path().display().to_string());
                pending.push(entry.path());
            }
        }
        paths.sort();
        paths
    }

    pub fn count(&self, suffix: &str) -> usize {
        self.paths().iter().filter(|path| path.ends_with(suffix)).count()
    }
}

pub fn name() -> TableIdent {
    TableIdent::from_strs(["default", "t"]).unwrap()
}

pub fn properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub fn field(id: i32, name: &str, required: bool, of: impl Into<Value>) -> Value {
    json!({"id": id, "name": name, "required": required, "type": of.into()})
}

pub fn struct_of(fields: impl Into<Vec<Value>>) -> Value {
    json!({"type": "struct", "fields": fields.into()})
}

pub fn schema(fields: impl Into<Vec<Value>>) -> Schema {
    serde_json::from_value(struct_of(fields)).unwrap()
}

pub fn id_schema() -> Schema {
    let id = NestedField::optional(1, "id", PrimitiveType::Long.into());
    Schema::builder().with_fields([id.into()]).build().unwrap()
}

pub fn ids(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    columns([Arc::new(Int64Array::from_iter_values(values)) as ArrayRef])
}

pub fn columns(arrays: impl IntoIterator<Item = ArrayRef>) -> RecordBatch {
    RecordBatch::try_from_iter(arrays.into_iter().map(|array| ("c", array))).unwrap()
}

/// A batch from JSON objects. Binary values are hex.
pub fn rows(schema: &Schema, rows: Value) -> RecordBatch {
    let mut decoder =
        datafusion::arrow::json::ReaderBuilder::new(arrow_schema(schema)).build_decoder().unwrap();
    for row in rows.as_array().unwrap() {
        decoder.decode(row.to_string().as_bytes()).unwrap();
    }
    decoder.flush().unwrap().unwrap()
}

pub fn stream(batches: impl Into<Vec<RecordBatch>>) -> SendableRecordBatchStream {
    stream_of(futures::stream::iter(batches.into()).map(Ok))
}

pub fn stream_of(
    batches: impl Stream<Item = Result<RecordBatch, DataFusionError>> + Send + 'static,
) -> SendableRecordBatchStream {
    Box::pin(RecordBatchStreamAdapter::new(Arc::new(ArrowSchema::empty()), batches))
}

pub fn open(file: &DataFile) -> ParquetRecordBatchReaderBuilder<std::fs::File> {
    ParquetRecordBatchReaderBuilder::try_new(std::fs::File::open(file.file_path()).unwrap()).unwrap()
}

/// A data file's rows as JSON objects, without their nulls.
pub fn content(file: &DataFile) -> Value {
    let mut writer = datafusion::arrow::json::ArrayWriter::new(Vec::new());
    for batch in open(file).build().unwrap() {
        writer.write(&batch.unwrap()).unwrap();
    }
    writer.finish().unwrap();
    serde_json::from_slice(&writer.into_inner()).unwrap()
}

/// The current snapshot's manifests, newest first.
pub fn manifests(table: &Table) -> Vec<ManifestFile> {
    let bytes = std::fs::read(table.metadata().current_snapshot().unwrap().manifest_list()).unwrap();
    ManifestList::parse_with_version(&bytes, table.metadata().format_version()).unwrap().entries().to_vec()
}

/// The rows of the current snapshot, counted in the data files themselves.
pub fn row_count(table: &Table) -> i64 {
    let count = |manifest: &ManifestFile| -> i64 {
        let bytes = std::fs::read(&manifest.manifest_path).unwrap();
        let manifest = iceberg::spec::Manifest::parse_avro(&bytes).unwrap();
        manifest
            .entries()
            .iter()
            .map(|entry| open(entry.data_file()).metadata().file_metadata().num_rows())
            .sum()
    };
    table.metadata().current_snapshot().map_or(0, |_| manifests(table).iter().map(count).sum())
}

/// One column of each type, and rows for it: one with values, one of nulls.
pub fn every_type() -> (Schema, Value) {
    let list = json!({"type": "list", "element-id": 22, "element-required": true, "element": "uuid"});
    let map = json!({"type": "map", "key-id": 23, "key": "string", "value-id": 24, "value-required": false, "value": "int"});
    let uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
    let columns = [
        ("boolean", json!("boolean"), json!(true)),
        ("int", json!("int"), json!(-1)),
        ("long", json!("long"), json!(1_i64 << 40)),
        ("float", json!("float"), json!(1.5)),
        ("double", json!("double"), json!(-2.25)),
        ("d1", json!("decimal(1,0)"), json!(-7)),
        ("d18", json!("decimal(18,2)"), json!(-12.25)),
        ("d20", json!("decimal(20,1)"), json!(-300.5)),
        ("date", json!("date"), json!("1969-12-31")),
        ("time", json!("time"), json!("08:15:30")),
        ("ts", json!("timestamp"), json!("2024-02-29T08:15:30.000001")),
        ("tstz", json!("timestamptz"), json!("2024-02-29T08:15:30Z")),
        ("ns", json!("timestamp_ns"), json!("2024-02-29T08:15:30.000000001")),
        ("nstz", json!("timestamptz_ns"), json!("2024-02-29T08:15:30Z")),
        ("string", json!("string"), json!("naïve")),
        ("uuid", json!("uuid"), json!(uuid)),
        ("fixed", json!("fixed[2]"), json!("00ff")),
        ("binary", json!("binary"), json!("01")),
        ("list", list, json!([uuid])),
        ("map", map, json!({"k": 1})),
        ("struct", struct_of([field(25, "x", true, "int")]), json!({"x": 3})),
    ];
    let fields: Vec<_> =
        (1..).zip(&columns).map(|(id, (name, of, _))| field(id, name, false, of.clone())).collect();
    let row: Value = columns.into_iter().map(|(name, _, value)| (name, value)).collect();
    (schema(fields), json!([row, {}]))
}
