//! Results as JSON, CSV and tables.

use serde_json::json;

use crate::support::Folder;

#[test]
fn json_is_one_line_for_each_statement() {
    let sql = "CREATE TABLE t (id BIGINT); INSERT INTO t VALUES (1), (NULL);
               SELECT id FROM t ORDER BY id DESC; SELECT id FROM t WHERE id > 1";
    let expected = r#"{"columns":[],"rows":[]}
{"columns":[],"rows":[]}
{"columns":[{"name":"id","type":"bigint"}],"rows":[[1],[null]]}
{"columns":[{"name":"id","type":"bigint"}],"rows":[]}
"#;
    assert_eq!(Folder::new().sql("json", sql).exits(0).stdout, expected);
}

#[test]
fn json_spells_values_by_their_types() {
    let sql = r"SELECT 19.90 AS `a\`, DATE'2024-02-29', X'0AFF', 'x\ny', named_struct('a', 1), map('k', 2)";
    let answer = Folder::new().sql("json", sql).exits(0).answers().remove(0);
    assert_eq!(answer["columns"][0], json!({"name": "a\\", "type": "decimal(4,2)"}));
    assert_eq!(answer["rows"], json!([["19.90", "2024-02-29", "0aff", "x\ny", {"a": 1}, [["k", 2]]]]));
}

#[test]
fn json_joins_the_rows_of_many_batches() {
    let answer =
        Folder::new().sql("json", "SELECT id FROM range(30000) ORDER BY id").exits(0).answers().remove(0);
    assert_eq!(answer["rows"], (0..30_000).map(|id| json!([id])).collect::<serde_json::Value>());
}

#[test]
fn json_ends_its_line_with_an_error_that_follows_rows() {
    let sql = "SELECT 1 DIV (id - 199999) FROM range(0, 200000, 1, 1); SELECT 1";
    let answers =
        Folder::new().run(&["sql", "--format", "json", "--keep-going", "-c", sql]).exits(1).answers();
    assert_eq!(answers[0]["rows"][0], json!([0]));
    assert_eq!(answers[0]["error"]["class"], "DIVIDE_BY_ZERO");
    assert_eq!(answers[1]["rows"], json!([[1]]));
}

#[test]
fn csv_quotes_and_tells_null_from_the_empty_string() {
    let sql = r#"SELECT CAST(NULL AS STRING) AS a, '' AS b, 'x,y' AS `c,d`, 'say "hi"' AS e, 'l\nm' AS f, 1.5 AS g"#;
    let expected = "a,b,\"c,d\",e,f,g\r\n,\"\",\"x,y\",\"say \"\"hi\"\"\",\"l\nm\",1.5\r\n";
    assert_eq!(Folder::new().sql("csv", sql).exits(0).stdout, expected);
}

#[test]
fn csv_has_a_header_only_for_a_query() {
    assert_eq!(Folder::new().sql("csv", "CREATE TABLE t (a INT); SELECT a FROM t").exits(0).stdout, "a\r\n");
}

#[test]
fn csv_makes_formulas_inert_unless_told_not_to() {
    let sql = r"SELECT '=1+1' AS `=a`, '+1' AS b, '-1' AS c, '@x' AS d, '\t=1' AS e, -1 AS f, -1.5 AS g";
    let folder = Folder::new();
    assert_eq!(folder.sql("csv", sql).stdout, "'=a,b,c,d,e,f,g\r\n'=1+1,'+1,'-1,'@x,\"'\t=1\",-1,-1.5\r\n");
    let verbatim = folder.run(&["sql", "--format", "csv", "--csv-verbatim", "-c", sql]);
    assert_eq!(verbatim.stdout, "=a,b,c,d,e,f,g\r\n=1+1,+1,-1,@x,\"\t=1\",-1,-1.5\r\n");
}

#[test]
fn a_table_is_aligned_and_tells_null_from_text() {
    let sql = "SELECT * FROM VALUES (1, '日本語です'), (20000, NULL), (NULL, 'NULL') AS t(id, name)";
    let expected = r#"┌───────┬────────────┐
│    id │ name       │
│   int │ string     │
├───────┼────────────┤
│     1 │ 日本語です │
│ 20000 │ NULL       │
│  NULL │ "NULL"     │
└───────┴────────────┘
3 rows

"#;
    assert_eq!(Folder::new().sql("table", sql).exits(0).stdout, expected);
}

#[test]
fn a_table_shows_control_characters_as_escapes() {
    let run = Folder::new().sql("table", "SELECT '\x1b[2J\u{9b}\u{202e}\r\n' AS `a\x07`, 1 AS b").exits(0);
    assert!(run.stdout.contains(r"\x1b[2J\u009b\u202e\r\n") && run.stdout.contains(r"a\x07"), "{run:?}");
    assert!(!run.stdout.contains(|c: char| c.is_control() && c != '\n'), "{run:?}");
}

#[test]
fn a_table_in_a_pipe_has_every_row_in_full() {
    let long = "y".repeat(500);
    let sql =
        format!("SELECT CASE WHEN id = 2499 THEN '{long}' ELSE 'x' END AS a FROM range(2500) ORDER BY id");
    let run = Folder::new().sql("table", &sql).exits(0);
    assert_eq!(run.stdout.matches("│ x      │\n").count(), 2499);
    assert!(run.stdout.ends_with(&format!("│ {long} │\n└────────┘\n2,500 rows\n\n")));
}

#[test]
fn a_lone_value_of_several_lines_is_printed_as_it_is() {
    let run = Folder::new().sql("table", "SELECT 'one\\n  two\x1b' AS plan").exits(0);
    assert_eq!(run.stdout, "one\n  two\\x1b\n");
}
