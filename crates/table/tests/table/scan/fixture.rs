//! Builds tables file by file, as any engine might, without this crate's writer.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema as ArrowSchema};
use datafusion::arrow::json::ReaderBuilder;
use datafusion::common::ScalarValue;
use datafusion::parquet::arrow::{ArrowWriter, PARQUET_FIELD_ID_META_KEY};
use datafusion::parquet::file::properties::WriterProperties;
use iceberg::spec::{
    DataContentType, DataFileBuilder, DataFileFormat, Datum, Literal, ManifestContentType, ManifestFile,
    ManifestListWriter, ManifestWriterBuilder, NestedField, PartitionSpec, PrimitiveType, Schema,
    TableMetadata, Type,
};
use nunatak_catalog::Storage;
use nunatak_table::{Error, TableReader, arrow_type};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::query::{Answer, agreeing, run, session};
use super::tasks::run_in_tasks;

pub fn field(id: i32, name: &str, kind: impl Into<Value>) -> Value {
    json!({"id": id, "name": name, "required": false, "type": kind.into()})
}

pub fn defaulted(id: i32, name: &str, kind: impl Into<Value>, default: impl Into<Value>) -> Value {
    let mut field = field(id, name, kind);
    field["initial-default"] = default.into();
    field
}

pub fn required(mut field: Value) -> Value {
    field["required"] = true.into();
    field
}

pub fn struct_of<const N: usize>(fields: [Value; N]) -> Value {
    json!({"type": "struct", "fields": fields.as_slice()})
}

pub fn list_of(id: i32, element: impl Into<Value>) -> Value {
    json!({"type": "list", "element-id": id, "element-required": false, "element": element.into()})
}

pub fn schema<const N: usize>(id: usize, fields: [Value; N]) -> Schema {
    serde_json::from_value(json!({"type": "struct", "schema-id": id, "fields": fields.as_slice()})).unwrap()
}

pub struct Table {
    pub folder: TempDir,
    pub schemas: Vec<Schema>,
    pub properties: HashMap<String, String>,
    pub manifests: Vec<ManifestFile>,
    pub data_files: Vec<String>,
    pub format_version: u8,
    pub rows_a_group: usize,
    pub rows_a_page: usize,
    specs: Vec<PartitionSpec>,
    snapshots: Vec<Value>,
}

impl Table {
    pub fn new<const N: usize>(fields: [Value; N]) -> Self {
        Self {
            folder: TempDir::with_prefix("a b%20#?é").unwrap(),
            schemas: vec![schema(0, fields)],
            properties: HashMap::new(),
            manifests: Vec::new(),
            data_files: Vec::new(),
            format_version: 3,
            rows_a_group: 1 << 20,
            rows_a_page: 20_000,
            specs: vec![PartitionSpec::unpartition_spec()],
            snapshots: Vec::new(),
        }
    }

    pub fn schema(&self) -> &Schema {
        self.schemas.last().unwrap()
    }

    pub fn evolve<const N: usize>(&mut self, fields: [Value; N]) {
        self.schemas.push(schema(self.schemas.len(), fields));
    }

    /// Takes source ids and transforms.
    pub fn partition_by(&mut self, fields: &[(i32, &str)]) {
        let spec = self.specs.len();
        let fields = fields.iter().enumerate().map(|(at, (source, transform))| {
            let id = 1000 + 10 * spec + at;
            json!({"source-id": source, "field-id": id, "name": format!("p{id}"), "transform": transform})
        });
        let fields: Vec<_> = fields.collect();
        self.specs.push(serde_json::from_value(json!({"spec-id": spec, "fields": fields})).unwrap());
    }

    /// Replaces text in a manifest's header by text of the same length.
    pub fn edit_manifest(&self, number: usize, old: &str, new: &str) {
        let location = self.location(&format!("manifest-{number}.avro"));
        let mut bytes = std::fs::read(&location).unwrap();
        let at = bytes.windows(old.len()).position(|text| text == old.as_bytes()).unwrap();
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
        std::fs::write(location, bytes).unwrap();
    }

