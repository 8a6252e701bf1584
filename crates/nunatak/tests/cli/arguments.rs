//! Options, environment variables and exit statuses.

use serde_json::json;

use crate::support::{Finished, Folder};

#[test]
fn prints_its_version() {
    let run = Folder::new().run(&["--version"]).exits(0);
    assert_eq!(run.stdout, format!("nunatak {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn prints_completions() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(Folder::new().run(&["completions", shell]).exits(0).stdout.contains("keep-going"), "{shell}");
    }
}

#[test]
fn a_wrong_call_exits_with_2_and_names_the_cause() {
    let calls: [(&[&str], &str); 7] = [
        (&[], "Usage"),
        (&["sql", "--format", "xml"], "xml"),
        (&["sql", "-c", "SELECT 1", "-f", "a.sql"], "--file"),
        (&["sql", "-f", "missing.sql"], "missing.sql"),
        (&["sql", "-f", "."], "directory"),
        (&["sql", "--catalog", "nonsense:x", "-c", "SELECT 1"], "sqlite"),
        (&["completions", "cmd"], "bash"),
    ];
    for (arguments, cause) in calls {
        let run = Folder::new().run(arguments).exits(2);
        assert!(run.stdout.is_empty() && run.stderr.contains(cause), "{arguments:?}: {run:?}");
    }
}

#[test]
fn a_catalog_that_is_no_database_exits_with_2() {
    let folder = Folder::new();
    folder.write("catalog.db", "These are notes, and long enough to be taken for a header. ".repeat(9));
    let run = folder.run(&["sql", "--warehouse", ".", "-c", "SHOW TABLES"]).exits(2);
    assert!(run.stderr.contains("catalog.db"), "{run:?}");
}

#[test]
fn the_default_warehouse_is_made_on_first_write() {
    let folder = Folder::new();
    folder.sql("table", "SELECT 1; SHOW TABLES").exits(0);
    assert!(!folder.path().join("warehouse").exists());
    folder.sql("table", "CREATE TABLE t (a INT)").exits(0);
    assert!(folder.path().join("warehouse/catalog.db").exists());
}

#[test]
fn the_warehouse_is_named_before_or_after_the_command_or_in_the_environment() {
    let folder = Folder::new();
    folder.run(&["--warehouse", "lake", "sql", "-c", "CREATE TABLE t AS SELECT 7 AS a"]).exits(0);
    let read = |more: &[&str], variable: &str| {
        let mut command = folder.command(&["sql", "--format", "json", "-c", "SELECT a FROM t"]);
        Finished::of(command.args(more).env("NUNATAK_WAREHOUSE", variable).env("NUNATAK_CATALOG", ""))
            .outcomes()
    };
    assert_eq!(read(&[], "lake"), json!([[[7]]]));
    assert_eq!(read(&["--warehouse", "lake"], "other"), json!([[[7]]]));
    assert_eq!(read(&[], "other"), json!(["TABLE_OR_VIEW_NOT_FOUND"]));
}

#[test]
fn the_catalog_takes_a_place_a_name_and_aliases() {
    let folder = Folder::new();
    let sql = "CREATE TABLE lake.default.t AS SELECT 7 AS a; SELECT a FROM prod.default.t";
    let mut command = folder.command(&["sql", "--format", "json", "--catalog-name", "lake", "-c", sql]);
    command.env("NUNATAK_CATALOG", "sqlite:mine.db").env("NUNATAK_CATALOG_ALIASES", "spark_catalog, prod");
    assert_eq!(Finished::of(&mut command).outcomes(), json!([[], [[7]]]));
    assert!(folder.path().join("mine.db").exists());
}

#[test]
fn help_does_not_show_the_catalog_address() {
    let folder = Folder::new();
    let run =
        Finished::of(folder.command(&["sql", "--help"]).env("NUNATAK_CATALOG", "sqlite:hunter2")).exits(0);
    assert!(run.stdout.contains("NUNATAK_CATALOG") && !run.stdout.contains("hunter2"), "{run:?}");
}
