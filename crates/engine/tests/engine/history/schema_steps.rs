//! Steps that change the schema.

use rand::prelude::*;

use super::Step;
use super::generate::{self, free_name, path_where};
use super::model::{Field, Model, Path, Type, Value};

/// The table or a struct in it.
fn some_struct(model: &Model, random: &mut StdRng) -> Path {
    let nested = path_where(model, random, |path| matches!(path.field().ty, Type::Struct(_)));
    nested.filter(|_| random.random_bool(0.6)).unwrap_or(Path(Vec::new()))
}

/// Puts a field first or after another, and gives the clause that says so.
fn place(fields: &mut Vec<Field>, field: Field, random: &mut StdRng) -> String {
    let position = random.random_range(0..=fields.len());
    fields.insert(position, field);
    position.checked_sub(1).map_or("FIRST".into(), |before| format!("AFTER {}", fields[before].name))
}

fn add_named(model: &mut Model, random: &mut StdRng, parent: &Path, name: String) -> Step {
    let mut field = generate::field(model, random, name, parent.0.len());
    field.required &= field.default.is_some();
    model.visit(parent, |value| {
        if let Value::Struct(values) = value {
            values.insert(field.id, field.default_value());
        }
    });
    let column = format!("{} {}", parent.dotted_child(&field.name), field.declaration());
    Step::alter(format!("ADD COLUMN {column} {}", place(model.fields_mut(parent), field, random)))
}

pub fn add(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let parent = some_struct(model, random);
    let name = free_name(model.fields_mut(&parent), random)?;
    Some(add_named(model, random, &parent, name))
}

fn rename_to(model: &mut Model, path: &Path, name: &str) -> Step {
    let old = std::mem::replace(&mut model.field_mut(path).name, name.to_owned());
    Step::alter(format!("RENAME COLUMN {} TO {name}", path.parent().dotted_child(&old)))
}

pub fn rename(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let path = path_where(model, random, Path::is_named)?;
    let name = free_name(model.fields_mut(&path.parent()), random)?;
    Some(rename_to(model, &path, &name))
}

pub fn swap_names(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let one = path_where(model, random, Path::is_named)?;
    let is_sibling =
        |path: &Path| path.parent().dotted() == one.parent().dotted() && path.field().id != one.field().id;
    let other = path_where(model, random, is_sibling)?;
    let step = rename_to(model, &one, "spare").then(rename_to(model, &other, &one.field().name));
    Some(step.then(rename_to(model, &one, &other.field().name)))
}

/// Drops a field, and half of the time adds another under its name.
pub fn drop_and_add_again(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let path = path_where(model, random, Path::is_named)?;
    let step = Step::alter(format!("DROP COLUMN {}", path.dotted()));
    let is_inside = |id| {
        model
            .paths()
            .iter()
            .any(|inner| inner.field().id == id && inner.0.iter().any(|field| field.id == path.field().id))
    };
    if model.partitions.iter().any(|(_, source, is_current)| *is_current && is_inside(*source)) {
        return Some(step.refused("INVALID_SCHEMA_CHANGE"));
    }
    let siblings = model.fields_mut(&path.parent());
    if siblings.len() == 1 {
        return None;
    }
    siblings.retain(|field| field.id != path.field().id);
    if random.random_bool(0.5) {
        return Some(step);
    }
    Some(step.then(add_named(model, random, &path.parent(), path.field().name.clone())))
}

pub fn widen(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let path =
        path_where(model, random, |path| path.scalar().is_some_and(|scalar| scalar.widened().is_some()))?;
    let wider = path.scalar()?.widened()?;
    // A date has other partition values than its timestamp, and widens only in format 3.
    let was_partitioned = model.partitions.iter().any(|(_, source, _)| *source == path.field().id);
    if wider == super::scalar::Scalar::Timestamp && (model.format < 3 || was_partitioned) {
        return None;
    }
    model.field_mut(&path).ty = Type::Scalar(wider);
    Some(Step::alter(format!("ALTER COLUMN {} TYPE {}", path.dotted(), wider.name())))
}

pub fn reorder(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let path = path_where(model, random, Path::is_named)?;
    let siblings = model.fields_mut(&path.parent());
    siblings.retain(|field| field.id != path.field().id);
    Some(Step::alter(format!(
        "ALTER COLUMN {} {}",
        path.dotted(),
        place(siblings, path.field().clone(), random)
    )))
}

pub fn change_default(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let path = path_where(model, random, |path| path.is_named() && path.scalar().is_some())?;
    let scalar = path.scalar()?;
    let default = random.random_bool(0.7).then(|| scalar.value(random));
    model.field_mut(&path).default = default;
    let clause =
        default.map_or("DROP DEFAULT".into(), |value| format!("SET DEFAULT {}", scalar.literal(value)));
    Some(Step::alter(format!("ALTER COLUMN {} {clause}", path.dotted())))
}

pub fn change_nullability(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let path = path_where(model, random, |_| true)?;
    let (required, mut has_null) = (!path.field().required, false);
    let step = Step::alter(format!(
        "ALTER COLUMN {} {} NOT NULL",
        path.dotted(),
        if required { "SET" } else { "DROP" }
    ));
    model.visit(&path, |value| has_null |= *value == Value::Null);
    if has_null {
        return Some(step.refused("NOT_NULL_ASSERT_VIOLATION"));
    }
    model.field_mut(&path).required = required;
    Some(step)
}
