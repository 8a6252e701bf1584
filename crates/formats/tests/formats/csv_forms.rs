//! CSV as people save it gives the rows of the clean file.

use nunatak_schema::Type;

use crate::support::{Load, csv, rows_of, sources, stored_forms};

const CLEAN: [[&str; 6]; 4] = [
    ["id", "name", "price", "day", "at", "paid"],
    ["1", "Zoë €", "1234.5", "2025-03-04", "2025-03-04 08:15:00", "true"],
    ["2", "Al \"Big\", Jr;\nof\tX|Y", "-3.25", "2025-01-31", "2025-01-31 18:00:30", "false"],
    ["3", "", "", "", "", ""],
];

fn table() -> Load {
    csv()
        .column("id", Type::INT)
        .column("name", Type::STRING)
        .column("price", Type::decimal(9, 2))
        .column("day", Type::DATE)
        .column("at", Type::TIMESTAMP)
        .column("paid", Type::BOOLEAN)
}

fn quoted(field: &str) -> String {
    format!("\"{}\"", field.replace('"', "\"\""))
}

fn save(rows: &[[&str; 6]], separator: &str, line_end: &str) -> String {
    let field = |field: &str| {
        if field.contains(['"', '\n']) || field.contains(separator.trim_matches(' ')) {
            quoted(field)
        } else {
            field.into()
        }
    };
    rows.iter().map(|row| row.map(field).join(separator) + line_end).collect()
}

/// Holds with the table's types, and with inferred ones.
#[track_caller]
fn assert_clean(file: impl AsRef<[u8]>) {
    for load in [table(), csv()] {
        let (clean, loaded) = (load.load(save(&CLEAN, ",", "\n")), load.load(&file));
        let shown = String::from_utf8_lossy(file.as_ref());
        assert_eq!((loaded.drift, loaded.rows), (clean.drift, clean.rows), "{shown}");
    }
}

#[test]
fn the_clean_file_has_the_right_values() {
    let loaded = table().load(save(&CLEAN, ",", "\n"));
    assert_eq!(loaded.drift, [""; 0]);
    assert_eq!(
        loaded.rows,
        [
            "1|Zoë €|1234.50|2025-03-04|2025-03-04T08:15:00|true",
            "2|Al \"Big\", Jr;\nof\tX|Y|-3.25|2025-01-31|2025-01-31T18:00:30|false",
            "3|∅|∅|∅|∅|∅"
        ]
    );
}

#[test]
fn encodings_and_compression() {
    stored_forms(&save(&CLEAN, ";", "\r\n")).into_iter().for_each(assert_clean);
}

#[test]
fn separators_line_ends_and_empty_rows() {
    for separator in [",", ";", "\t", "|", ", "] {
        let bare = format!("\n{}\n", separator.repeat(5));
        for line_end in ["\n", "\r\n", "\r", "\r\r\n", "\n\n", "\n   \n", &bare, &format!("{separator}\n")] {
            assert_clean(save(&CLEAN, separator, line_end));
        }
        assert_clean(save(&CLEAN, separator, "\n").trim_end_matches('\n'));
        assert_clean(
            save(&CLEAN[..1], separator, "\n") + &save(&CLEAN[1..], separator, &format!("{separator}\r\n")),
        );
        assert_clean(CLEAN.map(|row| row.map(quoted).join(separator) + "\n").concat());
    }
}

#[test]
fn titles_and_separator_lines() {
    for separator in [",", ";", "\t", "|"] {
        for title in [
            "\n\n",
            "sep=~\n",
            "\"sep=~\"\r\nSales\n",
            "Sales\n",
            "Sales, March 2025\n",
            "\"Sales\" in March\n\n",
            "Sales~~~~~\n~~~~~\n",
            "Report:~Sales\nExported~2025-04-01\nRows~3\n\n",
            "Order~~Money~~When~\n",
        ] {
            assert_clean(title.replace('~', separator) + &save(&CLEAN, separator, "\n"));
        }
    }
    assert_clean("sep=^\n".to_owned() + &save(&CLEAN, "^", "\n"));
}

#[test]
fn a_skipped_title_is_a_notice() {
    let loaded = csv().load("Customers\nname;city\nAl;Oslo\n");
    assert_eq!(loaded.rows, ["Al|Oslo"]);
    assert_eq!(
        loaded.notices,
        ["f0: the header is on line 2, and the title above it was skipped: 'Customers'."]
    );
}

