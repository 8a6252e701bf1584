//! Whatever a name holds, it stays text in every format.

use serde_json::json;

use super::{check, findings, warehouse};
use crate::support::{Finished, Folder};

const ODD: &str =
    "a\r\n::error::b %0A, <c d=\"e\"> &amp; ]]> \"] --> f #1; _g_ \x1b[31m\u{1}\u{202e}\u{ffff} 氷河";

fn quoted(suffix: &str) -> String {
    format!("`{ODD}{suffix}`")
}

/// Three findings, with the odd name in the table, the column, the views and the script.
fn run(format: &str) -> (Folder, Finished) {
    let [table, column, first, second, mirror] = ["t", "c", "1", "2", "3"].map(quoted);
    let folder = warehouse(&format!(
        "CREATE TABLE {table} ({column} INT);
         CREATE VIEW {first} AS SELECT {column} FROM {table};
         CREATE VIEW {second} AS SELECT * FROM {first};
         CREATE VIEW {mirror} WITH SCHEMA EVOLUTION AS SELECT * FROM {table}"
    ));
    let file = if cfg!(unix) { "a,b::c\n%<&.sql" } else { "a,b%&.sql" };
    folder.write(file, format!("ALTER TABLE {table} RENAME COLUMN {column} TO plain"));
    let run = check(&folder, format, &["-f", file, "--graph", "g.mmd"]).exits(1);
    (folder, run)
}

#[track_caller]
fn assert_printable(text: &str) {
    assert!(!text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{text:?}");
}

#[test]
fn json_gives_them_back_exactly() {
    let (_, run) = run("json");
    let objects = ["1", "2", "3"].map(|suffix| [format!("default.{}", quoted(suffix))]);
    assert_eq!(findings(&run, &["object"]), json!(objects));
    assert_eq!(findings(&run, &["before"])[0][0][0]["name"], format!("{ODD}c"));
}

#[test]
fn text_writes_control_characters_out_and_keeps_its_margin() {
    let text = run("text").1.stdout;
    assert_printable(&text);
    assert!(text.contains("✗ default.`a\\r\\n::error::b") && text.contains("\\x1b[31m"), "{text}");
    let outside = text.lines().filter(|line| !line.is_empty() && !line.starts_with(['│', '├', '└', ' ']));
    let words: Vec<_> = outside.map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(words, ["Statement", "ALTER", "Check"]);
}

#[test]
fn github_gets_one_command_for_each_finding() {
    let output = run("github").1.stdout;
    assert_printable(&output);
    let lines: Vec<_> = output.lines().collect();
    assert_eq!(lines[3..], ["Check failed: 3 findings in 1 statement (2 breaks, 1 adapts)."]);
    for line in &lines[..3] {
        let (head, message) = line.strip_prefix("::").unwrap().split_once("::").unwrap();
        let properties: Vec<_> =
            head.split_once(' ').unwrap().1.split(',').map(|pair| pair.split_once('=').unwrap()).collect();
        assert_eq!(
            properties.iter().map(|pair| pair.0).collect::<Vec<_>>(),
            ["file", "line", "endLine", "title"]
        );
        assert!(!cfg!(unix) || properties[0].1 == "a%2Cb%3A%3Ac%0A%25<&.sql", "{line}");
        assert!(message.starts_with("default.`a%0D%0A::error::b %250A, <c"), "{line}");
    }
}

#[test]
fn junit_stays_well_formed() {
    let xml = run("junit").1.stdout;
    assert_printable(&xml);
    assert!(!xml.contains('\u{ffff}'));
    let mut names = Vec::new();
    for piece in xml.split('<').skip(1) {
        let (tag, text) = piece.split_once('>').unwrap();
        assert!(!text.contains('>') && !tag.contains('\n'), "{piece}");
        // Outside the quotes there is nothing but the names of attributes.
        let mut outside: Vec<_> = tag.split('"').step_by(2).collect();
        assert!(matches!(outside.pop(), Some("" | "?")) || !tag.contains('"'), "{tag}");
        assert!(outside.iter().all(|name| name.ends_with('=')), "{tag}");
        names.push(tag.split(' ').next().unwrap());
    }
    let expected = "?xml testsuites testsuite testcase failure /failure system-out /system-out /testcase \
                    /testsuite /testsuites";
    assert_eq!(names.join(" "), expected);
    for entity in xml.split('&').skip(1) {
        assert!(
            ["amp;", "lt;", "gt;", "quot;", "#10;"].iter().any(|known| entity.starts_with(known)),
            "{entity}"
        );
    }
    assert!(xml.contains("&lt;c d=&quot;e&quot;&gt; &amp;amp; ]]&gt;"), "{xml}");
}

#[test]
fn the_graph_has_nothing_but_words_and_entities_in_its_labels() {
    let (folder, _) = run("text");
    let graph = std::fs::read_to_string(folder.path().join("g.mmd")).unwrap();
    let labels: Vec<_> =
        graph.lines().filter_map(|line| line.split_once("[\"")).map(|(_, label)| label).collect();
    assert_eq!((labels.len(), graph.matches("-->").count()), (4, 3), "{graph}");
    for label in labels {
        let (name, _) = label.split_once("<br/>").unwrap();
        assert!(name.chars().all(|c| c.is_alphanumeric() || ".#;".contains(c)), "{name}");
        assert!(name.contains("#35;1#59;#32;#95;g#95;") && name.contains("氷河"), "{name}");
    }
}
