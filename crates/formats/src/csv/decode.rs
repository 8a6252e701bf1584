//! Hands a CSV chunk's values to a survey or to builders, a column at a time.

use super::Layout;
use super::rows::Rows;
use crate::build::{BatchBuilder, Builder, Context};
use crate::error::Fault;
use crate::reader::Job;
use crate::survey::{ROOT, Shape};
use crate::value::{Origin, Value};

pub(crate) fn observe(text: &str, layout: &Layout, job: &Job, shape: &mut Shape) -> Result<(), Fault> {
    let mut nodes = Vec::new();
    for (position, field) in layout.fields.iter().enumerate().filter(|(_, field)| !field.is_displaced) {
        let node =
            shape.field(ROOT, &field.name, position, job).map_err(|error| Fault { offset: 0, error })?;
        if let Some(node) = node {
            shape.nodes[node].is_named |= !field.is_unnamed;
            nodes.push((position, node));
        }
    }
    let (mut rows, mut scratch) = (Rows::new(text, layout, &job.options), String::new());
    while rows.advance()? {
        for &(position, node) in &nodes {
            if shape.nodes[node].is_text() {
                continue;
            }
            for cell in rows.column(position) {
                if let Some(text) = rows.value(cell, &mut scratch) {
                    let observed = shape.observe_cell(node, text, job);
                    observed.map_err(|fault| Fault { offset: cell.range().start, ..fault })?;
                }
            }
        }
    }
    Ok(())
}

pub(crate) fn decode(text: &str, layout: &Layout, batch: &mut BatchBuilder) -> Result<(), Fault> {
    let BatchBuilder { columns, context, .. } = batch;
    let (plan, job) = (context.plan, context.job);
    let targets: Vec<_> = layout
        .fields
        .iter()
        .map(|field| plan.fields.names.find(&field.name).filter(|_| !field.is_displaced))
        .collect();
    let mut is_missing = vec![true; columns.len()];
    targets.iter().flatten().for_each(|column| is_missing[*column] = false);

    let mut rows = Rows::new(text, layout, &job.options);
    while rows.advance()? {
        let first_row = context.row;
        // Each column stops at its first fault, and the earliest of those is the one to report.
        let mut faults = Vec::new();
        for (position, (field, target)) in layout.fields.iter().zip(&targets).enumerate() {
            context.row = first_row;
            faults.extend(
                match target {
                    Some(column) => fill(&mut columns[*column], &rows, position, context),
                    None => set_aside(&field.name, field.is_displaced, &rows, position, context),
                }
                .err(),
            );
        }
        for (column, _) in columns.iter_mut().zip(&is_missing).filter(|(_, is_missing)| **is_missing) {
            faults.extend(rows.offsets.iter().try_for_each(|offset| column.push_missing(*offset)).err());
        }
        if let Some(fault) = faults.into_iter().min_by_key(|fault| fault.offset) {
            return Err(fault);
        }
        for stray in &rows.strays {
            context.row = first_row + stray.row;
            context.rescue_text(&stray.key, &stray.text);
        }
        context.row = first_row + rows.offsets.len();
    }
    Ok(())
}

fn fill(column: &mut Builder, rows: &Rows, field: usize, context: &mut Context) -> Result<(), Fault> {
    let (mut scratch, first_row) = (String::new(), context.row);
    for (row, cell) in rows.column(field).enumerate() {
        match rows.value(cell, &mut scratch) {
            Some(text) if column.push_plain(Value { text, origin: Origin::Cell }) => {}
            Some(text) => {
                context.row = first_row + row;
                column.push_cell(text, cell.range().start, context)?;
            }
            None => column.push_null(cell.range().start)?,
        }
    }
    Ok(())
}

/// Deals with the values of a field that has no column.
fn set_aside(
    name: &str,
    is_displaced: bool,
    rows: &Rows,
    field: usize,
    context: &mut Context,
) -> Result<(), Fault> {
    let mut scratch = String::new();
    for cell in rows.column(field) {
        if let Some(text) = rows.value(cell, &mut scratch).filter(|text| !text.trim().is_empty()) {
            if !is_displaced {
                context.allow_unknown(name, cell.range().start)?;
            }
            context.rescue_text(name, text);
        }
        context.row += 1;
    }
    Ok(())
}
