//! Puts typed values into a table's columns by name. One that would change is rescued, or fails the load.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, RecordBatch, StringViewBuilder, StructArray,
    new_null_array,
};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::nullif;
use datafusion::arrow::datatypes::DataType;
use iceberg::spec::FormatVersion;
use nunatak_dialect::names::{dotted, quoted};
use nunatak_dialect::{Context, Error, ErrorClass, Field, Result, SqlType, cast, cast_exactly};

use super::file_types::typed_parts;
use super::report::alter_hint;
use crate::export::json_text;
use crate::tables::widening;
use crate::types::field_named;

const MAX_VALUE_CHARS: usize = 100;

pub(super) struct Fitter {
    table: String,
    version: FormatVersion,
    columns: Vec<Field>,
    /// The position of the column for rescued values.
    rescued: Option<usize>,
    context: Context,
}

/// Values in the table's type, and which of them lack something that the file had.
type Fitted = (ArrayRef, BooleanBuffer);

impl Fitter {
    pub fn new(
        table: String,
        version: FormatVersion,
        columns: Vec<Field>,
        rescued: Option<&str>,
        context: Context,
    ) -> Result<Self> {
        let rescued = rescued.and_then(|name| field_named(&columns, |field| &field.name, name, false));
        if let Some(column) = rescued.filter(|column| column.ty != SqlType::String) {
            let message =
                format!("The column {} is for rescued values, but is no STRING.", quoted(&column.name));
            return Err(Error::new(ErrorClass::INVALID_INPUT, message)
                .with_hint("Give rescuedDataColumn another name."));
        }
        let rescued =
            rescued.and_then(|rescued| columns.iter().position(|column| column.name == rescued.name));
        Ok(Self { table, version, columns, rescued, context })
    }

    pub fn rows(&self, file: &str, given: &[(Field, ArrayRef)], count: usize) -> Result<RecordBatch> {
        let (mut arrays, lost) = self.fields(&[], given, &self.columns, count)?;
        if let Some(array) = self.rescued.and_then(|at| arrays.get_mut(at)) {
            *array = self.rescue(file, given, &lost, array)?;
        } else if let Some(((field, _), _)) =
            given.iter().zip(&lost).find(|(_, lost)| lost.count_set_bits() > 0)
        {
            return Err(does_not_fit(format!("The table has no place for all of {}.", quoted(&field.name))));
        }
        for (column, array) in self.columns.iter().zip(&arrays) {
            require_values(&[&column.name], column.nullable, array, None)?;
        }
        Ok(RecordBatch::try_from_iter(self.columns.iter().map(|column| &column.name).zip(arrays))?)
    }

    /// The values for each stored field, and for each given field which of its values lost something.
    fn fields(
        &self,
        parent: &[&str],
        given: &[(Field, ArrayRef)],
        stored: &[Field],
        count: usize,
    ) -> Result<(Vec<ArrayRef>, Vec<BooleanBuffer>)> {
        let (mut arrays, mut lost) = (vec![None; stored.len()], Vec::new());
        for (field, array) in given {
            let partner = field_named(stored, |field| field.name.trim(), &field.name, false);
            let place = stored
                .iter()
                .zip(&mut arrays)
                .find(|(known, _)| partner.is_some_and(|it| it.name == known.name));
            lost.push(match place {
                Some((known, place @ None)) => {
                    let (fitted, lost) =
                        self.value(&[parent, &[&known.name]].concat(), array, &field.ty, &known.ty)?;
                    *place = Some(fitted);
                    lost
                }
                // Like `[]` in JSON, this is no value yet.
                None if typed_parts(&field.ty).is_none() => BooleanBuffer::new_unset(count),
                _ => present(array),
            });
        }
        let filled = |(array, field): (Option<ArrayRef>, &Field)| match (array, &field.default) {
            (Some(array), _) => Ok(array),
            (None, Some(default)) => Ok(default.to_array_of_size(count)?),
            (None, None) => Ok(new_null_array(&field.ty.to_arrow(), count)),
        };
        Ok((arrays.into_iter().zip(stored).map(filled).collect::<Result<_>>()?, lost))
    }