#[test]
fn a_header_is_not_taken_for_a_title() {
    assert_eq!(csv().load(",name\n0,Al\n1,Bo\n").drift, ["_c0: long", "name: string"]);
    assert_eq!(csv().rows("id,tags\n1,a;b\n2,c;d\n"), ["1|a;b", "2|c;d"]);
    assert_eq!(csv().column("tags", Type::STRING).rows("tags\na;b\nc;d\n"), ["a;b", "c;d"]);
    assert_eq!(csv().rows("a,b\nx,\n\ny,z\np,1\n"), ["x|∅", "y|z", "p|1"]);
    assert_eq!(csv().rows("a,b,\nx,y,\n\np,q,r\ns,t,u\n"), ["x|y|∅", "p|q|r", "s|t|u"]);
    let long = format!("id,tags\n{}", "x,a;b\n".repeat(100));
    assert_eq!(csv().load(long).drift, ["id: string", "tags: string"]);
}

#[test]
fn spellings_of_numbers_dates_and_booleans() {
    for [first, second] in [
        [
            ["1234,5", "04.03.2025", "04.03.2025 08:15", "TRUE"],
            ["-3,25", "31.01.2025", "31.01.2025 18:00:30", "FALSE"],
        ],
        [
            ["1,234.50", "3/4/2025", "3/4/2025 8:15 AM", "Yes"],
            ["(3.25)", "1/31/2025", "1/31/2025 6:00:30 PM", "No"],
        ],
        [
            ["1.234,50", "04/03/2025", "04-03-2025 08:15", "True"],
            ["3,25-", "31/01/2025", "31-01-2025 18:00:30", "no"],
        ],
        [
            ["1\u{a0}234,5", "4 Mar 2025", "2025/03/04 08:15", " true "],
            ["−3,25", "31-JAN-2025", "2025-01-31T18:00:30.000", "false"],
        ],
        [
            ["1'234.5", "March 4th, 2025", "Tue, 4 Mar 2025 8:15", "true"],
            ["-3.25e0", "2025.01.31", "Jan 31, 2025, 6:00:30 p.m.", "false"],
        ],
    ] {
        let mut rows = CLEAN;
        rows[1][2..].copy_from_slice(&first);
        rows[2][2..].copy_from_slice(&second);
        assert_clean(save(&rows, ",", "\n"));
        assert_clean(save(&rows, ";", "\n"));
    }
}

#[test]
fn names_match_ignoring_case_order_and_spaces() {
    let mut rows = CLEAN;
    rows[0] = [" ID", "Name ", "PRICE", " day ", "At", "paid\u{a0}"];
    rows.iter_mut().for_each(|row| row.reverse());
    assert_eq!(table().load(save(&rows, ",", "\n")), table().load(save(&CLEAN, ",", "\n")));
    assert_eq!(csv().column("a", Type::INT).column("A", Type::INT).rows("A,a\n1,2\n"), ["2|1"]);
}

#[test]
fn windows_1252_may_show_late() {
    let file = [b"name\n", "plain\n".repeat(40_000).as_bytes(), b"Zo\xeb"].concat();
    let rows = csv().files(&[&file], 50_000).unwrap().rows;
    assert_eq!((rows.len(), rows[40_000].as_str()), (40_001, "Zoë"));
}

#[test]
fn text_is_kept_as_written() {
    assert_eq!(
        csv().rows("a,b\n x ,\"\"\n5\" nail,\"l1\r\nl2\"\nC:\\,\"C:\\\"\n"),
        [" x |", "5\" nail|l1\r\nl2", "C:\\|C:\\"]
    );
}

