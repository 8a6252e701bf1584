//! Parquet files in place.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::catalog::TableProvider;
use nunatak_catalog::Storage;
use nunatak_table::{Error, ErrorKind, ParquetFiles};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::fixture::{batch, write_parquet};
use super::foreign::write_int96;
use super::query::{Answer, agreeing};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::with_prefix("files").unwrap())
    }

    /// Files with one row each, whose `id` counts from 0.
    fn of(names: &[&str]) -> Self {
        let folder = Self::new();
        for (id, name) in names.iter().enumerate() {
            folder.write(name, vec![column("id", DataType::Int32)], json!([{"id": id}]));
        }
        folder
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.0.path().display())
    }

    fn write(&self, name: &str, fields: Vec<Field>, rows: Value) {
        write_parquet(&self.path(name), &batch(fields, &rows), 2, 2);
    }

    async fn open(&self, name: &str) -> Result<ParquetFiles, Error> {
        ParquetFiles::open(Storage::local(), &self.path(name)).await
    }

    async fn query(&self, name: &str, sql: &str) -> Answer {
        let files = self.open(name).await.unwrap();
        agreeing(files.clone(), files.with_pruning(false), sql).await
    }

    async fn types(&self, name: &str) -> Vec<DataType> {
        self.open(name)
            .await
            .unwrap()
            .schema()
            .fields()
            .iter()
            .map(|field| field.data_type().clone())
            .collect()
    }
}

fn column(name: &str, data_type: DataType) -> Field {
    Field::new(name, data_type, true)
}

#[tokio::test]
async fn a_path_is_a_file_a_folder_or_a_glob() {
    let folder = Folder::of(&[
        "a1.parquet",
        "a2.parquet",
        "b/c/d",
        "_hidden/e",
        "b/.f.crc",
        "_g",
        "x[1] %20*.parquet",
    ]);
    for (path, ids) in [
        ("", "0; 1; 2; 6"),
        ("a1.parquet", "0"),
        ("b/", "2"),
        ("b/../a2.parquet", "1"),
        ("_hidden", "3"),
        ("x[1] %20*.parquet", "6"),
        ("*", "0; 1; 2; 6"),
        ("a?.parquet", "0; 1"),
        ("[a-c][!1].*", "1"),
        ("{a1,x*}.parquet", "0; 6"),
        ("*/c", "2"),
        ("x\\[*", "6"),
    ] {
        println!("{path}");
        folder.query(path, "SELECT * FROM t").await.is(ids);
    }
    for path in ["nothing", "*.csv", "nothing/*", "a1.parquet/*"] {
        let error = folder.open(path).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::MissingFile, "{error}");
        assert!(error.message().contains(path), "{error}");
    }
    assert_eq!(folder.open("a{1").await.unwrap_err().kind(), ErrorKind::InvalidValue);
}

#[tokio::test]
async fn a_path_may_be_relative() {
    let folder = Folder::of(&["a.parquet"]);
    let up = "../".repeat(std::env::current_dir().unwrap().components().count());
    for name in ["a.parquet", "*.parquet", ""] {
        let files =
            ParquetFiles::open(Storage::local(), &format!("./{up}{}", folder.path(name))).await.unwrap();
        agreeing(files.clone(), files.with_pruning(false), "SELECT * FROM t").await.is("0");
    }
}

