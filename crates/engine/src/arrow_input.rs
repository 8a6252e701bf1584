//! Arrow data from a caller, in the types that statements work with.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, AsArray, StringViewArray, make_array};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::{self as arrow, DataType, Int64Type, Schema, TimeUnit};
use nunatak_dialect::names::quoted;
use nunatak_dialect::{Error, ErrorClass, Field, IntervalUnit, MAX_DECIMAL_PRECISION, Result, SqlType};
use uuid::Uuid;

const MAX_DEPTH: usize = 32;

/// The columns, each with the narrowest SQL type that holds all its values.
pub(crate) fn columns(schema: &Schema) -> Result<Vec<Field>> {
    let column = |field: &arrow::FieldRef| {
        let ty = if is_uuid(field) { Some(SqlType::String) } else { sql_type(field.data_type(), MAX_DEPTH) };
        ty.map(|ty| Field::new(field.name(), ty, true)).ok_or_else(|| {
            Error::unsupported(format!("the Arrow type {} of {}", field.data_type(), quoted(field.name())))
                .with_hint("Cast it to another type before you send it.")
        })
    };
    schema.fields().iter().map(column).collect()
}

/// The values of `field` in the Arrow type of its column. One that would change is an error.
pub(crate) fn convert(values: &ArrayRef, field: &arrow::Field, column: &Field) -> Result<ArrayRef> {
    let unfit = |cause: String| {
        let (name, ty) = (quoted(&column.name), column.ty.sql());
        Error::new(ErrorClass::VALUE_DOES_NOT_FIT, format!("A value of {name} doesn't fit in {ty}: {cause}."))
            .with_hint("Convert it before you send it.")
    };
    if is_uuid(field) {
        let text = |bytes: &[u8]| Uuid::from_slice(bytes).unwrap_or_default().to_string();
        let texts = values.as_fixed_size_binary().iter().map(|bytes| bytes.map(text));
        return Ok(Arc::new(texts.collect::<StringViewArray>()));
    }
    if has_nanoseconds(&values.to_data()) {
        return Err(unfit("it has a fraction of a microsecond".into()));
    }
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(values, &column.ty.to_arrow(), &strict).map_err(|cause| unfit(cause.to_string()))
}

fn is_uuid(field: &arrow::Field) -> bool {
    field.extension_type_name() == Some("arrow.uuid") && *field.data_type() == DataType::FixedSizeBinary(16)
}

/// Arrow's cast would cut them off a time or a duration.
fn has_nanoseconds(data: &ArrayData) -> bool {
    match data.data_type() {
        DataType::Time64(TimeUnit::Nanosecond) | DataType::Duration(TimeUnit::Nanosecond) => {
            cast(&make_array(data.clone()), &DataType::Int64).is_ok_and(|ticks| {
                ticks.as_primitive::<Int64Type>().iter().flatten().any(|tick| tick % 1000 != 0)
            })
        }
        _ => data.child_data().iter().any(has_nanoseconds),
    }
}

fn sql_type(data_type: &DataType, levels_left: usize) -> Option<SqlType> {
    use DataType::*;
    let inner = |data_type: &DataType| sql_type(data_type, levels_left.checked_sub(1)?);
    Some(match data_type {
        UInt8 => SqlType::SmallInt,
        UInt16 => SqlType::Int,
        UInt32 => SqlType::BigInt,
        UInt64 => SqlType::Decimal(20, 0),
        Float16 => SqlType::Float,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => {
            let (precision, scale) = (i16::from(*precision), i16::from(*scale));
            let digits = u8::try_from((precision - scale).max(0) + scale.max(0)).ok()?;
            (1..=MAX_DECIMAL_PRECISION)
                .contains(&digits)
                .then_some(SqlType::Decimal(digits, scale.max(0) as u8))?
        }
        Utf8 | LargeUtf8 => SqlType::String,
        LargeBinary | BinaryView | FixedSizeBinary(_) => SqlType::Binary,
        Date64 => SqlType::Date,
        Time32(_) => SqlType::Time,
        Duration(_) => SqlType::DayTimeInterval(IntervalUnit::Day, IntervalUnit::Second),
        Interval(arrow::IntervalUnit::YearMonth) => {
            SqlType::YearMonthInterval(IntervalUnit::Year, IntervalUnit::Month)
        }
        Dictionary(_, values) => inner(values)?,
        RunEndEncoded(_, values) => inner(values.data_type())?,
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            SqlType::array(inner(item.data_type())?, true)
        }
        Map(entries, _) => match inner(entries.data_type())? {
            SqlType::Struct(pair) => SqlType::map(pair.first()?.ty.clone(), pair.get(1)?.ty.clone(), true),
            _ => return None,
        },
        Struct(fields) => {
            let field =
                |field: &arrow::FieldRef| Some(Field::new(field.name(), inner(field.data_type())?, true));
            SqlType::Struct(fields.iter().map(field).collect::<Option<_>>()?)
        }
        other => SqlType::from_arrow(other)?,
    })
}
