//! Files in every layout read the same through our decoder and its filters as through Parquet's own reader.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Decimal128Array, Float64Array, Int64Array, RecordBatch, StringArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use datafusion::prelude::SessionConfig;
use nunatak_catalog::Storage;
use nunatak_table::ParquetFiles;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use super::query::{run, session, session_with};

const COLUMNS: [&str; 10] = ["i", "l", "d9", "d18", "d30", "f", "s", "day", "at", "b"];

fn pick<T: Copy>(rng: &mut StdRng, options: &[T]) -> T {
    *options.choose(rng).unwrap()
}

/// In runs or scattered, rising or not, with few values or many, and no nulls, some or only those.
fn numbers(rng: &mut StdRng, rows: usize) -> Int64Array {
    let (spread, run) = (pick(rng, &[1, 2, 5, 40, 700, 100_000]), pick(rng, &[1, 1, 3, 50]));
    let (null_share, rise) = (pick(rng, &[0.0, 0.0, 0.02, 0.5, 1.0]), pick(rng, &[0, 0, 1]));
    let mut value = None;
    let next = |row: usize| {
        if row.is_multiple_of(run) {
            value = (!rng.random_bool(null_share))
                .then(|| rng.random_range(0..spread) - 3 + rise * row as i64 / 9);
        }
        value
    };
    (0..rows).map(next).collect()
}

fn column(rng: &mut StdRng, name: &str, rows: usize) -> ArrayRef {
    let numbers = numbers(rng, rows);
    let decimals = |precision, factor: i128| {
        let values: Decimal128Array = numbers.unary(|number| i128::from(number) * factor);
        Arc::new(values.with_precision_and_scale(precision, 2).unwrap()) as ArrayRef
    };
    let as_type = |types: &[DataType]| {
        types.iter().fold(Arc::new(numbers.clone()) as ArrayRef, |array, to| cast(&array, to).unwrap())
    };
    let text = |number: i64| format!("{}{number}", "é".repeat([0, 1, 7, 70][number.rem_euclid(4) as usize]));
    let float = |number: i64| *[f64::NAN, -0.0, 0.0].get(number as usize).unwrap_or(&(number as f64));
    match name {
        "i" => as_type(&[DataType::Int32]),
        "d9" => decimals(9, 100),
        "d18" => decimals(18, 25),
        "d30" => decimals(30, 10_i128.pow(20)),
        "f" => Arc::<Float64Array>::new(numbers.unary(float)),
        "s" => Arc::new(numbers.iter().map(|number| number.map(text)).collect::<StringArray>()),
        "day" => as_type(&[DataType::Int32, DataType::Date32]),
        "at" => as_type(&[DataType::Timestamp(TimeUnit::Microsecond, None)]),
        "b" => as_type(&[DataType::Boolean]),
        _ => as_type(&[]),
    }
}

fn layout(rng: &mut StdRng) -> WriterProperties {
    WriterProperties::builder()
        .set_writer_version(pick(rng, &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]))
        .set_compression(pick(rng, &[Compression::UNCOMPRESSED, Compression::SNAPPY]))
        .set_dictionary_enabled(rng.random_bool(0.8))
        .set_dictionary_page_size_limit(pick(rng, &[200, 1 << 20]))
        .set_write_batch_size(pick(rng, &[7, 64]))
        .set_data_page_row_count_limit(pick(rng, &[20, 333, 20_000]))
        .set_max_row_group_row_count(Some(pick(rng, &[450, 10_000])))
        .set_statistics_enabled(pick(rng, &[EnabledStatistics::None, EnabledStatistics::Page]))
        .set_offset_index_disabled(rng.random_bool(0.3))
        .build()
}

async fn written(folder: &TempDir, batch: &RecordBatch, layout: WriterProperties) -> ParquetFiles {
    let path = format!("{}/file.parquet", folder.path().display());
    let mut writer =
        ArrowWriter::try_new(std::fs::File::create(&path).unwrap(), batch.schema(), Some(layout)).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
    ParquetFiles::open(Storage::local(), &path).await.unwrap()
}

