//! The values of a primitive column.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, BooleanBuilder, Decimal128Builder, Float32Builder, Float64Builder, Int32Builder,
    Int64Builder, StringViewBuilder,
};
use arrow::compute::cast;
use arrow::error::ArrowError;
use iceberg::spec::PrimitiveType;

use super::Context;
use super::convert::{Scalar, convert, timestamp};
use crate::reader::Job;
use crate::survey::{Column, SPARE_SCALE, Seen, Style};
use crate::value::{Mark, Moment, Origin, Reading, Refusal, Value, plain};

/// The longest number that could be doubtful: `-123.456`.
const LONGEST_DOUBTFUL: usize = 8;
/// Every whole number below this is a double.
const EXACT_DOUBLES: f64 = 9e15;

enum Values {
    Boolean(BooleanBuilder),
    Int(Int32Builder),
    Long(Int64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    Decimal(Decimal128Builder, PlainDecimals),
    Date(Int32Builder),
    Time(Int64Builder),
    Timestamp(Int64Builder),
    Text(StringViewBuilder),
    Uuid(StringViewBuilder),
    Bytes(BinaryBuilder),
}

/// The decimals that the fast path takes.
struct PlainDecimals {
    most_whole_digits: usize,
    /// By the number of digits after the point, what to multiply with.
    factors: Vec<i128>,
}

pub(super) struct Leaf<'a> {
    values: Values,
    column: &'a Column,
    primitive: &'a PrimitiveType,
    job: &'a Job,
    style: Style,
    /// The decimal separator, from the options or else the style.
    mark: Option<Mark>,
    /// Whether the type was inferred from a sample, so that a value which fits may still prove it wrong.
    is_guess: bool,
}

impl<'a> Leaf<'a> {
    pub fn new(
        column: &'a Column,
        primitive: &'a PrimitiveType,
        style: Style,
        context: &Context<'a>,
        rows: usize,
    ) -> Self {
        use PrimitiveType as T;
        let is_guess = context.is_sampled && column.is_new;
        let values = match primitive {
            T::Boolean => Values::Boolean(BooleanBuilder::with_capacity(rows)),
            T::Int => Values::Int(Int32Builder::with_capacity(rows)),
            T::Long => Values::Long(Int64Builder::with_capacity(rows)),
            T::Float => Values::Float(Float32Builder::with_capacity(rows)),
            T::Double => Values::Double(Float64Builder::with_capacity(rows)),
            T::Decimal { precision, scale } => {
                let longest = scale.saturating_sub(if is_guess { SPARE_SCALE } else { 0 });
                let factors =
                    (0..=longest).map_while(|written| 10_i128.checked_pow(scale - written)).collect();
                let plain =
                    PlainDecimals { most_whole_digits: precision.saturating_sub(*scale) as usize, factors };
                Values::Decimal(Decimal128Builder::with_capacity(rows), plain)
            }
            T::Date => Values::Date(Int32Builder::with_capacity(rows)),
            T::Time => Values::Time(Int64Builder::with_capacity(rows)),
            T::Timestamp | T::Timestamptz | T::TimestampNs | T::TimestamptzNs => {
                Values::Timestamp(Int64Builder::with_capacity(rows))
            }
            T::String => Values::Text(StringViewBuilder::with_capacity(rows)),
            T::Uuid => Values::Uuid(StringViewBuilder::with_capacity(rows)),
            T::Binary | T::Fixed(_) => Values::Bytes(BinaryBuilder::with_capacity(rows, 0)),
        };
        let job = context.job;
        Self { values, column, primitive, job, style, mark: job.options.values.mark.or(style.mark), is_guess }
    }

    pub fn is_text(&self) -> bool {
        matches!(self.values, Values::Text(_))
    }

