//! Joins give the same rows in whatever order they run, and whatever their filters let a scan skip.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::lake::Lake;

const SIZES: [usize; 6] = [4, 7, 10, 15, 25, 60];

/// A row's number, and two keys.
type Row = [Option<i64>; 3];
const COLUMNS: [&str; 3] = ["id", "a", "b"];

/// A column of the table at some place in `FROM`.
#[derive(Clone, Copy)]
struct Place(usize, usize);

enum Condition {
    Equal(Place, Place),
    NullSafeEqual(Place, Place),
    Less(Place, Place),
    Below(Place, i64),
    /// Whether the value is among the `a` of a table's rows, or is not.
    Listed(Place, usize, bool),
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "x{}.{}", self.0, COLUMNS[self.1])
    }
}

impl Condition {
    fn sql(&self) -> String {
        match self {
            Self::Equal(a, b) => format!("{a} = {b}"),
            Self::NullSafeEqual(a, b) => format!("{a} <=> {b}"),
            Self::Less(a, b) => format!("{a} < {b}"),
            Self::Below(a, limit) => format!("{a} < {limit}"),
            Self::Listed(a, table, true) => format!("{a} IN (SELECT a FROM t{table})"),
            Self::Listed(a, table, false) => format!("NOT EXISTS (SELECT 1 FROM t{table} o WHERE o.a = {a})"),
        }
    }

    fn holds(&self, rows: &[Row], tables: &[Vec<Row>]) -> bool {
        let of = |place: &Place| rows[place.0][place.1];
        match self {
            Self::Equal(a, b) => of(a).is_some() && of(a) == of(b),
            Self::NullSafeEqual(a, b) => of(a) == of(b),
            Self::Less(a, b) => of(a).is_some() && of(a) < of(b),
            Self::Below(a, limit) => of(a).is_some_and(|value| value < *limit),
            Self::Listed(a, table, wanted) => {
                tables[*table].iter().any(|row| row[1].is_some() && row[1] == of(a)) == *wanted
            }
        }
    }
}

fn create(lake: &Lake, rng: &mut StdRng, table: usize) -> Vec<Row> {
    let key = |rng: &mut StdRng, values| rng.random_bool(0.9).then(|| rng.random_range(0..values));
    let rows: Vec<Row> = (0..SIZES[table]).map(|id| [Some(id as i64), key(rng, 6), key(rng, 12)]).collect();
    let values: Vec<_> =
        rows.iter().map(|row| json!(row).to_string().replace('[', "(").replace(']', ")")).collect();
    let integer = ["INT", "BIGINT"][table % 2];
    lake.run(&format!("CREATE TABLE t{table} (id INT, a {integer}, b INT) TBLPROPERTIES ('write.parquet.row-group-limit' = '20')"));
    lake.run(&format!("INSERT INTO t{table} VALUES {}", values.join(", ")));
    rows
}

/// The conditions that come with the table at `place`, which tie it to an earlier one.
fn conditions(rng: &mut StdRng, place: usize) -> Vec<Condition> {
    let ours = |rng: &mut StdRng| Place(place, rng.random_range(0..3));
    let earlier = |rng: &mut StdRng| Place(rng.random_range(0..place.max(1)), rng.random_range(0..3));
    let extra = match rng.random_range(0..9) {
        0 if place > 0 => Some(Condition::Equal(ours(rng), earlier(rng))),
        1 if place > 0 => Some(Condition::Less(earlier(rng), ours(rng))),
        2 => Some(Condition::Below(ours(rng), 4)),
        3 | 4 => Some(Condition::Listed(ours(rng), rng.random_range(1..5), rng.random_bool(0.7))),
        _ => None,
    };
    let tie = if rng.random_bool(0.15) { Condition::NullSafeEqual } else { Condition::Equal };
    (place > 0).then(|| tie(earlier(rng), ours(rng))).into_iter().chain(extra).collect()
}

