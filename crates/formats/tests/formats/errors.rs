//! Errors name the file, the line, the cause and the way out.

use nunatak_formats::{Control, Error, ErrorKind, Format, MAX_COLUMNS, MAX_NESTING, Options};
use nunatak_schema::{NewColumn, Type};

use crate::support::{csv, gzip, json, sources, zstd};

#[track_caller]
fn assert_says(error: Error, kind: ErrorKind, start: &str, hint: &str) {
    assert!(error.kind() == kind && error.message().starts_with(start), "{error:?}");
    assert!(error.hint().unwrap().contains(hint), "{error:?}");
}

#[test]
fn a_value_that_does_not_fit() {
    let load = csv().column("note", Type::STRING).column("qty", Type::INT);
    for line_end in ["\n", "\r\n", "\r"] {
        let file = "Title\n\nnote,qty\n\"a\nb\",1\n\nc,lots\n".replace('\n', line_end);
        for chunk_bytes in 1..file.len() {
            let reader = load.reader(
                sources(&[b"qty\n1\n", file.as_bytes()]),
                load.options().with_chunk_bytes(chunk_bytes),
            );
            let error = reader
                .survey(&Control::default())
                .unwrap()
                .read(&Control::default())
                .find_map(Result::err)
                .unwrap();
            let message = "f1, line 7: 'lots' does not fit column qty of type INT.";
            assert_says(error, ErrorKind::ValueDoesNotFit, message, "'rescuedDataColumn'");
        }
    }
    assert_says(load.error("qty\nN/A\n"), ErrorKind::ValueDoesNotFit, "f0, line 2: 'N/A'", "'nullValue'");
    let load = json().column("a", Type::list(Type::decimal(9, 2)));
    let message = "f0, line 3: '0.125' does not fit column a.element of type DECIMAL(9,2).";
    assert_says(
        load.error("[{\"a\":[\n1,\n0.125]}]"),
        ErrorKind::ValueDoesNotFit,
        message,
        "no legal widening",
    );
}

