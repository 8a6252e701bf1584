//! What a statement `WITH SCHEMA EVOLUTION` offers to its table, before the table has changed.

use super::scope::Scope;
use super::{Binder, Resolver, bind_insert_query};
use crate::ast::{self, Assignments, ExprKind, Insert, InsertColumns, MergeAction, RowChange, RowChangeKind};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::names::{quoted, same_name};
use crate::relation::{Column, Relation};
use crate::types::{Field, SqlType};

/// Values for a column or a field, which the table may not have yet.
#[derive(Debug, Clone)]
pub struct Offered {
    /// The column, and then the fields inside it.
    pub path: Vec<String>,
    /// The type of the values.
    pub ty: SqlType,
    /// Whether the fields of a struct go by name even if there are enough of them to go by position.
    pub by_name: bool,
}

/// The columns that an `INSERT` fills. By position, those past the table's last have the query's names.
pub fn offered_by_insert(
    insert: &Insert,
    table: &[Field],
    context: &Context,
    resolver: &mut dyn Resolver,
) -> Result<Vec<Offered>> {
    let same = |field: &Field, name: &str| same_name(&field.name, name, context.case_sensitive);
    let is_fixed = |field: &Field| {
        insert.partition.iter().any(|(name, value)| value.is_some() && same(field, &name.text))
    };
    let known = |name: &ast::Ident| {
        let found = table.iter().find(|field| same(field, &name.text));
        found.cloned().unwrap_or_else(|| Field::new(&name.text, SqlType::Null, true))
    };
    let targets: Vec<_> = match &insert.columns {
        InsertColumns::Listed(names) => names.iter().map(known).collect(),
        InsertColumns::ByPosition => table.iter().filter(|field| !is_fixed(field)).cloned().collect(),
        InsertColumns::ByName => Vec::new(),
    };
    let rows = bind_insert_query(insert, targets.clone(), context, resolver)?;
    let by_name = matches!(insert.columns, InsertColumns::ByName);
    let mut offered = Vec::new();
    for (position, Column { field, unnamed, .. }) in rows.columns.into_iter().enumerate() {
        let refuse = |class, problem: &str, hint: &str| {
            let message =
                format!("Column {} of the query, {}, {problem}.", position + 1, quoted(&field.name));
            Err(Error::new(class, message).with_hint(hint).at(insert.query.place))
        };
        let name = match (targets.get(position), &insert.columns) {
            (Some(target), _) => target.name.clone(),
            (None, InsertColumns::Listed(_)) => break,
            (None, InsertColumns::ByPosition) if table.iter().any(|known| same(known, &field.name)) => {
                return refuse(
                    ErrorClass::COLUMN_ALREADY_EXISTS,
                    "would be added, but the table has that name at another position",
                    "Match the columns with BY NAME, or put the new ones last.",
                );
            }
            _ if unnamed => {
                return refuse(
                    ErrorClass::INVALID_NAME,
                    "would be added, but has no name",
                    "Name it with AS.",
                );
            }
            _ => field.name,
        };
        offered.push(Offered { path: vec![name], ty: field.ty, by_name });
    }
    Ok(offered)
}

/// What a `MERGE` takes straight from the source, under the same name: by a star, or as in `SET a = s.a`.
pub fn offered_by_merge(
    change: &RowChange,
    target: &Relation,
    context: &Context,
    resolver: &mut dyn Resolver,
) -> Result<Vec<Offered>> {
    let RowChangeKind::Merge { source, clauses, .. } = &change.kind else { return Ok(Vec::new()) };
    let mut binder = Binder::new(context, resolver);
    binder.define_common_tables(&change.with, None)?;
    let source = binder.source(source, None)?.columns;
    let target_name = match (&change.alias, target.columns.first()) {
        (Some(alias), _) => vec![alias.text.clone()],
        (None, Some(column)) => column.qualifier.to_vec(),
        (None, None) => Vec::new(),
    };
    let mut offered = Vec::new();
    for clause in clauses {
        match &clause.action {
            MergeAction::Delete => {}
            MergeAction::Update(Assignments::FromSource) | MergeAction::Insert(Assignments::FromSource) => {
                offered.extend(source.iter().filter(|column| !column.hidden).map(
                    |Column { field, .. }| Offered {
                        path: vec![field.name.clone()],
                        ty: field.ty.clone(),
                        by_name: true,
                    },
                ));
            }
            MergeAction::Update(Assignments::Listed(listed))
            | MergeAction::Insert(Assignments::Listed(listed)) => {
                for (column, value) in listed {
                    offered.extend(binder.taken_as_it_is(&column.parts, &target_name, value, &source)?);
                }
            }
        }
    }
    Ok(offered)
}

impl Binder<'_> {
    fn taken_as_it_is(
        &mut self,
        assigned: &[String],
        target_name: &[String],
        value: &ast::Expr,
        source: &[Column],
    ) -> Result<Option<Offered>> {
        let ExprKind::Name(name) = &value.kind else { return Ok(None) };
        let Some((_, used)) = self.find_column(&name.parts, source)? else { return Ok(None) };
        let path = name.parts.get(used.saturating_sub(1)..).unwrap_or_default();
        let ends_with = |whole: &[String], end: &[String]| {
            whole.len() >= end.len() && whole.iter().rev().zip(end.iter().rev()).all(|(a, b)| self.same(a, b))
        };
        let (qualifier, own) = assigned.split_at(assigned.len().saturating_sub(path.len()));
        if !ends_with(own, path) || !ends_with(target_name, qualifier) {
            return Ok(None);
        }
        let ty = self.expr(value, &Scope::new(source, None))?.ty;
        Ok(Some(Offered { path: own.to_vec(), ty, by_name: true }))
    }
}
