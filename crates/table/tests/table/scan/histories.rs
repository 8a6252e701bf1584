//! Random filters over random files of three schemas: pruning changes no answer.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::fixture::{Table, defaulted, field, struct_of};

const TEXTS: [&str; 6] = ["", "a", "ab", "b", "é", "z%"];

/// Values cluster, so that bounds are tight enough to prune by.
fn rows(random: &mut StdRng, first_id: usize) -> Value {
    let (mut level, nulls) = (random.random_range(-3..3i32), *[0.0, 0.0, 0.3, 1.0].choose(random).unwrap());
    let nans = if random.random_bool(0.3) { 0.2 } else { 0.0 };
    let row = |id| {
        level += i32::from(random.random_bool(0.2));
        let x = match level {
            _ if random.random_bool(nans) => json!("NaN"),
            0 if random.random_bool(0.5) => json!(-0.0),
            _ => json!(f64::from(level)),
        };
        let text = TEXTS[level.rem_euclid(6) as usize];
        let mut or_null = |value| if random.random_bool(nulls) { Value::Null } else { value };
        let inner = json!({"a": or_null(json!(level)), "b": or_null(json!(-level))});
        let (n, flag) = (or_null(json!(level)), or_null(json!(level > 0)));
        json!({"id": id, "n": n, "x": or_null(x), "text": or_null(json!(text)), "s": or_null(inner), "flag": flag})
    };
    (first_id..first_id + 12).map(row).collect()
}

fn filter(random: &mut StdRng, depth: u32) -> String {
    if depth > 0 && random.random_bool(0.6) {
        let (left, right) = (filter(random, depth - 1), filter(random, depth - 1));
        return match random.random_range(0..7) {
            0 => format!("NOT ({left})"),
            1 => format!("({left}) IS NOT TRUE"),
            2 => format!("CASE WHEN flag THEN {left} ELSE {right} END"),
            3 => format!("({left}) OR ({right})"),
            _ => format!("({left}) AND ({right})"),
        };
    }
    let terms = ["n", "x", "text", "struct_field(s, 0)", "struct_field(s, 1)", "CAST(n AS DOUBLE)", "abs(n)"];
    let term = *terms.choose(random).unwrap();
    let mut value = || match (term, random.random_range(0..12)) {
        (_, 0) => "NULL".to_owned(),
        ("text", _) => format!("'{}'", TEXTS.choose(random).unwrap()),
        ("x", 1) => "CAST('NaN' AS DOUBLE)".to_owned(),
        ("x", 2) => "-0.0".to_owned(),
        _ => random.random_range(-3..5).to_string(),
    };
    let values = [value(), value(), value(), value()];
    let not = *["", "NOT"].choose(random).unwrap();
    match random.random_range(0..10) {
        0 => format!("{term} IS {not} NULL"),
        1 => format!("{term} {not} IN ({})", values.join(", ")),
        2 => format!("({term} IS {not} DISTINCT FROM {})", values[0]),
        3 => format!("text {not} LIKE '{}'", ["a%", "_b", "z\\%", "%", "é%"].choose(random).unwrap()),
        4 => format!("{not} flag"),
        _ => format!("{} {} {term}", values[0], ["=", "<>", "<", "<=", ">", ">="].choose(random).unwrap()),
    }
}

#[tokio::test]
async fn pruning_changes_no_answer() {
    let mut pruned = [("files_pruned", 0), ("row_groups_pruned", 0), ("page_rows_pruned", 0)];
    for seed in 0..3 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (id, flag) = (|| field(1, "id", "int"), || defaulted(8, "flag", "boolean", true));
        let narrow = struct_of([field(5, "a", "int")]);
        let wide = || field(4, "s", struct_of([field(5, "a", "long"), defaulted(7, "b", "int", 2)]));
        let text = || defaulted(6, "text", "string", "ab");
        let mut table =
            Table::new([id(), field(2, "n", "int"), field(3, "x", "float"), field(4, "s", narrow)]);
        (table.rows_a_group, table.rows_a_page) = (6, 2);
        for generation in 0..3 {
            match generation {
                1 => table.evolve([id(), text(), field(2, "n", "long"), field(3, "x", "double"), wide()]),
                2 => table.evolve([
                    flag(),
                    wide(),
                    field(3, "x", "double"),
                    field(9, "n", "long"),
                    text(),
                    id(),
                ]),
                _ => {}
            }
            let files =
                [0, 12].map(|first| table.write(&table.batch(&rows(random, generation * 24 + first))));
            table.commit(files.into()).await;
        }
        for _ in 0..25 {
            let answer = table.ids(&filter(random, 2)).await;
            pruned.iter_mut().for_each(|(metric, total)| *total += answer.metric(metric));
        }
    }
    assert!(pruned.iter().all(|(_, total)| *total > 5), "{pruned:?}");
}
