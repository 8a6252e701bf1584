//! Random fields, and random values with the SQL that writes them.

use std::collections::BTreeSet;

use rand::prelude::*;

use super::model::{Field, Id, KEY, MAP_KEYS, Model, Path, Type, Value};
use super::scalar::Scalar;

/// Few, so that a name is often used again after a rename or a drop.
const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const MAX_DEPTH: usize = 3;

pub fn free_name(siblings: &[Field], random: &mut StdRng) -> Option<String> {
    NAMES
        .iter()
        .filter(|name| siblings.iter().all(|field| field.name != **name))
        .choose(random)
        .map(|name| (*name).into())
}

pub fn path_where(model: &Model, random: &mut StdRng, fits: impl Fn(&Path) -> bool) -> Option<Path> {
    model.paths().into_iter().filter(fits).choose(random)
}

/// A field that has `depth` others above it.
pub fn field(model: &mut Model, random: &mut StdRng, name: String, depth: usize) -> Field {
    let mut item = |random: &mut StdRng, name: &str| {
        Box::new(Field { default: None, ..field(model, random, name.into(), depth + 1) })
    };
    let ty = match random.random_range(0..if depth < MAX_DEPTH { 8 + 2 * depth } else { 1 }) {
        1 => Type::List(item(random, "element")),
        2 => Type::Map(item(random, "value")),
        3 | 4 => {
            let names: Vec<_> = NAMES.choose_multiple(random, 2).collect();
            Type::Struct(
                names.into_iter().map(|name| field(model, random, (*name).into(), depth + 1)).collect(),
            )
        }
        _ => Type::Scalar(Scalar::random(random)),
    };
    let default = match ty {
        Type::Scalar(scalar) if model.format == 3 && random.random_bool(0.5) => Some(scalar.value(random)),
        _ => None,
    };
    Field { id: model.next_number(), name, ty, required: random.random_bool(0.25), default }
}

/// Writes values that all leave out the same fields, so that they have one type.
#[derive(Default)]
pub struct Writer {
    omitted: BTreeSet<Id>,
}

impl Writer {
    pub fn omitting_some(model: &Model, random: &mut StdRng) -> Self {
        let paths = model.paths();
        let omitted = paths.iter().filter(|path| path.field().can_be_omitted() && random.random_bool(0.25));
        Self { omitted: omitted.map(|path| path.field().id).collect() }
    }

    /// The fields that get a value: at least one.
    pub fn given<'a>(&self, fields: &'a [Field]) -> Vec<&'a Field> {
        let given: Vec<_> = fields.iter().filter(|field| !self.omitted.contains(&field.id)).collect();
        if given.is_empty() { vec![&fields[0]] } else { given }
    }

    /// A new row: the SQL of each given column, and what is stored.
    pub fn row(&self, model: &mut Model, random: &mut StdRng) -> (Vec<String>, Value) {
        let key = model.next_number();
        self.structure(model.schema.children(), &mut |field| match field.id {
            KEY => (key.to_string(), Value::Scalar(key.into())),
            _ => self.value(field, random),
        })
    }

    fn structure(
        &self,
        fields: &[Field],
        write: &mut dyn FnMut(&Field) -> (String, Value),
    ) -> (Vec<String>, Value) {
        let given = self.given(fields);
        let (sql, values): (Vec<_>, Vec<_>) = given.iter().map(|field| write(field)).unzip();
        let defaults = fields.iter().map(|field| (field.id, field.default_value()));
        let mut stored: std::collections::BTreeMap<_, _> = defaults.collect();
        stored.extend(given.iter().map(|field| field.id).zip(values));
        (sql, Value::Struct(stored))
    }

    pub fn value(&self, field: &Field, random: &mut StdRng) -> (String, Value) {
        if !field.required && random.random_bool(0.15) {
            return ("NULL".into(), Value::Null);
        }
        match &field.ty {
            Type::Scalar(scalar) => {
                let value = scalar.value(random);
                (scalar.literal(value), Value::Scalar(value))
            }
            Type::Struct(fields) => {
                let (sql, value) = self.structure(fields, &mut |field| self.value(field, random));
                let named = self
                    .given(fields)
                    .into_iter()
                    .zip(sql)
                    .map(|(field, sql)| format!("'{}', {sql}", field.name));
                (format!("named_struct({})", named.collect::<Vec<_>>().join(", ")), value)
            }
            Type::List(item) | Type::Map(item) => {
                let count = random.random_range(0..=MAP_KEYS.len());
                let (mut sql, values): (Vec<_>, Vec<_>) =
                    (0..count).map(|_| self.value(item, random)).unzip();
                let function = if matches!(field.ty, Type::Map(_)) {
                    sql = MAP_KEYS.iter().zip(sql).map(|(key, sql)| format!("'{key}', {sql}")).collect();
                    "map"
                } else {
                    "array"
                };
                (format!("{function}({})", sql.join(", ")), Value::Items(values))
            }
        }
    }
}
