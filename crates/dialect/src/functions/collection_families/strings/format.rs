//! Numbers and other values laid out by a format.

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::Float64Type;

use super::super::arguments::{INT, TEXT, arg, arg_as, has_type, wrong_type};
use super::super::batch::Batch;
use super::super::scalar;
use super::digits::{Rounding, fixed, grouped};
use super::printf::PRINTF;
use crate::cast::convert;
use crate::error::{Error, Result};
use crate::functions::{Call, Function, MANY};
use crate::kernel::{Input, Kernel};
use crate::names::string_literal;
use crate::text::number::Digits;
use crate::text::spark_string;
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(
        &["format_number"],
        "number, places | format",
        "The number with commas and this many decimal places, or by a format of `#`, `0`, `,` and `.`.",
        2..=2,
        format_number,
    ),
    scalar(
        &["format_string", "printf"],
        "format, value, …",
        "The values laid out by a Java format, with the conversions `s`, `b`, `c`, `d`, `o`, `x`, `e` and `f`.",
        1..=MANY,
        |call| {
            let format = arg_as(&call, 0, &TEXT)?;
            let nullable = format.nullable;
            let args = std::iter::once(format).chain(call.args.into_iter().skip(1)).collect();
            Ok(Typed { nullable, ..PRINTF.call(call.context, args, TEXT) })
        },
    ),
];

fn format_number(call: Call<'_>) -> Result<Typed> {
    let number = match arg(&call, 0)? {
        number if number.ty.is_floating() || number.ty == SqlType::Null => {
            convert(call.context, number, &SqlType::Double)
        }
        number if number.ty.is_numeric() => number,
        _ => return Err(wrong_type(&call, 0, "a number")),
    };
    let format = arg_as(&call, 1, &if has_type(&call, 1, &TEXT) { TEXT } else { INT })?;
    Ok(FORMAT_NUMBER.call_nullable(call.context, vec![number, format], TEXT))
}

static FORMAT_NUMBER: Kernel = new_kernel!("format_number", formatted_numbers);

fn formatted_numbers(input: &Input<'_>) -> Result<ArrayRef> {
    let [ty, format_type] = input.types else {
        return Err(Error::internal("format_number lacks an argument"));
    };
    Batch::of(input)?.texts(|row| {
        let layout = match usize::try_from(row.int(1)) {
            _ if *format_type == TEXT && !row.text(1).is_empty() => Layout::parse(row.text(1))?,
            Ok(places) => Layout {
                least_whole: 1,
                group: 3,
                least_places: places.min(MAX_PLACES),
                most_places: places.min(MAX_PLACES),
            },
            Err(_) => return Ok(None),
        };
        let Some((numbers, at)) = row.value(0) else { return Ok(None) };
        let text = match numbers.as_primitive_opt::<Float64Type>().map(|doubles| doubles.value(at)) {
            Some(value) if value.is_nan() => return Ok(Some("NaN".to_owned())),
            Some(value) if value.is_infinite() => {
                return Ok(Some(if value < 0.0 { "-∞" } else { "∞" }.to_owned()));
            }
            // A double is rounded by its exact value, but shows no more digits than it is printed with.
            Some(value)
                if Digits::of(value).is_some_and(|digits| digits.scale > layout.most_places as i64) =>
            {
                format!("{value:.0$}", layout.most_places)
            }
            Some(value) => format!("{value:e}"),
            None => spark_string(numbers, at, ty, &input.context.zone)?,
        };
        Ok(Digits::parse(&text).map(|digits| layout.write(&digits)))
    })
}

/// Java shows no more decimal places than this.
const MAX_PLACES: usize = 340;

/// The part of Java's `DecimalFormat` that lays out digits.
struct Layout {
    least_whole: usize,
    group: usize,
    least_places: usize,
    most_places: usize,
}

impl Layout {
    fn parse(format: &str) -> Result<Self> {
        let (whole, fraction) = format.split_once('.').unwrap_or((format, ""));
        let zeros = whole.trim_start_matches(['#', ',']);
        let plain = zeros.chars().all(|c| matches!(c, '0' | ','))
            && fraction.trim_start_matches('0').chars().all(|c| c == '#')
            && !format.ends_with('.')
            && !whole.ends_with(',')
            && format.len() <= MAX_PLACES;
        if !plain {
            return Err(Error::unsupported(format!("the number format {}", string_literal(format)))
                .with_hint("Use a format such as '#,##0.00'."));
        }
        // With no `0` at all, the `#` before the point counts as one.
        let implied = !format.contains('0') && !whole.is_empty() && !fraction.is_empty();
        Ok(Self {
            least_whole: zeros.matches('0').count() + usize::from(implied),
            group: whole.rsplit_once(',').map_or(0, |(_, last)| last.len()),
            least_places: fraction
                .matches('0')
                .count()
                .max((whole.is_empty() && !format.contains('0')).into()),
            most_places: fraction.len(),
        })
    }

    fn write(&self, number: &Digits) -> String {
        let (whole, fraction) = fixed(number, self.most_places, Rounding::HalfEven);
        let fraction = format!("{:0<1$}", fraction.trim_end_matches('0'), self.least_places);
        let whole = format!("{whole:0>0$}", self.least_whole.max(fraction.is_empty().into()));
        let (sign, point) =
            (if number.negative { "-" } else { "" }, if fraction.is_empty() { "" } else { "." });
        format!("{sign}{}{point}{fraction}", grouped(&whole, self.group))
    }
}
