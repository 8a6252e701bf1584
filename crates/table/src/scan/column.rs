//! The columns that a scan produces, as a tree of field ids.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StructArray};
use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use iceberg::spec::{NestedField, PrimitiveType, Type};

use super::failure;
use crate::Result;
use crate::arrow::{Defaults, arrow_type, scalar_value};

/// Values that a whole file shares because of its partition, by field id.
pub(super) type PartitionValues = HashMap<i32, ScalarValue>;

/// A column, or a field at any depth of one.
#[derive(Debug)]
pub(super) struct Column {
    pub id: i32,
    pub name: String,
    pub data_type: DataType,
    /// Text in Arrow, but sixteen bytes in a file.
    pub is_uuid: bool,
    /// Null where there is no default.
    pub initial_default: ScalarValue,
    /// A struct's fields, a list's element, or a map's key and value.
    pub children: Vec<Arc<Column>>,
}

impl Column {
    pub fn from_iceberg(field: &NestedField) -> Result<Arc<Self>> {
        let children = match &*field.field_type {
            Type::Struct(fields) => fields.fields().iter().collect(),
            Type::List(list) => vec![&list.element_field],
            Type::Map(map) => vec![&map.key_field, &map.value_field],
            Type::Primitive(_) | Type::Variant(_) => Vec::new(),
        };
        Ok(Arc::new(Self {
            id: field.id,
            name: field.name.clone(),
            data_type: arrow_type(&field.field_type),
            is_uuid: matches!(*field.field_type, Type::Primitive(PrimitiveType::Uuid)),
            initial_default: scalar_value(
                &field.field_type,
                field.initial_default.as_ref(),
                Defaults::Initial,
            )?,
            children: children.into_iter().map(|child| Self::from_iceberg(child)).collect::<Result<_>>()?,
        }))
    }

    /// A primitive that the specification defines, outside any table's schema.
    pub fn reserved(id: i32, name: &str, data_type: DataType) -> Result<Arc<Self>> {
        let initial_default = ScalarValue::try_new_null(&data_type).map_err(failure::internal)?;
        let name = name.to_owned();
        Ok(Arc::new(Self { id, name, data_type, is_uuid: false, initial_default, children: Vec::new() }))
    }

    /// This struct with `field` as its only field. `None` if it isn't a struct that has one with that id.
    fn around(&self, field: Arc<Self>) -> Option<Arc<Self>> {
        let ScalarValue::Struct(default) = &self.initial_default else { return None };
        let position = self.children.iter().position(|child| child.id == field.id)?;
        let fields = Fields::from(vec![Field::new(&field.name, field.data_type.clone(), true)]);
        let inner = narrowed(default.columns().get(position)?, &field)?;
        let default = StructArray::try_new(fields.clone(), vec![inner], default.nulls().cloned()).ok()?;
        Some(Arc::new(Self {
            id: self.id,
            name: self.name.clone(),
            data_type: DataType::Struct(fields),
            is_uuid: false,
            initial_default: ScalarValue::Struct(Arc::new(default)),
            children: vec![field],
        }))
    }

    /// Whether `test` holds for the id of this column or of any field inside it.
    pub fn any_id(&self, test: &impl Fn(i32) -> bool) -> bool {
        test(self.id) || self.children.iter().any(|child| child.any_id(test))
    }

    /// What this column reads as in a file that doesn't store it.
    pub fn value_when_absent(&self, partition: &PartitionValues) -> Result<ScalarValue> {
        if let Some(value) = partition.get(&self.id) {
            return Ok(value.clone());
        }
        // A partition value inside a struct shows that the struct itself isn't null.
        match &self.data_type {
            DataType::Struct(fields)
                if self.any_id(&|id| partition.get(&id).is_some_and(|v| !v.is_null())) =>
            {
                let children = self
                    .children
                    .iter()
                    .map(|child| child.value_when_absent(partition)?.to_array().map_err(failure::internal))
                    .collect::<Result<_>>()?;
                let array =
                    StructArray::try_new(fields.clone(), children, None).map_err(failure::internal)?;
                Ok(ScalarValue::Struct(Arc::new(array)))
            }
            _ => Ok(self.initial_default.clone()),
        }
    }
}