    fn value(&self, path: &[&str], array: &ArrayRef, from: &SqlType, to: &SqlType) -> Result<Fitted> {
        let inside = |step| [path, &[step]].concat();
        let nulls = array.nulls().cloned();
        Ok(match (from, to, to.to_arrow()) {
            (SqlType::Struct(from), SqlType::Struct(to), DataType::Struct(fields)) => {
                // What lies under a null struct is arbitrary.
                let absent = BooleanArray::new(!&present(array), None);
                let children = array.as_struct().columns().iter().map(|child| nullif(child, &absent));
                let given: Vec<_> =
                    from.iter().cloned().zip(children.collect::<Result<Vec<_>, _>>()?).collect();
                let (arrays, lost) = self.fields(path, &given, to, array.len())?;
                for (field, array) in to.iter().zip(&arrays) {
                    require_values(&inside(&field.name), field.nullable, array, nulls.as_ref())?;
                }
                let lost = lost.iter().fold(BooleanBuffer::new_unset(array.len()), |any, lost| &any | lost);
                (Arc::new(StructArray::try_new_with_length(fields, arrays, nulls, array.len())?), lost)
            }
            (
                SqlType::Array { element: from, .. },
                SqlType::Array { element: to, contains_null },
                DataType::List(item),
            ) => {
                let list = array.as_list::<i32>();
                let (items, lost) = self.value(&inside("element"), list.values(), from, to)?;
                require_values(&inside("element"), *contains_null, &items, None)?;
                let lost = in_any_item(list.offsets(), &lost);
                (Arc::new(ListArray::try_new(item, list.offsets().clone(), items, nulls)?), lost)
            }
            (
                SqlType::Map { key: from_key, value: from_value, .. },
                SqlType::Map { key, value, contains_null },
                DataType::Map(entry, _),
            ) if let DataType::Struct(pair) = entry.data_type().clone() => {
                let map = array.as_map();
                let (keys, lost_keys) = self.value(&inside("key"), map.keys(), from_key, key)?;
                if keys.null_count() > 0 || (from_key != key && **from_key == SqlType::String) {
                    // A map can't keep an entry without its key, and two spellings may give one key.
                    return self.judged(path, array, from, to, new_null_array(&to.to_arrow(), array.len()));
                }
                let (values, lost) = self.value(&inside("value"), map.values(), from_value, value)?;
                require_values(&inside("value"), *contains_null, &values, None)?;
                let entries = StructArray::try_new(pair, vec![keys, values], None)?;
                let lost = in_any_item(map.offsets(), &(&lost | &lost_keys));
                (Arc::new(MapArray::try_new(entry, map.offsets().clone(), entries, nulls, false)?), lost)
            }
            (SqlType::Null, _, arrow_type) => {
                (new_null_array(&arrow_type, array.len()), BooleanBuffer::new_unset(array.len()))
            }
            _ if from == to => (Arc::clone(array), BooleanBuffer::new_unset(array.len())),
            (.., arrow_type) => {
                let fitted = match may_convert(from, to) {
                    true => cast_exactly(&self.context, array, from, to)?,
                    false => new_null_array(&arrow_type, array.len()),
                };
                return self.judged(path, array, from, to, fitted);
            }
        })
    }

