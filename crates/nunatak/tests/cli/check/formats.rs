//! What each format prints. The messages are the library's, so they are taken from the JSON.

use serde_json::{Value, json};

use super::{ADD, BREAK, check, findings, shop, warehouse};
use crate::support::Folder;

/// The shop, with a script whose second statement takes lines 3 and 4.
fn migration() -> Folder {
    let folder = shop();
    folder.write("m.sql", "SELECT 1;\n-- why\nALTER TABLE orders\n  RENAME COLUMN total TO amount;\n");
    folder
}

/// The lines of the text form that start with one of these, after the tree's own characters.
fn lines<'a>(text: &'a str, starts: &[&str]) -> Vec<&'a str> {
    let is_wanted = |line: &&str| {
        let line = line.trim_start_matches([' ', '│', '├', '└', '─']);
        starts.iter().any(|start| line.starts_with(start))
    };
    text.lines().filter(is_wanted).collect()
}

/// The lines with the columns of the one view that a statement affects.
fn columns(folder: &Folder, sql: &str) -> Vec<String> {
    let run = check(folder, "text", &["-c", sql]);
    lines(&run.stdout, &["before  ", "after  "]).iter().map(|line| line.trim().to_owned()).collect()
}

#[test]
fn json_has_the_fixed_keys_first() {
    let run = check(&migration(), "json", &["-f", "m.sql"]).exits(1);
    assert_eq!(run.stdout.lines().count(), 1);
    assert_eq!(
        findings(&run, &["statement", "object", "effect", "through", "causes", "file", "line", "fails"]),
        json!([
            [2, "default.mirror", "adapts", [], ["default.orders"], "m.sql", 3, false],
            [2, "default.paid", "breaks", [], ["default.orders"], "m.sql", 3, true],
            [2, "default.revenue", "breaks", ["default.paid"], ["default.orders"], "m.sql", 3, true],
        ])
    );
    let columns = findings(&run, &["before", "after"]);
    assert_eq!(columns[0][1][1], json!({"name": "amount", "type": "decimal(9,2)"}));
    assert_eq!(columns[2], json!([[{"name": "revenue", "type": "decimal(19,2)"}], []]));

    let document: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(document["passed"], false);
    for finding in document["findings"].as_array().unwrap() {
        let keys: Vec<_> = finding.as_object().unwrap().keys().take(6).collect();
        assert_eq!(keys, ["statement", "object", "effect", "through", "message", "fix"]);
        assert!(finding["fix"].is_string() && finding["message"] != "", "{finding}");
    }
}

#[test]
fn text_is_a_tree_with_the_worst_first() {
    let folder = migration();
    let text = check(&folder, "text", &["-f", "m.sql"]).exits(1).stdout;
    assert!(text.starts_with(&format!("Statement 2  m.sql:3\n{BREAK}\n")), "{text}");
    assert_eq!(
        lines(&text, &["✗", "!", "✓", "before  ", "after  ", "Check"]),
        [
            "├─ ✗ default.paid  breaks",
            "│  │ before  id int, total decimal(9,2)",
            "│  │ after   can't be read",
            "│  └─ ✗ default.revenue  breaks",
            "│       before  revenue decimal(19,2)",
            "│       after   can't be read",
            "└─ ✓ default.mirror  adapts",
            "     before  id int, -total decimal(9,2), status string",
            "     after   id int, +amount decimal(9,2), status string",
            "Check failed: 3 findings in 2 statements (2 breaks, 1 adapts).",
        ]
    );
    let paid = &findings(&check(&folder, "json", &["-f", "m.sql"]), &["message", "fix"])[1];
    for part in paid.as_array().unwrap().iter().flat_map(|part| part.as_str().unwrap().lines()) {
        assert_eq!(text.matches(part).count(), 1, "{part} in {text}");
    }
    assert!(!text.contains('\x1b'));
}

#[test]
fn text_marks_what_changed_in_a_long_list_and_elides_the_rest() {
    let names: Vec<_> = (1..=20).map(|number| format!("c{number} INT")).collect();
    let folder = warehouse(&format!(
        "CREATE TABLE t ({}, s STRUCT<a: INT, b: INT>);
         CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM t",
        names.join(", ")
    ));
    assert_eq!(
        columns(&folder, "ALTER TABLE t ALTER COLUMN c10 TYPE BIGINT"),
        [
            "before  c1 int, … 7 more, c9 int, -c10 int, c11 int, … 10 more",
            "after   c1 int, … 7 more, c9 int, +c10 bigint, c11 int, … 10 more",
        ]
    );
    assert_eq!(
        columns(&folder, "ALTER TABLE t ALTER COLUMN c10 FIRST"),
        [
            "before  c1 int, … 7 more, c9 int, -c10 int, c11 int, … 10 more",
            "after   +c10 int, c1 int, … 19 more"
        ]
    );
    assert_eq!(
        columns(&folder, "ALTER TABLE t RENAME COLUMN s.b TO z"),
        ["before  c1 int, … 19 more, s.a int, -s.b int", "after   c1 int, … 19 more, s.a int, +s.z int"]
    );
}

