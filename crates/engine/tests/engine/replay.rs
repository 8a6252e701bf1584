//! Replays the recorded cases that need a catalog. `CASES=types/binding` picks cases by the start of their id.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::lake::Lake;
use crate::recorded::{cases_folder, difference, read_cases};

/// The cases of one file whose ids start alike.
fn part((file, prefix): (&str, &str)) -> Vec<Value> {
    let cases = read_cases(&cases_folder().join(format!("{file}.jsonl")));
    cases.into_iter().filter(|case| id(case).starts_with(prefix)).collect()
}

fn id(case: &Value) -> &str {
    case["id"].as_str().unwrap()
}

/// Each case that can't be met, with the reason.
fn known_differences() -> BTreeMap<String, String> {
    let text = std::fs::read_to_string(cases_folder().join("known-differences.txt")).unwrap();
    let entry = |line: &str| {
        let (id, reason) =
            line.split_once(' ').unwrap_or_else(|| panic!("{line} is listed without a reason"));
        (id.to_owned(), reason.trim().to_owned())
    };
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).map(entry).collect()
}

fn differences(case: &Value) -> Vec<String> {
    let lake = Lake::new();
    let steps = case["steps"].as_array().unwrap().iter();
    steps.filter_map(|step| difference(step, &lake.answer(step["sql"].as_str().unwrap()))).collect()
}

fn replay(cases: &[Value]) {
    let (known, wanted) = (known_differences(), std::env::var("CASES").unwrap_or_default());
    assert!(!cases.is_empty(), "this part has no case");
    let mut failures = Vec::new();
    for case in cases.iter().filter(|case| id(case).starts_with(&wanted)) {
        let (id, differences) = (id(case), differences(case));
        if !known.contains_key(id) {
            failures.extend(differences.iter().map(|text| format!("{id}: {text}")));
        } else if differences.is_empty() {
            failures.push(format!("{id} passes: remove it from known-differences.txt"));
        }
    }
    assert!(failures.is_empty(), "{}\n\n{} steps differ", failures.join("\n"), failures.len());
}

macro_rules! parts {
    ($($test:ident: $part:expr,)*) => {
        const PARTS: &[(&str, &str)] = &[$($part),*];
        $(
            #[test]
            fn $test() {
                replay(&part($part));
            }
        )*
    };
}

parts! {
    beyond_spark: ("views-beyond-spark", ""),
    dialect: ("dialect", ""),
    drift: ("drift", ""),
    views_chain: ("views", "chain/"),
    views_config: ("views", "config/"),
    views_nested: ("views", "nested/"),
    views_persist: ("views", "persist/"),
    views_random: ("views", "random/"),
    views_shape: ("views", "shape/"),
    views_types: ("views", "types/"),
}

#[test]
fn every_case_is_replayed_and_every_known_difference_is_a_case() {
    let replayed: Vec<_> = PARTS.iter().copied().flat_map(part).collect();
    let is_replayed = |wanted: &str| replayed.iter().any(|case| id(case) == wanted);
    for case in part(("views", "")) {
        assert!(is_replayed(id(&case)), "no test replays {}", id(&case));
    }
    for listed in known_differences().keys() {
        assert!(is_replayed(listed), "{listed} is no case");
    }
}
