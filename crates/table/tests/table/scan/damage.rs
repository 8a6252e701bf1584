//! What can't be read right is an error that names the file.

use std::fs;

use iceberg::spec::{DataContentType, DataFileFormat};
use nunatak_table::ErrorKind;
use serde_json::json;

use super::fixture::{Table, field};
use super::query::{run, session};

async fn table() -> Table {
    let mut table = Table::new([field(1, "id", "int"), field(2, "name", "string")]);
    table.append((0..20).map(|id| json!({"id": id, "name": format!("name {id}")})).collect()).await;
    table.append(json!([{"id": 20}])).await;
    table
}

async fn assert_fails(table: &Table, kind: ErrorKind, location: &str) {
    let error = table.failure("SELECT * FROM t").await;
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.message().contains(location), "{error}");
}

#[tokio::test]
async fn a_missing_or_cut_file_is_named() {
    let table = table().await;
    for location in
        [table.data_files[0].clone(), table.location("manifest-1.avro"), table.location("list-2.avro")]
    {
        let whole = fs::read(&location).unwrap();
        fs::remove_file(&location).unwrap();
        assert_fails(&table, ErrorKind::MissingFile, &location).await;

        // An Avro file's header ends with the marker that ends each block, and is valid alone.
        let marker = &whole[whole.len() - 16..];
        let header = whole.windows(16).position(|bytes| bytes == marker).unwrap() + 16;
        for length in [0, 3, whole.len() / 2, header.min(whole.len() - 1), whole.len() - 1] {
            fs::write(&location, &whole[..length]).unwrap();
            assert_fails(&table, ErrorKind::CorruptFile, &location).await;
        }
        fs::write(&location, whole).unwrap();
    }
    table.query("SELECT sum(id) FROM t").await.is("210");
}

#[tokio::test]
async fn no_damaged_byte_loses_rows() {
    let table = table().await;
    let (location, session) = (&table.data_files[0], session());
    let whole = fs::read(location).unwrap();
    for at in (0..whole.len()).step_by(11) {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x55;
        fs::write(location, damaged).unwrap();
        match run(&session, table.reader(), "SELECT * FROM t").await {
            Ok(answer) => assert_eq!(answer.rows.len(), 21, "byte {at}"),
            Err(error) => assert!(error.to_string().contains(location), "byte {at}: {error}"),
        }
    }
}

#[tokio::test]
async fn a_file_with_other_rows_than_recorded_is_corrupt() {
    let table = table().await;
    fs::copy(&table.data_files[1], &table.data_files[0]).unwrap();
    assert_fails(&table, ErrorKind::CorruptFile, &table.data_files[0]).await;
}

#[tokio::test]
async fn other_formats_are_refused_by_name() {
    use {DataContentType::*, DataFileFormat::*};
    for (content, format, words) in [
        (Data, Orc, "ORC"),
        (Data, Avro, "AVRO"),
        (PositionDeletes, Orc, "ORC delete file"),
        (EqualityDeletes, Avro, "AVRO delete file"),
    ] {
        let mut table = table().await;
        let location = table.location("other");
        let mut file = table.describe(&location, 1);
        file.content(content).file_format(format);
        table.commit(vec![file]).await;
        assert_fails(&table, ErrorKind::Unsupported, &location).await;
        assert!(table.failure("SELECT count(*) FROM t").await.message().contains(words));
    }
}
