//! Types and columns that have no field ids yet.

use std::fmt;

use iceberg::spec::{self, NestedField, PrimitiveType};

use crate::{ColumnPath, DefaultValue};

/// An Iceberg type without field ids. The `iceberg` crate's types convert into it, and lose their ids.
///
/// ```
/// use nunatak_schema::{NewColumn, Type};
///
/// let lines = Type::list(Type::structure([
///     NewColumn::required("sku", Type::STRING),
///     NewColumn::optional("price", Type::decimal(9, 2)),
/// ]));
/// assert_eq!(lines.to_string(), "list<struct<sku: string, price: decimal(9, 2)>>");
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Type {
    /// A type with no parts.
    Primitive(PrimitiveType),
    /// Semi-structured data (format 3).
    Variant,
    /// Named fields.
    Struct(Vec<NewColumn>),
    /// A list.
    List {
        /// The type of the elements.
        element: Box<Type>,
        /// Whether null elements are forbidden.
        element_required: bool,
    },
    /// A map.
    Map {
        /// The type of the keys, which are never null.
        key: Box<Type>,
        /// The type of the values.
        value: Box<Type>,
        /// Whether null values are forbidden.
        value_required: bool,
    },
}

impl Type {
    /// True or false.
    pub const BOOLEAN: Self = Self::Primitive(PrimitiveType::Boolean);
    /// A 32-bit integer.
    pub const INT: Self = Self::Primitive(PrimitiveType::Int);
    /// A 64-bit integer.
    pub const LONG: Self = Self::Primitive(PrimitiveType::Long);
    /// A 32-bit floating-point number.
    pub const FLOAT: Self = Self::Primitive(PrimitiveType::Float);
    /// A 64-bit floating-point number.
    pub const DOUBLE: Self = Self::Primitive(PrimitiveType::Double);
    /// A calendar date.
    pub const DATE: Self = Self::Primitive(PrimitiveType::Date);
    /// A time of day, in microseconds.
    pub const TIME: Self = Self::Primitive(PrimitiveType::Time);
    /// A date and time with no zone, in microseconds.
    pub const TIMESTAMP: Self = Self::Primitive(PrimitiveType::Timestamp);
    /// An instant, in microseconds.
    pub const TIMESTAMPTZ: Self = Self::Primitive(PrimitiveType::Timestamptz);
    /// A date and time with no zone, in nanoseconds (format 3).
    pub const TIMESTAMP_NS: Self = Self::Primitive(PrimitiveType::TimestampNs);
    /// An instant, in nanoseconds (format 3).
    pub const TIMESTAMPTZ_NS: Self = Self::Primitive(PrimitiveType::TimestamptzNs);
    /// UTF-8 text.
    pub const STRING: Self = Self::Primitive(PrimitiveType::String);
    /// A UUID.
    pub const UUID: Self = Self::Primitive(PrimitiveType::Uuid);
    /// Any number of bytes.
    pub const BINARY: Self = Self::Primitive(PrimitiveType::Binary);
    /// Semi-structured data (format 3).
    pub const VARIANT: Self = Self::Variant;

    /// A decimal of 1 to 38 digits, `scale` of them after the point.
    pub const fn decimal(precision: u32, scale: u32) -> Self {
        Self::Primitive(PrimitiveType::Decimal { precision, scale })
    }

    /// Exactly `length` bytes.
    pub const fn fixed(length: u64) -> Self {
        Self::Primitive(PrimitiveType::Fixed(length))
    }

    /// A struct of these fields.
    pub fn structure(fields: impl IntoIterator<Item = NewColumn>) -> Self {
        Self::Struct(fields.into_iter().collect())
    }

    /// A list whose elements may be null.
    pub fn list(element: impl Into<Type>) -> Self {
        Self::List { element: Box::new(element.into()), element_required: false }
    }

    /// A list whose elements are never null.
    pub fn list_of_required(element: impl Into<Type>) -> Self {
        Self::List { element: Box::new(element.into()), element_required: true }
    }

    /// A map whose values may be null.
    pub fn map(key: impl Into<Type>, value: impl Into<Type>) -> Self {
        Self::Map { key: Box::new(key.into()), value: Box::new(value.into()), value_required: false }
    }

    /// A map whose values are never null.
    pub fn map_of_required(key: impl Into<Type>, value: impl Into<Type>) -> Self {
        Self::Map { key: Box::new(key.into()), value: Box::new(value.into()), value_required: true }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Primitive(primitive) => primitive.fmt(f),
            Self::Variant => f.write_str("variant"),
            Self::List { element, .. } => write!(f, "list<{element}>"),
            Self::Map { key, value, .. } => write!(f, "map<{key}, {value}>"),
            Self::Struct(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|field| format!("{}: {}", field.name, field.data_type)).collect();
                write!(f, "struct<{}>", fields.join(", "))
            }
        }
    }
}

impl From<PrimitiveType> for Type {
    fn from(primitive: PrimitiveType) -> Self {
        Self::Primitive(primitive)
    }
}

