//! Recorded cases, and what it means to agree with one. `tests/cases/replay.py` holds the same rules.

use std::path::{Path, PathBuf};

use datafusion::arrow::array::RecordBatch;
use nunatak_dialect::{Error, Field, Zone, write_json};
use serde_json::{Value, json};

pub fn cases_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cases")
}

pub fn read_cases(file: &Path) -> Vec<Value> {
    std::fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A result in the form of `nunatak sql --format json`.
pub fn answer_json(columns: &[Field], batches: &[RecordBatch], zone: &Zone) -> Result<Value, Error> {
    let mut rows = Vec::new();
    for batch in batches {
        for row in 0..batch.num_rows() {
            let mut values = Vec::new();
            for (array, column) in batch.columns().iter().zip(columns) {
                let mut text = Vec::new();
                write_json(&mut text, array, row, &column.ty, zone)?;
                values.push(serde_json::from_slice::<Value>(&text).unwrap());
            }
            rows.push(values);
        }
    }
    let columns: Vec<_> =
        columns.iter().map(|column| json!({"name": column.name, "type": column.ty.to_string()})).collect();
    Ok(json!({"columns": columns, "rows": rows}))
}

/// How an answer differs from a recorded step, if it does.
pub fn difference(step: &Value, answer: &Result<Value, Error>) -> Option<String> {
    let sql = step["sql"].as_str().unwrap();
    let detail = match (step["error"].as_str(), answer) {
        (Some("*"), Err(error)) if error.class().name() != "INTERNAL_ERROR" => return None,
        (Some(wanted), Err(error)) if wanted.split('.').next() == Some(error.class().condition()) => {
            return None;
        }
        (wanted, Err(error)) => format!("want {}\n  got  {error}", wanted.unwrap_or("no error")),
        (Some(wanted), Ok(answer)) => format!("want {wanted}\n  got  {answer}"),
        (None, Ok(_)) if step.get("columns").is_none() => return None,
        (None, Ok(answer)) if step["columns"] != answer["columns"] => {
            unequal_items(&step["columns"], &answer["columns"])
        }
        (None, Ok(answer)) if same_rows(&step["rows"], &answer["rows"], is_ordered(sql)) => return None,
        (None, Ok(answer)) => unequal_items(&step["rows"], &answer["rows"]),
    };
    Some(format!("{sql}\n  {detail}"))
}

fn unequal_items(want: &Value, got: &Value) -> String {
    match (want.as_array(), got.as_array()) {
        (Some(want), Some(got)) if want.len() == got.len() => {
            let unequal = want.iter().zip(got).enumerate().filter(|(_, (want, got))| !same(want, got));
            unequal
                .take(8)
                .map(|(n, (want, got))| format!("[{n}] {}", unequal_items(want, got)))
                .collect::<Vec<_>>()
                .join("\n  ")
        }
        _ => format!("want {want} got {got}"),
    }
}

fn same_rows(want: &Value, got: &Value, ordered: bool) -> bool {
    if ordered {
        return same(want, got);
    }
    let mut left: Vec<_> = got.as_array().unwrap().iter().collect();
    let take =
        |row| left.iter().position(|other| same(row, other)).map(|found| left.swap_remove(found)).is_some();
    want.as_array().unwrap().iter().all(take) && left.is_empty()
}

/// Equality, but for the last bits of a floating-point number.
fn same(want: &Value, got: &Value) -> bool {
    match (want, got) {
        (Value::Number(want), Value::Number(got)) if want.is_f64() => {
            let (want, got) = (want.as_f64().unwrap(), got.as_f64().unwrap());
            (want - got).abs() <= 1e-12 * want.abs().max(got.abs())
        }
        (Value::Array(want), Value::Array(got)) => {
            want.len() == got.len() && want.iter().zip(got).all(|(want, got)| same(want, got))
        }
        (Value::Object(want), Value::Object(got)) => {
            want.len() == got.len()
                && want.iter().zip(got).all(|(want, got)| want.0 == got.0 && same(want.1, got.1))
        }
        _ => want == got,
    }
}

/// Whether the outermost query has an `ORDER BY`.
fn is_ordered(sql: &str) -> bool {
    let mut depth = 0;
    let outside = sql.chars().filter(|c| {
        depth += i32::from(*c == '(') - i32::from(*c == ')');
        depth == 0
    });
    outside
        .collect::<String>()
        .to_uppercase()
        .split_whitespace()
        .collect::<Vec<_>>()
        .windows(2)
        .any(|words| words == ["ORDER", "BY"])
}
