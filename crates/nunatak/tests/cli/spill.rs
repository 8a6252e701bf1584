//! Queries over more data than `--memory-limit` use the disk, and give the right answers.

use serde_json::json;

use crate::client::Client;
use crate::support::Folder;

const LIMIT: [&str; 2] = ["--memory-limit", "32M"];
const ROWS: i64 = 200_000;

/// 40 MB of rows in a scrambled order: each `k` from `first` on once, and a `text` that starts with it.
fn scrambled(first: i64) -> String {
    format!(
        "(SELECT k, concat(string(k), repeat(' ', 200)) AS text
          FROM (SELECT id * 7919 % {ROWS} + {first} AS k FROM range({ROWS})))"
    )
}

#[track_caller]
fn assert_spills(client: &mut Client, query: &str) {
    let plan = client.values(&format!("EXPLAIN ANALYZE {query}"))[0].to_string();
    assert!(plan.split("spill_count=").skip(1).any(|count| !count.starts_with('0')), "{plan}");
}

#[test]
fn a_sort_spills() {
    let folder = Folder::new();
    let query = format!("SELECT k, text FROM {} ORDER BY k DESC", scrambled(0));
    let run = folder.run(&[&LIMIT[..], &["sql", "--format", "csv", "-c", &query]].concat());
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    let mut lines = run.stdout.lines().skip(1);
    for k in (0..ROWS).rev() {
        assert_eq!(lines.next().unwrap().replace('"', "").trim_end(), format!("{k},{k}"));
    }
    assert_eq!(lines.next(), None);
    assert_spills(&mut Client::start(&folder, &LIMIT), &query);
}

#[test]
fn an_aggregate_spills() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &LIMIT);
    let query = format!(
        "SELECT count(*), count_if(n = 2), sum(total) FROM (
           SELECT text, count(*) AS n, sum(k) AS total FROM ({} UNION ALL {}) GROUP BY text)",
        scrambled(0),
        scrambled(ROWS / 2)
    );
    let total = (0..ROWS).sum::<i64>() + (ROWS / 2..ROWS * 3 / 2).sum::<i64>();
    assert_eq!(client.rows(&query), json!([[ROWS * 3 / 2, ROWS / 2, total]]));
    assert_spills(&mut client, &query);
}

/// Each side has 1000 rows that the other lacks.
fn join(kind: &str) -> String {
    format!(
        "SELECT count_if(a.text = b.text), count_if(b.text IS NULL), count_if(a.text IS NULL), count(*)
         FROM {} a {kind} JOIN {} b ON a.k = b.k",
        scrambled(0),
        scrambled(1000)
    )
}

#[test]
fn an_inner_join_spills() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &LIMIT);
    assert_eq!(client.rows(&join("INNER")), json!([[ROWS - 1000, 0, 0, ROWS - 1000]]));
    assert_spills(&mut client, &join("INNER"));
}

#[test]
fn outer_joins_spill() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &LIMIT);
    assert_eq!(client.rows(&join("LEFT")), json!([[ROWS - 1000, 1000, 0, ROWS]]));
    assert_eq!(client.rows(&join("FULL")), json!([[ROWS - 1000, 1000, 1000, ROWS + 1000]]));
    assert_spills(&mut client, &join("FULL"));
}

#[test]
fn a_join_that_starts_again_on_disk_writes_each_row_once() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &LIMIT);
    client.run(&format!(
        "CREATE TABLE t AS SELECT -1L AS k, true AS same
         UNION ALL SELECT a.k, a.text = b.text FROM {} a JOIN {} b ON a.k = b.k",
        scrambled(0),
        scrambled(1000)
    ));
    let total = (1000..ROWS).sum::<i64>() - 1;
    assert_eq!(client.rows("SELECT count_if(same), sum(k) FROM t"), json!([[ROWS - 999, total]]));
}

#[test]
fn what_cannot_spill_names_the_limit_and_spares_the_session() {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &LIMIT);
    let query = format!("SELECT size(collect_list(text)) FROM {}", scrambled(0));
    let error = client.refuses(&query, "OUT_OF_MEMORY");
    assert!(error["hint"].to_string().contains("--memory-limit"), "{error}");
    assert_eq!(client.rows("SELECT id FROM range(2) ORDER BY -id"), json!([[1], [0]]));
}
