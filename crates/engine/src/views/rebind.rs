//! The four schema modes, as one pure function.

use nunatak_dialect::ast::SchemaMode;
use nunatak_dialect::names::{quoted, same_name};
use nunatak_dialect::{
    Context, Error, ErrorClass, Field, Mismatch, Relation, Result, SqlType, Strictness, Typed, conform,
};

use super::{Definition, same_columns};

/// A view, bound again.
pub(crate) struct Rebound {
    pub relation: Relation,
    /// The definition to store, if the view takes a new schema.
    pub adopted: Option<Definition>,
    /// Whether a reader that pairs stored columns and outputs by position would pair them wrongly.
    pub shifted: bool,
}

/// What a view gives when its query gives `output` today.
pub(crate) fn rebind(
    name: &str,
    view: &Definition,
    mode: SchemaMode,
    output: Relation,
    context: &Context,
) -> Result<Rebound> {
    let (outputs, values) = (output.fields(), output.values());
    let (columns, shifted): (Vec<_>, _) = if mode == SchemaMode::Evolution {
        let has_moved = |(position, stored): (usize, &Field)| {
            outputs.iter().position(|field| field.name == stored.name).is_some_and(|now| now != position)
        };
        (
            outputs.iter().cloned().map(without_default).zip(values).collect(),
            view.columns.iter().enumerate().any(has_moved),
        )
    } else {
        // A missing column is reported before any type is looked at.
        let sources = view
            .source_positions(&outputs, context.case_sensitive)
            .map_err(|problem| lacking(name, view, &outputs, &problem))?;
        let column = |(stored, position): (&Field, &usize)| {
            fit(name, stored, values[*position].clone(), mode, context)
        };
        (
            view.columns.iter().zip(&sources).map(column).collect::<Result<_>>()?,
            !sources.iter().copied().eq(0..sources.len()),
        )
    };
    let fields: Vec<Field> = columns.iter().map(|(field, _)| field.clone()).collect();
    let adopts = matches!(mode, SchemaMode::Evolution | SchemaMode::TypeEvolution)
        && !same_columns(&fields, &view.columns);
    Ok(Rebound {
        relation: output.select(columns)?,
        adopted: adopts.then(|| Definition { columns: fields, ..view.clone() }),
        shifted,
    })
}

pub(super) fn without_default(mut field: Field) -> Field {
    field.default = None;
    field
}

impl Definition {
    /// For each stored column, the position of the output that feeds it, or else what is wrong.
    pub fn source_positions(&self, outputs: &[Field], case_sensitive: bool) -> Result<Vec<usize>, String> {
        let Some(sources) = &self.sources else {
            return match self.columns.get(outputs.len()) {
                Some(lost) => Err(format!("nothing feeds its column {}", quoted(&lost.name))),
                None => Ok((0..self.columns.len()).collect()),
            };
        };
        let mut positions = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            let is_it = |other: &str| same_name(other, source, case_sensitive);
            let found: Vec<_> =
                (0..outputs.len()).filter(|position| is_it(&outputs[*position].name)).collect();
            let expected = sources.iter().filter(|other| is_it(other)).count();
            if found.len() != expected {
                let column = format!("{} ({})", quoted(source), self.columns[index].ty.as_nullable().sql());
                return Err(match found.len() {
                    0 => format!("the column {column} is gone"),
                    count => format!("it has {count} columns named {column}, not {expected}"),
                });
            }
            positions.push(found[sources[..index].iter().filter(|other| is_it(other)).count()]);
        }
        Ok(positions)
    }
}

fn lacking(name: &str, view: &Definition, outputs: &[Field], problem: &str) -> Error {
    let now: Vec<_> = outputs.iter().map(|field| quoted(&field.name)).take(20).collect();
    let message = format!("The view {name} is broken: {problem}. Its query now gives {}.", now.join(", "));
    let follow = if view.has_column_list {
        ""
    } else {
        &format!(" let it follow with ALTER VIEW {name} WITH SCHEMA EVOLUTION,")
    };
    let hint =
        format!("Undo the change,{follow} or define it anew with ALTER VIEW {name} AS {}.", brief(&view.sql));
    Error::new(ErrorClass::INCOMPATIBLE_VIEW_SCHEMA_CHANGE, message).with_hint(hint)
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
        SchemaMode::Binding | SchemaMode::Compensation => {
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
    Ok((
        Field::new(&stored.name, value.ty.clone(), value.nullable).with_comment(stored.comment.clone()),
        value,
    ))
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
