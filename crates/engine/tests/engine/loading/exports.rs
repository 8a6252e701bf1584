//! What `COPY … TO` writes reads back the same.

use crate::atomicity::wait_until;
use crate::lake::Lake;

const COLUMNS: &str = "id INT, big BIGINT, yes BOOLEAN, f FLOAT, d DOUBLE, exact DECIMAL(38, 10), text STRING, bytes BINARY, \
    day DATE, clock TIME, at TIMESTAMP, local TIMESTAMP_NTZ, `odd, \"name\"` STRING, \
    s STRUCT<at: TIMESTAMP, l: ARRAY<DECIMAL(3, 1)>>, m MAP<DATE, BINARY>";
const ROWS: [&str; 4] = [
    "1, -9223372036854775808, true, 0.1F, 1e300, -1234567890123456789012345678.0123456789, 'a,\"b\"\\r\\n;é\\t|', X'00FF', \
     DATE '0001-01-01', TIME '23:59:59.000001', TIMESTAMP '2025-10-26 00:30:00Z', TIMESTAMP_NTZ '2025-03-30 02:30:00.5', '01234', \
     struct(TIMESTAMP '2025-10-26 01:30:00Z', array(1.5, NULL)), map(DATE '2025-03-04', X'01')",
    "2, 1234, false, float('NaN'), double('-Infinity'), 1.234, '', X'', NULL, NULL, NULL, NULL, ' null ', struct(NULL, array()), map()",
    "3, NULL, NULL, NULL, 1.234D, NULL, 'null', NULL, NULL, NULL, NULL, NULL, '=1+1', NULL, NULL",
    "4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'N/A', NULL, NULL",
];

#[test]
fn every_type_reads_back_the_same_from_every_format() {
    let lake = Lake::with(&["SET TIME ZONE 'Europe/Oslo'", &format!("CREATE TABLE t ({COLUMNS})")]);
    ROWS.iter().for_each(|row| lake.run(&format!("INSERT INTO t VALUES ({row})")));
    for (name, format) in [
        ("t.csv", "CSV"),
        ("t.tsv", "CSV"),
        ("t.csv.gz", "CSV"),
        ("t.json", "JSON"),
        ("t.jsonl.zst", "JSON"),
        ("t.parquet", "PARQUET"),
    ] {
        let path = lake.path().join(name).display().to_string();
        let options = if format == "CSV" { "FORMAT_OPTIONS ('escapeFormulas' = 'false')" } else { "" };
        lake.run(&format!("COPY (TABLE t) TO '{path}' {options}"));
        lake.run(&format!("CREATE OR REPLACE TABLE back ({COLUMNS})"));
        lake.run(&format!("COPY INTO back FROM '{path}' FILEFORMAT = {format}"));
        assert_eq!(
            lake.rows("SELECT * FROM back ORDER BY id"),
            lake.rows("SELECT * FROM t ORDER BY id"),
            "{name}"
        );
    }
}

#[test]
fn rows_keep_their_order() {
    let lake = Lake::new();
    let path = lake.put("ids.csv", "");
    lake.run(&format!("COPY (SELECT id FROM range(30000) ORDER BY id DESC) TO '{path}'"));
    let expected: String = (0..30000).rev().map(|id| format!("{id}\r\n")).collect();
    assert!(std::fs::read_to_string(path).unwrap() == format!("id\r\n{expected}"));
}

#[test]
fn an_export_that_fails_or_is_cancelled_leaves_what_was_there() {
    let lake = Lake::new();
    let old = lake.put("old.parquet", "old");
    let before = lake.files();
    for path in [old, format!("{}/new/folder/new.json", lake.path().display())] {
        lake.refuses(
            &format!("COPY (SELECT 1 div (29999 - id) AS n FROM range(30000)) TO '{path}'"),
            "DIVIDE_BY_ZERO",
        );
        std::thread::scope(|scope| {
            let endless = format!("COPY (SELECT id FROM range(1000000000000)) TO '{path}'");
            let lake = &lake;
            let writer = scope.spawn(move || lake.refuses(&endless, "QUERY_CANCELLED"));
            wait_until("rows were written", || {
                writer.is_finished() || lake.session.progress().rows_written > 30000
            });
            lake.session.cancel();
        });
        assert!(lake.files() == before && !lake.path().join("new").exists(), "{path}");
    }
}

#[test]
fn an_export_never_replaces_a_file_of_the_warehouse() {
    let lake = Lake::with(&["CREATE TABLE t AS SELECT 1 AS id", "CREATE VIEW v AS SELECT * FROM t"]);
    let before = lake.files();
    assert!(before.len() >= 5, "{:?}", before.keys());
    for file in before.keys().chain([&lake.path().join("catalog.db")]) {
        let export = format!("COPY (SELECT 2 AS id) TO '{}' FILEFORMAT = CSV", file.display());
        lake.refuses(&export, "STORAGE_FAILURE");
    }
    assert_eq!(lake.files(), before);
}