impl From<spec::Type> for Type {
    fn from(data_type: spec::Type) -> Self {
        (&data_type).into()
    }
}

impl From<&spec::Type> for Type {
    fn from(data_type: &spec::Type) -> Self {
        let type_of = |field: &NestedField| Box::new(Self::from(&*field.field_type));
        match data_type {
            spec::Type::Primitive(primitive) => Self::Primitive(primitive.clone()),
            spec::Type::Variant(_) => Self::Variant,
            spec::Type::Struct(inner) => {
                Self::structure(inner.fields().iter().map(|field| (&**field).into()))
            }
            spec::Type::List(list) => Self::List {
                element: type_of(&list.element_field),
                element_required: list.element_field.required,
            },
            spec::Type::Map(map) => Self::Map {
                key: type_of(&map.key_field),
                value: type_of(&map.value_field),
                value_required: map.value_field.required,
            },
        }
    }
}

/// A column to add, a field of a new struct, or a column of a new table.
///
/// ```
/// use nunatak_schema::{NewColumn, Type};
///
/// let country = NewColumn::required("country", Type::STRING)
///     .with_parent("address")
///     .with_doc("ISO 3166 code")
///     .with_default("NO");
/// assert!(country.is_required());
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct NewColumn {
    /// `None` is the top level too, but there a dot in the name is taken for a mistake.
    pub(crate) parent: Option<ColumnPath>,
    pub(crate) name: String,
    pub(crate) data_type: Type,
    pub(crate) required: bool,
    pub(crate) doc: Option<String>,
    pub(crate) initial_default: Option<DefaultValue>,
    pub(crate) write_default: Option<DefaultValue>,
    /// Copied from a field whose default no [`DefaultValue`] can express.
    pub(crate) has_unsupported_default: bool,
}

impl NewColumn {
    /// A column that may be null.
    ///
    /// With a list of parts, the last is the name and the others name the parent. A string is the name
    /// alone: adding one that holds a dot is ambiguous unless [`with_parent`](Self::with_parent) follows.
    pub fn optional(name: impl Into<ColumnPath>, data_type: impl Into<Type>) -> Self {
        let (parent, name) = match name.into() {
            ColumnPath::Dotted(name) => (None, name),
            ColumnPath::Parts(mut parts) => {
                let name = parts.pop().unwrap_or_default();
                (Some(ColumnPath::Parts(parts)), name)
            }
        };
        Self {
            parent,
            name,
            data_type: data_type.into(),
            required: false,
            doc: None,
            initial_default: None,
            write_default: None,
            has_unsupported_default: false,
        }
    }

    /// A column that is never null. It is named as in [`optional`](Self::optional).
    pub fn required(name: impl Into<ColumnPath>, data_type: impl Into<Type>) -> Self {
        Self::optional(name, data_type).with_required(true)
    }

    /// Sets whether nulls are forbidden.
    #[must_use]
    pub fn with_required(mut self, required: bool) -> Self {
        self.required = required;
        self
    }

    /// Puts the column in a struct, or in the struct that a list or map holds. No parts means the top level.
    #[must_use]
    pub fn with_parent(mut self, parent: impl Into<ColumnPath>) -> Self {
        self.parent = Some(parent.into());
        self
    }

    /// Sets the column's comment.
    #[must_use]
    pub fn with_doc(mut self, doc: impl Into<String>) -> Self {
        self.doc = Some(doc.into());
        self
    }

    /// Sets the value that existing rows read, and that writes which omit the column store.
    #[must_use]
    pub fn with_default(mut self, default: impl Into<DefaultValue>) -> Self {
        self.write_default = Some(default.into());
        self.initial_default.clone_from(&self.write_default);
        self.has_unsupported_default = false;
        self
    }

    /// The column's own name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The column that this one is added to, or `None` at the top level.
    pub fn parent(&self) -> Option<&ColumnPath> {
        self.parent.as_ref().filter(|parent| **parent != ColumnPath::ROOT)
    }

    /// The column's type.
    pub fn data_type(&self) -> &Type {
        &self.data_type
    }

    /// Whether nulls are forbidden.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// The column's comment.
    pub fn doc(&self) -> Option<&str> {
        self.doc.as_deref()
    }

    /// The default for writes, before conversion to the column's type.
    pub fn default(&self) -> Option<&DefaultValue> {
        self.write_default.as_ref()
    }
}

/// Copies everything but the ids. The initial and the write default stay distinct.
impl From<&NestedField> for NewColumn {
    fn from(field: &NestedField) -> Self {
        let [initial, write] = [&field.initial_default, &field.write_default].map(|default| {
            default.as_ref().map(|literal| DefaultValue::from_literal(literal, &field.field_type))
        });
        Self {
            parent: Some(ColumnPath::ROOT),
            name: field.name.clone(),
            data_type: (&*field.field_type).into(),
            required: field.required,
            doc: field.doc.clone(),
            has_unsupported_default: matches!(initial, Some(None)) || matches!(write, Some(None)),
            initial_default: initial.flatten(),
            write_default: write.flatten(),
        }
    }
}
