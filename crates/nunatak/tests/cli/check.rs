//! `nunatak check`: its scripts and exit statuses, and that it writes nothing.

mod formats;
mod odd_names;
mod transactions;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Finished, Folder};

const FORMATS: [&str; 4] = ["text", "json", "github", "junit"];
const BREAK: &str = "ALTER TABLE orders RENAME COLUMN total TO amount";
const ADD: &str = "ALTER TABLE orders ADD COLUMN channel STRING";

fn warehouse(sql: &str) -> Folder {
    let folder = Folder::new();
    folder.write("setup.sql", sql);
    folder.run(&["sql", "-f", "setup.sql"]).exits(0);
    folder
}

/// `revenue` reads `orders` through `paid`, and `mirror` follows it.
fn shop() -> Folder {
    warehouse(
        "CREATE TABLE orders (id INT, total DECIMAL(9,2), status STRING);
         INSERT INTO orders VALUES (1, 19.90, 'paid');
         CREATE VIEW paid AS SELECT id, total FROM orders WHERE status = 'paid';
         CREATE VIEW revenue AS SELECT sum(total) AS revenue FROM paid;
         CREATE VIEW mirror WITH SCHEMA EVOLUTION AS SELECT * FROM orders",
    )
}

fn check(folder: &Folder, format: &str, arguments: &[&str]) -> Finished {
    Finished::of(folder.command(&["check", "--format", format]).args(arguments))
}

/// These keys of each finding, in the order of the objects' names.
fn findings(run: &Finished, keys: &[&str]) -> Value {
    let document: Value = serde_json::from_str(&run.stdout).unwrap();
    let mut findings = document["findings"].as_array().unwrap().clone();
    findings.sort_by_key(|finding| finding["object"].to_string());
    findings.iter().map(|finding| keys.iter().map(|key| finding[key].clone()).collect::<Value>()).collect()
}

/// Every file's bytes, and every folder.
fn contents(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    if path.is_file() {
        return BTreeMap::from([(path.to_owned(), fs::read(path).unwrap())]);
    }
    let inside = fs::read_dir(path).unwrap().flat_map(|entry| contents(&entry.unwrap().path()));
    inside.chain([(path.to_owned(), Vec::new())]).collect()
}

#[test]
fn only_a_failing_effect_fails_it_in_any_format() {
    let folder = shop();
    for format in FORMATS {
        for (sql, status) in [(BREAK, 1), ("SELEC 1", 1), (ADD, 0), ("SELECT 1", 0)] {
            assert_eq!(check(&folder, format, &["-c", sql]).exits(status).stderr, "", "{format}: {sql}");
        }
    }
}

#[test]
fn fail_on_replaces_the_default_effects() {
    let folder = shop();
    check(&folder, "text", &["-c", ADD, "--fail-on", "adapts"]).exits(1);
    check(&folder, "text", &["-c", ADD, "--fail-on", "heals, adapts"]).exits(1);
    check(&folder, "text", &["-c", ADD, "--fail-on", "adapts", "--fail-on", "heals"]).exits(1);
    check(&folder, "text", &["-c", BREAK, "--fail-on", "loses-data"]).exits(0);
    let run = check(&folder, "json", &["-c", BREAK, "--fail-on", "adapts"]).exits(1);
    assert_eq!(
        findings(&run, &["effect", "fails"]),
        json!([["adapts", true], ["breaks", false], ["breaks", false]])
    );
}

#[test]
fn a_wrong_call_exits_with_2_and_prints_no_findings() {
    let folder = shop();
    folder.write("a.sql", BREAK);
    folder.write("latin.sql", b"SELECT 1;\nSELECT 'caf\xe9'");
    folder.write("notes.db", "These are notes, and long enough to be taken for a header. ".repeat(9));
    let calls: [(&[&str], &str); 9] = [
        (&["--format", "xml"], "junit"),
        (&["--fail-on", "brakes"], "changes-results"),
        (&["--fail-on", ""], "changes-results"),
        (&["-c", "SELECT 1", "-f", "a.sql"], "--file"),
        (&["-f", "a.sql", "-f", "missing.sql"], "missing.sql"),
        (&["-f", "."], "directory"),
        (&["-f", "latin.sql"], "not valid UTF-8 at line 2"),
        (&["-f", "a.sql", "--graph", "./a.sql"], "overwrite"),
        (&["--catalog", "sqlite:notes.db"], "notes.db"),
    ];
    for (arguments, cause) in calls {
        let run = Finished::of(folder.command(&["check"]).args(arguments)).exits(2);
        assert!(run.stdout.is_empty() && run.stderr.contains(cause), "{arguments:?}: {run:?}");
    }
}

