//! Rules that hold for any schema, whether new or evolved. Where a function takes a field's `old` version,
//! it judges only what changed.

use iceberg::spec::{FormatVersion, Literal, NestedField, NestedFieldRef, PrimitiveType, Schema, Type};

use crate::error::UPGRADE_HINT;
use crate::index::{FieldId, Index, Node};
use crate::{ColumnPath, Error, ErrorKind, Result};

pub(crate) fn empty_name() -> Error {
    Error::new(ErrorKind::InvalidColumn, "A column name can't be empty.", "Give a name.")
}

pub(crate) fn needs_v3(path: &ColumnPath, feature: &str, version: FormatVersion) -> Error {
    let message =
        format!("Column {path} has {feature}, which needs format 3; the table is format {}.", version as u8);
    Error::new(ErrorKind::NeedsFormatV3, message, UPGRADE_HINT).on(path)
}

pub(crate) const INITIAL_DEFAULT: &str = "a default for existing rows";

fn is_struct_value(default: &Option<Literal>) -> bool {
    matches!(default, Some(Literal::Struct(_)))
}

/// Whether the field has a struct default that its old version lacked.
pub(crate) fn gained_empty_struct(field: &NestedField, old: Option<&NestedField>) -> bool {
    match old {
        Some(old) => is_struct_value(&field.write_default) && old.write_default.is_none(),
        None => is_struct_value(&field.write_default) || is_struct_value(&field.initial_default),
    }
}

pub(crate) fn format_supports(node: &Node, old: Option<&NestedField>, version: FormatVersion) -> Result<()> {
    let field = &node.field;
    let feature = match &*field.field_type {
        _ if version >= FormatVersion::V3 => return Ok(()),
        Type::Variant(_) | Type::Primitive(PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs) => {
            format!("the type {}", field.field_type)
        }
        _ if field.initial_default.is_some() => INITIAL_DEFAULT.to_owned(),
        _ if gained_empty_struct(field, old) => "the default {}".to_owned(),
        _ => return Ok(()),
    };
    Err(needs_v3(&node.path, &feature, version))
}

/// `{}` takes each field from that field's own default, so a required field must have one.
pub(crate) fn empty_struct_is_complete(node: &Node, old: Option<&NestedField>) -> Result<()> {
    let Type::Struct(inner) = &*node.field.field_type else { return Ok(()) };
    if !gained_empty_struct(&node.field, old) {
        return Ok(());
    }
    let fills_old_rows = old.is_none() && node.field.initial_default.is_some();
    let fills_new_rows = node.field.write_default.is_some();
    let lacks_value = |field: &&NestedFieldRef| {
        field.required
            && ((fills_old_rows && field.initial_default.is_none())
                || (fills_new_rows && field.write_default.is_none()))
    };
    let Some(field) = inner.fields().iter().find(lacks_value) else { return Ok(()) };
    let (path, field) = (&node.path, node.path.child(&field.name));
    Err(Error::new(
        ErrorKind::InvalidDefault,
        format!("Cannot use {{}} as the default of {path}: its required field {field} has no default."),
        format!("Give {field} a default, or make it optional."),
    )
    .on(path))
}

pub(crate) fn can_identify_rows(index: &Index, node: &Node) -> Result<()> {
    let mut parents = index.lineage(node.field.id).skip(1);
    let reason = if !node.field.field_type.is_primitive() {
        "it is not of a primitive type".to_owned()
    } else if node.field.field_type.is_floating_type() {
        "it is a floating-point number".to_owned()
    } else if !node.field.required {
        "it would be optional".to_owned()
    } else if let Some(parent) = parents.find(|p| !p.field.required || !p.field.field_type.is_struct()) {
        format!("it would be inside {}, which is not a required struct", parent.path)
    } else {
        return Ok(());
    };
    Err(Error::new(
        ErrorKind::IdentifierField,
        format!("Column {} can't be an identifier field: {reason}.", node.path),
        "Set the identifier fields to required, primitive columns that are not float or double.",
    )
    .on(&node.path))
}

pub(crate) fn build_schema(
    fields: Vec<NestedFieldRef>,
    identifier_ids: impl IntoIterator<Item = FieldId>,
    schema_id: i32,
) -> Result<Schema> {
    let builder = Schema::builder().with_schema_id(schema_id).with_fields(fields);
    builder.with_identifier_field_ids(identifier_ids).build().map_err(|error| {
        Error::new(
            ErrorKind::InvalidMetadata,
            format!("The resulting schema is not valid: {}", error.message()),
            "Check the table's metadata for repeated field ids.",
        )
    })
}
