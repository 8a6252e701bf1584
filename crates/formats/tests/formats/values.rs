//! Which type a new column gets, and which values a declared one takes.

use nunatak_formats::ErrorKind;
use nunatak_schema::Type;

use crate::support::{csv, json};

fn column(values: &[&str]) -> String {
    values.iter().fold("v\n".to_owned(), |file, value| format!("{file}\"{value}\"\n"))
}

#[test]
fn inference_looks_at_every_value() {
    let digits_39 = "1".repeat(39);
    let cases: &[(&[&str], &str, &str)] = &[
        (&["1", "-9223372036854775808"], "long", "-9223372036854775808"),
        (&["1", "9223372036854775808"], "decimal(38, 0)", "9223372036854775808"),
        (&["1", &digits_39], "string", &digits_39),
        (&["1", "2.0"], "decimal(38, 9)", "2.000000000"),
        (&["1.5", "0.1234567"], "decimal(38, 18)", "0.123456700000000000"),
        (&["1.5", "0.30000000000000004"], "decimal(38, 20)", "0.30000000000000004000"),
        (
            &["0.5", "12345678901234567890123456789012.5"],
            "decimal(38, 6)",
            "12345678901234567890123456789012.500000",
        ),
        (&["1.5", "1.5e-300"], "double", "1.5e-300"),
        (&["1.5", "NaN"], "double", "NaN"),
        (&["NaN", "1", "9007199254740993"], "string", "9007199254740993"),
        (&["Nan"], "string", "Nan"),
        (&["1234", "01234"], "string", "01234"),
        (&["1", "+4712345678"], "string", "+4712345678"),
        (&["1", "12E5"], "string", "12E5"),
        (&["192.168.100.200"], "string", "192.168.100.200"),
        (&["1.5", "1,5"], "string", "1,5"),
        (&["1,234", "12,34,567"], "long", "1234567"),
        (&["no", "YES"], "boolean", "true"),
        (&["NO"], "string", "NO"),
        (&["true", "1"], "string", "1"),
        (&["2024-02-29", "2023-02-29"], "string", "2023-02-29"),
        (&["03/04/2025", "soon"], "string", "soon"),
        (&["2024-02-29 10:00", "2024-03-01"], "timestamp", "2024-03-01T00:00:00"),
        (&["2024-02-29 10:00", "2024-03-01T10:00:00+02:00"], "timestamptz", "2024-03-01T08:00:00Z"),
        (
            &["2024-02-29 10:00", "2024-03-01 10:00:00.123456789"],
            "timestamp_ns",
            "2024-03-01T10:00:00.123456789",
        ),
    ];
    for (values, data_type, last) in cases {
        let loaded = csv().load(column(values));
        assert_eq!(loaded.drift, [format!("v: {data_type}")], "{values:?}");
        assert_eq!(loaded.rows.last().unwrap(), last);
    }
    assert_eq!(csv().format_2().load(column(&["2024-03-01 10:00:00.123456789"])).drift, ["v: string"]);
    let loaded = json().load(r#"{"id":12345678901234567890123,"x":0.1,"zip":"12","e":1e3}"#);
    assert_eq!(loaded.rows, ["12345678901234567890123|0.100000000|12|1000"]);
}

#[test]
fn declared_types_take_what_they_hold_exactly() {
    /// A type, the texts that it takes with their values, and those that it refuses.
    type Case<'a> = (Type, &'a [(&'a str, &'a str)], &'a [&'a str]);
    let cases: &[Case] = &[
        (
            Type::INT,
            &[("12.0", "12"), (" +007 ", "7"), ("1e3", "1000"), ("(5)", "-5")],
            &["1.5", "1e19", "-", "1 2", "0x10"],
        ),
        (
            Type::LONG,
            &[("9223372036854775807", "9223372036854775807")],
            &["9223372036854775808", "1e2147483647"],
        ),
        (
            Type::decimal(5, 2),
            &[("-999.9900", "-999.99"), (".5", "0.50"), ("0e9", "0.00")],
            &["0.001", "1e36", "NaN", "$5"],
        ),
        (Type::FLOAT, &[("0.1", "0.1"), ("16777216", "16777216.0"), ("-inf", "-inf")], &["1e999"]),
        (
            Type::DOUBLE,
            &[
                ("0.10000000000000001", "0.1"),
                ("3.14159265358979323846", "3.141592653589793"),
                ("-0.0", "-0.0"),
            ],
            &["9007199254740993", "1e999", "1e-999"],
        ),
        (Type::BOOLEAN, &[("Y", "true"), ("0", "false"), ("f", "false")], &["2", "maybe"]),
        (
            Type::DATE,
            &[("20240229", "2024-02-29"), ("1900-03-01 00:00", "1900-03-01"), ("0001-01-01", "0001-01-01")],
            &["1900-02-29", "2024-13-01", "2024-0a-01", "45000", "14/03/25", "2024-01-01T10:00Z"],
        ),
        (
            Type::TIME,
            &[("8:15 pm", "20:15:00"), ("12:00:01.5 AM", "00:00:01.500")],
            &["24:00", "13:00 PM", "8"],
        ),
        (
            Type::TIMESTAMP,
            &[("1969-12-31 23:59:59.999999", "1969-12-31T23:59:59.999999")],
            &["2024-01-01 10:00Z", "2024-01-01 10:00:00.1234567"],
        ),
        (Type::TIMESTAMPTZ, &[("2024-01-01 00:30 -0130", "2024-01-01T02:00:00Z")], &["2024-01-01 10:00 CET"]),
        (Type::TIMESTAMP_NS, &[("2262-01-01", "2262-01-01T00:00:00")], &["2263-01-01"]),
        (Type::UUID, &[("0000000A00000000000000000000000B", "0000000a-0000-0000-0000-00000000000b")], &["a"]),
        (Type::fixed(2), &[("AQI=", "0102")], &["AQID", "?"]),
        (Type::STRING, &[("01.50", "01.50")], &[]),
    ];
    for (data_type, taken, refused) in cases {
        let load = csv().column("v", data_type.clone());
        for (text, value) in *taken {
            let loaded = load.load(column(&[text]));
            assert_eq!((loaded.drift, loaded.rows), (vec![], vec![(*value).to_owned()]), "{text}");
        }
        for text in *refused {
            assert_eq!(load.error(column(&[text])).kind(), ErrorKind::ValueDoesNotFit, "{text}");
        }
    }
}

