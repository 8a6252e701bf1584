//! Time travel and upkeep, where a test needs snapshot ids or looks at files.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::client::{Client, files_under, row_mode};
use crate::support::Folder;

fn head(client: &mut Client) -> Value {
    client.values("SELECT snapshot_id FROM t.refs WHERE name = 'main'").remove(0)
}

/// Makes `t` with the rows 1, 2 and 3, and gives the snapshot of each insert.
fn three_inserts(client: &mut Client) -> [Value; 3] {
    client.run(&format!("CREATE TABLE t (id INT) {}", row_mode(3, "merge-on-read")));
    [1, 2, 3].map(|id| {
        client.run(&format!("INSERT INTO t VALUES ({id})"));
        head(client)
    })
}

fn ids(client: &mut Client, table: &str) -> Vec<Value> {
    client.values(&format!("SELECT id FROM {table} ORDER BY id"))
}

fn location(client: &mut Client, table: &str) -> PathBuf {
    let file = client.values(&format!("SELECT file_path FROM {table}.files")).remove(0);
    Path::new(file.as_str().unwrap()).ancestors().nth(2).unwrap().to_owned()
}

fn data_files(location: &Path) -> BTreeSet<PathBuf> {
    files_under(&location.join("data"))
}

fn make_old(location: &Path) {
    let long_ago = SystemTime::now() - Duration::from_secs(10 * 24 * 60 * 60);
    for file in files_under(location) {
        File::options().write(true).open(file).unwrap().set_modified(long_ago).unwrap();
    }
}

#[test]
fn a_snapshot_is_reached_by_its_id_or_its_time() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &[]);
    let [first, second, _] = three_inserts(&mut client);
    client.run(&format!("ALTER TABLE t CREATE TAG one AS OF VERSION {first}"));
    client.run(&format!("ALTER TABLE t CREATE BRANCH two AS OF VERSION {second}"));
    client.run("ALTER TABLE t RENAME COLUMN id TO key");
    assert_eq!(ids(&mut client, &format!("t VERSION AS OF {second}")), [1, 2]);
    assert_eq!(ids(&mut client, &format!("t VERSION AS OF '{second}'")), [1, 2]);
    assert_eq!(ids(&mut client, &format!("t.snapshot_id_{first}")), [1]);
    assert_eq!(ids(&mut client, "t.tag_one"), [1]);
    assert_eq!(client.values("SELECT key FROM t.branch_two ORDER BY key"), [1, 2]);

    let times: Vec<i64> =
        serde_json::from_value(client.values("SELECT unix_millis(made_current_at) FROM t.history").into())
            .unwrap();
    for millis in times.iter().flat_map(|time| [time - 1, *time]) {
        // Commits may share a millisecond.
        let expected: Vec<_> = (1..=times.iter().filter(|time| **time <= millis).count()).collect();
        for table in
            [format!("t TIMESTAMP AS OF timestamp_millis({millis})"), format!("t.at_timestamp_{millis}")]
        {
            if expected.is_empty() {
                client.refuses(&format!("SELECT * FROM {table}"), "SNAPSHOT_NOT_FOUND");
            } else {
                assert_eq!(ids(&mut client, &table), expected);
            }
        }
    }
}

#[test]
fn a_branch_named_like_a_snapshot_is_changed_from_its_own_rows() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &[]);
    let [first, ..] = three_inserts(&mut client);
    client.run(&format!("ALTER TABLE t CREATE BRANCH `{first}`"));
    client.run(&format!("DELETE FROM t.branch_{first} WHERE id = 3"));
    assert_eq!(ids(&mut client, &format!("t.branch_{first}")), [1, 2]);
}

#[test]
fn a_rollback_restores_rows_and_keeps_the_columns() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &[]);
    let [first, second, third] = three_inserts(&mut client);
    client.run("ALTER TABLE t ADD COLUMN tier STRING DEFAULT 'free'");
    let done =
        client.rows(&format!("CALL system.rollback_to_snapshot(table => 't', snapshot_id => {first})"));
    assert_eq!(done, json!([[third, first]]));
    assert_eq!(client.rows("SELECT * FROM t"), json!([[1, "free"]]));
    assert_eq!(ids(&mut client, "t TIMESTAMP AS OF '2999-01-01'"), [1]);
    assert_eq!(client.values("SELECT is_current_ancestor FROM t.history"), [true, false, false, true]);
    client.refuses(&format!("CALL system.rollback_to_snapshot('t', {second})"), "INVALID_INPUT");
    client.run("INSERT INTO t (id) VALUES (4)");
    assert_eq!(ids(&mut client, "t"), [1, 4]);
    assert_eq!(ids(&mut client, &format!("t VERSION AS OF {third}")), [1, 2, 3]);
}

