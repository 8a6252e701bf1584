//! Casts between arrays, maps and structs. Values that no row shows are dropped first, so that they cannot fail.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StructArray, UInt32Array, make_comparator,
};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{SortOptions, nullif, take};
use datafusion::arrow::datatypes::DataType;

use super::rules::is_identity;
use super::values::{Caster, Mode};
use crate::error::{Error, ErrorClass, Result};
use crate::ops::rows::wrong_array;
use crate::ops::without_negative_zero;
use crate::text::sql_value;
use crate::types::SqlType;

impl Caster<'_> {
    pub(super) fn cast_nested(&self, array: &ArrayRef, from: &SqlType, to: &SqlType) -> Result<ArrayRef> {
        let nulls = array.nulls().cloned();
        match (from, to, to.to_arrow()) {
            (SqlType::Struct(from), SqlType::Struct(to), DataType::Struct(fields)) => {
                let columns = array.as_struct_opt().ok_or_else(|| wrong_array(array))?.columns();
                let hidden = nulls.as_ref().map(|nulls| BooleanArray::new(!nulls.inner(), None));
                let columns =
                    columns.iter().zip(from.iter().zip(to)).map(|(column, (from, to))| match &hidden {
                        Some(hidden) if from.ty != SqlType::Null => {
                            self.cast(&nullif(column, hidden)?, &from.ty, &to.ty)
                        }
                        _ => self.cast(column, &from.ty, &to.ty),
                    });
                Ok(Arc::new(StructArray::try_new_with_length(
                    fields,
                    columns.collect::<Result<_>>()?,
                    nulls,
                    array.len(),
                )?))
            }
            (
                SqlType::Array { element: from, .. },
                SqlType::Array { element: to, .. },
                DataType::List(field),
            ) => {
                let list = array.as_list_opt::<i32>().ok_or_else(|| wrong_array(array))?;
                let (offsets, shown) = shown_entries(list.offsets(), list.nulls());
                let values = self.cast(&take(list.values(), &shown, None)?, from, to)?;
                Ok(Arc::new(ListArray::try_new(field, offsets, values, nulls)?))
            }
            (
                SqlType::Map { key: from_key, value: from, .. },
                SqlType::Map { key, value, .. },
                DataType::Map(field, _),
            ) => {
                let map = array.as_map_opt().ok_or_else(|| wrong_array(array))?;
                let DataType::Struct(pair) = field.data_type().clone() else {
                    return Err(wrong_array(array));
                };
                let (offsets, shown) = shown_entries(map.offsets(), map.nulls());
                let keys = self.cast(&take(map.keys(), &shown, None)?, from_key, key)?;
                if !is_identity(from_key, key)
                    && let Some(valid) = self.check_keys(&keys, key, &offsets)?
                {
                    let valid = NullBuffer::union(nulls.as_ref(), Some(&valid));
                    return self.cast_nested(
                        &with_nulls(map, valid)?,
                        &SqlType::map(*from_key.clone(), *from.clone(), true),
                        to,
                    );
                }
                let values = self.cast(&take(map.values(), &shown, None)?, from, value)?;
                let entries = StructArray::try_new(pair, vec![keys, values], None)?;
                Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, false)?))
            }
            _ => Err(Error::internal(format!("no cast from {from} to {to}"))),
        }
    }

    /// Refuses null and repeated keys. For `try_cast`, it gives the maps that are valid instead, if some are not.
    fn check_keys(
        &self,
        keys: &ArrayRef,
        ty: &SqlType,
        offsets: &OffsetBuffer<i32>,
    ) -> Result<Option<NullBuffer>> {
        let plain = without_negative_zero(keys)?;
        let compare = make_comparator(&plain, &plain, SortOptions::default())?;
        let mut valid = Vec::with_capacity(offsets.len());
        for bounds in offsets.windows(2) {
            let mut rows: Vec<_> = (bounds[0] as usize..bounds[1] as usize).collect();
            rows.sort_unstable_by(|a, b| compare(*a, *b));
            let fault = if rows.iter().any(|row| keys.is_null(*row)) {
                Some(Error::new(
                    ErrorClass::NULL_MAP_KEY,
                    format!("The cast to {} makes a map key null.", ty.sql()),
                ))
            } else {
                rows.windows(2).find(|pair| compare(pair[0], pair[1]).is_eq()).map(|pair| {
                    let key = sql_value(keys, pair[0], ty, &self.context.zone);
                    Error::new(
                        ErrorClass::DUPLICATED_MAP_KEY,
                        format!("The cast to {} turns two map keys into {key}.", ty.sql()),
                    )
                })
            };
            match fault {
                Some(error) if self.mode != Mode::Try => {
                    return Err(error.with_hint("Keep the keys in their own type."));
                }
                fault => valid.push(fault.is_none()),
            }
        }
        Ok(valid.contains(&false).then(|| BooleanBuffer::from(valid).into()))
    }
}

fn with_nulls(map: &MapArray, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let (field, offsets, entries, _, sorted) = map.clone().into_parts();
    Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, sorted)?))
}

/// The entries of the lists that are not null, and the offsets that those lists have among them.
fn shown_entries(
    offsets: &OffsetBuffer<i32>,
    nulls: Option<&NullBuffer>,
) -> (OffsetBuffer<i32>, UInt32Array) {
    let spans = offsets.windows(2).enumerate().map(|(row, bounds)| match nulls {
        Some(nulls) if nulls.is_null(row) => 0..0,
        _ => bounds[0] as u32..bounds[1] as u32,
    });
    (
        OffsetBuffer::from_lengths(spans.clone().map(|span| span.len())),
        UInt32Array::from_iter_values(spans.flatten()),
    )
}
