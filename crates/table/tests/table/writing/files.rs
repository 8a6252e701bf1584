//! The files that a write makes.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::DataFusionError;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::schema::printer::print_schema;
use futures::StreamExt;
use nunatak_catalog::Catalog;
use nunatak_table::{ErrorKind, write_data};
use serde_json::json;

use super::lake::*;

/// Enough rows that a stream gets a file of its own, and with a target size of 1, closes it.
fn plenty() -> RecordBatch {
    ids(0..140_000)
}

/// With so many streams, each holds back the least.
fn among_empty_streams<T>(stream: T, empty: impl Fn() -> T) -> Vec<T> {
    std::iter::once(stream).chain((0..31).map(|_| empty())).collect()
}

#[tokio::test]
async fn every_type_is_stored_as_the_specification_says() {
    let (lake, (schema, mut expected)) = (Lake::new().await, every_type());
    let table = lake.create(schema.clone(), &[]).await;
    let written = lake.write(&table, [rows(&schema, expected.clone())]).await.unwrap();
    let [file] = written.data_files() else { panic!() };
    expected[0]["uuid"] = "f79c3e09677c4bbda4793f349cb785e7".into();
    expected[0]["list"][0] = expected[0]["uuid"].clone();
    assert_eq!(content(file), expected);
    assert_eq!(file.file_size_in_bytes(), std::fs::metadata(file.file_path()).unwrap().len());

    let footer = Arc::clone(open(file).metadata());
    assert!(matches!(footer.row_group(0).column(0).compression(), Compression::ZSTD(_)));
    let mut printed = Vec::new();
    print_schema(&mut printed, footer.file_metadata().schema());
    let printed = String::from_utf8(printed).unwrap();
    for line in [
        "OPTIONAL INT32 d1 [6] (DECIMAL(1,0))",
        "OPTIONAL INT64 d18 [7] (DECIMAL(18,2))",
        "OPTIONAL FIXED_LEN_BYTE_ARRAY (9) d20 [8] (DECIMAL(20,1))",
        "OPTIONAL INT64 time [10] (TIME(MICROS,false))",
        "OPTIONAL INT64 ts [11] (TIMESTAMP(MICROS,false))",
        "OPTIONAL INT64 nstz [14] (TIMESTAMP(NANOS,true))",
        "OPTIONAL FIXED_LEN_BYTE_ARRAY (2) fixed [17];",
        "OPTIONAL group list [19] (LIST)",
        "REQUIRED FIXED_LEN_BYTE_ARRAY (16) element [22] (UUID)",
        "REQUIRED BYTE_ARRAY key [23] (STRING)",
        "REQUIRED INT32 x [25]",
    ] {
        assert!(printed.contains(line), "no {line} in {printed}");
    }
}

#[tokio::test]
async fn small_streams_share_a_file_and_empty_ones_make_none() {
    let lake = Lake::new().await;
    let table = lake.create(id_schema(), &[]).await;
    let write = |streams| write_data(lake.catalog.storage(), table.metadata(), streams);
    assert!(write(vec![stream([]), stream([ids([])])]).await.unwrap().data_files().is_empty());
    let written = write((0..3).map(|n| stream([ids([n])])).collect()).await.unwrap();
    let [file] = written.data_files() else { panic!() };
    assert_eq!(content(file), json!([{"id": 0}, {"id": 1}, {"id": 2}]));
}

#[tokio::test]
async fn a_large_stream_gets_its_own_file_with_small_row_groups() {
    let lake = Lake::new().await;
    let table = lake.create(id_schema(), &[]).await;
    let streams = among_empty_streams(stream([plenty()]), || stream([ids([1])]));
    let written = write_data(lake.catalog.storage(), table.metadata(), streams).await.unwrap();
    let [large, small] = written.data_files() else { panic!() };
    let groups: Vec<_> = open(large).metadata().row_groups().iter().map(|group| group.num_rows()).collect();
    assert_eq!((groups, small.record_count()), (vec![131_072, 8928], 31));
    assert_eq!(large.split_offsets().map(|offsets| (offsets.len(), offsets[0])), Some((2, 4)));
}

#[tokio::test]
async fn write_properties_are_honoured() {
    let lake = Lake::new().await;
    let elsewhere = format!("{}/elsewhere", lake.folder.path().display());
    let pairs = [
        ("write.parquet.compression-codec", "Snappy"),
        ("write.target-file-size-bytes", "20000"),
        ("write.parquet.row-group-limit", "1000"),
        ("write.data.path", &elsewhere),
    ];
    let table = lake.create(id_schema(), &pairs).await;
    let written = lake.write(&table, [ids(0..20_000)]).await.unwrap();
    assert_eq!(written.record_count(), 20_000);
    assert!(written.data_files().len() > 3);
    for file in written.data_files() {
        let footer = Arc::clone(open(file).metadata());
        assert!(file.file_path().starts_with(&elsewhere) && file.file_size_in_bytes() < 30_000);
        assert_eq!(
            (footer.row_group(0).num_rows(), footer.row_group(0).column(0).compression()),
            (1000, Compression::SNAPPY)
        );
    }
}

#[tokio::test]
async fn a_stream_error_comes_back_intact_and_leaves_nothing() {
    let lake = Lake::new().await;
    let staged = lake.stage(id_schema(), &[("write.target-file-size-bytes", "1")]);
    let failure = DataFusionError::External(Box::new(std::fmt::Error));
    let failing = stream_of(futures::stream::iter([Ok(plenty()), Err(failure)]));
    let streams = among_empty_streams(failing, || stream([]));
    let error = write_data(lake.catalog.storage(), staged.metadata(), streams).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Execution && error.datafusion_error().is_some());
    assert!(matches!(error.into(), DataFusionError::External(cause) if cause.is::<std::fmt::Error>()));
    assert_eq!(lake.paths(), [""; 0]);
}

#[tokio::test]
async fn cancelling_removes_the_files_at_once() {
    let lake = Lake::new().await;
    let staged = lake.stage(id_schema(), &[("write.target-file-size-bytes", "1")]);
    let (starved, is_starved) = tokio::sync::oneshot::channel();
    let stall = futures::stream::once(async move {
        starved.send(()).unwrap();
        futures::future::pending().await
    });
    let streams = among_empty_streams(stream_of(stream([plenty()]).chain(stall)), || stream([]));
    let mut write = Box::pin(write_data(lake.catalog.storage(), staged.metadata(), streams));
    tokio::select! {
        _ = &mut write => panic!("the stream never ends"),
        _ = is_starved => assert!(lake.count(".parquet") > 1),
    }
    drop(write);
    assert_eq!(lake.paths(), [""; 0]);
}

#[tokio::test]
async fn files_that_are_never_committed_are_removed() {
    let lake = Lake::new().await;
    let table = lake.create(id_schema(), &[]).await;
    let before = lake.paths();
    let written = lake.write(&table, [ids([1])]).await.unwrap();
    assert_eq!(lake.count(".parquet"), 1);
    drop(written);
    assert_eq!(lake.paths(), before);
}

#[tokio::test]
async fn variants_are_refused_by_name() {
    let lake = Lake::new().await;
    lake.create(id_schema(), &[]).await;
    let nested = struct_of([field(3, "v", false, "variant")]);
    let table = lake.set_schema(schema([field(1, "id", false, "long"), field(2, "s", false, nested)])).await;
    let error = lake.write(&table, []).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.message().contains("`s.v` has the type variant"));
}