#[test]
fn the_past_cannot_bring_nulls_into_a_required_column() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &[]);
    client.run("CREATE TABLE t AS SELECT int(NULL) AS id");
    let with_null = head(&mut client);
    client.run("UPDATE t SET id = 1");
    client.run("ALTER TABLE t ALTER COLUMN id SET NOT NULL");
    for sql in [
        format!("CALL system.rollback_to_snapshot('t', {with_null})"),
        format!("ALTER TABLE t CREATE BRANCH old AS OF VERSION {with_null}"),
    ] {
        client.refuses(&sql, "NOT_NULL_ASSERT_VIOLATION");
    }
    assert_eq!(ids(&mut client, "t"), [1]);
    assert_eq!(ids(&mut client, &format!("t VERSION AS OF {with_null}")), [Value::Null]);
}

#[test]
fn expiry_deletes_the_files_that_no_ref_needs() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &[]);
    let [first, second, _] = three_inserts(&mut client);
    let location = location(&mut client, "t");
    client.run(&format!("ALTER TABLE t CREATE TAG one AS OF VERSION {first}"));
    client.refuses(
        &format!("CALL system.expire_snapshots('t', snapshot_ids => array({first}))"),
        "INVALID_INPUT",
    );
    client.run(&format!("CALL system.expire_snapshots('t', snapshot_ids => array({second}))"));
    client.refuses(&format!("SELECT * FROM t VERSION AS OF {second}"), "SNAPSHOT_NOT_FOUND");

    let bytes = client.values("SELECT sum(file_size_in_bytes) FROM t.files").remove(0);
    let done = client.rows("CALL system.rewrite_data_files('t', options => map('min-input-files', '3'))");
    assert_eq!(done, json!([[3, 1, bytes, 0, 0]]));
    assert_eq!(data_files(&location).len(), 4);
    assert_eq!(client.values("CALL system.expire_snapshots('t', older_than => '2999-01-01')"), [2]);
    assert_eq!(data_files(&location).len(), 2);
    assert_eq!(ids(&mut client, "t"), [1, 2, 3]);
    assert_eq!(ids(&mut client, "t.tag_one"), [1]);
}

#[test]
fn only_old_files_that_nothing_needs_are_orphans() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &[]);
    three_inserts(&mut client);
    client.run("DELETE FROM t WHERE id = 2");
    let location = location(&mut client, "t");
    let orphan = location.join("data/left behind.parquet");
    fs::write(&orphan, "").unwrap();
    fs::write(location.with_file_name("neighbour.parquet"), "").unwrap();
    let namespace = location.parent().unwrap();
    make_old(namespace);
    fs::write(location.join("data/in flight.parquet"), "").unwrap();
    let mut files = files_under(namespace);

    let mut orphans =
        |arguments: &str| client.values(&format!("CALL system.remove_orphan_files('t'{arguments})"));
    assert_eq!(orphans(", dry_run => true"), [json!(orphan)]);
    assert!(orphans(", older_than => current_timestamp() - INTERVAL 11 DAYS").is_empty());
    assert!(orphans(&format!(", location => '{}/metadata'", location.display())).is_empty());
    assert_eq!(files_under(namespace), files);
    assert_eq!(orphans(""), [json!(orphan)]);
    files.remove(&orphan);
    assert_eq!(files_under(namespace), files);
    assert_eq!(ids(&mut client, "t"), [1, 3]);
}

#[test]
fn only_purge_deletes_a_dropped_table() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &[]);
    client.run("CREATE TABLE t AS SELECT 1 AS id");
    let dropped = location(&mut client, "t");
    let files = files_under(&dropped);
    client.run("DROP TABLE t");
    three_inserts(&mut client);
    client.run("DROP TABLE t PURGE");
    assert_eq!(files_under(dropped.parent().unwrap()), files);
}

#[test]
fn the_files_of_a_registered_table_go_only_on_request() {
    let (elsewhere, folder) = (Folder::new(), Folder::new());
    let mut owner = Client::start(&elsewhere, &[]);
    three_inserts(&mut owner);
    let location = location(&mut owner, "t");
    let metadata =
        files_under(&location).into_iter().rfind(|file| file.extension().unwrap() == "json").unwrap();
    let orphan = location.join("data/unknown.parquet");
    fs::write(&orphan, "").unwrap();
    make_old(&location);
    let files = files_under(&location);

    let mut client = Client::start(&folder, &[]);
    client.run(&format!("CALL system.register_table('t', '{}')", metadata.display()));
    for sql in ["CALL system.remove_orphan_files('t')", "DROP TABLE t PURGE"] {
        let error = client.refuses(sql, "UNSAFE_DELETION");
        assert!(error["hint"].to_string().contains("nunatak.deleteRegisteredFiles"), "{error}");
    }
    assert_eq!(files_under(&location), files);
    client.run("SET nunatak.deleteRegisteredFiles = true");
    assert_eq!(client.values("CALL system.remove_orphan_files('t')"), [json!(orphan)]);
    assert_eq!(ids(&mut client, "t"), [1, 2, 3]);
    client.run("DROP TABLE t PURGE");
    assert_eq!(files_under(&location), BTreeSet::new());
}
