//! The guard and transactions, with the library and with other sessions.

use std::sync::Barrier;

use nunatak_dialect::ErrorClass;
use nunatak_engine::Session;
use nunatak_schema::{EditSchema, Type};
use serde_json::json;

use crate::lake::{Lake, answer, wait};

const GUARDED: &str = "TBLPROPERTIES ('nunatak.guard' = 'enforce')";

fn lake() -> (Lake, Session) {
    let lake = Lake::with(&["CREATE TABLE t (a INT, b INT)", "INSERT INTO t VALUES (1, 2)"]);
    let other = wait(Session::open(lake.path())).unwrap();
    (lake, other)
}

#[test]
fn the_guard_judges_a_library_commit() {
    let (lake, _) = lake();
    lake.run(&format!("CREATE VIEW v {GUARDED} AS SELECT a FROM t"));
    let (table, files) = (wait(lake.session.table("t")).unwrap(), lake.file_names());
    let swap = table.update_schema().rename_column("a", "b").rename_column("b", "a");
    for update in [table.update_schema().delete_column("a"), swap] {
        let Err(error) = wait(update.commit()) else { panic!("the guard let a change through") };
        assert_eq!(error.class(), ErrorClass::REFUSED_BY_GUARD, "{error}");
        assert!(error.message().contains("default.v"), "{error}");
    }
    assert_eq!(lake.file_names(), files);
    wait(table.update_schema().delete_column("b").update_column("a", Type::LONG).commit()).unwrap();
    assert_eq!(lake.rows("SELECT * FROM v"), json!([[1]]));
}

#[test]
fn of_a_guarded_view_and_a_change_that_breaks_it_exactly_one_wins_a_race() {
    let (lake, other) = lake();
    for round in 0..16_u64 {
        lake.run(&format!("CREATE TABLE t{round} (a INT, b INT)"));
        lake.run(&format!("CREATE VIEW middle{round} AS SELECT a FROM t{round}"));
        let source = if round % 2 == 0 { "t" } else { "middle" };
        let create = format!("CREATE VIEW v{round} {GUARDED} AS SELECT a FROM {source}{round}");
        let change = format!("ALTER TABLE t{round} DROP COLUMN a");
        let start = Barrier::new(2);
        let run = |session: &Session, sql: &str| {
            start.wait();
            answer(session, sql)
        };
        let (created, changed) = std::thread::scope(|scope| {
            let creating = scope.spawn(|| run(&other, &create));
            let changed = run(&lake.session, &change);
            (creating.join().unwrap(), changed)
        });
        assert_ne!(created.is_ok(), changed.is_ok(), "{created:?}\n{changed:?}");
        assert_eq!(lake.answer(&format!("SELECT * FROM v{round}")).is_ok(), created.is_ok());
    }
}

#[test]
fn a_guarded_view_made_during_a_transaction_stops_its_commit() {
    let (lake, other) = lake();
    lake.run_all(&["BEGIN", "ALTER TABLE t DROP COLUMN a"]);
    answer(&other, &format!("CREATE VIEW v {GUARDED} AS SELECT a FROM t")).unwrap();
    lake.refuses("COMMIT", "REFUSED_BY_GUARD");
    assert_eq!(lake.rows("SELECT * FROM v"), json!([[1]]));
}

#[test]
fn a_transaction_cannot_commit_a_guarded_view_that_was_broken_meanwhile() {
    let (lake, other) = lake();
    lake.run_all(&["BEGIN", &format!("CREATE VIEW v {GUARDED} AS SELECT a FROM t")]);
    answer(&other, "ALTER TABLE t DROP COLUMN a").unwrap();
    assert!(lake.answer("COMMIT").is_err());
    assert_eq!(lake.rows("SHOW VIEWS"), json!([]));
}

#[test]
fn a_transaction_is_unseen_until_it_commits_and_keeps_rows_inserted_meanwhile() {
    let (lake, other) = lake();
    lake.run(&format!("CREATE VIEW v {GUARDED} AS SELECT a FROM t"));
    lake.run_all(&[
        "BEGIN",
        "ALTER TABLE t RENAME COLUMN a TO x CASCADE",
        "ALTER TABLE t ADD COLUMN c INT DEFAULT 9",
    ]);
    answer(&other, "INSERT INTO t (a, b) VALUES (3, 4)").unwrap();
    lake.run("COMMIT");
    assert_eq!(
        answer(&other, "SELECT x, b, c FROM t ORDER BY x").unwrap()["rows"],
        json!([[1, 2, 9], [3, 4, 9]])
    );
    assert_eq!(lake.rows("SELECT a FROM v ORDER BY a"), json!([[1], [3]]));
}

#[test]
fn a_null_inserted_meanwhile_stops_a_transaction_that_forbids_it() {
    let (lake, other) = lake();
    lake.run_all(&["BEGIN", "CREATE TABLE u (a INT)", "ALTER TABLE t ALTER COLUMN a SET NOT NULL"]);
    answer(&other, "INSERT INTO t VALUES (NULL, 4)").unwrap();
    assert!(lake.answer("COMMIT").is_err());
    assert!(!lake.session.in_transaction());
    assert_eq!(lake.rows("SELECT b FROM t WHERE a IS NULL"), json!([[4]]));
    lake.refuses("SELECT * FROM u", "TABLE_OR_VIEW_NOT_FOUND");
}

#[test]
fn a_schema_change_made_meanwhile_is_a_conflict() {
    let (lake, other) = lake();
    lake.run_all(&["BEGIN", "ALTER TABLE t DROP COLUMN a"]);
    answer(&other, "ALTER TABLE t RENAME COLUMN a TO x").unwrap();
    answer(&other, "ALTER TABLE t RENAME COLUMN b TO a").unwrap();
    lake.refuses("COMMIT", "COMMIT_CONFLICT");
    assert_eq!(lake.rows("SELECT x, a FROM t"), json!([[1, 2]]));
}