/// Values of a column, without the struct fields that `narrow` leaves out.
fn narrowed(values: &ArrayRef, narrow: &Column) -> Option<ArrayRef> {
    let DataType::Struct(fields) = &narrow.data_type else { return Some(Arc::clone(values)) };
    let values = values.as_struct_opt()?;
    let inner = narrow.children.iter().map(|child| narrowed(values.column_by_name(&child.name)?, child));
    let array = StructArray::try_new(fields.clone(), inner.collect::<Option<_>>()?, values.nulls().cloned());
    Some(Arc::new(array.ok()?))
}

/// The schema of batches that hold these columns.
pub(super) fn schema_of(columns: &[Arc<Column>]) -> SchemaRef {
    let fields = columns.iter().map(|column| Field::new(&column.name, column.data_type.clone(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The columns at these positions, or all of them.
pub(super) fn project(columns: &[Arc<Column>], positions: Option<&Vec<usize>>) -> Result<Vec<Arc<Column>>> {
    let Some(positions) = positions else { return Ok(columns.to_vec()) };
    let column = |&at: &usize| columns.get(at).cloned().ok_or_else(|| failure::internal("no such column"));
    positions.iter().map(column).collect()
}

/// A column, or a field reached from one through structs alone: something with one value a row.
#[derive(Clone, Debug)]
pub(super) struct FieldPath {
    /// The structs around the field, outermost first.
    pub parents: Vec<Arc<Column>>,
    pub field: Arc<Column>,
}

impl FieldPath {
    pub fn top(column: &Arc<Column>) -> Self {
        Self { parents: Vec::new(), field: Arc::clone(column) }
    }

    /// Unlike the paths that filters use, this one may lead through lists and maps.
    pub fn find(columns: &[Arc<Column>], id: i32) -> Option<Self> {
        columns.iter().find_map(|column| {
            if column.id == id {
                return Some(Self::top(column));
            }
            let mut path = Self::find(&column.children, id)?;
            path.parents.insert(0, Arc::clone(column));
            Some(path)
        })
    }

    /// The same path through structs that hold nothing else. `None` if it leads through a list or a map.
    pub fn alone(&self) -> Option<Self> {
        let mut alone = Self::top(&self.field);
        for parent in self.parents.iter().rev() {
            alone.parents.insert(0, parent.around(Arc::clone(alone.outermost()))?);
        }
        Some(alone)
    }

    pub fn outermost(&self) -> &Arc<Column> {
        self.parents.first().unwrap_or(&self.field)
    }

    pub fn child(&self, position: usize) -> Option<Self> {
        let is_struct = matches!(self.field.data_type, DataType::Struct(_));
        let field = Arc::clone(self.field.children.get(position).filter(|_| is_struct)?);
        Some(Self { parents: self.steps().cloned().collect(), field })
    }

    pub fn steps(&self) -> impl Iterator<Item = &Arc<Column>> {
        self.parents.iter().chain([&self.field])
    }

    /// The field's value inside `value`, which is that of the step at `depth`.
    pub fn value_within(&self, depth: usize, mut value: ScalarValue) -> Option<ScalarValue> {
        for (parent, child) in self.steps().zip(self.steps().skip(1)).skip(depth) {
            let ScalarValue::Struct(array) = &value else { return None };
            if array.is_null(0) {
                return ScalarValue::try_new_null(&self.field.data_type).ok();
            }
            let position = parent.children.iter().position(|field| field.id == child.id)?;
            value = ScalarValue::try_from_array(array.columns().get(position)?, 0).ok()?;
        }
        Some(value)
    }
}
