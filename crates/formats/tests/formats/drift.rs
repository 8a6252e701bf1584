//! New fields, widening, and the rescued-data column.

use nunatak_formats::{Control, ErrorKind, Reader, Target};
use nunatak_schema::{NewColumn, Type};

use crate::support::{csv, json, rows_of, sources};

#[test]
fn types_widen_as_far_as_the_values_need() {
    let load = csv().column("i", Type::INT).column("f", Type::FLOAT).column("d", Type::decimal(4, 2)).field(
        NewColumn::optional("t", Type::DATE)
            .with_default(chrono::NaiveDate::from_ymd_opt(2020, 1, 2).unwrap()),
    );
    let files: [&[u8]; 2] =
        [b"i,f,d,t\n1,0.5,1,2025-01-01\n2147483648,0.123456789,1234.5,2025-01-01 10:00\n", b"i\n2\n"];
    let loaded = load.files(&files, 20).unwrap();
    assert_eq!(
        loaded.drift,
        ["i: int -> long", "f: float -> double", "d: decimal(4, 2) -> decimal(6, 2)", "t: date -> timestamp"]
    );
    assert_eq!(
        loaded.rows[1..],
        ["2147483648|0.123456789|1234.50|2025-01-01T10:00:00", "2|∅|∅|2020-01-02T00:00:00"]
    );
    let error = csv().column("t", Type::DATE).format_2().error("t\n2025-01-01 10:00\n");
    assert_eq!(error.kind(), ErrorKind::ValueDoesNotFit);
}

#[test]
fn nested_fields_drift_too() {
    let line = Type::structure([NewColumn::optional("qty", Type::INT)]);
    let load = json().column("lines", Type::list(line.clone())).column("by", Type::map(Type::STRING, line));
    let loaded = load
        .load(r#"{"lines":[{"qty":1}]} {"lines":[{"QTY":3000000000,"a.b":"x"}],"by":{"k":{"n":{"m":1}}}}"#);
    assert_eq!(
        loaded.drift,
        ["lines.element.qty: int -> long", "lines.element.a.b: string", "by.value.n: struct<m: long>"]
    );
    assert_eq!(loaded.rows[1], "[{qty: 3000000000, a.b: x}]|{k: {qty: ∅, n: {m: 1}}}");
}

#[test]
fn there_is_no_column_until_it_has_a_value() {
    assert_eq!(csv().load("a,b,c\n1,, \n2,\"\",\n").drift, ["a: long"]);
    let file = r#"{"a":null,"b":[],"c":{"x":[null]},"d":{"y":null,"z":1}} {"a":"","b":{}}"#;
    assert_eq!(json().load(file).drift, ["a: string", "d: struct<z: long>"]);
}

#[test]
fn a_file_read_in_place_keeps_its_empty_columns() {
    let survey = Reader::new(sources(&[b"a,b,\n1,,\n"]), csv().options(), Target::in_place())
        .survey(&Control::default())
        .unwrap();
    assert_eq!(rows_of(&survey).unwrap(), ["1|∅"]);
    let file = br#"{"a":null,"b":[],"c":{},"d":{"e":null}}"#;
    let survey = Reader::new(sources(&[file]), json().options(), Target::in_place())
        .survey(&Control::default())
        .unwrap();
    assert_eq!(rows_of(&survey).unwrap(), ["∅|[]|{}|{e: ∅}"]);
}

#[test]
fn a_table_that_may_not_evolve_still_learns_all_its_drift() {
    let load = csv().column("a", Type::INT).fixed();
    let reader = load.reader(sources(&[b"a,b\n1,2\n3000000000,x\n"]), load.options().with_chunk_bytes(4));
    let survey = reader.sample(&Control::default()).unwrap();
    assert!(survey.is_complete());
    assert_eq!(survey.drift().len(), 2);
}

#[test]
fn what_does_not_fit_is_rescued() {
    let load = csv().column("qty", Type::INT).rescuing();
    let file = "qty,note\n1,\nlots,\n3000000000,\"a\"\"b\"\n";
    let loaded = load.load(file);
    assert_eq!(loaded.drift, ["qty: int -> long", "note: string", "_rescued: string"]);
    assert_eq!(loaded.rows, ["1|∅|∅", r#"∅|∅|{"qty":"lots","_file_path":"f0"}"#, "3000000000|a\"b|∅"]);
    let loaded = load.fixed().load(file);
    assert_eq!(loaded.drift, ["_rescued: string"]);
    assert_eq!(loaded.rows[2], r#"∅|{"qty":"3000000000","note":"a\"b","_file_path":"f0"}"#);
}

#[test]
fn nested_values_are_rescued_under_their_path() {
    let point = Type::structure([NewColumn::optional("x", Type::INT)]);
    let load = json().column("_Rescued", Type::STRING).column("p", point).rescuing().fixed();
    assert_eq!(
        load.rows(
            r#"{"p":{"x":1.000000000000000000001,"y":[ 1 ]}} {"p":NaN,"_file_path":1,"_rescued":"old"}"#
        ),
        [
            r#"{"p":{"x":1.000000000000000000001,"y":[1]},"_file_path":"f0"}|{x: ∅}"#,
            r#"{"p":"NaN","_file_path#2":1,"_rescued":"old","_file_path":"f0"}|∅"#
        ]
    );
}

#[test]
fn ragged_rows_and_repeated_names_are_rescued() {
    assert_eq!(
        csv().rescuing().rows("a,A,b\n1,2,3\n4,,5,6\n7\n"),
        [
            r#"1|3|{"A":"2","_file_path":"f0"}"#,
            r#"4|5|{"_c3":"6","_file_path":"f0"}"#,
            r#"7|∅|{"_short_row":"7","_file_path":"f0"}"#
        ]
    );
    assert_eq!(
        json().rescuing().rows(r#"{"a":1,"a":"x","a":[2]}"#),
        [r#"1|{"a":"x","a#2":[2],"_file_path":"f0"}"#]
    );
}