    pub fn location(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.path().display())
    }

    pub fn next_data_file(&mut self) -> String {
        self.data_files.push(self.location(&format!("data [{}]+%2F.parquet", self.data_files.len())));
        self.data_files.last().unwrap().clone()
    }

    /// Rows, as an array of objects, in a file of the current schema.
    pub fn batch(&self, rows: &Value) -> RecordBatch {
        let fields = self.schema().as_struct().fields().iter().map(|field| stored_field(field));
        batch(fields.collect(), rows)
    }

    /// Writes a data file, and describes it with the metrics of the fields that have ids.
    pub fn write(&mut self, batch: &RecordBatch) -> DataFileBuilder {
        let location = self.next_data_file();
        write_parquet(&location, batch, self.rows_a_group, self.rows_a_page);
        let mut metrics = Metrics::default();
        for (field, values) in batch.schema().fields().iter().zip(batch.columns()) {
            metrics.add(self.schema(), field, values);
        }
        let mut file = self.describe(&location, batch.num_rows());
        file.value_counts(metrics.values).null_value_counts(metrics.nulls).nan_value_counts(metrics.nans);
        file.lower_bounds(metrics.lower).upper_bounds(metrics.upper);
        file
    }

    /// A data file without metrics.
    pub fn describe(&self, location: &str, rows: usize) -> DataFileBuilder {
        let mut file = DataFileBuilder::default();
        file.content(DataContentType::Data)
            .file_format(DataFileFormat::Parquet)
            .file_path(location.to_owned());
        file.record_count(rows as u64).partition_spec_id(self.specs.last().unwrap().spec_id());
        file.file_size_in_bytes(std::fs::metadata(location).map_or(100, |file| file.len()));
        file
    }

    pub async fn append(&mut self, rows: Value) {
        self.append_to([], rows).await;
    }

    pub async fn append_to<const N: usize>(&mut self, partition: [Option<Literal>; N], rows: Value) {
        let mut file = self.write(&self.batch(&rows));
        file.partition(partition.into_iter().collect());
        self.commit(vec![file]).await;
    }

    /// Commits the files in one new manifest. Snapshots are numbered from 1.
    pub async fn commit(&mut self, files: Vec<DataFileBuilder>) {
        self.commit_as_of(self.snapshots.len() as i64 + 1, files).await;
    }

    /// The same, with the files' data sequence number given.
    pub async fn commit_as_of(&mut self, sequence_number: i64, files: Vec<DataFileBuilder>) {
        let (id, io) = (self.snapshots.len() as i64 + 1, Storage::local().file_io());
        let files: Vec<_> = files.iter().map(|file| file.build().unwrap()).collect();
        let output = io.new_output(self.location(&format!("manifest-{id}.avro"))).unwrap();
        let spec = self.specs.last().unwrap().clone();
        let builder = ManifestWriterBuilder::new(output, Some(id), Arc::new(self.schema().clone()), spec);
        let is_data = files.iter().all(|file| file.content_type() == DataContentType::Data);
        let mut writer = if is_data { builder.build_v3_data() } else { builder.build_v3_deletes() };
        for file in files {
            writer.add_file(file, sequence_number).unwrap();
        }
        let mut manifest = writer.write_manifest_file().await.unwrap();
        (manifest.sequence_number, manifest.min_sequence_number) = (id, id);
        let data = self.manifests.iter().filter(|m| m.content == ManifestContentType::Data);
        manifest.first_row_id = is_data.then(|| data.filter_map(|m| m.added_rows_count).sum());
        self.manifests.insert(0, manifest);

        let list = self.location(&format!("list-{id}.avro"));
        let output = io.new_output(&list).unwrap().writer().await.unwrap();
        let mut writer = ManifestListWriter::v3(output, id, None, id, Some(0));
        writer.add_manifests(self.manifests.iter().cloned()).unwrap();
        writer.close().await.unwrap();
        let totals = |content| {
            let listed = || self.manifests.iter().filter(move |manifest| manifest.content == content);
            let files: u32 = listed().filter_map(|manifest| manifest.added_files_count).sum();
            let rows: u64 = listed().filter_map(|manifest| manifest.added_rows_count).sum();
            (files.to_string(), rows.to_string())
        };
        let (data, deletes) = (totals(ManifestContentType::Data), totals(ManifestContentType::Deletes));
        self.snapshots.push(json!({
            "snapshot-id": id, "parent-snapshot-id": (id > 1).then_some(id - 1), "sequence-number": id,
            "timestamp-ms": id, "manifest-list": list,
            "summary": {
                "operation": "append", "total-data-files": data.0, "total-records": data.1,
                "total-delete-files": deletes.0, "total-position-deletes": deletes.1,
            },
        }));
    }

    pub fn metadata(&self) -> Value {
        json!({
            "format-version": self.format_version, "table-uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1",
            "location": self.location(""),
            "last-sequence-number": self.snapshots.len(), "last-updated-ms": 1000, "last-column-id": 100,
            "schemas": self.schemas, "current-schema-id": self.schema().schema_id(),
            "partition-specs": self.specs, "default-spec-id": 0, "last-partition-id": 2000,
            "sort-orders": [{"order-id": 0, "fields": []}], "default-sort-order-id": 0, "next-row-id": 0,
            "properties": self.properties, "snapshots": self.snapshots,
            "current-snapshot-id": self.snapshots.last().map(|snapshot| &snapshot["snapshot-id"]),
        })
    }

    pub fn reader(&self) -> TableReader {
        let metadata: TableMetadata = serde_json::from_value(self.metadata()).unwrap();
        TableReader::new(Storage::local(), Arc::new(metadata)).unwrap()
    }

    /// Runs a query on the table, which it calls `t`.
    pub async fn query(&self, sql: &str) -> Answer {
        agreeing(self.reader(), self.reader().with_pruning(false), sql).await
    }

    /// The `id` of each row that passes the filter.
    pub async fn ids(&self, filter: &str) -> Answer {
        self.query(&format!("SELECT id FROM t WHERE {filter}")).await
    }

    /// The error of a query, once it is shown to be the same on a cluster.
    pub async fn failure(&self, sql: &str) -> Error {
        let error = Error::from(run(&session(), self.reader(), sql).await.unwrap_err());
        let shipped = Error::from(run_in_tasks(self.reader(), sql, 1).await.unwrap_err());
        assert_eq!(
            (shipped.kind(), shipped.message(), shipped.hint()),
            (error.kind(), error.message(), error.hint())
        );
        error
    }
}

