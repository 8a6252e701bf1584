//! Batches drift at random, and every value can be read back: from its column, or from the rescued one.
//!
//! `LOAD_SEEDS=100..200` tries other seeds.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use serde_json::Value;

use super::MERGE_SCHEMA;
use crate::lake::Lake;

/// `s.x` and `s.y` are fields of a struct, which CSV files don't have.
const COLUMNS: [&str; 8] = ["small", "price", "day", "text", "a", "b", "s.x", "s.y"];
const KINDS: [Kind; 9] = [
    Kind::Int,
    Kind::Long,
    Kind::Huge,
    Kind::Cents,
    Kind::Fine,
    Kind::Padded,
    Kind::Word,
    Kind::Date,
    Kind::Flag,
];
const TABLES: [&str; 3] = [
    "",
    "(row INT, small INT, price DECIMAL(4, 2), day DATE, text STRING, s STRUCT<x: INT>)",
    "(row BIGINT NOT NULL, price DOUBLE, a BOOLEAN) TBLPROPERTIES ('format-version' = '2')",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Int,
    Long,
    /// More digits than a double keeps.
    Huge,
    Cents,
    Fine,
    /// With a leading zero.
    Padded,
    Word,
    Date,
    Flag,
}

#[derive(Debug)]
struct Cell {
    kind: Kind,
    text: Option<String>,
}

impl Cell {
    fn random(kind: Kind, random: &mut StdRng) -> Self {
        let text = match kind {
            Kind::Int => random.random_range(-999..-1).to_string(),
            Kind::Long => random.random_range(1_i64 << 32..1 << 50).to_string(),
            Kind::Huge => (random.random_range(10_u128.pow(24)..10_u128.pow(25)) | 1).to_string(),
            Kind::Cents => format!("{}.{:02}", random.random_range(0..900), random.random_range(1..100)),
            Kind::Fine => format!("0.{}", random.random_range(10_u64.pow(18)..10_u64.pow(19)) | 1),
            Kind::Padded => format!("0{}", random.random_range(1000..9999)),
            Kind::Word => ["lots", "é, \"q\"", "two\nlines"].choose(random).unwrap().to_string(),
            Kind::Date => format!("2025-{:02}-{:02}", random.random_range(1..13), random.random_range(1..29)),
            Kind::Flag => random.random_bool(0.5).to_string(),
        };
        Self { kind, text: random.random_bool(0.85).then_some(text) }
    }

    fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Padded | Kind::Word | Kind::Date)
    }

    fn json(&self) -> String {
        match &self.text {
            Some(text) if !self.is_text() => text.clone(),
            text => serde_json::to_string(text).unwrap(),
        }
    }

    fn csv(&self) -> String {
        let text = self.text.clone().unwrap_or_default();
        if text.contains([',', '\n']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
    }

    fn sql(&self) -> String {
        let ty = match self.kind {
            Kind::Int => "INT",
            Kind::Long => "BIGINT",
            Kind::Huge => "DECIMAL(25, 0)",
            Kind::Cents => "DECIMAL(5, 2)",
            Kind::Fine => "DECIMAL(19, 19)",
            Kind::Padded | Kind::Word => "STRING",
            Kind::Date => "DATE",
            Kind::Flag => "BOOLEAN",
        };
        format!(
            "CAST({} AS {ty})",
            self.text.as_deref().map_or("NULL".into(), nunatak_dialect::names::string_literal)
        )
    }
}

type Row = Vec<(&'static str, Cell)>;

/// The row as an object, given how to spell a value and an object.
fn nested(
    row: &Row,
    value: fn(&Cell) -> String,
    object: fn(Vec<(String, String)>) -> String,
) -> Vec<(String, String)> {
    let inner =
        row.iter().filter_map(|(name, cell)| Some((name.strip_prefix("s.")?.to_owned(), value(cell))));
    let inner: Vec<_> = inner.collect();
    let outer = row
        .iter()
        .filter(|(name, _)| !name.contains('.'))
        .map(|(name, cell)| (name.to_string(), value(cell)));
    outer.chain((!inner.is_empty()).then(|| ("s".to_owned(), object(inner)))).collect()
}

fn listed(members: Vec<(String, String)>, member: fn((String, String)) -> String) -> String {
    members.into_iter().map(member).collect::<Vec<_>>().join(", ")
}

fn json_object(members: Vec<(String, String)>) -> String {
    format!("{{{}}}", listed(members, |(name, value)| format!("\"{name}\": {value}")))
}

fn write_file(lake: &Lake, name: &str, format: &str, rows: &[Row], shouts: bool) {
    let spelled = |name: &str| if shouts { format!(" {} ", name.to_uppercase()) } else { name.to_owned() };
    let respelled = |members: Vec<(String, String)>| {
        members.into_iter().map(|(name, value)| (spelled(&name), value)).collect()
    };
    match format {
        "CSV" => {
            let header = rows[0].iter().map(|(name, _)| spelled(name)).collect::<Vec<_>>().join(",");
            let lines = rows
                .iter()
                .map(|row| row.iter().map(|(_, cell)| cell.csv()).collect::<Vec<_>>().join(",") + "\n");
            lake.put(name, format!("{header}\n{}", lines.collect::<String>()));
        }
        "JSON" => {
            let line = |row| json_object(respelled(nested(row, Cell::json, json_object))) + "\n";
            lake.put(name, rows.iter().map(line).collect::<String>());
        }
        _ => {
            let object = |members| {
                format!("struct({})", listed(members, |(name, value)| format!("{value} AS `{name}`")))
            };
            let values: Vec<_> =
                rows.iter().map(|row| object(respelled(nested(row, Cell::sql, object)))).collect();
            lake.run(&format!(
                "COPY (SELECT inline(array({}))) TO '{}/{name}'",
                values.join(", "),
                lake.path().display()
            ));
        }
    }
}

fn random_rows(random: &mut StdRng, format: &str, usual: &mut [Kind], first: usize) -> Vec<Row> {
    let mut columns = Vec::new();
    for (name, kind) in COLUMNS.into_iter().zip(usual) {
        if random.random_bool(0.25) {
            *kind = *KINDS.choose(random).unwrap();
        }
        if random.random_bool(0.7) && !(format == "CSV" && name.contains('.')) {
            columns.push((name, *kind));
        }
    }
    columns.shuffle(random);
    let row = |number: usize| {
        let cells = columns.iter().map(|&(name, kind)| {
            let is_odd = format != "PARQUET" && random.random_bool(0.1);
            let kind = if is_odd { *KINDS.choose(random).unwrap() } else { kind };
            (name, Cell::random(kind, random))
        });
        cells.chain([("row", Cell { kind: Kind::Int, text: Some(number.to_string()) })]).collect()
    };
    (first..first + 4).map(row).collect()
}

/// The text of the member at a dotted path of a JSON object, with every digit that it has.
fn member(json: &str, path: &str) -> Option<String> {
    let members: std::collections::HashMap<String, &serde_json::value::RawValue> =
        serde_json::from_str(json).ok()?;
    let named = |name: &str| {
        members.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, raw)| raw.get())
    };
    match (named(path), path.split_once('.')) {
        (Some("null"), _) | (None, None) => None,
        (Some(raw), _) => Some(serde_json::from_str(raw).unwrap_or_else(|_| raw.to_owned())),
        (None, Some((first, rest))) => member(named(first)?, rest),
    }
}