#[test]
fn files_are_one_script_and_each_is_split_on_its_own() {
    let folder = shop();
    folder.write("1.sql", "SELECT 1;\nCREATE TABLE fresh (a INT) -- no semicolon");
    let windows = format!("\u{feff}INSERT INTO fresh VALUES (1);\r\n\r\n{ADD};\r\n");
    folder.write("2.sql", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for arguments in [&["-f", "1.sql", "-f", "2.sql"][..], &["-f", "1.sql", "2.sql"]] {
        let run = check(&folder, "json", arguments).exits(0);
        assert_eq!(
            findings(&run, &["statement", "file", "line", "effect"]),
            json!([[4, "2.sql", 3, "adapts"]])
        );
    }
    let run = check(&folder, "json", &["-f", "2.sql", "1.sql"]).exits(1);
    assert!(findings(&run, &["statement", "effect"]).as_array().unwrap().contains(&json!([1, "invalid"])));
}

#[test]
fn standard_input_is_read_only_when_it_is_named() {
    let folder = shop();
    let mut process = folder.start(&["check", "--format", "json", "-f", "-"]);
    process.send(format!("\n{ADD}"));
    assert_eq!(findings(&process.finish().exits(0), &["file", "line"]), json!([[null, 2]]));

    let run = folder.start(&["check"]).wait().exits(0);
    assert_eq!(run.stdout, "Check passed: no view is broken.\n");
}

#[test]
fn with_no_script_it_lists_broken_views_but_an_empty_script_passes() {
    let folder = shop();
    folder.sql("json", BREAK).exits(0);
    assert_eq!(
        findings(&check(&folder, "json", &[]).exits(1), &["statement", "object", "effect", "line"]),
        json!([[0, "default.paid", "breaks", null], [0, "default.revenue", "breaks", null]])
    );
    folder.write("empty.sql", "-- nothing yet\n;\n");
    for arguments in [["-f", "empty.sql"], ["-c", ""], ["-f", "-"]] {
        assert_eq!(findings(&check(&folder, "json", &arguments).exits(0), &["effect"]), json!([]));
    }
}

const EVERY_KIND_OF_WRITE: &str = "
    CREATE NAMESPACE fresh;
    CREATE TABLE fresh.copy AS SELECT * FROM orders;
    CREATE VIEW fresh.everything AS SELECT * FROM fresh.copy;
    INSERT INTO orders VALUES (2, 5, 'new');
    DELETE FROM orders WHERE id = 1;
    ALTER TABLE orders ADD COLUMN channel STRING DEFAULT 'web';
    SELECT * FROM mirror;
    REFRESH TABLE mirror;
    BEGIN; ALTER TABLE orders RENAME COLUMN total TO amount CASCADE; COMMIT;
    DROP TABLE orders PURGE";

#[test]
fn it_changes_no_byte_of_the_warehouse() {
    let folder = shop();
    // This leaves `mirror` with a schema to adopt.
    folder.sql("json", "ALTER TABLE orders ALTER COLUMN id TYPE BIGINT").exits(0);
    let before = contents(folder.path());
    let run = check(&folder, "json", &["-c", EVERY_KIND_OF_WRITE]).exits(1);
    assert!(!findings(&run, &["effect"]).as_array().unwrap().contains(&json!(["invalid"])), "{run:?}");
    check(&folder, "json", &[]).exits(0);
    let after = contents(folder.path());
    let changed: Vec<_> =
        before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
    assert!(changed.is_empty(), "{changed:?}");
}

#[test]
fn it_makes_no_warehouse_and_says_that_there_is_none() {
    let folder = Folder::new();
    let run = check(&folder, "text", &["-c", "CREATE TABLE t AS SELECT 1 AS a"]).exits(0);
    assert!(run.stderr.contains("./warehouse doesn't exist"), "{run:?}");
    assert_eq!(contents(folder.path()).len(), 1);
}

#[cfg(unix)]
#[test]
fn a_read_only_warehouse_gives_the_same_findings() {
    use std::os::unix::fs::PermissionsExt;

    let folder = shop();
    let writable = check(&folder, "json", &["-c", EVERY_KIND_OF_WRITE]).exits(1);
    let set_modes = |folders: u32, files: u32| {
        for path in contents(&folder.path().join("warehouse")).keys() {
            let mode = if path.is_dir() { folders } else { files };
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    set_modes(0o555, 0o444);
    let read_only = check(&folder, "json", &["-c", EVERY_KIND_OF_WRITE]);
    let write = folder.sql("json", ADD);
    set_modes(0o755, 0o644);
    write.exits(1);
    assert_eq!(read_only.exits(1).stdout, writable.stdout);
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = shop();
    let mut process = folder.start(&["check", "-f", "-"]);
    process.stdout = None;
    // More than a pipe holds, in case a process that another test is starting still has this one open.
    process.send("SELEC 1;".repeat(2000));
    assert_eq!(process.finish().exits(141).stderr, "");
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_it_with_no_verdict() {
    let folder = shop();
    let mut process = folder.start(&["check", "-f", "-"]);
    // More than a pipe holds, so the process has begun to read when this returns.
    process.send(" ".repeat(4 << 20));
    let id = process.child.id().to_string();
    assert!(std::process::Command::new("sh").args(["-c", "kill -INT $0", &id]).status().unwrap().success());
    assert_eq!(process.wait().exits(130).stdout, "");
}
