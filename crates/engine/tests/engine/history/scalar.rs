//! Primitive types. A value of any of them is one integer, which sorts as the value does and survives widening.

use chrono::{NaiveDate, NaiveDateTime, TimeDelta};
use rand::prelude::*;
use serde_json::{Value as Json, json};

/// As in Spark, NaN equals itself and is above every number.
const NAN: i64 = i64::MAX;
/// In order. The long ones are cut short in a file's bounds.
const WORDS: [&str; 7] =
    ["", "a", "ab", "b", "longer than any stored bound 1", "longer than any stored bound 2", "é"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scalar {
    Boolean,
    Int,
    BigInt,
    /// Counted in quarters.
    Float,
    Double,
    /// Of this precision, counted in hundredths.
    Decimal(u32),
    /// A position in `WORDS`.
    String,
    /// Counted in hours since 1970.
    Date,
    Timestamp,
}

impl Scalar {
    pub fn random(random: &mut StdRng) -> Self {
        use Scalar::*;
        *[Boolean, Int, Int, BigInt, Float, Double, Decimal(4), String, String, Date, Timestamp]
            .choose(random)
            .unwrap()
    }

    pub fn widened(self) -> Option<Self> {
        match self {
            Self::Int => Some(Self::BigInt),
            Self::Float => Some(Self::Double),
            // Each of these is stored in another physical type.
            Self::Decimal(precision @ (4 | 12)) => Some(Self::Decimal(precision + 8)),
            Self::Date => Some(Self::Timestamp),
            _ => None,
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Decimal(precision) => format!("decimal({precision},2)"),
            Self::Timestamp => "timestamp_ntz".into(),
            other => format!("{other:?}").to_lowercase(),
        }
    }

    /// One of few values, so that filters often match. Some don't fit the narrower type.
    pub fn value(self, random: &mut StdRng) -> i64 {
        let (small, rare) = (random.random_range(-3..=3), random.random_bool(0.2));
        match self {
            Self::Boolean => small & 1,
            Self::BigInt | Self::Decimal(12..) if rare => small * 3_000_000_000,
            Self::Float | Self::Double if rare => NAN,
            Self::String => small + 3,
            Self::Timestamp if rare => small * 24 + 7,
            Self::Date | Self::Timestamp => small * 24,
            _ => small,
        }
    }

    pub fn json(self, value: i64) -> Json {
        let time = NaiveDateTime::from(NaiveDate::default());
        match self {
            Self::Boolean => json!(value == 1),
            Self::Int | Self::BigInt => json!(value),
            Self::Float | Self::Double if value == NAN => json!("NaN"),
            Self::Float | Self::Double => json!(value as f64 / 4.0),
            Self::Decimal(_) => json!(format!("{:.2}", value as f64 / 100.0)),
            Self::String => json!(WORDS[value as usize]),
            Self::Date => json!((time + TimeDelta::hours(value)).date().to_string()),
            Self::Timestamp => json!((time + TimeDelta::hours(value)).to_string()),
        }
    }

    pub fn literal(self, value: i64) -> String {
        let text = self.json(value).to_string();
        format!("CAST('{}' AS {})", text.trim_matches('"'), self.name())
    }
}
