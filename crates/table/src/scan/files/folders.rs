//! Columns from folders named `key=value`, as Hive lays them out and Spark reads them.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::listing::Listed;
use crate::scan::column::Column;
use crate::scan::failure;
use crate::{Error, ErrorKind, Result};

const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// The types to try, in order. Each column takes the first that fits all its values.
const TYPES: [fn(&str) -> Option<ScalarValue>; 6] = [
    |text| text.parse::<i32>().ok().map(ScalarValue::from),
    |text| text.parse::<i64>().ok().map(ScalarValue::from),
    |text| {
        let number = text.parse::<i128>().ok().filter(|number| number.unsigned_abs() < 10u128.pow(38))?;
        Some(ScalarValue::Decimal128(Some(number), 38, 0))
    },
    |text| {
        // Longer numbers would lose digits, and Rust also parses words such as `inf`.
        let digits = text.bytes().filter(u8::is_ascii_digit).count();
        text.parse::<f64>().ok().filter(|_| (1..=20).contains(&digits)).map(ScalarValue::from)
    },
    |text| {
        let date =
            NaiveDate::parse_from_str(text, "%Y-%m-%d").ok().filter(|date| date.to_string() == text)?;
        let days = (date - DateTime::UNIX_EPOCH.date_naive()).num_days();
        Some(ScalarValue::Date32(Some(days.try_into().ok()?)))
    },
    |text| Some(ScalarValue::Utf8View(Some(text.to_owned()))),
];

/// Each key's column, with its value for each file. The ids are negative, unlike those of stored columns.
pub(super) fn columns<'a>(
    files: impl Iterator<Item = &'a Listed>,
) -> Result<Vec<(Arc<Column>, Vec<ScalarValue>)>> {
    let files: Vec<_> = files.map(|file| (&file.location, pairs(file))).collect();
    let Some((first, keys)) = files.first().map(|(location, pairs)| (location, keys_of(pairs))) else {
        return Ok(Vec::new());
    };
    let refuse = |message: String| {
        Err(Error::new(ErrorKind::InvalidValue, message)
            .with_hint("Read the folders of one layout at a time."))
    };
    if let Some((other, _)) = files.iter().find(|(_, pairs)| keys_of(pairs) != keys) {
        return refuse(format!("The files {first} and {other} lie under different `key=value` folders."));
    }

    let mut columns = Vec::new();
    for ((at, key), id) in keys.iter().enumerate().zip(1..) {
        if keys.iter().take(at).any(|earlier| earlier.to_lowercase() == key.to_lowercase()) {
            return refuse(format!("The file {first} lies under two folders with the key `{key}`."));
        }
        let texts: Vec<_> = files.iter().map(|(_, pairs)| pairs.get(at)?.1.as_deref()).collect();
        let (null, values) =
            typed(&texts).ok_or_else(|| failure::internal("a folder's name fits no type"))?;
        let (name, data_type) = ((*key).to_owned(), null.data_type());
        let column =
            Column { id: -id, name, data_type, is_uuid: false, initial_default: null, children: Vec::new() };
        columns.push((Arc::new(column), values));
    }
    Ok(columns)
}

/// The null of the first type that fits, and the values in that type.
fn typed(texts: &[Option<&str>]) -> Option<(ScalarValue, Vec<ScalarValue>)> {
    TYPES.iter().find_map(|parse| {
        let data_type = match texts.iter().flatten().next() {
            Some(text) => parse(text)?.data_type(),
            None => DataType::Utf8View,
        };
        let null = ScalarValue::try_new_null(&data_type).ok()?;
        let values =
            texts.iter().map(|text| text.map_or_else(|| Some(null.clone()), parse)).collect::<Option<_>>()?;
        Some((null, values))
    })
}

pub(crate) fn pairs(file: &Listed) -> Vec<(String, Option<String>)> {
    let pairs =
        file.folders.iter().filter_map(|name| name.split_once('=')).filter(|(key, _)| !key.is_empty());
    pairs.map(|(key, value)| (unescape(key), (value != NULL_FOLDER).then(|| unescape(value)))).collect()
}

fn keys_of(pairs: &[(String, Option<String>)]) -> Vec<&str> {
    pairs.iter().map(|(key, _)| key.as_str()).collect()
}

/// Undoes `%XX`. A name that isn't valid text afterwards was never escaped.
fn unescape(name: &str) -> String {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut rest, mut bytes) = (name.as_bytes(), Vec::new());
    while let [next, tail @ ..] = rest {
        rest = tail;
        if let (b'%', [high, low, tail @ ..]) = (next, tail)
            && let Some((high, low)) = digit(high).zip(digit(low))
        {
            bytes.push((high * 16 + low) as u8);
            rest = tail;
        } else {
            bytes.push(*next);
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| name.to_owned())
}