pub fn batch(fields: Vec<Field>, rows: &Value) -> RecordBatch {
    let builder = ReaderBuilder::new(Arc::new(ArrowSchema::new(fields))).with_batch_size(1 << 20);
    let mut decoder = builder.build_decoder().unwrap();
    decoder
        .decode(rows.as_array().unwrap().iter().map(Value::to_string).collect::<String>().as_bytes())
        .unwrap();
    decoder.flush().unwrap().unwrap()
}

pub fn write_parquet(location: &str, batch: &RecordBatch, rows_a_group: usize, rows_a_page: usize) {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(rows_a_group))
        .set_data_page_row_count_limit(rows_a_page)
        .set_write_batch_size(rows_a_page.min(1000));
    std::fs::create_dir_all(std::path::Path::new(location).parent().unwrap()).unwrap();
    let file = File::create(location).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

pub fn with_id(field: Field, id: i32) -> Field {
    field.with_metadata(HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())]))
}

fn stored_field(field: &NestedField) -> Field {
    let data_type = match &*field.field_type {
        Type::Primitive(PrimitiveType::Uuid) => DataType::FixedSizeBinary(16),
        Type::Struct(inner) => {
            DataType::Struct(inner.fields().iter().map(|field| stored_field(field)).collect())
        }
        Type::List(list) => DataType::List(Arc::new(stored_field(&list.element_field))),
        Type::Map(map) => {
            let pair = [stored_field(&map.key_field), stored_field(&map.value_field)];
            DataType::Map(Arc::new(Field::new_struct("key_value", pair.to_vec(), false)), false)
        }
        Type::Variant(_) => DataType::Struct(
            ["metadata", "value"].map(|name| Field::new(name, DataType::Binary, false)).to_vec().into(),
        ),
        primitive => arrow_type(primitive),
    };
    with_id(Field::new(&field.name, data_type, !field.required), field.id)
}

#[derive(Default)]
struct Metrics {
    values: HashMap<i32, u64>,
    nulls: HashMap<i32, u64>,
    nans: HashMap<i32, u64>,
    lower: HashMap<i32, Datum>,
    upper: HashMap<i32, Datum>,
}

impl Metrics {
    fn add(&mut self, schema: &Schema, field: &Field, values: &ArrayRef) {
        if let Some(inner) = values.as_struct_opt() {
            for (field, values) in inner.fields().iter().zip(inner.columns()) {
                self.add(schema, field, values);
            }
        }
        let Some(id) = field.metadata().get(PARQUET_FIELD_ID_META_KEY).map(|id| id.parse().unwrap()) else {
            return;
        };
        let Some(kind) = schema.field_by_id(id).and_then(|field| field.field_type.as_primitive_type()) else {
            return;
        };
        let present = (0..values.len()).filter(|row| values.is_valid(*row));
        let (nans, mut ordered): (Vec<_>, Vec<_>) = present
            .map(|row| ScalarValue::try_from_array(values, row).unwrap())
            .partition(|value| value.data_type().is_floating() && value.to_string() == "NaN");
        ordered.sort_by(|a, b| a.partial_cmp(b).unwrap());
        self.values.insert(id, values.len() as u64);
        self.nulls.insert(id, values.null_count() as u64);
        self.nans.extend(values.data_type().is_floating().then_some((id, nans.len() as u64)));
        let bound = |value: Option<&ScalarValue>| {
            Some((id, Datum::try_from_bytes(&bytes(value?), kind.clone()).unwrap()))
        };
        self.lower.extend(bound(ordered.first()));
        self.upper.extend(bound(ordered.last()));
    }
}

fn bytes(value: &ScalarValue) -> Vec<u8> {
    match value {
        ScalarValue::Boolean(Some(value)) => vec![u8::from(*value)],
        ScalarValue::Decimal128(Some(value), ..) => value.to_be_bytes().to_vec(),
        ScalarValue::Utf8View(Some(text)) => text.clone().into_bytes(),
        ScalarValue::Binary(Some(bytes)) | ScalarValue::FixedSizeBinary(_, Some(bytes)) => bytes.clone(),
        number => number.to_array().unwrap().to_data().buffers()[0].to_vec(),
    }
}