#[test]
fn days_of_four_centuries_read_back() {
    let first = chrono::NaiveDate::from_ymd_opt(1800, 1, 1).unwrap();
    let days: Vec<_> = first.iter_days().step_by(5).take(30_000).map(|day| day.to_string()).collect();
    let file = format!("v\n{}", days.join("\n"));
    assert_eq!(csv().files(&[file.as_bytes()], 1 << 16).unwrap().rows, days);
}

#[test]
fn evidence_anywhere_settles_a_column() {
    let first = |values: &[&str]| csv().rows(column(values)).remove(0);
    assert_eq!(first(&["03/04/2025", "03/04/2025", "25/04/2025"]), "2025-04-03");
    assert_eq!(first(&["03/04/2025", "03/04/2025", "04/25/2025"]), "2025-03-04");
    assert_eq!(first(&["03.04.2025"]), "2025-04-03");
    assert_eq!(first(&["1,234", "2,000", "1,234,567"]), "1234");
    assert_eq!(first(&["1,234", "2,000", "0,5"]), "1.234000000");
    assert_eq!(first(&["1.234", "2.000", "1.234.567"]), "1234");
    assert_eq!(first(&["1.234"]), "1.234000000");
    assert_eq!(csv().rows("a;b\n1.000;2,5\n"), ["1000|2.500000000"]);
    assert_eq!(csv().rows("a;b\n1.234;2.5\n"), ["1.234000000|2.500000000"]);
    let files: [&[u8]; 2] = [b"d\n03/04/2025\n25/04/2025\n", b"d\n03/04/2025\n04/25/2025\n"];
    assert_eq!(
        csv().files(&files, 12).unwrap().rows,
        ["2025-04-03", "2025-04-25", "2025-03-04", "2025-04-25"]
    );
}

