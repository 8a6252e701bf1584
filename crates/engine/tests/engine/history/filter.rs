//! Random conditions, as SQL and as a function of the model's rows.

use std::cmp::Ordering;

use rand::prelude::*;

use super::generate::path_where;
use super::model::{KEY, Model, Value};

type Comparison = (&'static str, fn(Ordering) -> bool);
/// `None` is SQL's unknown.
type Test = Box<dyn Fn(&Value) -> Option<bool>>;

const COMPARISONS: [Comparison; 6] = [
    ("=", Ordering::is_eq),
    ("<>", Ordering::is_ne),
    ("<", Ordering::is_lt),
    ("<=", Ordering::is_le),
    (">", Ordering::is_gt),
    (">=", Ordering::is_ge),
];

pub struct Filter {
    pub sql: String,
    test: Test,
}

impl Filter {
    fn new(sql: String, test: impl Fn(&Value) -> Option<bool> + 'static) -> Self {
        Self { sql, test: Box::new(test) }
    }

    pub fn keeps(&self, row: &Value) -> bool {
        (self.test)(row) == Some(true)
    }

    pub fn random(model: &Model, random: &mut StdRng) -> Self {
        match random.random_range(0..10) {
            0 => {
                let Self { sql, test } = Self::random(model, random);
                Self::new(format!("NOT ({sql})"), move |row| test(row).map(|holds| !holds))
            }
            choice @ 1..=3 => {
                let (left, right) = (Self::random(model, random), Self::on_one_field(model, random));
                let (word, decisive) = if choice == 1 { ("AND", false) } else { ("OR", true) };
                Self::new(format!("({} {word} {})", left.sql, right.sql), move |row| {
                    let sides = [(left.test)(row), (right.test)(row)];
                    if sides.contains(&Some(decisive)) { Some(decisive) } else { sides[0].and(sides[1]) }
                })
            }
            _ => Self::on_one_field(model, random),
        }
    }

    fn on_one_field(model: &Model, random: &mut StdRng) -> Self {
        let (operator, holds) = *COMPARISONS.choose(random).unwrap();
        let of_any_type = random.random_bool(0.15);
        let Some(path) = path_where(model, random, |path| of_any_type || path.scalar().is_some()) else {
            let key = i64::from(random.random_range(0..=model.counter));
            return Self::new(format!("key {operator} {key}"), move |row| {
                Some(holds(row.child(KEY).scalar()?.cmp(&key)))
            });
        };
        let name = path.expression();
        let Some(scalar) = path.scalar().filter(|_| !of_any_type) else {
            let (words, wanted) = *[("IS NULL", true), ("IS NOT NULL", false)].choose(random).unwrap();
            return Self::new(format!("{name} {words}"), move |row| {
                Some((*path.read(row) == Value::Null) == wanted)
            });
        };
        // A literal of a wider type puts a cast around the column.
        let scalar = scalar.widened().filter(|_| random.random_bool(0.2)).unwrap_or(scalar);
        let (one, other) = (scalar.value(random), scalar.value(random));
        let (first, second) = (scalar.literal(one), scalar.literal(other));
        let read = move |row: &Value| path.read(row).scalar();
        match random.random_range(0..8) {
            0 => Self::new(format!("{name} IN ({first}, {second})"), move |row| {
                Some([one, other].contains(&read(row)?))
            }),
            1 => Self::new(format!("{name} BETWEEN {first} AND {second}"), move |row| {
                Some((one..=other).contains(&read(row)?))
            }),
            2 => Self::new(format!("{name} <=> {first}"), move |row| Some(read(row) == Some(one))),
            _ => {
                Self::new(format!("{name} {operator} {first}"), move |row| Some(holds(read(row)?.cmp(&one))))
            }
        }
    }
}
