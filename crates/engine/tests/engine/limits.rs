//! SQL just inside each limit works, and SQL past it is refused, with no overflow of the stack and no blow-up.

use nunatak_dialect::MAX_STATEMENT_BYTES;
use serde_json::{Value, json};

use crate::lake::{Lake, brief};

/// Enough to overflow any stack.
const FAR: usize = 100_000;

fn lake() -> Lake {
    Lake::with(&["CREATE TEMP VIEW t AS SELECT int(id) AS a FROM range(1, 2)"])
}

fn nest(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

fn each(count: usize, item: impl Fn(usize) -> String, separator: &str) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// Common table expressions `c0` to `c{count}`, each made by `step` from the one before, which it calls `prior`.
fn chain(count: usize, step: &str) -> String {
    let next = |n| format!("c{} AS ({})", n + 1, step.replace("prior", &format!("c{n}")));
    format!("WITH c0 AS (SELECT a FROM t), {}", each(count, next, ", "))
}

/// At the size `inside` the query gives `value`, and at each size of `past` it is refused.
#[track_caller]
fn assert_limit(query: impl Fn(usize) -> String, (inside, value): (usize, Value), past: &[usize]) {
    let lake = lake();
    assert_eq!(lake.value(&query(inside)), value);
    for size in past {
        lake.refuses(&query(*size), "LIMIT_EXCEEDED");
    }
}

/// For SQL that is small as written and huge once written out: either outcome is sound, and a hang is not.
#[track_caller]
fn assert_answered_or_refused(lake: &Lake, query: &str, value: Value) {
    match lake.answer(query) {
        Ok(answer) => assert_eq!(answer["rows"][0][0], value, "{}", brief(query)),
        Err(error) => assert_eq!(error.class().name(), "LIMIT_EXCEEDED", "{}\n{error}", brief(query)),
    }
}

#[test]
fn statement_length() {
    let query = |bytes| format!("SELECT 1 --{}", "x".repeat(bytes - 11));
    assert_limit(query, (MAX_STATEMENT_BYTES, json!(1)), &[MAX_STATEMENT_BYTES + 1]);
}

#[test]
fn parentheses() {
    assert_limit(|n| format!("SELECT {} FROM t", nest("(", "a", ")", n)), (490, json!(1)), &[501, FAR]);
    assert_limit(|n| format!("SELECT a FROM {}", nest("(", "t", ")", n)), (240, json!(1)), &[501, FAR]);
    assert_limit(|n| nest("(", "SELECT a FROM t", ")", n), (490, json!(1)), &[501, FAR]);
}

#[test]
fn chains_of_operators() {
    assert_limit(|n| format!("SELECT a{} AS x FROM t", " + a".repeat(n)), (490, json!(491)), &[501, FAR]);
    assert_limit(
        |n| format!("SELECT {}a = 1 AS x FROM t", "NOT ".repeat(n)),
        (490, json!(true)),
        &[501, FAR],
    );
    assert_limit(|n| format!("SELECT {}a AS x FROM t", "- ".repeat(n)), (100, json!(1)), &[501, FAR]);
    assert_limit(
        |n| format!("SELECT a{} AS x FROM t", "::BIGINT::INT".repeat(n)),
        (50, json!(1)),
        &[251, FAR],
    );
    lake().refuses(&format!("SELECT a{} FROM t", ".f".repeat(FAR)), "LIMIT_EXCEEDED");
    lake().refuses(&format!("SELECT a{} FROM t", "[0]".repeat(FAR)), "LIMIT_EXCEEDED");
}

#[test]
fn lists_are_not_nesting() {
    let lake = lake();
    let count_where = |filter: String| lake.value(&format!("SELECT count(*) FROM t WHERE {filter}"));
    assert_eq!(count_where(each(2_000, |n| format!("a = {n}"), " OR ")), 1);
    assert_eq!(count_where(each(1_000, |n| format!("a <> {}", n + 2), " AND ")), 1);
    assert_eq!(count_where(format!("a IN ({})", each(5_000, |n| n.to_string(), ", "))), 1);
    assert_eq!(count_where(format!("CASE a {} END", each(100, |n| format!("WHEN {n} THEN true"), " "))), 1);
    assert_eq!(
        lake.value(&format!("SELECT count(*) FROM VALUES {}", each(10_000, |n| format!("({n})"), ", "))),
        10_000
    );
}

#[test]
fn nested_calls_and_cases() {
    let select = |open, close| move |n| format!("SELECT {} AS x FROM t", nest(open, "a", close, n));
    assert_limit(select("abs(", ")"), (100, json!(1)), &[501, FAR]);
    assert_limit(select("CASE WHEN a = 1 THEN ", " END"), (490, json!(1)), &[501, FAR]);
}

#[test]
fn operands_that_are_used_twice() {
    let lake = lake();
    for (open, inner, close, value) in [
        ("(", "a = 1", ") BETWEEN true AND true", json!(true)),
        ("CASE ", "a", " WHEN 0 THEN 0 WHEN 1 THEN 1 END", json!(1)),
        ("coalesce(", "nullif(a, 0)", ", 0)", json!(1)),
        ("nullif(", "a", ", 0)", json!(1)),
    ] {
        let query = |depth| format!("SELECT {} AS x FROM t", nest(open, inner, close, depth));
        assert_eq!(lake.value(&query(6)), value);
        assert_answered_or_refused(&lake, &query(60), value);
    }
}

#[test]
fn nested_queries() {
    let query = |open, close| move |n| nest(open, "SELECT a FROM t", close, n);
    assert_limit(query("SELECT a FROM (", ")"), (490, json!(1)), &[501, FAR]);
    assert_limit(query("SELECT a FROM t WHERE a IN (", ")"), (50, json!(1)), &[501, FAR]);
    assert_limit(query("WITH c AS (", ") SELECT a FROM c"), (100, json!(1)), &[501, FAR]);
    lake().refuses(&nest("EXPLAIN ", "SELECT 1", "", FAR), "LIMIT_EXCEEDED");
}

#[test]
fn nested_scalar_subqueries() {
    assert_limit(|n| nest("SELECT (", "SELECT a FROM t", ") AS a", n), (40, json!(1)), &[501, FAR]);
}

#[test]
fn nested_types() {
    let (lake, ty) = (lake(), |depth| nest("ARRAY<", "INT", ">", depth));
    lake.run(&format!("CREATE TABLE deep (a {})", ty(31)));
    lake.run(&format!("INSERT INTO deep VALUES ({})", nest("array(", "7", ")", 31)));
    assert_eq!(lake.value(&format!("SELECT a{} FROM deep", "[0]".repeat(31))), 7);
    for depth in [33, FAR] {
        lake.refuses(&format!("CREATE TABLE deeper (a {})", ty(depth)), "LIMIT_EXCEEDED");
        lake.refuses(&format!("SELECT CAST(NULL AS {})", ty(depth)), "LIMIT_EXCEEDED");
    }
    for kind in ["TABLE", "VIEW"] {
        lake.refuses(
            &format!("CREATE {kind} deeper AS SELECT array(array(a)) AS a FROM deep"),
            "LIMIT_EXCEEDED",
        );
    }
}

#[test]
fn joins() {
    let crossed = |n| format!("SELECT count(*) FROM t{}", each(n, |n| format!(", t AS t{n}"), ""));
    assert_limit(crossed, (250, json!(1)), &[251, FAR]);
    let joined =
        |n| format!("SELECT count(*) FROM t{}", each(n, |n| format!(" JOIN t AS t{n} USING (a)"), ""));
    assert_limit(joined, (30, json!(1)), &[251, FAR]);
}

#[test]
fn chains_of_set_operations() {
    let query =
        |operation: &'static str| move |n| format!("SELECT count(*) FROM (SELECT 1{})", operation.repeat(n));
    assert_limit(query(" UNION ALL SELECT 2"), (600, json!(601)), &[20_000]);
    assert_limit(query(" UNION SELECT 2"), (200, json!(2)), &[20_000]);
    assert_limit(query(" EXCEPT SELECT 2"), (40, json!(1)), &[1_500]);
}

#[test]
fn plan_depth() {
    let query = |n| format!("{} SELECT a FROM c{n}", chain(n, "SELECT a FROM prior"));
    assert_limit(query, (700, json!(1)), &[1_501, 10_000]);
}

#[test]
fn common_table_expressions_that_double() {
    let step = "SELECT a FROM prior UNION ALL SELECT a FROM prior";
    assert_limit(|n| format!("{} SELECT count(*) FROM c{n}", chain(n, step)), (7, json!(128)), &[15, 60]);
}

#[test]
fn columns_that_double_under_a_filter() {
    let query = format!("{} SELECT a FROM c60 WHERE a = 1", chain(60, "SELECT a * a AS a FROM prior"));
    assert_answered_or_refused(&lake(), &query, json!(1));
}

#[test]
fn types_that_double() {
    let query =
        format!("{} SELECT count(*) FROM c30", chain(30, "SELECT struct(a AS p, a AS q) AS a FROM prior"));
    assert_answered_or_refused(&lake(), &query, json!(1));
}

#[test]
fn aliases_that_double() {
    let query = |count| {
        let aliases = each(count, |n| format!("a{n} * a{n} AS a{}", n + 1), ", ");
        format!("SELECT a{count} FROM (SELECT a AS a0, {aliases} FROM t)")
    };
    assert_eq!(lake().value(&query(8)), 1);
    assert_answered_or_refused(&lake(), &query(60), json!(1));
}

#[test]
fn views_that_double() {
    let lake = Lake::with(&["CREATE VIEW v0 AS SELECT 1 AS a"]);
    let create = |n| format!("CREATE VIEW v{} AS SELECT a FROM v{n} UNION ALL SELECT a FROM v{n}", n + 1);
    (0..40).for_each(|n| lake.run(&create(n)));
    lake.refuses("SELECT count(*) FROM v40", "LIMIT_EXCEEDED");
    assert_eq!(lake.value("SELECT count(*) FROM v7"), 128);
}

#[test]
fn stacked_views() {
    let lake = lake();
    let create = |n| format!("CREATE TEMP VIEW v{} AS SELECT a FROM v{n}", n + 1);
    lake.run("CREATE TEMP VIEW v1 AS SELECT 1 AS a");
    (1..100).for_each(|n| lake.run(&create(n)));
    assert_eq!(lake.value("SELECT a FROM v100"), 1);
    let error = lake.answer(&create(100)).and_then(|_| lake.answer("SELECT a FROM v101")).unwrap_err();
    assert_eq!(error.class().name(), "VIEW_EXCEED_MAX_NESTED_DEPTH", "{error}");
}

#[test]
fn expression_size() {
    let query = |n| format!("SELECT size(array({})) AS x FROM t", each(n, |_| "a".into(), ", "));
    assert_limit(query, (5_000, json!(5_000)), &[200_001]);
}

#[test]
fn recursion() {
    let query = |last| {
        format!(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {last}) SELECT max(i) FROM n"
        )
    };
    assert_eq!(lake().value(&query(100)), 100);
    lake().refuses(&query(101), "RECURSION_LEVEL_LIMIT_EXCEEDED");
}

#[test]
fn grouping_sets() {
    let keys = |count| each(count, |n| format!("a + {n}"), ", ");
    let counted = |grouping: String| format!("SELECT count(*) FROM (SELECT 1 FROM t GROUP BY {grouping})");
    let stored = Lake::with(&["CREATE TABLE t AS SELECT 1 AS a"]);
    assert_eq!(stored.value(&counted(format!("CUBE({})", keys(12)))), 4_096);
    assert_limit(|n| counted(format!("CUBE({})", keys(n))), (3, json!(8)), &[13, 64, 1_000]);
    assert_limit(|n| counted(format!("{} WITH CUBE", keys(n))), (3, json!(8)), &[13, 64]);
    assert_limit(|n| counted(each(n, |n| format!("ROLLUP(a + {n})"), ", ")), (3, json!(8)), &[13, 64]);
    assert_answered_or_refused(&lake(), &counted(format!("ROLLUP({})", keys(70))), json!(71));
}
