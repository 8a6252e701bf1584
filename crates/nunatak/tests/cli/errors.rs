//! How a failed statement is reported.

use serde_json::json;

use crate::support::Folder;

const TYPO: &str = "SELECT 1;\n\nSELECT 2; SELECT '日本', nme\nFROM VALUES ('a') AS t(name);\n";

#[test]
fn an_error_shows_its_class_place_line_and_hint() {
    let folder = Folder::new();
    folder.write("typo.sql", TYPO);
    let run = folder.run(&["sql", "--format", "csv", "-f", "typo.sql"]).exits(1);
    assert_eq!(run.stdout, "1\r\n1\r\n2\r\n2\r\n");
    let lines: Vec<_> = run.stderr.lines().collect();
    assert!(
        lines[0].starts_with("error[UNRESOLVED_COLUMN") && lines[0].ends_with("(SQLSTATE 42703)"),
        "{run:?}"
    );
    assert_eq!(lines[1..4], [" --> typo.sql:3:24", "3 | SELECT '日本', nme", "  |                ^^^"]);
    assert!(lines[4].starts_with("hint: ") && lines[4].contains("name"), "{run:?}");
}

#[test]
fn a_json_error_is_on_standard_output_and_placed_in_the_script() {
    let run = Folder::new().sql("json", TYPO).exits(1);
    let answer = run.answers().remove(2);
    let keys = |value: &serde_json::Value| value.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(keys(&answer), ["error"]);
    assert_eq!(keys(&answer["error"]), ["class", "sqlstate", "message", "hint", "line", "column"]);
    assert_eq!((&answer["error"]["line"], &answer["error"]["column"]), (&json!(3), &json!(24)));
    assert_eq!(run.stderr, "");

    let later_line = &Folder::new().sql("json", "\n  SELECT 1,\n nme").answers()[0]["error"];
    assert_eq!((&later_line["line"], &later_line["column"]), (&json!(3), &json!(2)));
}

#[test]
fn a_long_line_is_shown_around_the_place() {
    let many = "1, ".repeat(300);
    let run = Folder::new().sql("table", &format!("SELECT {many}nme, {many}1")).exits(1);
    let lines: Vec<Vec<char>> = run.stderr.lines().map(|line| line.chars().collect()).collect();
    let caret = lines[3].iter().position(|c| *c == '^').unwrap();
    assert_eq!(lines[2][caret..caret + 3], ['n', 'm', 'e']);
    assert_eq!((lines[2][4], lines[2].last(), lines[2].len()), ('…', Some(&'…'), 104));
}

#[test]
fn an_error_shows_control_characters_as_escapes() {
    let run = Folder::new().sql("table", "SELECT `\x1b]0;title\x07`").exits(1);
    assert!(run.stderr.contains(r"\x1b]0;title\x07"), "{run:?}");
    assert!(!run.stderr.contains(|c: char| c.is_control() && c != '\n'), "{run:?}");
}

#[test]
fn a_script_stops_at_its_first_error_unless_told_to_keep_going() {
    let sql = "SELECT 1; SELEC 2; SELECT 1 DIV 0; SELECT 4";
    let folder = Folder::new();
    assert_eq!(folder.sql("json", sql).exits(1).outcomes(), json!([[[1]], "PARSE_SYNTAX_ERROR"]));
    let run = folder.run(&["sql", "--format", "json", "--keep-going", "-c", sql]).exits(1);
    assert_eq!(run.outcomes(), json!([[[1]], "PARSE_SYNTAX_ERROR", "DIVIDE_BY_ZERO", [[4]]]));
}
