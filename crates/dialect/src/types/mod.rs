//! Spark's types. Arrow types are derived from them, and never the other way round inside a query.

mod arrow;
mod provenance;

use std::fmt;
use std::hash::{Hash, Hasher};

use datafusion::common::ScalarValue;

pub use provenance::Provenance;

use crate::names::quoted_if_needed;

/// The most digits that a decimal holds.
pub const MAX_DECIMAL_PRECISION: u8 = 38;

/// A SQL type. It displays as Spark prints it: `decimal(9,2)`, `struct<a:int>`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SqlType {
    /// The type of an untyped `NULL`, printed `void`.
    Null,
    /// `boolean`.
    Boolean,
    /// `tinyint`.
    TinyInt,
    /// `smallint`.
    SmallInt,
    /// `int`.
    Int,
    /// `bigint`.
    BigInt,
    /// `float`.
    Float,
    /// `double`.
    Double,
    /// `decimal(precision, scale)`.
    Decimal(u8, u8),
    /// `string`. Iceberg's `uuid` reads as one.
    String,
    /// `binary`. Iceberg's `fixed` reads as one.
    Binary,
    /// `date`.
    Date,
    /// A time of day, in microseconds.
    Time,
    /// An instant, in microseconds.
    Timestamp,
    /// A date and time with no zone, in microseconds.
    TimestampNtz,
    /// An instant, in nanoseconds.
    TimestampNs,
    /// A date and time with no zone, in nanoseconds.
    TimestampNtzNs,
    /// A number of months, written from the first unit to the second.
    YearMonthInterval(IntervalUnit, IntervalUnit),
    /// A number of microseconds, written from the first unit to the second.
    DayTimeInterval(IntervalUnit, IntervalUnit),
    /// Iceberg's `variant`, which can't be selected.
    Variant,
    /// `array<element>`.
    Array {
        /// The elements' type.
        element: Box<SqlType>,
        /// Whether an element can be null.
        contains_null: bool,
    },
    /// `map<key,value>`.
    Map {
        /// The keys' type. Keys are never null.
        key: Box<SqlType>,
        /// The values' type.
        value: Box<SqlType>,
        /// Whether a value can be null.
        contains_null: bool,
    },
    /// `struct<name:type,…>`.
    Struct(Vec<Field>),
}

/// One end of an interval type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum IntervalUnit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// A column, or a field of a struct.
///
/// Two fields are equal if their name, type and nullability are: the rest describes a field without changing its type.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Field {
    /// The name, in the case in which it was written.
    pub name: String,
    /// The type.
    pub ty: SqlType,
    /// Whether a value can be null.
    pub nullable: bool,
    /// The comment.
    pub comment: Option<String>,
    /// What a write that omits the field stores.
    pub default: Option<ScalarValue>,
    #[doc(hidden)]
    pub provenance: Option<Provenance>,
}

impl Field {
    /// A field with no comment and no default.
    pub fn new(name: impl Into<String>, ty: SqlType, nullable: bool) -> Self {
        Self { name: name.into(), ty, nullable, comment: None, default: None, provenance: None }
    }

    /// The same field with this comment.
    #[must_use]
    pub fn with_comment(self, comment: Option<String>) -> Self {
        Self { comment, ..self }
    }
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.ty, self.nullable) == (&other.name, &other.ty, other.nullable)
    }
}

impl Eq for Field {}

impl Hash for Field {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.ty, self.nullable).hash(state);
    }
}

impl SqlType {
    /// `array<element>`.
    pub fn array(element: SqlType, contains_null: bool) -> Self {
        Self::Array { element: Box::new(element), contains_null }
    }

    /// `map<key,value>`.
    pub fn map(key: SqlType, value: SqlType, contains_null: bool) -> Self {
        Self::Map { key: Box::new(key), value: Box::new(value), contains_null }
    }

