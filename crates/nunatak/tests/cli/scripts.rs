//! Scripts as people save them, and as they arrive on standard input.

use std::io::Write;

use serde_json::json;

use crate::support::Folder;

const SCRIPT: &str = "-- A note; with a semicolon\nSELECT 'é;😀';;\n/* ; */ SELECT\n  2;\n";
const JSON: [&str; 3] = ["sql", "--format", "json"];

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn variants() -> Vec<(&'static str, Vec<u8>)> {
    let unended = SCRIPT.trim_end_matches([';', '\n']);
    let windows = format!("\u{feff}{}", SCRIPT.replace('\n', "\r\n"));
    vec![
        ("plain", SCRIPT.into()),
        ("BOM and CRLF", windows.clone().into()),
        ("CR", SCRIPT.replace('\n', "\r").into()),
        ("UTF-16 LE", utf16(&windows, u16::to_le_bytes)),
        ("UTF-16 BE", utf16(&windows, u16::to_be_bytes)),
        ("UTF-16 with no BOM", utf16(SCRIPT, u16::to_le_bytes)),
        ("no last semicolon", unended.into()),
        ("Ctrl-Z", format!("{SCRIPT}\x1a").into()),
        ("Ctrl-Z with no semicolon", format!("{unended}\x1a\r\n").into()),
        ("a last comment", format!("{SCRIPT}-- The end").into()),
    ]
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let folder = Folder::new();
    for (name, bytes) in variants() {
        folder.write("script.sql", bytes);
        let run = folder.run(&["sql", "--format", "json", "-f", "script.sql"]);
        assert_eq!((run.status, run.outcomes()), (Some(0), json!([[["é;😀"]], [[2]]])), "{name}");
    }
}

#[test]
fn a_read_may_end_inside_a_character() {
    let script = "\u{feff}SELECT 1;😀;";
    for (bytes, tail) in [(script.as_bytes().to_vec(), 1), (utf16(script, u16::to_le_bytes), 2)] {
        for missing in 1..4 {
            let (first, rest) = bytes.split_at(bytes.len() - tail - missing);
            let folder = Folder::new();
            let mut process = folder.start(&JSON);
            process.send(first);
            assert!(process.line().contains("[[1]]"));
            process.send(rest);
            let error = process.finish().exits(1).answers().remove(0);
            assert!(error["error"]["message"].as_str().unwrap().contains('😀'), "{error}");
        }
    }
}

#[test]
fn a_file_with_a_bad_byte_is_refused_before_it_runs() {
    let folder = Folder::new();
    folder.write("latin.sql", b"CREATE TABLE t (a INT);\nSELECT 'caf\xe9';");
    let run = folder.run(&["sql", "-f", "latin.sql"]).exits(1);
    assert!(run.stderr.contains("latin.sql is not valid UTF-8 at line 2, column 12"), "{run:?}");
    assert!(!folder.path().join("warehouse").exists());
}

#[test]
fn standard_input_runs_up_to_a_bad_or_cut_character() {
    for rest in [&b"SELECT '\xff'; SELECT 3;"[..], b"SELECT 2 -- \xe2\x82"] {
        let folder = Folder::new();
        let mut process = folder.start(&JSON);
        process.send([b"SELECT 1;", rest].concat());
        assert_eq!(process.finish().exits(1).outcomes(), json!([[[1]], "PARSE_SYNTAX_ERROR"]));
    }
}

#[test]
fn a_statement_is_answered_as_soon_as_its_semicolon_arrives() {
    let folder = Folder::new();
    let mut process = folder.start(&["sql", "--format", "json", "--keep-going", "-f", "-"]);
    process.send("SELECT 1;SELECT ';");
    assert!(process.line().ends_with("\"rows\":[[1]]}\n"));
    process.send("';");
    assert!(process.line().ends_with("\"rows\":[[\";\"]]}\n"));
    process.send("nonsense;");
    assert!(process.line().contains("PARSE_SYNTAX_ERROR"));
    assert_eq!(process.finish().exits(1).stdout, "");
}

#[test]
fn a_command_may_start_with_a_comment_or_be_empty() {
    let folder = Folder::new();
    assert_eq!(folder.sql("json", SCRIPT).exits(0).outcomes(), json!([[["é;😀"]], [[2]]]));
    for nothing in ["", " ;; ", "-- Only a note"] {
        assert_eq!(folder.sql("json", nothing).exits(0).stdout, "");
    }
}

#[test]
fn an_endless_statement_is_refused_at_the_limit() {
    let folder = Folder::new();
    let mut process = folder.start(&JSON);
    process.send("SELECT '");
    let stdin = process.child.stdin.as_mut().unwrap();
    let piece = vec![b'x'; 1 << 20];
    let taken = (0..64).take_while(|_| stdin.write_all(&piece).is_ok()).count();
    assert!(taken <= 17, "{taken} MiB were read");
    assert_eq!(process.wait().exits(1).outcomes(), json!(["LIMIT_EXCEEDED"]));
}

#[test]
fn the_tour_runs_twice_from_another_folder() {
    let tour = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/tour.sql");
    let folder = Folder::new();
    for _ in 0..2 {
        assert!(
            folder
                .run(&["sql", "-f", tour])
                .exits(0)
                .stdout
                .contains("adopted: changed id from INT to BIGINT")
        );
    }
}