#[test]
fn a_required_column_without_a_value() {
    let load = json().field(NewColumn::required("id", Type::INT)).rescuing();
    for file in ["{\"id\":1}\n{}", "{\"id\":1}\n{\"id\":null}"] {
        assert_says(
            load.error(file),
            ErrorKind::NullInRequired,
            "f0, line 2: column id is NOT NULL",
            "DROP NOT NULL",
        );
    }
    assert_says(
        load.error(r#"{"id":"x"}"#),
        ErrorKind::ValueDoesNotFit,
        "f0, line 1: 'x'",
        "can't be rescued",
    );
}

#[test]
fn true_ambiguity() {
    let ambiguous = ErrorKind::Ambiguous;
    for load in [csv(), csv().column("d", Type::DATE).column("n", Type::decimal(9, 3)), csv().rescuing()] {
        let message =
            "f0, line 3: '03/04/2025' in column d is ambiguous: the day or the month may come first.";
        assert_says(load.error("d\n01/01/2025\n03/04/2025\n"), ambiguous, message, "'dateFormat'");
        for file in ["n\n5\n\"1,234\"\n", "n;m\n5;x\n1.234;y\n", "n,m\n5,\"1,2\"\n1.234,\n"] {
            assert_says(load.error(file), ambiguous, "f0, line 3: '1", "'decimalSeparator'");
        }
    }
    let mixed = csv().column("d", Type::DATE).error("d\n25/04/2025\n03/04/2025\n04/25/2025\n");
    assert_says(mixed, ambiguous, "f0, line 3: '03/04/2025'", "'dateFormat'");
    assert_says(
        csv().error("a;b|c\nd;e|f\n"),
        ambiguous,
        "f0, line 1: the separator could be ';' or '|'.",
        "'sep'",
    );
}

#[test]
fn malformed_csv() {
    for (file, start, hint) in [
        ("a,b\n1,2\n3,4,5\n", "f0, line 3: the row has 3 fields, where 2 are expected: '3,4,5'.", "quotes"),
        ("a,b\n1,2,3\n4,5,6\n", "f0, line 2: the row has 3 fields", "'rescuedDataColumn'"),
        ("a,b\n1,2\n3", "f0, line 3: the row has 1 field, where 2 are expected: '3'.", "'PERMISSIVE'"),
        ("a,b\n1,\"x\n2,y\n", "f0, line 2: a quote is never closed.", "'quote'"),
        ("\"a,b\n1,2\n", "f0, line 1: a quote is never closed.", "'quote'"),
        ("a,b\n1,\"x\n2,\"y\"\n", "f0, line 3: text follows the quote", "unclosed quote"),
        ("a,b\n1,\"x\\\"y\"\n", "f0, line 2: text follows the quote", "'escape'"),
        ("a,b, A\n1,2,3\n", "f0, line 1: two columns are named 'A'.", "Rename"),
        ("PK\x03\x04", "f0, line 1: the file is a zip archive or an Excel workbook.", "save it as CSV"),
    ] {
        assert_says(csv().error(file), ErrorKind::Malformed, start, hint);
    }
    let error = csv().column("id", Type::INT).error("1,Al\n2,Bo\n");
    assert_says(
        error,
        ErrorKind::Malformed,
        "f0, line 1: the first row names none of the table's columns",
        "'header'",
    );
}

#[test]
fn malformed_json() {
    for (file, start) in [
        ("{\"a\":1}\n{\"a\":1,\"A\":2}", "f0, line 2: the key 'A' is in one object twice."),
        ("[{\"a\":1},\n{\"a\":2}\n", "f0, line 2: invalid JSON: expected ',' or ']', but the file ends."),
        ("[{\"a\":1},]", "f0, line 1: invalid JSON: expected an object, but found ']'."),
        ("{\"a\":1\n{\"a\":2}\n", "f0, line 2: invalid JSON: expected ',' or '}', but found '{\"a\":2}'."),
        ("{\"a\":\"x\n{\"a\":2}\n", "f0, line 1: invalid JSON: expected a closing quote, but the line ends."),
        ("{\"a\":01}", "f0, line 1: invalid JSON: expected a value, but found '01}'."),
        ("{\"a\":\"\\ud800\"}", "f0, line 1: invalid JSON: expected a string with valid escapes"),
        ("// note\n{}", "f0, line 1: invalid JSON: expected an object, but found '// note'."),
    ] {
        assert_says(json().error(file), ErrorKind::Malformed, start, "");
    }
}

#[test]
fn damaged_bytes() {
    let text = "a\n1\n2\n3\n".repeat(20);
    for whole in [gzip(text.as_bytes()), zstd(text.as_bytes())] {
        for length in 4..whole.len() {
            let error = csv().error(&whole[..length]);
            assert!(
                error.message().contains("the compressed data is cut short or damaged"),
                "{length}: {error}"
            );
        }
    }
    let cases: [(&[u8], _); 4] = [
        (b"a\nZo\xc3\xab\nZo\xeb\n", "f0, line 3: the file is UTF-8 up to here"),
        (b"a\nZo\xeb\nZo\xc3\xab\n", "f0, line 3: the file is neither"),
        (b"a\n\xcc\xee\xf1\xea\xe2\xe0\n", "f0, line 2: the file is neither"),
        (b"\xff\xfea\0\n\0b", "f0, line 2: the bytes are not valid UTF-16LE."),
    ];
    for (file, start) in cases {
        assert_says(csv().error(file), ErrorKind::Malformed, start, "'encoding'");
    }
}

#[test]
fn bad_options() {
    for (name, value, start, hint) in [
        ("delimeter", ";", "CSV has no option 'delimeter'.", "Did you mean 'delimiter'?"),
        ("zzz", "", "CSV has no option 'zzz'.", "The options are "),
        ("header", "1", "The option 'header' can't be '1'.", "'true' or 'false'"),
        ("mode", "DROPMALFORMED", "The option 'mode' can't be", "no row is ever dropped"),
        ("encoding", "klingon", "The option 'encoding' can't be", "'UTF-8'"),
        ("dateFormat", "dd/mm/yyyy", "The option 'dateFormat' can't be", "a month"),
        ("sep", "\"", "One character has two roles", "of its own"),
    ] {
        assert_says(
            Options::parse(Format::Csv, [(name, value)]).unwrap_err(),
            ErrorKind::InvalidOption,
            start,
            hint,
        );
    }
    let twice = Options::parse(Format::Csv, [("sep", ";"), ("DELIMITER", ",")]).unwrap_err();
    assert_eq!(twice.message(), "The option 'sep' is given twice.");
    assert_eq!(
        Options::parse(Format::Json, [("sep", ";")]).unwrap_err().message(),
        "JSON has no option 'sep'."
    );
    let error = csv().column("_rescued", Type::INT).rescuing().error("a\n1\n");
    assert_says(
        error,
        ErrorKind::InvalidOption,
        "The rescued-data column _rescued is not a STRING.",
        "new name",
    );
}

#[test]
fn limits_of_depth_and_width() {
    let nested = |depth| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    assert_eq!(json().rows(nested(MAX_NESTING)).len(), 1);
    for depth in [MAX_NESTING + 1, 100_000] {
        let message = "f0, line 1: objects and arrays nest deeper than the limit of 32 levels.";
        assert_says(json().error(nested(depth)), ErrorKind::LimitExceeded, message, "Flatten");
    }
    let row = |width| (0..width).map(|column| format!("c{column}")).collect::<Vec<_>>().join(",") + "\n";
    let reader = csv().reader(sources(&[row(MAX_COLUMNS).repeat(2).as_bytes()]), csv().options());
    assert_eq!(reader.survey(&Control::default()).unwrap().drift().len(), MAX_COLUMNS);
    let keys: String = (0..=MAX_COLUMNS).map(|key| format!("{{\"k{key}\":1}}\n")).collect();
    for (load, file, line) in [(csv(), row(MAX_COLUMNS + 1), 1), (json(), keys, MAX_COLUMNS + 1)] {
        let error =
            load.reader(sources(&[file.as_bytes()]), load.options()).survey(&Control::default()).unwrap_err();
        assert_says(
            error,
            ErrorKind::LimitExceeded,
            &format!("f0, line {line}: there are more than 10000 columns"),
            "MAP",
        );
    }
}
