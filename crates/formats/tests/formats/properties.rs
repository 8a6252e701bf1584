//! Seeded random files. Every load also checks that a sample and a full survey end the same.

use nunatak_schema::{NewColumn, Type};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use crate::support::{Load, csv, json, stored_forms};

/// Values that sit on the edges between types and styles, in families that mostly go together.
#[rustfmt::skip]
const EDGES: [&[&str]; 5] = [
    &["1", "-7", "0", "012", "3000000000", "99999999999999999999", "1,234", "1.234", "1 234", "+5", "1e3"],
    &["1.5", "2", "2,5", "1.234", "1,234", "0.1234567", "1.0", "1e-300", "NaN", "0.12345678901234567", "1.234.567"],
    &["2025-01-02", "03/04/2025", "25/04/2025", "04/25/2025", "03.04.2025", "2025-01-02 10:00", "2025-01-02T10:00Z",
      "2025-01-02 10:00:00.123456789", "9999-01-01", "20250102"],
    &["true", "false", "no", "YES", "1", " "],
    &["x", "", "{}", "[]", "[1]", "{\"p\":1}", "{\"p\":null}", "{\"q\":[2.5]}", "null"],
];

fn pick<T: Clone>(random: &mut StdRng, choices: &[T]) -> T {
    choices.choose(random).unwrap().clone()
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// A row as it should read, and as a file in Europe or elsewhere spells it.
fn random_row(random: &mut StdRng, is_european: bool) -> ([String; 4], [String; 4]) {
    let id = (random.random::<i64>() >> random.random_range(0..64)).to_string();
    let length = pick(random, &[1, 3, 20, 90]);
    let text: String = (0..length)
        .map(|_| {
            pick(random, &["a", "b", "é.", "€ ", " ", ",", ";", "\t", "|", "\"", "\n", "\r\n", "\\", "}"])
        })
        .collect();
    let (thousands, units, cents) =
        (random.random_range(1..999), random.random_range(0..1000), random.random_range(0..100));
    let (group, mark) =
        if is_european { (pick(random, &["", ".", " "]), ",") } else { (pick(random, &["", ","]), ".") };
    let (year, month, day) =
        (random.random_range(1900..2100), random.random_range(1..=12), random.random_range(13..=28));
    let date = if is_european { format!("{day}.{month}.{year}") } else { format!("{month}/{day}/{year}") };
    let mut clean = [
        id.clone(),
        text.clone(),
        format!("{thousands}{units:03}.{cents:02}"),
        format!("{year}-{month:02}-{day}"),
    ];
    let mut spelled = [id, text, format!("{thousands}{group}{units:03}{mark}{cents:02}"), date];
    for column in (1..4).filter(|_| random.random_bool(0.1)) {
        (clean[column], spelled[column]) = ("∅".into(), String::new());
    }
    (clean, spelled)
}

#[test]
fn random_tables_in_random_forms_read_back() {
    for seed in 0..150 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (is_european, is_json) = (random.random(), random.random_bool(0.3));
        let (clean, spelled): (Vec<_>, Vec<_>) =
            (0..random.random_range(1..25)).map(|_| random_row(random, is_european)).unzip();
        let names = ["id", "Text", "AMOUNT", "day"].map(String::from);
        let mut order = [0, 1, 2, 3];
        order.shuffle(random);
        let line_end = pick(random, &["\n", "\r\n", "\r", "\n\n"]);
        let text = if is_json {
            let record = |row: &[String; 4]| {
                let members = order.iter().filter(|column| !row[**column].is_empty());
                let record: serde_json::Value =
                    members.map(|column| (names[*column].clone(), row[*column].clone())).collect();
                if is_european { format!("{record:#}") } else { record.to_string() }
            };
            let records: Vec<_> = spelled.iter().map(record).collect();
            if random.random() { records.join(line_end) } else { format!("[{}]", records.join(",")) }
        } else {
            let (separator, quotes_all) = (pick(random, &[",", ";", "\t", "|"]), random.random_bool(0.2));
            let field = |text: &String| {
                if quotes_all || text.contains(separator) || text.contains(['"', '\r', '\n']) {
                    quoted(text)
                } else {
                    text.clone()
                }
            };
            let line_end = pick(random, &["", separator]).to_owned() + line_end;
            let lines = [&names]
                .into_iter()
                .chain(&spelled)
                .map(|row| order.map(|column| field(&row[column])).join(separator) + &line_end);
            pick(random, &["", "Export of today\n", "Export\n\n"]).to_owned() + &lines.collect::<String>()
        };
        let load = if is_json { json() } else { csv() };
        let load = load
            .column("id", Type::INT)
            .column("text", Type::STRING)
            .column("amount", Type::decimal(6, 2))
            .column("day", Type::DATE);
        let file = pick(random, &stored_forms(&text));
        let loaded = load
            .files(&[&file], random.random_range(1..400))
            .unwrap_or_else(|error| panic!("{seed}: {error}"));
        assert_eq!(loaded.rows, clean.iter().map(|row| row.join("|")).collect::<Vec<_>>(), "{seed}");
    }
}