/// A number column that the table had first leads, so there `0123` is 123. Otherwise only trailing zeros may differ.
fn is_same(read: &str, written: &Cell, is_declared: bool) -> bool {
    let plain = |text: &str| {
        let text = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text };
        (if is_declared { text.trim_start_matches('0') } else { text }).to_owned()
    };
    written
        .text
        .as_deref()
        .is_some_and(|text| read == text || (written.kind != Kind::Word && plain(read) == plain(text)))
}

#[test]
fn every_value_of_drifting_batches_can_be_read_back() {
    let (mut in_columns, mut rescued) = (0, 0);
    for seed in crate::seeds("LOAD_SEEDS", 0..12) {
        let (mut random, columns) = (StdRng::seed_from_u64(seed), TABLES[seed as usize % TABLES.len()]);
        let lake = Lake::with(&[&format!("CREATE TABLE t {columns}")]);
        let mut usual =
            [Kind::Int, Kind::Cents, Kind::Date, Kind::Word, Kind::Flag, Kind::Padded, Kind::Int, Kind::Huge];
        let (mut written, mut typed) = (Vec::new(), Vec::new());
        for batch in 0..5 {
            let format = *["CSV", "JSON", "PARQUET"].choose(&mut random).unwrap();
            let known = lake.columns("TABLE t").to_lowercase();
            for file in 0..random.random_range(1..=2) {
                let rows = random_rows(&mut random, format, &mut usual, written.len());
                write_file(
                    &lake,
                    &format!("in/{batch}-{file}.{format}"),
                    format,
                    &rows,
                    random.random_bool(0.3),
                );
                typed.extend(rows.iter().map(|_| (known.clone(), format)));
                written.extend(rows);
            }
            let merges = if random.random_bool(0.7) { MERGE_SCHEMA } else { "" };
            let options =
                format!("PATTERN = '*.{format}' FORMAT_OPTIONS ('rescuedDataColumn' = 'rescued') {merges}");
            lake.run(&lake.load_sql(format, &options));
        }

        let answer = lake.answer("SELECT * FROM t ORDER BY row").unwrap();
        let (names, rows) = (answer["columns"].as_array().unwrap(), answer["rows"].as_array().unwrap());
        assert_eq!(rows.len(), written.len(), "seed {seed}");
        for ((stored, row), (known, format)) in rows.iter().zip(&written).zip(&typed) {
            let names = names.iter().map(|column| column["name"].as_str().unwrap().to_owned());
            let stored =
                Value::Object(names.zip(stored.as_array().unwrap().iter().cloned()).collect()).to_string();
            let kept = member(&stored, "rescued").unwrap_or_default();
            for name in COLUMNS {
                let (own, kept) = (member(&stored, name), member(&kept, name));
                let context = format!("seed {seed}, {name} of {row:?} in {format}: {stored}");
                let Some((_, cell)) = row.iter().find(|(given, cell)| *given == name && cell.text.is_some())
                else {
                    assert_eq!((own, kept), (None, None), "{context}");
                    continue;
                };
                let is_declared = match name.strip_prefix("s.") {
                    Some(field) => known.contains(&format!("{field}:")),
                    None => known.split(", ").any(|column| column.split(' ').next() == Some(name)),
                };
                match own {
                    // A column that was made a DOUBLE takes the nearest one.
                    Some(own) if name == "price" && columns.contains("price DOUBLE") => {
                        assert_eq!(
                            Some(own.parse::<f64>()),
                            cell.text.as_deref().map(str::parse),
                            "{context}"
                        );
                    }
                    Some(own) => {
                        assert!(is_same(own.trim_end_matches(" 00:00:00"), cell, is_declared), "{context}")
                    }
                    None => assert!(kept.is_some_and(|kept| is_same(&kept, cell, false)), "{context}"),
                }
                *(if member(&stored, name).is_some() { &mut in_columns } else { &mut rescued }) += 1;
            }
        }
    }
    assert!(in_columns > rescued && rescued > 0, "{in_columns} values in columns, {rescued} rescued");
}