    /// Appends a value if it is spelled so plainly that it fits and could not have changed a survey.
    #[inline(always)]
    pub fn push_plain(&mut self, value: Value) -> bool {
        let (text, options) = (value.text, &self.job.options.values);
        let may_be_number = value.origin != Origin::JsonString || !self.is_guess;
        let mark = if value.origin == Origin::JsonLiteral { Some(Mark::Point) } else { self.mark };
        let integer = || plain::integer(text.as_bytes()).filter(|_| may_be_number);
        let decimal = || {
            let is_clear = |number: &plain::Decimal| match mark {
                Some(Mark::Point) => true,
                Some(Mark::Comma) => number.scale == 0,
                None => !number.is_doubtful(),
            };
            plain::decimal(text.as_bytes()).filter(|number| may_be_number && is_clear(number))
        };
        let has_few_digits =
            |most: u32| decimal().is_some_and(|number| number.whole_digits + number.scale <= most as usize);
        let pushed = match &mut self.values {
            Values::Text(values) => {
                values.append_value(text);
                Some(())
            }
            Values::Long(values) => integer().map(|number| values.append_value(number)),
            Values::Int(values) => {
                integer().and_then(|number| number.try_into().ok()).map(|number| values.append_value(number))
            }
            Values::Decimal(values, plain) => decimal()
                .filter(|number| number.whole_digits <= plain.most_whole_digits)
                .and_then(|number| Some(i128::from(number.unscaled) * plain.factors.get(number.scale)?))
                .map(|number| values.append_value(number)),
            Values::Date(values) if options.patterns.is_empty() => {
                plain::date(text.as_bytes()).map(|days| values.append_value(days))
            }
            Values::Double(values) if has_few_digits(f64::DIGITS) => {
                text.parse().ok().map(|number| values.append_value(number))
            }
            Values::Double(values)
                if !self.is_guess && mark != Some(Mark::Comma) && text.len() > LONGEST_DOUBTFUL =>
            {
                let number = text
                    .parse()
                    .ok()
                    .filter(|number: &f64| number.is_normal() && number.abs() < EXACT_DOUBLES);
                number.map(|number| values.append_value(number))
            }
            Values::Float(values) if has_few_digits(f32::DIGITS) => {
                text.parse().ok().map(|number| values.append_value(number))
            }
            Values::Boolean(values) if may_be_number => {
                text.parse().ok().map(|truth| values.append_value(truth))
            }
            Values::Timestamp(values) if options.patterns.is_empty() => match Moment::read(text, options) {
                Reading::Same(moment) => {
                    timestamp(&moment, self.primitive, options).map(|at| values.append_value(at))
                }
                _ => None,
            },
            _ => None,
        };
        pushed.is_some()
    }

    /// Whether a survey that had seen the value might have given another type, style or notice.
    pub fn upsets_sample(&self, value: Value) -> bool {
        let declared = self.column.declared.as_ref();
        let mut seen = Seen::default();
        seen.add(value, declared, self.job);
        if self.style.is_upset_by(&seen) || (seen.loses_zeros() && !self.column.seen.loses_zeros()) {
            return true;
        }
        seen.settle(self.style, self.column.is_new);
        seen.merge(&self.column.seen);
        seen.primitive_type(declared, self.job) != *self.primitive
    }

    pub fn convert<'v>(&self, value: Value<'v>) -> Result<Scalar<'v>, Refusal> {
        convert(value, self.primitive, self.style, &self.job.options.values)
    }

    /// Appends null for `None`. A scalar must come from [`convert`](Self::convert).
    pub fn push(&mut self, scalar: Option<Scalar>) {
        macro_rules! append {
            ($values:ident, $variant:ident) => {
                match scalar {
                    Some(Scalar::$variant(value)) => $values.append_value(value),
                    _ => $values.append_null(),
                }
            };
        }
        match &mut self.values {
            Values::Boolean(values) => append!(values, Boolean),
            Values::Int(values) | Values::Date(values) => append!(values, Int),
            Values::Long(values) | Values::Time(values) | Values::Timestamp(values) => append!(values, Long),
            Values::Float(values) => append!(values, Float),
            Values::Double(values) => append!(values, Double),
            Values::Decimal(values, _) => append!(values, Decimal),
            Values::Text(values) | Values::Uuid(values) => append!(values, Text),
            Values::Bytes(values) => append!(values, Bytes),
        }
    }

    pub fn finish(self) -> Result<ArrayRef, ArrowError> {
        let data_type = &self.column.data_type;
        Ok(match self.values {
            Values::Boolean(mut values) => Arc::new(values.finish()),
            // These casts only give the same numbers another type.
            Values::Int(mut values) | Values::Date(mut values) => cast(&values.finish(), data_type)?,
            Values::Long(mut values) | Values::Time(mut values) | Values::Timestamp(mut values) => {
                cast(&values.finish(), data_type)?
            }
            Values::Float(mut values) => Arc::new(values.finish()),
            Values::Double(mut values) => Arc::new(values.finish()),
            Values::Decimal(mut values, _) => Arc::new(values.finish().with_data_type(data_type.clone())),
            Values::Text(mut values) | Values::Uuid(mut values) => Arc::new(values.finish()),
            Values::Bytes(mut values) => Arc::new(values.finish()),
        })
    }
}
