//! Turns new columns into fields: checks them, converts their defaults, and gives them ids.

use std::sync::Arc;

use iceberg::spec::{
    self, FormatVersion, ListType, Literal, MapType, NestedField, NestedFieldRef, PrimitiveType, Schema,
    StructType, VariantType,
};

use crate::index::{FieldId, Index};
use crate::promote::MAX_PRECISION;
use crate::{ColumnPath, DefaultValue, Error, ErrorKind, NewColumn, Result, Type, validate};

/// How deep a new field may lie: a top-level column is at depth 1, and each struct, list or map adds one.
///
/// Much deeper schemas make table metadata that JSON parsers refuse.
pub const MAX_NESTING: usize = 32;

/// Iceberg keeps the ids above this one for metadata columns.
pub(crate) const MAX_FIELD_ID: FieldId = i32::MAX - 200;

/// Builds and checks the schema of a new table.
///
/// Ids are given as Iceberg Java gives them: a struct's fields first, then what each of them holds. Below
/// format 3 a default applies to writes only, which is all that a table without rows needs. Names that
/// differ only in case are allowed. Fields may nest [`MAX_NESTING`] deep.
///
/// ```
/// use iceberg::spec::FormatVersion;
/// use nunatak_schema::{NewColumn, Type, new_table_schema};
///
/// let columns = [
///     NewColumn::optional("tags", Type::list(Type::STRING)),
///     NewColumn::required("tier", Type::STRING).with_default("free"),
/// ];
/// let schema = new_table_schema(&columns, FormatVersion::V3)?;
/// assert_eq!(schema.field_id_by_name("tier"), Some(2));
/// assert_eq!(schema.field_id_by_name("tags.element"), Some(3));
/// # Ok::<(), nunatak_schema::Error>(())
/// ```
pub fn new_table_schema(columns: &[NewColumn], format_version: FormatVersion) -> Result<Schema> {
    let mut fresh = Fresh { last_id: 0, keeps_initial_defaults: format_version >= FormatVersion::V3 };
    let fields = fresh.fields(columns, &ColumnPath::ROOT, 1)?;
    let index = Index::new(&fields);
    if let Some((error, _)) = index.name_clash(true) {
        return Err(error);
    }
    for node in index.nodes() {
        validate::format_supports(node, None, format_version)?;
        validate::empty_struct_is_complete(node, None)?;
    }
    validate::build_schema(fields, [], 0)
}

/// A source of field ids.
pub(crate) struct Fresh {
    last_id: FieldId,
    keeps_initial_defaults: bool,
}

impl Fresh {
    pub fn after(last_id: FieldId) -> Self {
        Self { last_id, keeps_initial_defaults: true }
    }

    pub fn next_id(&mut self) -> Result<FieldId> {
        if self.last_id >= MAX_FIELD_ID {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                format!("The table has used every field id up to {MAX_FIELD_ID}."),
                "Copy the data into a new table.",
            ));
        }
        self.last_id += 1;
        Ok(self.last_id)
    }

    /// The column as a field, still without its own defaults.
    pub fn field(
        &mut self,
        id: FieldId,
        column: &NewColumn,
        path: &ColumnPath,
        depth: usize,
    ) -> Result<NestedField> {
        if column.name.is_empty() {
            return Err(validate::empty_name().on(path));
        }
        if column.has_unsupported_default {
            return Err(unsupported_default(path));
        }
        let mut field = self.part(id, &column.name, &column.data_type, column.required, path, depth)?;
        field.doc.clone_from(&column.doc);
        Ok(field)
    }

    fn fields(
        &mut self,
        columns: &[NewColumn],
        parent: &ColumnPath,
        depth: usize,
    ) -> Result<Vec<NestedFieldRef>> {
        let ids = columns.iter().map(|_| self.next_id()).collect::<Result<Vec<_>>>()?;
        let mut fields = Vec::with_capacity(columns.len());
        for (id, column) in ids.into_iter().zip(columns) {
            let path = parent.child(&column.name);
            if let Some(other) = column.parent() {
                return Err(Error::new(
                    ErrorKind::InvalidColumn,
                    format!("Field {path} of a new struct or table can't have {other} as its parent."),
                    "List it among the fields of the struct that it belongs to.",
                )
                .on(&path));
            }
            let mut field = self.field(id, column, &path, depth)?;
            if self.keeps_initial_defaults {
                field.initial_default = converted(column.initial_default.as_ref(), &field, &path)?;
            }
            field.write_default = converted(column.write_default.as_ref(), &field, &path)?;
            fields.push(Arc::new(field));
        }
        Ok(fields)
    }

    fn part(
        &mut self,
        id: FieldId,
        name: &str,
        data_type: &Type,
        required: bool,
        path: &ColumnPath,
        depth: usize,
    ) -> Result<NestedField> {
        if depth > MAX_NESTING {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                format!("Field {path} is nested more than {MAX_NESTING} levels deep."),
                "Flatten the type, or store the deep part as a string.",
            )
            .on(path));
        }
        let inner = |fresh: &mut Self, id, name, data_type, required| {
            fresh.part(id, name, data_type, required, &path.child(name), depth + 1).map(Arc::new)
        };
        let field_type = match data_type {
            Type::Primitive(primitive) => checked(primitive, path)?,
            Type::Variant => VariantType.into(),
            Type::Struct(columns) => StructType::new(self.fields(columns, path, depth + 1)?).into(),
            Type::List { element, element_required } => {
                let element_id = self.next_id()?;
                ListType::new(inner(self, element_id, spec::LIST_FIELD_NAME, element, *element_required)?)
                    .into()
            }
            Type::Map { key, value, value_required } => {
                let (key_id, value_id) = (self.next_id()?, self.next_id()?);
                let key = inner(self, key_id, spec::MAP_KEY_FIELD_NAME, key, true)?;
                MapType::new(key, inner(self, value_id, spec::MAP_VALUE_FIELD_NAME, value, *value_required)?)
                    .into()
            }
        };
        Ok(NestedField::new(id, name, field_type, required))
    }
}

pub(crate) fn unsupported_default(path: &ColumnPath) -> Error {
    Error::new(
        ErrorKind::InvalidDefault,
        format!("The default of {path} is not a value of a primitive type, nor the empty struct {{}}."),
        "Remove it, or give each primitive field a default of its own type.",
    )
    .on(path)
}

fn converted(
    default: Option<&DefaultValue>,
    field: &NestedField,
    path: &ColumnPath,
) -> Result<Option<Literal>> {
    let target = &field.field_type;
    default.map(|value| value.convert(target).map_err(|why| why.into_error(value, path, target))).transpose()
}

fn checked(primitive: &PrimitiveType, path: &ColumnPath) -> Result<spec::Type> {
    let hint = match *primitive {
        PrimitiveType::Decimal { precision, scale }
            if !(1..=MAX_PRECISION).contains(&precision) || scale > precision =>
        {
            "Use a precision from 1 to 38, and a scale no larger than the precision."
        }
        PrimitiveType::Fixed(length) if length == 0 || i32::try_from(length).is_err() => {
            "Use a length from 1 to 2147483647."
        }
        _ => return Ok(primitive.clone().into()),
    };
    let message = format!("The type of {path}, {primitive}, is not valid.");
    Err(Error::new(ErrorKind::InvalidColumn, message, hint).on(path))
}