#[test]
fn options_settle_the_rest() {
    let first = |name, option, value| csv().option(name, option).rows(column(&[value])).remove(0);
    assert_eq!(first("decimalSeparator", ".", "1,234"), "1234");
    assert_eq!(first("decimalSeparator", ",", "1,234"), "1.234000000");
    assert_eq!(first("decimalSeparator", ",", "1.234"), "1234");
    assert_eq!(first("dateOrder", "MDY", "03/04/2025"), "2025-03-04");
    assert_eq!(first("dateFormat", "dd/MM/yyyy", "03/04/2025"), "2025-04-03");
    assert_eq!(first("dateFormat", "dd/MM/yyyy", "03/04/2025 10:00"), "2025-04-03T10:00:00");
    assert_eq!(first("dateFormat", "dd/MM/yyyy", "03/04/25"), "03/04/25");
    assert_eq!(first("dateFormat", "d-MMM-yy", "3-Apr-75"), "2075-04-03");
    assert_eq!(first("dateFormat", "yyyy-dd-MM", "2025-03-04"), "2025-04-03");
    assert_eq!(first("dateFormat", "ddMMyyyy", "03042025"), "2025-04-03");
    assert_eq!(first("timestampFormat", "yyyyMMddHHmmss", "20250403101530"), "2025-04-03T10:15:30");
    assert_eq!(
        first("timestampFormat", "M/d/yyyy 'at' h:mm[:ss.SSS] a XXX", "3/4/2025 at 1:02 PM +01:00"),
        "2025-03-04T12:02:00Z"
    );
    assert_eq!(json().option("decimalSeparator", ",").rows(r#"{"a":1.234}"#), ["1.234000000"]);
    assert_eq!(csv().column("v", Type::BINARY).option("binaryFormat", "hex").rows("v\n0aff\n"), ["0aff"]);
}

#[test]
fn times_without_an_offset_are_in_the_zone() {
    let load = csv().column("v", Type::TIMESTAMPTZ).option("timeZone", "Europe/Oslo");
    assert_eq!(
        load.rows(column(&["2025-01-01 12:00", "2025-03-30 02:30", "2025-10-26 02:30", "2025-01-01 12:00Z"])),
        ["2025-01-01T11:00:00Z", "2025-03-30T01:30:00Z", "2025-10-26T00:30:00Z", "2025-01-01T12:00:00Z"]
    );
}

#[test]
fn a_point_among_integers_may_mark_thousands() {
    let load = csv().column("n", Type::INT).column("x", Type::DOUBLE);
    assert_eq!(load.error("n,x\n5,1\n12.000,2\n").kind(), ErrorKind::Ambiguous);
    assert_eq!(load.error("n,x\n12.345,2\n").kind(), ErrorKind::ValueDoesNotFit);
    assert_eq!(load.rows("n,x\n12.000,2.5\n"), ["12|2.5"]);
    assert_eq!(load.clone().option("decimalSeparator", ".").rows("n\n12.000\n"), ["12|∅"]);
    assert_eq!(load.option("decimalSeparator", ",").rows("n\n12.000\n"), ["12000|∅"]);
}

#[test]
fn lost_leading_zeros_get_a_notice() {
    let load = csv().column("zip", Type::LONG);
    assert_eq!(load.load("zip\n0\n10\n").notices, [""; 0]);
    assert_eq!(
        load.load(format!("zip\n{}01234\n", "90210\n".repeat(20))).notices,
        ["The column zip holds numbers, so values lose their leading zeros. Codes need a STRING column."]
    );
}
