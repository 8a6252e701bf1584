//! A warehouse that an earlier version wrote can be read and written. `tests/fixtures/README.md` describes it.

use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};

use crate::client::{Client, files_under};
use crate::support::Folder;

#[test]
fn the_first_warehouse_opens() {
    replay(1);
}

#[test]
fn a_record_of_loaded_files_opens() {
    replay(2);
}

fn replay(number: u8) {
    // Iceberg stores absolute paths, so the warehouse works only where it was made.
    let home = &format!("/tmp/nunatak-fixture-{number}");
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures");
    // Other runs of the tests on this machine need the same folder.
    let lock_path = format!("{home}.lock");
    let lock = File::open(&lock_path).or_else(|_| File::create(&lock_path)).unwrap();
    lock.lock().unwrap();
    if Path::new(home).exists() {
        fs::remove_dir_all(home).unwrap();
    }
    let original = fixtures.join(format!("warehouse-{number}"));
    for file in files_under(&original) {
        let copy = Path::new(home).join(file.strip_prefix(&original).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, fs::read(file).unwrap()).unwrap();
    }

    let folder = Folder::new();
    let mut client = Client::start(&folder, &["--warehouse", home]);
    let cases = fs::read_to_string(original.with_extension("jsonl")).unwrap();
    assert!(!cases.is_empty());
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let answer = client.answer(case["sql"].as_str().unwrap());
        let column =
            |it: &Value| format!("{} {}", it["name"].as_str().unwrap(), it["type"].as_str().unwrap());
        let columns: Vec<_> = answer["columns"].as_array().unwrap().iter().map(column).collect();
        assert_eq!(json!({"sql": case["sql"], "columns": columns, "rows": answer["rows"]}), case);
    }
    client.0.finish().exits(0);
    fs::remove_dir_all(home).unwrap();
}
