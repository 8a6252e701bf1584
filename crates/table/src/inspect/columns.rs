//! Builds a batch column by column, from Iceberg types and values.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use datafusion::common::ScalarValue;
use iceberg::spec::{ListType, Literal, Map, MapType, NestedField, PrimitiveType, StructType, Type};

use crate::{Defaults, Result, arrow_type, scalar_value};

/// Field ids don't reach Arrow.
const NO_ID: i32 = 0;

pub(super) struct Columns<'a, Row> {
    rows: &'a [Row],
    columns: Vec<(&'static str, ArrayRef)>,
}

impl<'a, Row> Columns<'a, Row> {
    pub fn of(rows: &'a [Row]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    pub fn add<V: Into<Option<Literal>>>(
        &mut self,
        name: &'static str,
        kind: impl Into<Type>,
        value: impl Fn(&'a Row) -> V,
    ) -> Result<&mut Self> {
        let kind = kind.into();
        let scalar = |row| scalar_value(&kind, value(row).into().as_ref(), Defaults::Initial);
        let array = match self.rows {
            [] => new_empty_array(&arrow_type(&kind)),
            rows => ScalarValue::iter_to_array(rows.iter().map(scalar).collect::<Result<Vec<_>>>()?)?,
        };
        self.columns.push((name, array));
        Ok(self)
    }

    pub fn finish(&self) -> Result<RecordBatch> {
        let columns = self.columns.iter().map(|(name, array)| (name, Arc::clone(array), true));
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }
}

pub(super) fn struct_type<'a>(fields: impl IntoIterator<Item = (&'a str, Type)>) -> Type {
    let fields = fields.into_iter().map(|(name, kind)| Arc::new(NestedField::optional(NO_ID, name, kind)));
    Type::Struct(StructType::new(fields.collect()))
}

pub(super) fn list_type(element: PrimitiveType) -> Type {
    Type::List(ListType::new(Arc::new(NestedField::list_element(NO_ID, element.into(), true))))
}

pub(super) fn map_type(key: PrimitiveType, value: PrimitiveType) -> Type {
    let key = NestedField::map_key_element(NO_ID, key.into());
    let value = NestedField::map_value_element(NO_ID, value.into(), true);
    Type::Map(MapType::new(Arc::new(key), Arc::new(value)))
}

/// A map in the order of its keys.
pub(super) fn map<K: Ord, V>(
    pairs: impl IntoIterator<Item = (K, V)>,
    convert: impl Fn(K, V) -> (Literal, Option<Literal>),
) -> Literal {
    let mut pairs: Vec<_> = pairs.into_iter().collect();
    pairs.sort_by(|a, b| a.0.cmp(&b.0));
    Literal::Map(pairs.into_iter().map(|(key, value)| convert(key, value)).collect::<Map>())
}

pub(super) fn count(number: u64) -> Literal {
    Literal::long(i64::try_from(number).unwrap_or(i64::MAX))
}

pub(super) fn instant(millis: i64) -> Literal {
    Literal::long(millis.saturating_mul(1000))
}
