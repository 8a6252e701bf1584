//! JSON in each layout gives the same rows, and nested values keep their shape.

use nunatak_schema::{DefaultValue, NewColumn, Type};

use crate::support::{csv, json, stored_forms};

const RECORDS: [&str; 3] = [
    r#"{"id":1,"name":"Zoë \"}] \\","tags":["a",null],"at":{"x":1.5,"day":"2025-03-04"}}"#,
    r#"{"id":2,"name":"\u00e9\ud83d\ude00","tags":[],"at":{}}"#,
    r#"{"AT":null," Id ":3}"#,
];

#[test]
fn lines_arrays_and_pretty_printing() {
    let clean = json().load(RECORDS.join("\n"));
    assert_eq!(
        clean.drift,
        ["id: long", "name: string", "tags: list<string>", "at: struct<x: decimal(38, 9), day: date>"]
    );
    assert_eq!(
        clean.rows,
        [r#"1|Zoë "}] \|[a, ∅]|{x: 1.500000000, day: 2025-03-04}"#, "2|é😀|[]|{x: ∅, day: ∅}", "3|∅|∅|∅"]
    );
    let values = RECORDS.map(|record| serde_json::from_str::<serde_json::Value>(record).unwrap());
    for file in [
        RECORDS.join("\r\n  \r\n") + "\r\n",
        RECORDS.join("\r"),
        RECORDS.concat(),
        format!("[{}]", RECORDS.join(",")),
        format!("[]\n[{}]\n[{},{}]\n", RECORDS[0], RECORDS[1], RECORDS[2]),
        serde_json::to_string_pretty(&values).unwrap(),
        values.iter().map(|value| format!("{value:#}\n")).collect(),
    ] {
        assert_eq!(json().load(&file), clean, "{file}");
    }
    for file in stored_forms(&RECORDS.join("\n")) {
        assert_eq!(json().load(file), clean);
    }
}

#[test]
fn a_missing_key_takes_its_default_and_a_null_stays() {
    let country = NewColumn::optional("country", Type::STRING).with_default("NO");
    let address =
        NewColumn::optional("address", Type::structure([country])).with_default(DefaultValue::EmptyStruct);
    let load = json().field(NewColumn::optional("n", Type::INT).with_default(7)).field(address);
    let file =
        r#"{} {"n":null,"address":null} {"n":5000000000,"address":{"country":null}} {"address":{"zip":1}}"#;
    assert_eq!(
        load.rows(file),
        ["7|{country: NO, zip: ∅}", "∅|∅", "5000000000|{country: ∅, zip: ∅}", "7|{country: NO, zip: 1}"]
    );
    let load = csv().column("a", Type::INT).field(NewColumn::optional("n", Type::INT).with_default(7));
    assert_eq!(load.files(&[b"a\n1\n", b"a,n\n2,\n"], 4).unwrap().rows, ["1|7", "2|∅"]);
}

#[test]
fn objects_fill_maps_and_strings() {
    let load = json().column("m", Type::map(Type::INT, Type::list(Type::INT))).column("s", Type::STRING);
    let loaded = load.load(r#"{"m":{"1":[2],"3":null},"s":{ "a" : [1.10, "x y"] }} {"m":{},"s":1.10}"#);
    assert_eq!(loaded.rows, [r#"{1: [2], 3: ∅}|{"a":[1.10,"x y"]}"#, "{}|1.10"]);
    assert_eq!(
        load.rescuing().rows(r#"{"m":{"1":[2,"x"],"01":[],"k":[3]}}"#),
        [r#"{1: [2, ∅]}|∅|{"m":{"1":{"1":"x"},"01":[],"k":[3]},"_file_path":"f0"}"#]
    );
}

#[test]
fn a_new_key_of_mixed_kinds_is_a_string() {
    let loaded = json().load(r#"{"a":1,"b":"12","c":[1]} {"a":{"x":true},"b":13,"c":{"y":2}}"#);
    assert_eq!(loaded.drift, ["a: string", "b: string", "c: string"]);
    assert_eq!(loaded.rows, ["1|12|[1]", r#"{"x":true}|13|{"y":2}"#]);
}

#[test]
fn a_csv_field_holds_a_nested_value_as_json() {
    let load = csv().column("p", Type::structure([NewColumn::optional("x", Type::INT)]));
    let loaded = load.load("p\n\"{\"\"x\"\":1,\"\"y\"\":[true]}\"\n");
    assert_eq!(loaded.drift, ["p.y: list<boolean>"]);
    assert_eq!(loaded.rows, ["{x: 1, y: [true]}"]);
}
