//! The four schema modes, as one pure function.

use nunatak_dialect::ast::SchemaMode;
use nunatak_dialect::names::{quoted, same_name};
use nunatak_dialect::{
    Context, Error, ErrorClass, Field, Mismatch, Relation, Result, SqlType, Strictness, Typed, conform,
};

use super::Definition;

/// What a view gives when its query gives `output` today, and the definition to store if the view adopts that.
pub(crate) fn rebind(
    name: &str,
    view: &Definition,
    mode: SchemaMode,
    output: Relation,
    context: &Context,
) -> Result<(Relation, Option<Definition>)> {
    let outputs: Vec<(Field, Typed)> = output.fields().into_iter().zip(output.values()).collect();
    let columns = match mode {
        SchemaMode::Evolution => {
            outputs.into_iter().map(|(field, value)| (without_default(field), value)).collect()
        }
        _ => {
            // A missing column is reported before any type is looked at.
            let sources = source_positions(name, view, &outputs, context)?;
            let column = |(stored, position): (&Field, usize)| {
                fit(name, stored, outputs[position].1.clone(), mode, context)
            };
            view.columns.iter().zip(sources).map(column).collect::<Result<Vec<_>>>()?
        }
    };
    let fields: Vec<Field> = columns.iter().map(|(field, _)| field.clone()).collect();
    let adopts = matches!(mode, SchemaMode::Evolution | SchemaMode::TypeEvolution)
        && !same_columns(&fields, &view.columns);
    Ok((output.select(columns)?, adopts.then(|| Definition { columns: fields, ..view.clone() })))
}

pub(super) fn without_default(field: Field) -> Field {
    Field::new(field.name, field.ty, field.nullable).with_comment(field.comment)
}

/// For each stored column, the position of the output that feeds it.
fn source_positions(
    name: &str,
    view: &Definition,
    outputs: &[(Field, Typed)],
    context: &Context,
) -> Result<Vec<usize>> {
    let broken = |problem: String| {
        let now: Vec<_> = outputs.iter().map(|(field, _)| quoted(&field.name)).take(20).collect();
        let message =
            format!("The view {name} is broken: {problem}. Its query now gives {}.", now.join(", "));
        let follow = if view.has_column_list {
            ""
        } else {
            &format!(" let it follow with ALTER VIEW {name} WITH SCHEMA EVOLUTION,")
        };
        let hint = format!(
            "Undo the change,{follow} or define it anew with ALTER VIEW {name} AS {}.",
            brief(&view.sql)
        );
        Error::new(ErrorClass::INCOMPATIBLE_VIEW_SCHEMA_CHANGE, message).with_hint(hint)
    };
    let Some(sources) = &view.sources else {
        return match view.columns.get(outputs.len()) {
            Some(lost) => Err(broken(format!("nothing feeds its column {}", quoted(&lost.name)))),
            None => Ok((0..view.columns.len()).collect()),
        };
    };
    let mut positions = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let is_it = |other: &str| same_name(other, source, context.case_sensitive);
        let found: Vec<_> = (0..outputs.len()).filter(|position| is_it(&outputs[*position].0.name)).collect();
        let expected = sources.iter().filter(|other| is_it(other)).count();
        if found.len() != expected {
            let column = format!("{} ({})", quoted(source), view.columns[index].ty.as_nullable().sql());
            return Err(broken(match found.len() {
                0 => format!("the column {column} is gone"),
                count => format!("it has {count} columns named {column}, not {expected}"),
            }));
        }
        positions.push(found[sources[..index].iter().filter(|other| is_it(other)).count()]);
    }
    Ok(positions)
}

/// The query, if it is short enough for a hint.
fn brief(sql: &str) -> &str {
    if sql.len() <= 80 && !sql.contains('\n') { sql } else { "…" }
}

fn fit(
    name: &str,
    stored: &Field,
    value: Typed,
    mode: SchemaMode,
    context: &Context,
) -> Result<(Field, Typed)> {
    let value = match mode {
        SchemaMode::Binding | SchemaMode::Compensation if value.ty != stored.ty => {
            let strictness = if mode == SchemaMode::Binding { Strictness::UpCast } else { Strictness::Cast };
            let (now, follow) = (value.ty.clone(), follow_hint(name));
            let subject = format!(
                "View {name}, column {}, cast from {} to {}",
                quoted(&stored.name),
                now.sql(),
                stored.ty.sql()
            );
            conform(&context.within(subject, Some(follow)), value, &stored.ty, strictness)
                .map_err(|mismatch| refused(name, stored, &now, mode, mismatch))?
        }
        _ => value,
    };
    let ty = if matches!(mode, SchemaMode::Binding | SchemaMode::Compensation) {
        stored.ty.clone()
    } else {
        value.ty.clone()
    };
    Ok((Field::new(&stored.name, ty, value.nullable).with_comment(stored.comment.clone()), value))
}

fn follow_hint(name: &str) -> String {
    format!("To take the new type, run ALTER VIEW {name} WITH SCHEMA TYPE EVOLUTION.")
}

fn refused(name: &str, stored: &Field, now: &SqlType, mode: SchemaMode, mismatch: Mismatch) -> Error {
    let reason = match (&mismatch.shifted_field, mode) {
        (Some(field), _) => {
            format!("a cast would put the values of the field {} into another field", quoted(field))
        }
        (None, SchemaMode::Binding) => "SCHEMA BINDING allows only casts that lose nothing".into(),
        (None, _) => "there is no cast back".into(),
    };
    let message = format!(
        "The view {name} is broken: its column {} was {} and is now {}, and {reason}.",
        quoted(&stored.name),
        stored.ty.sql(),
        now.sql()
    );
    Error::new(mismatch.class, message).with_hint(follow_hint(name))
}

/// Equality with comments too, at every depth.
fn same_columns(a: &[Field], b: &[Field]) -> bool {
    fn same_comments(a: &SqlType, b: &SqlType) -> bool {
        match (a, b) {
            (SqlType::Struct(a), SqlType::Struct(b)) => same_columns(a, b),
            (SqlType::Array { element: a, .. }, SqlType::Array { element: b, .. }) => same_comments(a, b),
            (SqlType::Map { key: a, value: x, .. }, SqlType::Map { key: b, value: y, .. }) => {
                same_comments(a, b) && same_comments(x, y)
            }
            _ => true,
        }
    }
    a == b && a.iter().zip(b).all(|(a, b)| a.comment == b.comment && same_comments(&a.ty, &b.ty))
}