/// A load, and files whose columns change now and then.
fn drifting_files(random: &mut StdRng) -> (Load, Vec<Vec<u8>>) {
    let is_json = random.random();
    let mut load = if is_json { json() } else { csv() };
    let families = [(); 3].map(|()| random.random_range(0..EDGES.len()));
    let nested = Type::structure([NewColumn::optional("p", Type::INT)]);
    let types = [
        [Type::INT, Type::LONG, Type::FLOAT],
        [Type::decimal(4, 3), Type::FLOAT, Type::DOUBLE],
        [Type::DATE, Type::TIMESTAMP, Type::TIMESTAMPTZ],
        [Type::BOOLEAN, Type::STRING, Type::INT],
        [nested, Type::list(Type::INT), Type::map(Type::STRING, Type::INT)],
    ];
    for (name, family) in ["a", "b", "c"].into_iter().zip(families) {
        if random.random_bool(0.4) {
            load = load.column(name, pick(random, &types[family]));
        }
    }
    load = if random.random_bool(0.7) { load.rescuing() } else { load };
    load = if random.random_bool(0.2) { load.fixed() } else { load };
    let file = |random: &mut StdRng| {
        let usual = families.map(|family| pick(random, EDGES[family]));
        let separator = pick(random, &[",", ";"]);
        let mut text = if is_json { String::new() } else { ["a", "b", "c\n"].join(separator) };
        for _ in 0..random.random_range(1..8) {
            let values = [0, 1, 2].map(|column| match random.random_range(0..30) {
                0 => pick(random, &EDGES.concat()),
                1..4 => pick(random, EDGES[families[column]]),
                _ => usual[column],
            });
            text += &if is_json {
                let member =
                    |(name, value): (&str, &str)| match serde_json::from_str::<serde_json::Value>(value) {
                        Ok(_) => format!("\"{name}\":{value}"),
                        Err(_) => format!("\"{name}\":\"{value}\""),
                    };
                let members =
                    ["a", "b", "c"].into_iter().zip(values).filter(|_| random.random_bool(0.9)).map(member);
                format!("{{{}}}\n", members.collect::<Vec<_>>().join(","))
            } else {
                values.map(quoted).join(separator) + "\n"
            };
        }
        text.into_bytes()
    };
    (load, (0..random.random_range(1..3)).map(|_| file(random)).collect())
}

#[test]
fn a_sample_ends_as_the_full_survey_does() {
    let mut loads = 0;
    for seed in 0..600 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (load, files) = drifting_files(random);
        let files: Vec<_> = files.iter().map(Vec::as_slice).collect();
        loads += usize::from(load.files(&files, random.random_range(1..90)).is_ok());
    }
    assert!(loads > 300, "only {loads} loads ended well");
}

#[test]
fn mutated_bytes_load_or_are_refused() {
    let mut refusals = 0;
    for seed in 0..600 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (load, mut files) = drifting_files(random);
        let mut file = files.remove(0);
        if random.random_bool(0.2) {
            file = pick(random, &stored_forms(&String::from_utf8(file).unwrap()));
        }
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..=file.len());
            let end = (at + random.random_range(0..3)).min(file.len());
            let noise = [random.random::<u8>()];
            let pieces: [&[u8]; 14] = [
                b"\"",
                b"\\",
                b",",
                b";",
                b"\r",
                b"\n",
                b"{",
                b"}",
                b"[",
                b"]",
                b" ",
                "é".as_bytes(),
                b"",
                &noise,
            ];
            file.splice(at..end, pick(random, &pieces).iter().copied());
        }
        refusals += usize::from(load.files(&[&file], random.random_range(1..90)).is_err());
    }
    assert!((150..575).contains(&refusals), "{refusals} files were refused");
}