fn filter(rng: &mut StdRng, depth: usize) -> String {
    let (number, compare) =
        (pick(rng, &[-3, 0, 1, 20, 90, 500]), pick(rng, &["=", "<>", "<", "<=", ">", ">="]));
    let (any, numeric) = (pick(rng, &COLUMNS), pick(rng, &["i", "l", "d9", "d18", "d30", "f"]));
    match rng.random_range(0..if depth == 0 { 9 } else { 13 }) {
        0 | 1 => format!("{numeric} {compare} {number}"),
        2 => format!("{any} IS {}NULL", pick(rng, &["", "NOT "])),
        3 => format!(
            "{numeric} {}IN (1, 4, 20, {number}{})",
            pick(rng, &["", "NOT "]),
            pick(rng, &["", ", NULL"])
        ),
        4 => format!("s {}LIKE '{}'", pick(rng, &["", "NOT "]), pick(rng, &["%1%", "é%", "%éé2", "_"])),
        5 => format!("s {compare} '{number}'"),
        6 => format!("i {compare} l"),
        7 => format!("{numeric} IS {}DISTINCT FROM {number}", pick(rng, &["", "NOT "])),
        8 => pick(rng, &["b", "day < DATE '1970-01-20'", "l + 1 > 5"]).to_owned(),
        9 => format!("NOT ({})", filter(rng, depth - 1)),
        10 => format!("({}) OR ({})", filter(rng, depth - 1), filter(rng, depth - 1)),
        _ => format!("({}) AND ({})", filter(rng, depth - 1), filter(rng, depth - 1)),
    }
}

#[tokio::test]
async fn random_layouts_and_filters() {
    let mut rows_seen = 0;
    for seed in 0..30 {
        let (rng, folder) = (&mut StdRng::seed_from_u64(seed), TempDir::new().unwrap());
        // A column without nulls is required.
        let batch = RecordBatch::try_from_iter(COLUMNS.map(|name| (name, column(rng, name, 1200)))).unwrap();
        let files = written(&folder, &batch, layout(rng)).await;
        let config =
            SessionConfig::new().with_target_partitions(1).with_batch_size(pick(rng, &[37, 256, 8192]));
        let session = session_with(config);
        for query in 0..8 {
            let sql = match query {
                0 => "SELECT * FROM t".to_owned(),
                1 => format!("SELECT count(*) FROM t WHERE {}", filter(rng, 2)),
                _ => format!(
                    "SELECT {} AS a, {} AS z FROM t WHERE {}",
                    pick(rng, &COLUMNS),
                    pick(rng, &COLUMNS),
                    filter(rng, 2)
                ),
            };
            let ours = run(&session, files.clone(), &sql).await.unwrap();
            let theirs = run(&session, files.clone().with_pruning(false), &sql).await.unwrap();
            assert_eq!(ours.rows, theirs.rows, "seed {seed}: {sql}");
            rows_seen += ours.rows.len();
        }
    }
    assert!(rows_seen > 60_000, "the filters let only {rows_seen} rows through");
}

#[tokio::test]
async fn codes_of_every_width_unpack() {
    let (rows, folder) = (140_000, TempDir::new().unwrap());
    let column = |bits: u32| {
        let values = Int64Array::from_iter_values((0..rows).map(|row| row * 7919 % (1 << bits)));
        (format!("c{bits}"), Arc::new(values) as ArrayRef)
    };
    let batch = RecordBatch::try_from_iter((0..=18).map(column)).unwrap();
    let layout = WriterProperties::builder().set_dictionary_page_size_limit(4 << 20).build();
    let files = written(&folder, &batch, layout).await;
    let sums: Vec<_> = (0..=18).map(|bits| format!("sum(c{bits} * (c18 % 5))")).collect();
    let expected =
        |bits: u32| (0..rows).map(|row| row * 7919 % (1 << bits) * (row * 7919 % (1 << 18) % 5)).sum::<i64>();
    let expected: Vec<_> = (0..=18).map(|bits| expected(bits).to_string()).collect();
    run(&session(), files, &format!("SELECT {} FROM t", sums.join(", ")))
        .await
        .unwrap()
        .is(&expected.join("|"));
}

#[tokio::test]
async fn text_that_is_not_utf8_is_refused() {
    for (length, has_dictionary) in [(1, false), (1, true), (100, false), (194, false)] {
        let (folder, value) = (TempDir::new().unwrap(), "a".repeat(length) + "é");
        let values = Arc::new(StringArray::from(vec![value.as_str(), &"b".repeat(0xa9)])) as ArrayRef;
        let layout = WriterProperties::builder()
            .set_dictionary_enabled(has_dictionary)
            .set_statistics_enabled(EnabledStatistics::None);
        let files =
            written(&folder, &RecordBatch::try_from_iter([("s", values)]).unwrap(), layout.build()).await;
        // The first value now ends in half a letter, which the first byte of the next one's length would complete.
        let path = folder.path().join("file.parquet");
        let mut bytes = std::fs::read(&path).unwrap();
        let at = bytes.windows(3).position(|found| found == "aé".as_bytes()).unwrap();
        bytes[at + 1..at + 3].copy_from_slice(&[b'a', 0xc3]);
        std::fs::write(&path, bytes).unwrap();
        let error = run(&session(), files, "SELECT s FROM t").await.unwrap_err().to_string();
        assert!(error.contains("is corrupt"), "{error}");
    }
}