    /// Whether this is `tinyint`, `smallint`, `int` or `bigint`.
    pub fn is_integral(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt)
    }

    /// Whether this is `float` or `double`.
    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// Whether this is an integer, floating-point or decimal type.
    pub fn is_numeric(&self) -> bool {
        self.is_integral() || self.is_floating() || matches!(self, Self::Decimal(..))
    }

    /// Whether this is a timestamp, of any precision and with or without a zone.
    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampNtz | Self::TimestampNs | Self::TimestampNtzNs)
    }

    /// Whether this is an array, a map or a struct.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array { .. } | Self::Map { .. } | Self::Struct(_))
    }

    /// Whether this type, or one inside it, passes the test.
    pub fn contains(&self, test: &impl Fn(&SqlType) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array { element, .. } => element.contains(test),
                Self::Map { key, value, .. } => key.contains(test) || value.contains(test),
                Self::Struct(fields) => fields.iter().any(|field| field.ty.contains(test)),
                _ => false,
            }
    }

    /// Whether values can be compared and sorted.
    pub fn is_orderable(&self) -> bool {
        !self.contains(&|ty| matches!(ty, Self::Map { .. } | Self::Variant))
    }

    /// How many levels of arrays, maps and structs the type has.
    pub fn depth(&self) -> usize {
        match self {
            Self::Array { element, .. } => 1 + element.depth(),
            Self::Map { key, value, .. } => 1 + key.depth().max(value.depth()),
            Self::Struct(fields) => 1 + fields.iter().map(|field| field.ty.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// The same type with every nested value nullable.
    #[must_use]
    pub fn as_nullable(&self) -> Self {
        match self {
            Self::Array { element, .. } => Self::array(element.as_nullable(), true),
            Self::Map { key, value, .. } => Self::map(key.as_nullable(), value.as_nullable(), true),
            Self::Struct(fields) => Self::Struct(
                fields
                    .iter()
                    .map(|field| Field { ty: field.ty.as_nullable(), nullable: true, ..field.clone() })
                    .collect(),
            ),
            other => other.clone(),
        }
    }

    /// The type as it is written in a statement or an error: `DECIMAL(9,2)`, `STRUCT<a: INT NOT NULL>`.
    pub fn sql(&self) -> String {
        match self {
            Self::Array { element, .. } => format!("ARRAY<{}>", element.sql()),
            Self::Map { key, value, .. } => format!("MAP<{}, {}>", key.sql(), value.sql()),
            Self::Struct(fields) => {
                let field = |field: &Field| {
                    let required = if field.nullable { "" } else { " NOT NULL" };
                    format!("{}: {}{required}", quoted_if_needed(&field.name), field.ty.sql())
                };
                format!("STRUCT<{}>", fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
            other => other.to_string().to_uppercase(),
        }
    }
}

impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "void",
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Float => "float",
            Self::Double => "double",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Time => "time",
            Self::Timestamp => "timestamp",
            Self::TimestampNtz => "timestamp_ntz",
            Self::TimestampNs => "timestamp_ns",
            Self::TimestampNtzNs => "timestamp_ntz_ns",
            Self::Variant => "variant",
            Self::Decimal(precision, scale) => return write!(f, "decimal({precision},{scale})"),
            Self::YearMonthInterval(from, to) | Self::DayTimeInterval(from, to) if from == to => {
                return write!(f, "interval {from}");
            }
            Self::YearMonthInterval(from, to) | Self::DayTimeInterval(from, to) => {
                return write!(f, "interval {from} to {to}");
            }
            Self::Array { element, .. } => return write!(f, "array<{element}>"),
            Self::Map { key, value, .. } => return write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|field| format!("{}:{}", field.name, field.ty)).collect();
                return write!(f, "struct<{}>", fields.join(","));
            }
        })
    }
}

impl fmt::Display for IntervalUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Year => "year",
            Self::Month => "month",
            Self::Day => "day",
            Self::Hour => "hour",
            Self::Minute => "minute",
            Self::Second => "second",
        })
    }
}
