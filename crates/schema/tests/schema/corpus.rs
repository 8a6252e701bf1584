//! Agreement with the cases recorded from Iceberg Java, and disagreement with its quirks.

use serde_json::{Value, json};

use crate::case;

fn cases(file: &str) -> Vec<Value> {
    let path = format!("{}/../../tests/cases/{file}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let cases: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty());
    cases
}

/// What must match: the error's kind, or the schema with its defaults as values.
fn essence(answer: &Value) -> Result<(iceberg::spec::Schema, Value), Value> {
    match answer.get("error") {
        Some(error) => Err(error["kind"].clone()),
        None => Ok((case::schema(&answer["schema"]).unwrap(), answer["last-column-id"].clone())),
    }
}

fn replay(file: &str) {
    let mut failures = Vec::new();
    for case in cases(file) {
        let (answer, expected) = (case::answer(&case).unwrap(), &case["expect"]);
        // Java can blame only the change that it is given; what it finds at commit, we may trace to a change.
        let at = &expected["error"]["at"];
        if essence(&answer) != essence(expected) || (at.is_number() && answer["error"]["at"] != *at) {
            failures.push(format!("{}\n  expected {expected}\n  got      {answer}", case["id"]));
        }
    }
    assert!(failures.is_empty(), "{} cases differ:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn recorded_cases_match() {
    replay("update-schema.jsonl");
}

#[test]
fn recorded_builder_cases_match() {
    replay("update-schema-builder.jsonl");
}

/// The answers to the cases of one quirk, by case id.
fn quirk(name: &str) -> Vec<(String, Value)> {
    let answers: Vec<_> = cases("update-schema-java-quirks.jsonl")
        .iter()
        .filter(|case| case["quirk"] == name)
        .map(|case| (case["id"].as_str().unwrap().to_owned(), case::answer(case).unwrap()))
        .collect();
    assert!(!answers.is_empty(), "no case has the quirk {name}");
    answers
}

#[track_caller]
fn assert_all_refused(name: &str, kind: &str) {
    for (id, answer) in quirk(name) {
        assert_eq!(answer["error"]["kind"], kind, "{id}: {answer}");
        assert!(answer["error"]["at"].is_number(), "{id}: {answer}");
    }
}

#[test]
fn a_default_is_never_rounded_cut_or_padded() {
    assert_all_refused("default-altered", "invalid-default");
}

#[test]
fn a_default_must_fit_the_precision() {
    assert_all_refused("default-exceeds-precision", "invalid-default");
}

#[test]
fn a_default_out_of_range_is_refused_at_its_change() {
    assert_all_refused("out-of-range-default-crashes-commit", "invalid-default");
}

#[test]
fn a_change_to_a_container_part_is_refused_rather_than_ignored() {
    for (id, answer) in quirk("container-part-change-ignored") {
        let kind = if id.contains("key") { "map-key-change" } else { "invalid-column" };
        assert_eq!(answer["error"]["kind"], kind, "{id}");
    }
}

#[test]
fn a_change_inside_a_deleted_column_conflicts() {
    assert_all_refused("change-inside-deleted-column", "conflicting-changes");
}

#[test]
fn a_move_with_a_deleted_column_conflicts() {
    assert_all_refused("move-with-deleted-column", "conflicting-changes");
}

#[test]
fn a_column_cannot_be_renamed_to_nothing() {
    assert_all_refused("empty-name", "invalid-column");
}

#[test]
fn a_re_added_name_means_the_new_column() {
    let added: Vec<_> = quirk("re-added-name-resolves-to-deleted-column")
        .iter()
        .map(|(_, answer)| answer["schema"]["fields"].as_array().unwrap().last().unwrap().clone())
        .collect();
    let expected = json!([
        {"id": 4, "name": "b", "required": false, "type": "int", "write-default": 1},
        {"id": 4, "name": "b", "required": false, "type": "int", "initial-default": 1, "write-default": 1},
        {"id": 7, "name": "id", "required": true, "type": "int", "initial-default": 1, "write-default": 1},
    ]);
    assert_eq!(json!(added), expected);
}

#[test]
fn identifier_fields_follow_their_columns() {
    for (id, answer) in quirk("identifier-tracked-by-name") {
        let expected = if id.contains("nested") { 5 } else { 1 };
        assert_eq!(answer["schema"]["identifier-field-ids"], json!([expected]), "{id}");
    }
}

#[test]
fn added_columns_follow_the_case_setting() {
    let first: Vec<_> = quirk("added-column-always-case-sensitive")
        .iter()
        .map(|(_, answer)| answer["schema"]["fields"][0].clone())
        .collect();
    let expected = json!([
        {"id": 5, "name": "New", "required": true, "type": "int", "initial-default": 1, "write-default": 2},
        {"id": 5, "name": "New", "required": false, "type": "int"},
    ]);
    assert_eq!(json!(first), expected);
}