    /// Notes the values that became null, or refuses the first if they can't be rescued.
    fn judged(
        &self,
        path: &[&str],
        given: &ArrayRef,
        from: &SqlType,
        to: &SqlType,
        fitted: ArrayRef,
    ) -> Result<Fitted> {
        let lost = &present(given) & &!&present(&fitted);
        let Some(row) = lost.set_indices().next().filter(|_| self.rescued.is_none()) else {
            return Ok((fitted, lost));
        };
        let value: String = json_text(given, row, from)?.chars().take(MAX_VALUE_CHARS).collect();
        let column = dotted(path);
        let message =
            format!("The value {value} does not fit the column {column}, which holds {}.", to.sql());
        let holds_it = |wider: &SqlType| {
            cast_exactly(&self.context, &given.slice(row, 1), from, wider)
                .is_ok_and(|value| value.is_valid(0))
        };
        Err(match widening(to, from, self.version).filter(holds_it) {
            Some(wider) => Error::new(ErrorClass::COPY_INTO_SCHEMA_MISMATCH, message).with_hint(alter_hint(
                &format!("ALTER TABLE {} ALTER COLUMN {column} TYPE {}", self.table, wider.sql()),
            )),
            None => does_not_fit(message),
        })
    }

    /// For each row, the whole of each column that lost something. `own` is what the file has for this column.
    fn rescue(
        &self,
        file: &str,
        given: &[(Field, ArrayRef)],
        lost: &[BooleanBuffer],
        own: &ArrayRef,
    ) -> Result<ArrayRef> {
        let losing: Vec<_> = given.iter().zip(lost).filter(|(_, lost)| lost.count_set_bits() > 0).collect();
        if losing.is_empty() {
            return Ok(Arc::clone(own));
        }
        let name = self.rescued.and_then(|at| self.columns.get(at)).map_or("", |column| &column.name);
        let text = |text: &str| serde_json::Value::from(text).to_string();
        let mut rescued = StringViewBuilder::new();
        for (row, earlier) in own.as_string_view().iter().enumerate() {
            let mut members = Vec::new();
            for ((field, array), _) in losing.iter().filter(|(_, lost)| lost.value(row)) {
                members.push(format!("{}:{}", text(&field.name), json_text(array, row, &field.ty)?));
            }
            if members.is_empty() {
                rescued.append_option(earlier);
                continue;
            }
            members.extend(earlier.map(|earlier| format!("{}:{}", text(name), text(earlier))));
            rescued.append_value(format!("{{{},\"_file_path\":{}}}", members.join(","), text(file)));
        }
        Ok(Arc::new(rescued.finish()))
    }
}

fn does_not_fit(message: String) -> Error {
    Error::new(ErrorClass::VALUE_DOES_NOT_FIT, message)
        .with_hint("To keep such values as JSON, add FORMAT_OPTIONS ('rescuedDataColumn' = '_rescued_data').")
}

/// A cast would also turn a number into a time or a boolean, and bytes into text, which is a guess.
fn may_convert(from: &SqlType, to: &SqlType) -> bool {
    let is_plain = |ty: &SqlType| !ty.is_nested() && !matches!(ty, SqlType::Binary | SqlType::Variant);
    is_plain(from) && is_plain(to) && (cast::can_store(from, to) || *from == SqlType::String)
}

fn present(array: &ArrayRef) -> BooleanBuffer {
    array.logical_nulls().map_or_else(|| BooleanBuffer::new_set(array.len()), NullBuffer::into_inner)
}

fn in_any_item(offsets: &OffsetBuffer<i32>, items: &BooleanBuffer) -> BooleanBuffer {
    let spans = offsets.iter().zip(offsets.iter().skip(1));
    spans.map(|(start, end)| (*start as usize..*end as usize).any(|item| items.value(item))).collect()
}

fn require_values(
    path: &[&str],
    nullable: bool,
    array: &ArrayRef,
    parent: Option<&NullBuffer>,
) -> Result<()> {
    let has_null = |parent: &NullBuffer| (parent.inner() & &!&present(array)).count_set_bits() > 0;
    if nullable || array.null_count() == 0 || !parent.is_none_or(has_null) {
        return Ok(());
    }
    let message = format!("The column {} is NOT NULL, and a row has no value that fits it.", dotted(path));
    Err(Error::new(ErrorClass::NOT_NULL_ASSERT_VIOLATION, message)
        .with_hint("Give every row a value, or make the column optional."))
}
