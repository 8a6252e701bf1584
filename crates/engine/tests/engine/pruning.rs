//! Filters and column lists reach the files, through views and through schema changes.

use serde_json::json;

use crate::lake::Lake;
use crate::view_storage::MODES;

/// One file of ten row groups, in the order of `id` and of `code`.
fn lake() -> Lake {
    Lake::with(&[
        "CREATE TABLE t (id INT, code STRING, price DECIMAL(6, 2), day DATE, s STRUCT<n: INT>)
         TBLPROPERTIES ('write.parquet.row-group-limit' = '100')",
        "INSERT INTO t SELECT id, 'c' || (1000 + id), id, date_add(DATE '2020-01-01', int(id)), struct(id)
         FROM (SELECT explode(sequence(0, 999)) AS id)",
    ])
}

/// The sum of a counter of `EXPLAIN ANALYZE` over all scans.
fn counted(lake: &Lake, counter: &str, query: &str) -> u64 {
    let plan = lake.value(&format!("EXPLAIN ANALYZE {query}"));
    let key = format!(" {counter}=");
    let number = |rest: &str| rest.split([',', ']']).next().unwrap().parse::<u64>().unwrap();
    plan.as_str().unwrap().split(&key).skip(1).map(number).sum()
}

fn row_groups(lake: &Lake, source: &str, filter: &str) -> u64 {
    counted(lake, "row_groups_read", &format!("SELECT * FROM {source} WHERE {filter}"))
}

/// The columns that the scan reads.
fn projection(lake: &Lake, query: &str) -> String {
    let plan = lake.value(&format!("EXPLAIN {query}"));
    let (_, rest) = plan.as_str().unwrap().split_once("DataSourceExec").unwrap();
    rest.split_once("projection=[").unwrap().1.split_once(']').unwrap().0.to_owned()
}

/// Stacks five views of these modes on `t`. The top one is `v5`.
fn stack(lake: &Lake, modes: [&str; 5]) {
    for (n, mode) in modes.iter().enumerate() {
        let below = if n == 0 { "t".into() } else { format!("v{n}") };
        lake.run(&format!("CREATE VIEW v{} WITH SCHEMA {mode} AS SELECT * FROM {below}", n + 1));
    }
}

#[track_caller]
fn assert_reads_as_the_table_does(lake: &Lake, modes: [&str; 5]) {
    for (filter, groups, rows) in [
        ("id = 512", 1, 1),
        ("id = 512L", 1, 1),
        ("id IN (5, 905)", 2, 2),
        ("id BETWEEN 250 AND 349", 2, 100),
        ("code = 'c1512'", 1, 1),
        ("price = 512", 1, 1),
        ("id < 0", 0, 0),
    ] {
        assert_eq!(row_groups(lake, "t", filter), groups, "{filter} on the table");
        assert_eq!(row_groups(lake, "v5", filter), groups, "{filter} through {modes:?}");
        assert_eq!(lake.value(&format!("SELECT count(*) FROM v5 WHERE {filter}")), rows);
    }
    assert_eq!(projection(lake, "SELECT code FROM v5 WHERE id = 512"), "code");
}

#[test]
fn a_look_up_through_five_views_reads_what_one_on_the_table_does() {
    for modes in MODES.map(|mode| [mode; 5]) {
        let lake = lake();
        stack(&lake, modes);
        assert_reads_as_the_table_does(&lake, modes);
    }
}

#[test]
fn a_look_up_through_five_views_still_prunes_once_the_key_is_widened() {
    let mixed = ["EVOLUTION", "COMPENSATION", "BINDING", "TYPE EVOLUTION", "COMPENSATION"];
    for modes in [["COMPENSATION"; 5], ["TYPE EVOLUTION"; 5], ["EVOLUTION"; 5], mixed] {
        let lake = lake();
        stack(&lake, modes);
        lake.run("ALTER TABLE t ALTER COLUMN id TYPE BIGINT");
        assert_reads_as_the_table_does(&lake, modes);
    }
}

#[test]
fn a_look_up_through_a_view_that_casts_a_widened_decimal_still_prunes() {
    let lake = lake();
    stack(&lake, ["COMPENSATION"; 5]);
    lake.run("ALTER TABLE t ALTER COLUMN price TYPE DECIMAL(20, 2)");
    assert_reads_as_the_table_does(&lake, ["COMPENSATION"; 5]);
}

#[test]
fn a_look_up_through_views_that_up_cast_the_key_still_prunes() {
    let lake = lake();
    lake.run_all(&[
        "ALTER TABLE t RENAME TO narrow",
        "CREATE TABLE t AS SELECT bigint(id) AS id, code, price FROM narrow",
    ]);
    stack(&lake, ["BINDING"; 5]);
    lake.run_all(&["DROP TABLE t", "ALTER TABLE narrow RENAME TO t"]);
    assert_reads_as_the_table_does(&lake, ["BINDING"; 5]);
}

#[test]
fn renamed_swapped_and_widened_columns_still_prune() {
    let lake = lake();
    lake.run_all(&[
        "ALTER TABLE t ALTER COLUMN id TYPE BIGINT, price TYPE DECIMAL(20, 2), day TYPE TIMESTAMP_NTZ",
        "ALTER TABLE t RENAME COLUMN id TO spare",
        "ALTER TABLE t RENAME COLUMN code TO id",
        "ALTER TABLE t RENAME COLUMN spare TO code",
    ]);
    for filter in ["code = 512", "id = 'c1512'", "price = 512", "day = TIMESTAMP_NTZ '2021-05-27 00:00:00'"] {
        assert_eq!(row_groups(&lake, "t", filter), 1, "{filter}");
        assert_eq!(lake.rows(&format!("SELECT code FROM t WHERE {filter}")), json!([[512]]), "{filter}");
    }
    assert_eq!(row_groups(&lake, "t", "code > 5000000000"), 0);
}

#[test]
fn a_default_prunes_the_files_from_before_its_column() {
    let lake = lake();
    lake.run_all(&[
        "ALTER TABLE t ADD COLUMNS (tier STRING DEFAULT 'free', note STRING, s.flag INT DEFAULT 1)",
        "INSERT INTO t (tier, note, s) VALUES ('paid', 'new', struct(-1, 2))",
    ]);
    for (filter, groups) in [
        ("tier = 'paid'", 1),
        ("tier = 'free'", 10),
        ("tier IS NULL", 0),
        ("note IS NOT NULL", 1),
        ("s.flag = 2", 1),
        ("s.n < 0", 1),
        ("tier = 'free' AND id = 512", 1),
    ] {
        assert_eq!(row_groups(&lake, "t", filter), groups, "{filter}");
    }
}

#[test]
fn the_setting_turns_pruning_off() {
    let lake = lake();
    lake.run("SET nunatak.pruning.enabled = false");
    assert_eq!(row_groups(&lake, "t", "id = 512"), 10);
    assert_eq!(lake.rows("SELECT code FROM t WHERE id = 512"), json!([["c1512"]]));
}
