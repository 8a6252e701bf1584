//! The splitter finds the same statements wherever its input is cut.

use nunatak_dialect::Splitter;

const SCRIPT: &str = "SELECT 'a;\\';', \"b;\", `c;``;` -- d;'\r\n, r'e\\';;\n  /* f; /* g; */ '; */ SELECT é - -1 / 2\n; \
                      SELECT '' ;-- last;\n SELECT 4 ";

fn split<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Vec<(String, usize, usize)> {
    let (mut splitter, mut statements) = (Splitter::default(), Vec::new());
    for piece in pieces {
        splitter.push(piece);
        statements.extend(std::iter::from_fn(|| splitter.next_statement()));
    }
    statements.extend(splitter.finish());
    statements.into_iter().map(|statement| (statement.text, statement.line, statement.column)).collect()
}

#[test]
fn semicolons_in_strings_names_and_comments_end_nothing() {
    let expected = [
        ("SELECT 'a;\\';', \"b;\", `c;``;` -- d;'\r\n, r'e\\'", 1, 1),
        ("SELECT é - -1 / 2", 3, 24),
        ("SELECT ''", 4, 3),
        ("SELECT 4", 5, 2),
    ];
    assert_eq!(split([SCRIPT]), expected.map(|(text, line, column)| (text.to_owned(), line, column)));
}

#[test]
fn pieces_may_end_anywhere() {
    let whole = split([SCRIPT]);
    let cuts: Vec<_> = SCRIPT.char_indices().map(|(offset, _)| offset).chain([SCRIPT.len()]).collect();
    for (n, &first) in cuts.iter().enumerate() {
        for &second in &cuts[n..] {
            let pieces = [&SCRIPT[..first], &SCRIPT[first..second], &SCRIPT[second..]];
            assert_eq!(split(pieces), whole, "{pieces:?}");
        }
    }
    assert_eq!(split(cuts.windows(2).map(|cut| &SCRIPT[cut[0]..cut[1]])), whole);
}

#[test]
fn a_statement_is_given_as_soon_as_its_semicolon_arrives() {
    let mut splitter = Splitter::default();
    splitter.push("SELECT ';");
    assert_eq!((splitter.next_statement(), splitter.is_inside_statement()), (None, true));
    splitter.push("'; -- done");
    assert_eq!(splitter.next_statement().unwrap().text, "SELECT ';'");
    assert_eq!((splitter.is_inside_statement(), splitter.finish()), (false, None));
}

#[test]
fn what_is_left_open_is_handed_on_for_the_parser_to_refuse() {
    for open in ["SELECT 'a; SELECT 2;", "SELECT `a;", "/* a; SELECT 2;"] {
        assert_eq!(split([open]), [(open.to_owned(), 1, 1)]);
    }
}
