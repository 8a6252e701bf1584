//! Pairs the columns of an `INSERT`'s query with those of its table.

use super::{assign, missing_value, stored_default};
use crate::ast::{Ident, Insert, InsertColumns};
use crate::bind::{Resolver, bind_insert_query, evaluate};
use crate::cast::cast;
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::names::{quoted, same_name, suggestion};
use crate::relation::Relation;
use crate::typed::Typed;
use crate::types::Field;

/// The rows that an `INSERT` writes: every column of the table, in order, with defaults filled in.
pub fn bind_insert(
    insert: &Insert,
    table: &[Field],
    context: &Context,
    resolver: &mut dyn Resolver,
) -> Result<Relation> {
    let fixed = fixed_values(insert, table, context)?;
    let is_fixed = |position: &usize| fixed.iter().any(|(fixed, _)| fixed == position);
    let listed: Vec<usize> = match &insert.columns {
        InsertColumns::Listed(names) => listed_positions(names, table, context)?,
        InsertColumns::ByPosition => (0..table.len()).filter(|position| !is_fixed(position)).collect(),
        InsertColumns::ByName => Vec::new(),
    };
    let rows = bind_insert_query(
        insert,
        listed.iter().map(|position| table[*position].clone()).collect(),
        context,
        resolver,
    )?;
    let by_name = matches!(insert.columns, InsertColumns::ByName);
    let positions = if by_name {
        named_positions(&rows.fields(), table, context)
    } else {
        check_arity(insert, listed, &rows)
    };
    let positions = positions.map_err(|error| error.at(insert.query.place))?;

    if let Some(twice) = positions.iter().find(|position| is_fixed(position)) {
        let message = format!(
            "The column {} has a value in PARTITION, and another in the rows.",
            quoted(&table[*twice].name)
        );
        return Err(Error::new(ErrorClass::COLUMN_ALREADY_EXISTS, message).at(insert.table.place));
    }
    let values = rows.values();
    let mut columns = Vec::new();
    for (position, target) in table.iter().enumerate() {
        let value = match positions.iter().position(|filled| *filled == position) {
            Some(source) => assign(context, values[source].clone(), target, by_name, insert.evolves),
            None => fixed
                .iter()
                .find(|(fixed, _)| *fixed == position)
                .map(|(_, value)| value.clone())
                .or_else(|| stored_default(target))
                .ok_or_else(|| missing_value(ErrorClass::CANNOT_FIND_DATA, &target.name)),
        };
        columns.push((target.clone(), value.map_err(|error| error.at(insert.table.place))?));
    }
    rows.select(columns)
}

/// The columns to which `PARTITION (column = value)` gives a value, by position, with that value in the column's type.
pub fn fixed_values(insert: &Insert, table: &[Field], context: &Context) -> Result<Vec<(usize, Typed)>> {
    let names: Vec<_> = insert.partition.iter().map(|(name, _)| name.clone()).collect();
    let mut fixed = Vec::new();
    for (position, (_, value)) in listed_positions(&names, table, context)?.into_iter().zip(&insert.partition)
    {
        let Some(expr) = value else { continue };
        let (value, ty) = evaluate(expr, context)?;
        fixed.push((
            position,
            cast(&context.with_ansi(true), Typed::literal(value, ty), &table[position].ty)
                .map_err(|error| error.at(expr.place))?,
        ));
    }
    Ok(fixed)
}

fn position_of(
    name: &str,
    table: &[Field],
    context: &Context,
    taken: &[usize],
    unknown: ErrorClass,
) -> Result<usize> {
    let exact = table.iter().position(|field| field.name == name);
    match exact
        .or_else(|| table.iter().position(|field| same_name(&field.name, name, context.case_sensitive)))
    {
        Some(position) if taken.contains(&position) => Err(Error::new(
            ErrorClass::COLUMN_ALREADY_EXISTS,
            format!("The column {} is given twice.", quoted(name)),
        )),
        Some(position) => Ok(position),
        None => {
            let names: Vec<_> = table.iter().map(|field| field.name.as_str()).collect();
            Err(Error::new(unknown, format!("The table has no column {}.", quoted(name)))
                .with_optional_hint(suggestion(name, "columns", &names)))
        }
    }
}

fn listed_positions(names: &[Ident], table: &[Field], context: &Context) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for name in names {
        let position = position_of(&name.text, table, context, &positions, ErrorClass::UNRESOLVED_COLUMN);
        positions.push(position.map_err(|error| error.at(name.place))?);
    }
    Ok(positions)
}

fn named_positions(given: &[Field], table: &[Field], context: &Context) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for field in given {
        positions.push(position_of(
            &field.name,
            table,
            context,
            &positions,
            ErrorClass::INCOMPATIBLE_DATA_FOR_TABLE_EXTRA_COLUMNS,
        )?);
    }
    Ok(positions)
}

fn check_arity(insert: &Insert, positions: Vec<usize>, rows: &Relation) -> Result<Vec<usize>> {
    let (wanted, given) = (positions.len(), rows.columns.len());
    let class = match given.cmp(&wanted) {
        std::cmp::Ordering::Equal => return Ok(positions),
        std::cmp::Ordering::Less => ErrorClass::INSERT_NOT_ENOUGH_DATA_COLUMNS,
        std::cmp::Ordering::Greater => ErrorClass::INSERT_TOO_MANY_DATA_COLUMNS,
    };
    Err(Error::new(
        class,
        format!("INSERT INTO {} fills {wanted} columns, but its rows have {given}.", insert.table),
    )
    .with_hint(format!(
        "Name the columns, as in INSERT INTO {} (a, b) …; the others take their defaults.",
        insert.table
    )))
}