#[tokio::test]
async fn types_are_normalised() {
    use {DataType::*, TimeUnit::*};
    let list = |name, data_type, nullable| Arc::new(Field::new(name, data_type, nullable));
    let cases = [
        (Int8, json!(-128), Int8, "-128"),
        (UInt8, json!(255), Int16, "255"),
        (UInt16, json!(65535), Int32, "65535"),
        (UInt32, json!(u32::MAX), Int64, "4294967295"),
        (UInt64, json!(u64::MAX), Decimal128(20, 0), "18446744073709551615"),
        (LargeUtf8, json!("a"), Utf8View, "a"),
        (BinaryView, json!("ff"), Binary, "ff"),
        (Null, json!(null), Int32, "null"),
        (Time32(Millisecond), json!(1), Time64(Microsecond), "00:00:00.001"),
        (
            Timestamp(Millisecond, Some("+02:00".into())),
            json!(1),
            Timestamp(Microsecond, Some("UTC".into())),
            "1970-01-01T00:00:00.001Z",
        ),
        (Timestamp(Nanosecond, None), json!(1), Timestamp(Nanosecond, None), "1970-01-01T00:00:00.000000001"),
        (LargeList(list("e", UInt8, false)), json!([200]), List(list("item", Int16, true)), "[200]"),
    ];
    let folder = Folder::new();
    for (stored, value, read, text) in cases {
        folder.write("f", vec![column("v", stored)], json!([{"v": value}]));
        assert_eq!(folder.types("f").await, [read]);
        folder.query("f", "SELECT * FROM t").await.is(text);
    }
    write_int96(&folder.path("f"));
    folder.query("f", "SELECT * FROM t").await.is("0001-01-01T00:00:00.000001Z");
}

#[tokio::test]
async fn row_groups_are_pruned_but_never_for_floats() {
    let folder = Folder::new();
    let rows = json!([{"id": 1, "x": 1.0}, {"id": 2, "x": "NaN"}, {"id": u32::MAX, "x": -0.0}]);
    folder.write("f", vec![column("id", DataType::UInt32), column("x", DataType::Float64)], rows);
    folder.query("f", "SELECT id FROM t WHERE id > 2").await.is("4294967295").with("row_groups_pruned", 1);
    folder.query("f", "SELECT id FROM t WHERE x > 2").await.is("2");
    folder.query("f", "SELECT id FROM t WHERE x = 0").await.is("4294967295");
}

#[tokio::test]
async fn columns_match_by_name_or_the_files_are_refused() {
    let int = |name| column(name, DataType::Int32);
    let pair = |first, second| Field::new_struct("s", vec![first, second], true);
    let row = || json!([{"a": 1, "s": {"x": 2, "y": 3}}]);
    let folder = Folder::new();
    folder.write("1", vec![int("a"), pair(int("x"), int("y"))], row());
    folder.write("2", vec![pair(int("y"), int("x")), int("a")], row());
    folder.query("", "SELECT * FROM t").await.is("1|{x: 2, y: 3}; 1|{x: 2, y: 3}");

    for (fields, words) in [
        (vec![pair(int("x"), int("y"))], "only the first has `a`"),
        (vec![int("a"), pair(int("x"), int("z"))], "only the second has `s.z`"),
        (vec![column("a", DataType::Int64), pair(int("x"), int("y"))], "`a` is Int32 in the first and Int64"),
    ] {
        folder.write("2", fields, row());
        let error = folder.open("").await.unwrap_err();
        assert!(error.message().contains(words) && error.message().contains(&folder.path("2")), "{error}");
    }
    std::fs::write(folder.path("2"), "this is not Parquet").unwrap();
    assert_eq!(folder.open("").await.unwrap_err().kind(), ErrorKind::CorruptFile);
}

#[tokio::test]
async fn key_value_folders_are_columns() {
    let folder = Folder::of(&[
        "t/n=1/day=2024-02-29/city=a%2Fb/f",
        "t/n=5000000000/day=__HIVE_DEFAULT_PARTITION__/city=7/f",
        "mixed/n=1/f",
        "mixed/m=1/f",
        "stored/id=9/f",
    ]);
    assert_eq!(
        folder.types("t").await,
        [DataType::Int32, DataType::Int64, DataType::Date32, DataType::Utf8View]
    );
    folder.query("t", "SELECT * FROM t").await.is("0|1|2024-02-29|a/b; 1|5000000000|null|7");
    folder.query("t", "SELECT city FROM t WHERE n = 1").await.is("a/b").with("files_pruned", 1);
    folder.query("t/n=1/*/*", "SELECT * FROM t").await.is("0|2024-02-29|a/b");
    folder.query("stored", "SELECT * FROM t").await.is("9");
    assert!(folder.open("mixed").await.unwrap_err().message().contains("different `key=value` folders"));
}
