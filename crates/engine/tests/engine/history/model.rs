//! A table as plain data. Every change rewrites the rows at once, so the model knows no files and no old schemas.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::scalar::Scalar;

pub type Id = u32;
/// The column `key`, which no step changes, and whose values are unique and rise.
pub const KEY: Id = 0;
/// A map's keys are the first of these.
pub const MAP_KEYS: [&str; 3] = ["k0", "k1", "k2"];

#[derive(Debug, Clone)]
pub enum Type {
    Scalar(Scalar),
    Struct(Vec<Field>),
    List(Box<Field>),
    Map(Box<Field>),
}

#[derive(Debug, Clone)]
pub struct Field {
    pub id: Id,
    pub name: String,
    pub ty: Type,
    pub required: bool,
    /// What a write that omits the field stores.
    pub default: Option<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Scalar(i64),
    Struct(BTreeMap<Id, Value>),
    /// A list's elements, or a map's values.
    Items(Vec<Value>),
}

/// A field, after the fields that hold it.
#[derive(Debug, Clone)]
pub struct Path(pub Vec<Field>);

#[derive(Debug)]
pub struct Model {
    /// A struct of the columns.
    pub schema: Type,
    /// Structs, in the order of their keys.
    pub rows: Vec<Value>,
    pub format: u8,
    /// The name and source column of each partition field that the table ever had, and whether it still has it.
    pub partitions: Vec<(String, Id, bool)>,
    /// The last number that was used as an id or a key.
    pub counter: u32,
}

impl Type {
    pub fn children(&self) -> &[Field] {
        match self {
            Self::Scalar(_) => &[],
            Self::Struct(fields) => fields,
            Self::List(item) | Self::Map(item) => std::slice::from_ref(item),
        }
    }

    fn child_mut(&mut self, id: Id) -> &mut Field {
        match self {
            Self::Scalar(_) => panic!("a scalar has no field {id}"),
            Self::Struct(fields) => fields.iter_mut().find(|field| field.id == id).unwrap(),
            Self::List(item) | Self::Map(item) => item,
        }
    }

    /// The type as a result's column shows it.
    pub fn name(&self) -> String {
        match self {
            Self::Scalar(scalar) => scalar.name(),
            Self::Struct(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|field| format!("{}:{}", field.name, field.ty.name())).collect();
                format!("struct<{}>", fields.join(","))
            }
            Self::List(item) => format!("array<{}>", item.ty.name()),
            Self::Map(item) => format!("map<string,{}>", item.ty.name()),
        }
    }

    pub fn json(&self, value: &Value) -> Json {
        match (self, value) {
            (_, Value::Null) => Json::Null,
            (Self::Scalar(scalar), Value::Scalar(value)) => scalar.json(*value),
            (Self::Struct(fields), _) => fields
                .iter()
                .map(|field| (field.name.clone(), field.ty.json(value.child(field.id))))
                .collect(),
            (Self::List(item), Value::Items(items)) => {
                items.iter().map(|value| item.ty.json(value)).collect()
            }
            (Self::Map(item), Value::Items(items)) => {
                MAP_KEYS.iter().zip(items).map(|(key, value)| json!([key, item.ty.json(value)])).collect()
            }
            _ => panic!("{value:?} is no {}", self.name()),
        }
    }
}

impl Field {
    pub fn default_value(&self) -> Value {
        self.default.map_or(Value::Null, Value::Scalar)
    }

    pub fn can_be_omitted(&self) -> bool {
        !self.required || self.default.is_some()
    }