#[test]
fn options_of_spark() {
    let rows = |name, value, file: &[u8]| csv().option(name, value).rows(file);
    assert_eq!(rows("HEADER", "false", b"1,5;7\n2,5;8\n"), ["1.500000000|7", "2.500000000|8"]);
    assert_eq!(rows("delimiter", "||", b"a||b\nx|y||\"1\n2\"\np|||\"q\n"), ["x|y|1\n2", "p||\"q"]);
    assert_eq!(rows("sep", "\\t", b"a\tb\n1\t2\n"), ["1|2"]);
    assert_eq!(rows("quote", "'", b"a,b\n'x,y',\"\n"), ["x,y|\""]);
    assert_eq!(rows("quote", "", b"a,b\n\"x,y\n"), ["\"x|y"]);
    assert_eq!(rows("escape", "\\", b"a\n\"x\\\"\ny\\\\ \\n\"\"\"\nz\n"), ["x\"\ny\\ \\n\"", "z"]);
    assert_eq!(rows("comment", "#", b"# one,\"\na,b\n1,\"\n#x\"\n#,\"\n2,y\n"), ["1|\n#x", "2|y"]);
    assert_eq!(rows("charset", "windows-1251", b"a\n\xcc\xee\xf1\xea\xe2\xe0\n"), ["Москва"]);
    assert_eq!(rows("nullValue", "NA", b"a,b\nNA,\"NA\"\n1,NA\n"), ["∅|NA", "1|∅"]);
    assert_eq!(rows("skipRows", "2", b"x,y\n1,2\na,b\n3,4\n"), ["3|4"]);
    assert_eq!(rows("inferSchema", "false", b"a\n1.50\n"), ["1.50"]);
    assert_eq!(rows("mode", "PERMISSIVE", b"a,b\n1,2\n3\n"), ["1|2", "3|∅"]);
    assert_eq!(rows("ignoreLeadingWhiteSpace", "true", b"a,b\n x , \"y\"\n"), ["x |y"]);
    assert_eq!(rows("ignoreTrailingWhiteSpace", "true", b"a\n x \n"), [" x"]);
    assert_eq!(rows("keepEmptyRows", "true", b"a,b\n1,2\n,\n\n"), ["1|2", "∅|∅"]);
    assert_eq!(rows("multiLine", "true", b"a\n\"x\ny\"\n"), ["x\ny"]);
}

#[test]
fn fields_without_a_header_go_by_position() {
    let load = csv().column("a", Type::INT).column("b", Type::STRING).option("header", "false");
    assert_eq!(load.rows("1\n2\n"), ["1|∅", "2|∅"]);
    assert_eq!(load.load("1,x,y\n").drift, ["_c2: string"]);
    let reader =
        load.reader(sources(&[b"x,1\n"]), load.options().with_column_names(vec!["b".into(), "a".into()]));
    assert_eq!(rows_of(&reader.survey(&Default::default()).unwrap()).unwrap(), ["1|x"]);
}

#[test]
fn files_without_rows() {
    for file in ["", "\u{feff}", "\n\n", "sep=;\n", "id,name", "id,extra\n,\n"] {
        let loaded = table().load(file);
        assert_eq!((loaded.drift.len(), loaded.rows.len()), (0, 0));
    }
}

#[test]
fn a_title_may_have_as_many_commas_as_the_header() {
    for title in ["Sales, March 2025\n", "Sales, 2025\n\n"] {
        assert_eq!(csv().rows(format!("{title}id,name\n1,Al\n2,Bo\n")), ["1|Al", "2|Bo"]);
    }
    assert_eq!(csv().rows("name, age\nAl,unknown\nBo,3\n"), ["Al|unknown", "Bo|3"]);
}

#[test]
fn one_column_may_have_decimal_commas() {
    let load = csv().column("price", Type::decimal(9, 2));
    assert_eq!(load.rows("price\n3\n1.234,5\n-0,25\n"), ["3.00", "1234.50", "-0.25"]);
    assert_eq!(csv().rows("price\n1,5\n"), ["1.500000000"]);
}

#[test]
fn spaces_that_align_columns_are_no_text() {
    let file = "name  | city\nAl    | Oslo \nBo Yu |\n";
    assert_eq!(csv().rows(file), ["Al|Oslo", "Bo Yu|∅"]);
    assert_eq!(csv().option("ignoreTrailingWhiteSpace", "false").rows(file)[0], "Al    |Oslo ");
}

#[test]
fn a_row_that_spells_the_names_of_columns_is_data() {
    let load = csv().column("name", Type::STRING).column("city", Type::STRING);
    assert_eq!(load.rows("name,note\nAl,x\nname,city\nBo,y\n"), ["Al|∅|x", "name|∅|city", "Bo|∅|y"]);
}
