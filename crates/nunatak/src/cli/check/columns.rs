//! A view's columns before and after, with the differences marked and the rest kept short.

use std::collections::{HashMap, HashSet};

use nunatak::{Field, Finding, SqlType};
use nunatak_dialect::names::quoted_if_needed;

use crate::cli::terminal::{Style, cut, escaped};

/// A list of this many columns is shown whole.
const SHORT_LIST: usize = 6;
const WIDEST_UNCHANGED_TYPE: usize = 32;

/// A column, or a count of those that are left out.
#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    pub text: String,
    pub style: Style,
}

/// The lists before and after, or `None` if the finding has no columns. One side may be empty.
pub fn compare(finding: &Finding) -> Option<(Vec<Entry>, Vec<Entry>)> {
    let before = describe(&finding.before, &finding.after, "");
    let after = describe(&finding.after, &finding.before, "");
    if before.is_empty() && after.is_empty() {
        return None;
    }
    // With nothing to compare with, marking every column would say nothing.
    let (kept_before, kept_after) = if before.is_empty() || after.is_empty() {
        ((0..before.len()).collect(), (0..after.len()).collect())
    } else {
        kept_in_order(&before, &after).into_iter().unzip()
    };
    Some((
        entries(&before, &kept_before, ('-', Style::Removed)),
        entries(&after, &kept_after, ('+', Style::Added)),
    ))
}

#[derive(PartialEq, Eq, Hash)]
struct Column {
    name: String,
    ty: String,
}

/// A struct that differs from its namesake among `others` is listed by its fields, where the change is.
fn describe(fields: &[Field], others: &[Field], prefix: &str) -> Vec<Column> {
    let namesakes: HashMap<_, _> = others.iter().map(|other| (&other.name, other)).collect();
    let mut columns = Vec::new();
    for field in fields {
        let name = format!("{prefix}{}", quoted_if_needed(&field.name));
        let namesake = namesakes.get(&field.name);
        match (&field.ty, namesake.map(|other| &other.ty)) {
            (SqlType::Struct(inner), Some(SqlType::Struct(other))) if inner != other => {
                columns.extend(describe(inner, other, &format!("{name}.")));
            }
            (ty, _) if !field.nullable && namesake.is_some_and(|other| other.nullable) => {
                columns.push(Column { name, ty: format!("{ty} not null") });
            }
            (ty, _) => columns.push(Column { name, ty: ty.to_string() }),
        }
    }
    columns
}

/// The places of the most columns that are in both lists in the same order. Any other has changed or moved.
fn kept_in_order(before: &[Column], after: &[Column]) -> Vec<(usize, usize)> {
    let places: HashMap<_, _> = after.iter().zip(0..).collect();
    let common = before.iter().enumerate().filter_map(|(from, column)| Some((from, *places.get(column)?)));
    // Patience sorting: `ends[n]` ends the best run of n + 1 columns, and `previous` leads back through it.
    let mut ends: Vec<(usize, usize)> = Vec::new();
    let mut previous = HashMap::new();
    for pair in common {
        let length = ends.partition_point(|end| end.1 < pair.1);
        previous.extend(length.checked_sub(1).and_then(|last| ends.get(last)).map(|end| (pair, *end)));
        match ends.get_mut(length) {
            Some(end) => *end = pair,
            None => ends.push(pair),
        }
    }
    std::iter::successors(ends.last().copied(), |pair| previous.get(pair).copied()).collect()
}

/// A long list keeps its first columns, its changes and their neighbours.
fn entries(columns: &[Column], kept: &HashSet<usize>, (mark, style): (char, Style)) -> Vec<Entry> {
    let has_changed = |index: usize| index < columns.len() && !kept.contains(&index);
    let leading = match columns.len() {
        ..=SHORT_LIST => SHORT_LIST,
        length if kept.len() == length => 3,
        _ => 1,
    };
    let is_shown = |index: usize| index < leading || (index.saturating_sub(1)..=index + 1).any(has_changed);
    let entry = |&(index, Column { name, ty }): &(usize, &Column)| {
        let (name, ty) = (escaped(name), escaped(ty));
        if has_changed(index) {
            Entry { text: format!("{mark}{name} {ty}"), style }
        } else {
            Entry { text: format!("{name} {}", cut(&ty, WIDEST_UNCHANGED_TYPE)), style: Style::Dim }
        }
    };
    let numbered: Vec<_> = columns.iter().enumerate().collect();
    let mut entries = Vec::new();
    for run in numbered.chunk_by(|a, b| !is_shown(a.0) && !is_shown(b.0)) {
        match run {
            [only] => entries.push(entry(only)),
            _ => entries.push(Entry { text: format!("… {} more", run.len()), style: Style::Dim }),
        }
    }
    entries
}
