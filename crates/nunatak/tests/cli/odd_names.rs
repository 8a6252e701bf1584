//! Odd names stay names, and no file leaves the warehouse.

use serde_json::{Value, json};

use crate::client::{Client, files_under};
use crate::support::Folder;

/// So deep that a name which climbed out of it would still land in the test's folder.
const WAREHOUSE: &str = "a/b/c/d/e/f/ware house %41#?";

fn names(folder: &Folder) -> Vec<String> {
    let fixed = [
        " two  words ",
        "a.b",
        ".",
        "..",
        "../../../../out",
        "a/b\\c",
        "it's \"so\"; --",
        "`tick`",
        "100% %2F%2e_+",
        "k=v?#*:",
        "line\nbreak\t",
        "ледник 氷河 جليد 🧊",
        "null",
    ];
    let absolute = folder.path().join("absolute").to_str().unwrap().replace('.', "");
    fixed.map(String::from).into_iter().chain([absolute, "長".repeat(240)]).collect()
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

fn start(folder: &Folder) -> Client {
    Client::start(folder, &["--warehouse", WAREHOUSE])
}

/// Every file is the catalog, or lies in `namespace/object/data` or `…/metadata`.
#[track_caller]
fn assert_contained(folder: &Folder) {
    let files = files_under(folder.path());
    assert!(!files.is_empty());
    for file in files {
        let inside = file.strip_prefix(folder.path().join(WAREHOUSE)).unwrap_or_else(|_| panic!("{file:?}"));
        let parts: Vec<_> = inside.iter().map(|part| part.to_str().unwrap()).collect();
        let is_in_place = match parts[..] {
            [name] => name.starts_with("catalog.db"),
            _ => matches!(parts[..], [_, _, "data" | "metadata", ..]),
        };
        assert!(is_in_place, "{file:?}");
    }
}

fn sorted(mut values: Vec<Value>) -> Vec<Value> {
    values.sort_by_key(Value::to_string);
    values
}

#[test]
fn namespaces_tables_and_views() {
    let folder = Folder::new();
    let mut client = start(&folder);
    for name in names(&folder) {
        if name.contains('.') {
            client.refuses(&format!("CREATE NAMESPACE {}", quoted(&name)), "INVALID_NAME");
        }
        let space = if name.contains('.') {
            format!("{}{}", name.len(), name.replace('.', "_"))
        } else {
            name.clone()
        };
        let view = format!("{name}v");
        let [space_sql, table_sql, view_sql] = [&space, &name, &view].map(|name| quoted(name));
        client.run(&format!("CREATE NAMESPACE {space_sql}"));
        client.run(&format!("USE {space_sql}"));
        client.run(&format!("CREATE TABLE {table_sql} AS SELECT {} AS name", literal(&name)));
        client.run(&format!("CREATE VIEW {view_sql} AS SELECT * FROM {table_sql}"));
        client.run("USE default");
        assert_eq!(client.rows(&format!("SELECT * FROM {space_sql}.{view_sql}")), json!([[name]]));
        assert_eq!(client.rows(&format!("SHOW TABLES IN {space_sql}"))[0][1], name);
        assert_eq!(client.rows(&format!("SHOW VIEWS IN {space_sql}"))[0][1], view);
        let table = format!("{space_sql}.{table_sql}");
        assert_eq!(client.values(&format!("SELECT record_count FROM {table}.files")), [1]);
        assert!(client.values(&format!("CALL system.remove_orphan_files({})", literal(&table))).is_empty());
        assert_contained(&folder);
        client.run(&format!("DROP TABLE {table} PURGE"));
    }
    assert!(files_under(folder.path()).iter().all(|file| file.extension().is_none_or(|it| it != "parquet")));
}

#[test]
fn names_that_the_catalog_cannot_hold_are_refused() {
    let folder = Folder::new();
    let mut client = start(&folder);
    client.run("CREATE TABLE t (id INT)");
    let before = files_under(folder.path());
    for name in [String::new(), "x".repeat(256), "nul\0".into()].map(|name| quoted(&name)) {
        for sql in [
            format!("CREATE NAMESPACE {name}"),
            format!("CREATE TABLE {name} AS SELECT 1 AS id"),
            format!("CREATE VIEW {name} AS SELECT 1 AS id"),
            format!("ALTER TABLE t RENAME TO {name}"),
        ] {
            client.refuses(&sql, "INVALID_NAME");
        }
    }
    assert_eq!(files_under(folder.path()), before);
}

#[test]
fn columns_fields_and_partition_fields() {
    let folder = Folder::new();
    let mut client = start(&folder);
    for (number, name) in names(&folder).iter().enumerate() {
        let (table, column) = (format!("t{number}"), quoted(name));
        client.run(&format!(
            "CREATE TABLE {table} ({column} INT, s STRUCT<{column}: INT>) PARTITIONED BY ({column}, bucket(2, s.{column}))"
        ));
        client.run(&format!(
            "INSERT INTO {table} SELECT id, named_struct({}, id) FROM range(2)",
            literal(name)
        ));
        client.run(&format!("UPDATE {table} SET {column} = 5, s.{column} = 6 WHERE s.{column} = 1"));
        let answer = client.answer(&format!("SELECT * FROM {table} WHERE {column} > 0"));
        assert_eq!(answer["columns"][0]["name"], *name);
        assert_eq!(answer["rows"], json!([[5, {name: 6}]]));
        assert_eq!(
            client.values(&format!("SELECT partition.{column} FROM {table}.partitions ORDER BY 1")),
            [0, 5]
        );

        let definition = client.values(&format!("SHOW CREATE TABLE {table}"));
        client.run(&format!("DROP TABLE {table}"));
        client.run(definition[0].as_str().unwrap());
        assert_eq!(client.values(&format!("SHOW CREATE TABLE {table}")), definition);
    }
    assert_contained(&folder);
}

#[test]
fn a_dotted_column_is_not_a_field() {
    let folder = Folder::new();
    let mut client = start(&folder);
    client.run("CREATE TABLE t (`s.x` INT, r STRUCT<x: INT>) PARTITIONED BY (`s.x`)");
    client.run("INSERT INTO t VALUES (1, named_struct('x', 2))");
    client.refuses("UPDATE t SET s.x = 3", "UNRESOLVED_COLUMN.WITH_SUGGESTION");
    client.refuses("UPDATE t SET `r.x` = 3", "UNRESOLVED_COLUMN.WITH_SUGGESTION");
    client.refuses("ALTER TABLE t ADD PARTITION FIELD `r.x`", "INVALID_INPUT");
    assert_eq!(client.rows("SELECT `s.x`, r.x FROM t"), json!([[1, 2]]));
}

#[test]
fn branches_and_tags() {
    let folder = Folder::new();
    let mut client = start(&folder);
    client.run("CREATE TABLE t AS SELECT 'main' AS name");
    let mut refs = vec![json!("main")];
    for name in names(&folder) {
        let tag = format!("{name}t");
        client.run(&format!("ALTER TABLE t CREATE BRANCH {}", quoted(&name)));
        client.run(&format!("ALTER TABLE t CREATE TAG {}", quoted(&tag)));
        client.run(&format!("UPDATE t.{} SET name = {}", quoted(&format!("branch_{name}")), literal(&name)));
        let both =
            format!("SELECT * FROM t VERSION AS OF {}, t.{}", literal(&name), quoted(&format!("tag_{tag}")));
        assert_eq!(client.rows(&both), json!([[name, "main"]]));
        refs.extend([json!(name), json!(tag)]);
    }
    assert_eq!(sorted(client.values("SELECT name FROM t.refs")), sorted(refs));
    assert_contained(&folder);
}

#[test]
fn partition_values() {
    let folder = Folder::new();
    let mut client = start(&folder);
    let mut values = names(&folder);
    values.extend(["", "NULL", "nul\0", "__HIVE_DEFAULT_PARTITION__", &"x".repeat(5000)].map(String::from));
    let rows: Vec<_> = values.iter().map(|value| format!("({}, 0)", literal(value))).collect();
    client.run("CREATE TABLE t (p STRING, n INT) PARTITIONED BY (p, truncate(2, p))");
    client.run(&format!("INSERT INTO t VALUES (NULL, 0), {}", rows.join(", ")));
    for value in &values {
        client.run(&format!("INSERT OVERWRITE t PARTITION (p = {}) VALUES (1)", literal(value)));
        assert_eq!(
            client.rows(&format!("SELECT * FROM t WHERE p = {}", literal(value))),
            json!([[value, 1]])
        );
    }
    assert_eq!(client.rows("SELECT * FROM t WHERE n = 0"), json!([[null, 0]]));
    let expected = values.into_iter().map(Value::from).chain([Value::Null]).collect();
    assert_eq!(sorted(client.values("SELECT partition.p FROM t.partitions")), sorted(expected));
    assert_contained(&folder);
}