    /// What follows the field's name where it is declared.
    pub fn declaration(&self) -> String {
        let mut sql = match &self.ty {
            Type::Scalar(scalar) => scalar.name(),
            Type::Struct(fields) => {
                let field = |field: &Field| format!("{}: {}", field.name, field.declaration());
                format!("STRUCT<{}>", fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
            Type::List(item) => format!("ARRAY<{}>", item.declaration()),
            Type::Map(item) => format!("MAP<STRING, {}>", item.declaration()),
        };
        if self.required {
            sql += " NOT NULL";
        }
        if let (Type::Scalar(scalar), Some(default)) = (&self.ty, self.default) {
            sql += &format!(" DEFAULT {}", scalar.literal(default));
        }
        sql
    }
}

impl Value {
    /// A struct's field, or the first item of a list or map.
    pub fn child(&self, id: Id) -> &Self {
        match self {
            Self::Struct(fields) => &fields[&id],
            Self::Items(items) => items.first().unwrap_or(&Self::Null),
            _ => &Self::Null,
        }
    }

    pub fn scalar(&self) -> Option<i64> {
        if let Self::Scalar(value) = self { Some(*value) } else { None }
    }

    /// Visits each value at this path whose parent is not null.
    pub fn visit(&mut self, path: &[Field], visit: &mut impl FnMut(&mut Self)) {
        match (self, path) {
            (value, []) => visit(value),
            (Self::Struct(fields), [first, rest @ ..]) => {
                fields.get_mut(&first.id).unwrap().visit(rest, visit)
            }
            (Self::Items(items), [_, rest @ ..]) => items.iter_mut().for_each(|item| item.visit(rest, visit)),
            _ => {}
        }
    }
}

impl Path {
    pub fn field(&self) -> &Field {
        self.0.last().unwrap()
    }

    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len() - 1].to_vec())
    }

    pub fn scalar(&self) -> Option<Scalar> {
        if let Type::Scalar(scalar) = self.field().ty { Some(scalar) } else { None }
    }

    /// Whether it is a column or a struct's field, rather than a list's element or a map's value.
    pub fn is_named(&self) -> bool {
        self.parent().0.last().is_none_or(|parent| matches!(parent.ty, Type::Struct(_)))
    }

    /// Whether a row holds it at most once.
    pub fn is_single(&self) -> bool {
        self.parent().0.iter().all(|parent| matches!(parent.ty, Type::Struct(_)))
    }

    /// The name in `ALTER TABLE`.
    pub fn dotted(&self) -> String {
        self.0.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(".")
    }

    /// The name in `ALTER TABLE` of a field of this struct.
    pub fn dotted_child(&self, name: &str) -> String {
        if self.0.is_empty() { name.to_owned() } else { format!("{}.{name}", self.dotted()) }
    }

    /// An expression for what [`read`](Self::read) gives.
    pub fn expression(&self) -> String {
        self.0.windows(2).fold(self.0[0].name.clone(), |sql, pair| match pair[0].ty {
            Type::List(_) => format!("get({sql}, 0)"),
            Type::Map(_) => format!("{sql}['{}']", MAP_KEYS[0]),
            _ => format!("{sql}.{}", pair[1].name),
        })
    }

    pub fn read<'a>(&self, row: &'a Value) -> &'a Value {
        self.0.iter().fold(row, |value, field| value.child(field.id))
    }
}

impl Model {
    pub fn new(format: u8) -> Self {
        let ty = Type::Scalar(Scalar::Int);
        let key = Field { id: KEY, name: "key".into(), ty, required: true, default: None };
        Self {
            schema: Type::Struct(vec![key]),
            rows: Vec::new(),
            format,
            partitions: Vec::new(),
            counter: KEY,
        }
    }

    pub fn next_number(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    /// Every field at every depth, but the key.
    pub fn paths(&self) -> Vec<Path> {
        let columns = self.schema.children().iter().filter(|field| field.id != KEY);
        let (mut paths, mut pending) =
            (Vec::new(), columns.map(|field| vec![field.clone()]).collect::<Vec<_>>());
        while let Some(path) = pending.pop().map(Path) {
            let children = path.field().ty.children().iter();
            pending.extend(children.map(|child| [&path.0[..], std::slice::from_ref(child)].concat()));
            paths.push(path);
        }
        paths
    }

    fn type_mut(&mut self, path: &Path) -> &mut Type {
        path.0.iter().fold(&mut self.schema, |ty, field| &mut ty.child_mut(field.id).ty)
    }

    pub fn field_mut(&mut self, path: &Path) -> &mut Field {
        self.type_mut(&path.parent()).child_mut(path.field().id)
    }

    /// The fields of the struct at this path. The empty path is the table's.
    pub fn fields_mut(&mut self, path: &Path) -> &mut Vec<Field> {
        let Type::Struct(fields) = self.type_mut(path) else { panic!("{} is no struct", path.dotted()) };
        fields
    }

    pub fn visit(&mut self, path: &Path, mut visit: impl FnMut(&mut Value)) {
        self.rows.iter_mut().for_each(|row| row.visit(&path.0, &mut visit));
    }
}
