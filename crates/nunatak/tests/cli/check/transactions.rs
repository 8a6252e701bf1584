//! A script for `sql` that leaves a transaction open.

use serde_json::json;

use super::{ADD, shop};

const COLUMNS: &str = "SELECT * FROM orders";

#[test]
fn a_script_that_ends_inside_a_transaction_fails_and_commits_nothing() {
    let folder = shop();
    let run = folder.sql("json", &format!("BEGIN; {ADD}")).exits(1);
    assert_eq!(run.outcomes(), json!([[], []]));
    assert!(run.stderr.contains("nothing since BEGIN was committed"), "{run:?}");
    assert_eq!(folder.sql("json", COLUMNS).outcomes(), json!([[[1, "19.90", "paid"]]]));
}

#[test]
fn a_script_that_stops_inside_a_transaction_says_so() {
    let folder = shop();
    let run = folder.sql("json", &format!("BEGIN; {ADD}; SELEC 1; COMMIT")).exits(1);
    assert!(run.stderr.contains("nothing since BEGIN was committed"), "{run:?}");
    assert_eq!(folder.sql("json", COLUMNS).outcomes(), json!([[[1, "19.90", "paid"]]]));
}

#[test]
fn a_transaction_that_was_ended_is_no_failure() {
    let folder = shop();
    let run =
        folder.sql("json", &format!("BEGIN; {ADD}; ROLLBACK; BEGIN; {ADD}; COMMIT; {COLUMNS}")).exits(0);
    assert_eq!(run.outcomes()[6], json!([[1, "19.90", "paid", null]]));
    assert!(!run.stderr.contains("BEGIN"), "{run:?}");
}
