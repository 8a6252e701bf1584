//! Functions that are named after a type and cast to it.

use super::{exactly, scalar};
use crate::cast::cast;
use crate::functions::Function;
use crate::types::SqlType;

macro_rules! cast_to {
    ($name:literal, $sql:literal, $ty:expr) => {
        scalar(&[$name], "value", concat!("`CAST(value AS ", $sql, ")`."), 1..=1, |call| {
            let [value] = exactly(call.args)?;
            cast(call.context, value, &$ty)
        })
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    cast_to!("boolean", "BOOLEAN", SqlType::Boolean),
    cast_to!("tinyint", "TINYINT", SqlType::TinyInt),
    cast_to!("smallint", "SMALLINT", SqlType::SmallInt),
    cast_to!("int", "INT", SqlType::Int),
    cast_to!("bigint", "BIGINT", SqlType::BigInt),
    cast_to!("float", "FLOAT", SqlType::Float),
    cast_to!("double", "DOUBLE", SqlType::Double),
    cast_to!("decimal", "DECIMAL(10,0)", SqlType::Decimal(10, 0)),
    cast_to!("string", "STRING", SqlType::String),
    cast_to!("binary", "BINARY", SqlType::Binary),
    cast_to!("date", "DATE", SqlType::Date),
    cast_to!("timestamp", "TIMESTAMP", SqlType::Timestamp),
];