#[test]
fn random_joins_agree_with_nested_loops() {
    let (lake, rng) = (Lake::new(), &mut StdRng::seed_from_u64(1));
    let tables: Vec<_> = (0..SIZES.len()).map(|table| create(&lake, rng, table)).collect();
    let mut with_rows = 0;
    for seed in crate::seeds("JOIN_SEEDS", 0..80) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (mut from, mut filters, mut joined) = (Vec::new(), Vec::new(), vec![Vec::new()]);
        for place in 0..*[2, 3, 4, 5].choose(rng).unwrap() {
            let (table, conditions) = (rng.random_range(0..tables.len()), conditions(rng, place));
            from.push(format!("t{table} x{place}"));
            filters.extend(conditions.iter().map(Condition::sql));
            let longer = joined
                .iter()
                .flat_map(|rows| tables[table].iter().map(move |row| [&rows[..], &[*row]].concat()));
            joined = longer.filter(|rows| conditions.iter().all(|it| it.holds(rows, &tables))).collect();
        }
        let last = from.len() - 1;
        let sql = format!(
            "SELECT count(*), sum(x0.id * x{last}.id) FROM {} WHERE {}",
            from.join(", "),
            filters.join(" AND ")
        );
        let sum = joined.iter().map(|rows| rows[0][0].unwrap() * rows[last][0].unwrap()).reduce(|a, b| a + b);
        assert_eq!(lake.rows(&sql), json!([[joined.len(), sum]]), "seed {seed}: {sql}");
        with_rows += usize::from(sum.is_some());
    }
    assert!(with_rows > 20, "only {with_rows} joins had rows");
}

#[test]
fn the_most_selective_join_runs_first_and_narrows_the_scan() {
    let numbers = |count: usize| format!("FROM (SELECT explode(sequence(0, {count} - 1)) AS id)");
    let lake = Lake::with(&[
        &format!("CREATE TABLE sales AS SELECT id % 100 AS shop, id % 50 AS item {}", numbers(900)),
        &format!("CREATE TABLE shops AS SELECT id {}", numbers(100)),
        &format!("CREATE TABLE items AS SELECT id, 'n' || id AS name {}", numbers(50)),
    ]);
    let query = "SELECT count(*) FROM sales JOIN shops ON shop = shops.id JOIN items ON item = items.id WHERE name = 'n7'";
    assert_eq!(lake.value(query), 18);
    let plan = lake.value(&format!("EXPLAIN ANALYZE {query}"));
    let steps = plan
        .as_str()
        .unwrap()
        .lines()
        .filter(|line| line.contains("HashJoinExec") || line.contains("[shop, item]"));
    assert_eq!(steps.map(|line| line.contains("output_rows=18,")).collect::<Vec<_>>(), [true; 3], "{plan}");
}

#[test]
fn a_join_on_doubles_matches_both_zeros() {
    let lake = Lake::with(&[
        "CREATE TABLE few AS SELECT 0D AS x",
        "CREATE TABLE many AS SELECT * FROM VALUES (-0D), (0D), (1D), (double('NaN')) AS v(x)",
    ]);
    assert_eq!(lake.value("SELECT count(*) FROM few JOIN many USING (x)"), 2);
}

#[test]
fn a_joins_filter_reaches_its_own_column_among_those_of_one_name() {
    let lake = Lake::with(&[
        "CREATE TABLE u AS SELECT 1 AS id, 0 AS k",
        "CREATE TABLE v AS SELECT * FROM VALUES (7, 0), (8, 0), (9, 0), (1, 1), (2, 2), (3, 3) AS t(id, k)",
        "CREATE TABLE y AS SELECT * FROM VALUES (7), (8), (9) AS t(id)",
    ]);
    for query in [
        "SELECT count(u.id + v.id) FROM u JOIN v ON u.k = v.k JOIN y ON y.id = v.id",
        "SELECT count(u.id + v.id) FROM u JOIN v ON u.k = v.k WHERE v.id IN (SELECT id FROM y)",
        "WITH c AS (SELECT u.id AS a, v.id AS b FROM u JOIN v USING (k))
         SELECT count(p.a + q.b) FROM c p JOIN c q ON p.a = q.a JOIN y ON y.id = q.b WHERE p.b = 7",
    ] {
        assert_eq!(lake.value(query), 3, "{query}");
    }
}

#[test]
fn two_keys_may_cast_the_same_column() {
    let lake = Lake::with(&["CREATE TABLE p AS SELECT 1D AS f, 2D AS g, 1L AS j"]);
    assert_eq!(lake.value("SELECT count(*) FROM p x JOIN p y ON x.f = y.j AND x.g - 1 = y.j"), 1);
}