#[test]
fn github_annotates_the_statements_lines() {
    let folder = migration();
    let heads = |arguments: &[&str]| {
        let run = check(&folder, "github", arguments);
        let mut heads: Vec<_> = run
            .stdout
            .lines()
            .filter_map(|line| Some(line.strip_prefix("::")?.split_once("::")?.0.to_owned()))
            .collect();
        heads.sort();
        heads
    };
    assert_eq!(
        heads(&["-f", "./m.sql"]),
        [
            "error file=m.sql,line=3,endLine=4,title=default.paid%3A breaks",
            "error file=m.sql,line=3,endLine=4,title=default.revenue%3A breaks",
            "notice file=m.sql,line=3,endLine=4,title=default.mirror%3A adapts",
        ]
    );
    assert_eq!(
        heads(&["-c", BREAK, "--fail-on", "adapts"]),
        [
            "error title=default.mirror%3A adapts",
            "warning title=default.paid%3A breaks",
            "warning title=default.revenue%3A breaks",
        ]
    );
}

#[test]
fn junit_has_a_case_for_each_statement() {
    let xml = check(&migration(), "junit", &["-f", "m.sql"]).exits(1).stdout;
    for part in [
        r#"<testsuite name="nunatak check" tests="2" failures="1" errors="0">"#,
        r#"<testcase name="Statement 1: SELECT 1" classname="m.sql" file="m.sql" line="1"/>"#,
        &format!(r#"<testcase name="Statement 2: {BREAK}" classname="m.sql" file="m.sql" line="3">"#),
        r#"<failure type="breaks" message="default.paid: breaks; default.revenue: breaks">"#,
        "Through: default.paid",
        "<system-out>default.mirror: adapts\n",
    ] {
        assert_eq!(xml.matches(part).count(), 1, "{part} in {xml}");
    }
}

#[test]
fn junit_with_no_script_has_a_case_for_each_broken_view() {
    let folder = shop();
    let xml = check(&folder, "junit", &[]).exits(0).stdout;
    assert!(xml.contains(r#"tests="1" failures="0""#), "{xml}");
    folder.sql("json", BREAK).exits(0);
    let xml = check(&folder, "junit", &[]).exits(1).stdout;
    for part in [
        r#"tests="2" failures="2""#,
        r#"<testcase name="default.paid""#,
        r#"<testcase name="default.revenue""#,
    ] {
        assert!(xml.contains(part), "{part} in {xml}");
    }
}

#[test]
fn the_graph_links_each_view_to_what_it_reads() {
    let folder = migration();
    let draw = |arguments: &[&str]| {
        check(&folder, "text", &[arguments, &["--graph", "g.mmd"]].concat());
        std::fs::read_to_string(folder.path().join("g.mmd")).unwrap()
    };
    let graph = draw(&["-f", "m.sql"]);
    let id = |label: &str| {
        let line = graph.lines().find_map(|line| line.strip_suffix(&format!("[\"default.{label}\"]")));
        line.unwrap_or_else(|| panic!("no {label} in {graph}")).trim()
    };
    let [orders, paid, revenue, mirror] =
        ["orders<br/>changed", "paid<br/>breaks", "revenue<br/>breaks", "mirror<br/>adapts"].map(id);
    let mut edges =
        [(orders, paid), (paid, revenue), (orders, mirror)].map(|(from, to)| format!("    {from} --> {to}"));
    edges.sort();
    assert_eq!(graph.lines().filter(|line| line.contains("-->")).collect::<Vec<_>>(), edges);
    assert!(graph.starts_with("flowchart LR\n") && graph.contains("classDef breaks fill:"), "{graph}");
    assert!(graph.contains(&format!("class {paid},{revenue} breaks\n")), "{graph}");

    assert_eq!(draw(&["-c", "SELECT 1"]), "flowchart LR\n    none[\"No findings\"]\n");
}

#[test]
fn a_graph_that_cannot_be_written_fails_the_call_but_keeps_the_findings() {
    let run = check(&shop(), "json", &["-c", ADD, "--graph", "missing/g.mmd"]).exits(2);
    assert!(run.stderr.contains("missing/g.mmd"), "{run:?}");
    assert_eq!(findings(&run, &["effect"]), json!([["adapts"]]));
}
