//! The arguments of a `CALL`, by their parameters' names.

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::ScalarValue;
use nunatak_catalog::Properties;
use nunatak_dialect::ast::{Expr, Ident, Path};
use nunatak_dialect::names::{quoted, suggestion};
use nunatak_dialect::{Context, Error, ErrorClass, Result, SqlType, Typed, cast, evaluate, parse_path};

pub(super) struct Arguments<'a> {
    given: Vec<(&'static str, &'a Expr)>,
    context: &'a Context,
}

impl<'a> Arguments<'a> {
    pub fn new(
        args: &'a [(Option<Ident>, Expr)],
        parameters: &[&'static str],
        context: &'a Context,
    ) -> Result<Self> {
        let mut given: Vec<(&'static str, &Expr)> = Vec::new();
        for (position, (name, value)) in args.iter().enumerate() {
            let parameter = match name {
                Some(name) => parameters
                    .iter()
                    .find(|known| known.eq_ignore_ascii_case(&name.text))
                    .ok_or_else(|| {
                        Error::new(
                            ErrorClass::UNRECOGNIZED_PARAMETER_NAME,
                            format!("The procedure has no parameter {}.", quoted(&name.text)),
                        )
                        .with_optional_hint(suggestion(&name.text, "parameters", parameters))
                        .at(name.place)
                    })?,
                None => parameters.get(position).ok_or_else(|| {
                    Error::new(
                        ErrorClass::WRONG_NUM_ARGS,
                        format!("The procedure takes at most {} arguments.", parameters.len()),
                    )
                    .at(value.place)
                })?,
            };
            if given.iter().any(|(known, _)| known == parameter) {
                return Err(Error::new(
                    ErrorClass::WRONG_NUM_ARGS,
                    format!("The parameter {parameter} is given twice."),
                )
                .at(value.place));
            }
            given.push((parameter, value));
        }
        Ok(Self { given, context })
    }

    /// The value in the parameter's type; `None` if it is left out or null.
    fn value(&self, parameter: &str, ty: &SqlType) -> Result<Option<ScalarValue>> {
        let Some((_, expr)) = self.given.iter().find(|(known, _)| *known == parameter) else {
            return Ok(None);
        };
        let (value, given) = evaluate(expr, self.context)?;
        let is_time = *ty == SqlType::Timestamp
            && (given == SqlType::String || given == SqlType::Date || given.is_timestamp());
        let is_same_kind = given == *ty
            || given == SqlType::Null
            || (given.is_integral() && ty.is_integral())
            || (given.is_nested() && ty.is_nested());
        if !is_time && !is_same_kind {
            let message = format!("The parameter {parameter} needs {}, not {}.", ty.sql(), given.sql());
            return Err(Error::new(ErrorClass::UNEXPECTED_INPUT_TYPE, message).at(expr.place));
        }
        let converted = cast::cast(&self.context.with_ansi(true), Typed::literal(value, given), ty)
            .and_then(|value| value.constant());
        Ok(converted.map_err(|error| error.at(expr.place))?.filter(|value| !value.is_null()))
    }

    pub fn text(&self, parameter: &str) -> Result<Option<String>> {
        Ok(if let Some(ScalarValue::Utf8View(text)) = self.value(parameter, &SqlType::String)? {
            text
        } else {
            None
        })
    }

    pub fn number(&self, parameter: &str) -> Result<Option<i64>> {
        Ok(if let Some(ScalarValue::Int64(number)) = self.value(parameter, &SqlType::BigInt)? {
            number
        } else {
            None
        })
    }

    pub fn flag(&self, parameter: &str) -> Result<bool> {
        Ok(self.value(parameter, &SqlType::Boolean)? == Some(true.into()))
    }

    /// In milliseconds since 1970.
    pub fn time(&self, parameter: &str) -> Result<Option<i64>> {
        let time = self.value(parameter, &SqlType::Timestamp)?;
        Ok(if let Some(ScalarValue::TimestampMicrosecond(Some(micros), _)) = time {
            Some(micros.div_euclid(1000))
        } else {
            None
        })
    }

    pub fn numbers(&self, parameter: &str) -> Result<Vec<i64>> {
        let Some(ScalarValue::List(list)) = self.value(parameter, &SqlType::array(SqlType::BigInt, true))?
        else {
            return Ok(Vec::new());
        };
        Ok(list.value(0).as_primitive::<Int64Type>().iter().flatten().collect())
    }

    pub fn options(&self, parameter: &str) -> Result<Properties> {
        let Some(ScalarValue::Map(map)) =
            self.value(parameter, &SqlType::map(SqlType::String, SqlType::String, true))?
        else {
            return Ok(Properties::new());
        };
        let entries = map.value(0);
        let (keys, values) = (entries.column(0).as_string_view(), entries.column(1).as_string_view());
        Ok((0..entries.len()).map(|row| (keys.value(row).to_owned(), values.value(row).to_owned())).collect())
    }

    pub fn table(&self) -> Result<Path> {
        let text = required("table", self.text("table")?)?;
        let place = self.given.iter().find(|(known, _)| *known == "table").map(|(_, value)| value.place);
        let name = parse_path(&text).map_err(|error| error.within("The parameter table").at(place))?;
        Ok(Path { place: place.unwrap_or(name.place), ..name })
    }
}

pub(super) fn required<T>(parameter: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| {
        Error::new(
            ErrorClass::REQUIRED_PARAMETER_NOT_FOUND,
            format!("The procedure needs the parameter {parameter}."),
        )
        .with_hint(format!("Add {parameter} => …."))
    })
}
