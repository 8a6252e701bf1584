//! The sources of expressions.

use std::collections::HashMap;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;

use super::source::{Source, built_struct, combine, digest, in_order, in_role};
use super::{Hazard, Tracer};
use crate::assign::{GUARD_NAME, REARRANGE_NAME};
use crate::error::Result;
use crate::kernel::{KernelCall, kernel_call};
use crate::limits::with_stack;
use crate::names::same_name;
use crate::types::{Field, SqlType};

/// Aggregates and calls that compare their last argument whole, so that the order of its fields matters.
const COMPARING: [&str; 11] = [
    "spark_min",
    "spark_max",
    "spark_min_by",
    "spark_max_by",
    "sort_ascending",
    "sort_descending",
    "sort_nulls_last",
    "array_min",
    "array_max",
    "least",
    "greatest",
];

impl Tracer<'_> {
    pub(super) fn compared(&mut self, key: &Expr, columns: &HashMap<String, Source>) -> Result<Source> {
        self.expr(key, columns).map(Source::compared)
    }

    pub(super) fn expr(&mut self, expr: &Expr, columns: &HashMap<String, Source>) -> Result<Source> {
        let mut parts = Vec::new();
        expr.apply(|part| {
            match (part, kernel_call(part)) {
                (Expr::Column(column), _) => parts.extend(columns.get(&column.name).cloned()),
                (Expr::ScalarSubquery(subquery), _) => {
                    let traced = self.plan(&subquery.subquery)?;
                    let value = combine(traced.columns.values().cloned().chain([traced.rows.clone()]));
                    parts.push(in_role("subquery", value));
                }
                (Expr::AggregateFunction(call), _) if COMPARING.contains(&call.func.name()) => {
                    let mut inner = Vec::new();
                    part.apply(|input| {
                        let types = kernel_call(input).into_iter().flat_map(|call| call.types.last());
                        inner.extend(types.flat_map(SqlType::provenances));
                        Ok(if kernel_call(input).is_some() {
                            TreeNodeRecursion::Jump
                        } else {
                            TreeNodeRecursion::Continue
                        })
                    })?;
                    parts.push(Source::of(if inner.is_empty() { 0 } else { digest(inner) }));
                }
                (Expr::WindowFunction(window), _) => {
                    let order = window.params.order_by.iter().map(|key| &key.expr);
                    for key in window.params.partition_by.iter().chain(order) {
                        let key = self.compared(key, columns)?;
                        parts.extend((!key.inner.is_empty()).then_some(key));
                    }
                }
                (Expr::ScalarFunction(function), Some(call)) => {
                    if let Some(source) = with_stack(|| self.whole_call(call, &function.args, columns))? {
                        parts.push(source);
                        return Ok(TreeNodeRecursion::Jump);
                    }
                    parts.push(own_part(call));
                }
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        let is_one_value = matches!(expr, Expr::Column(_)) || kernel_call(expr).is_some();
        let mut source = if is_one_value && parts.len() == 1 { parts.remove(0) } else { combine(parts) };
        if let Some(call) = kernel_call(expr) {
            source.inner = call.result.provenances();
        }
        Ok(source)
    }

    /// The source of a call that builds or takes apart a struct, or in which an argument's position matters.
    fn whole_call(
        &mut self,
        call: &KernelCall,
        args: &[Expr],
        columns: &HashMap<String, Source>,
    ) -> Result<Option<Source>> {
        let mut all =
            |args: &[Expr]| args.iter().map(|arg| self.expr(arg, columns)).collect::<Result<Vec<_>>>();
        if let Some((position, field)) = accessed_field(call, args) {
            let base = all(&args[..1])?.remove(0);
            let stored =
                || Source { hazards: base.hazards.clone(), ..Source::of(digest((base.digest, field))) };
            return Ok(Some(base.fields.get(position).cloned().unwrap_or_else(stored)));
        }
        Ok(match (call.kernel_name(), call.types.first(), &call.result) {
            ("struct", ..) => Some(built_struct(all(args)?)),
            (
                name @ ("cast" | GUARD_NAME | REARRANGE_NAME),
                Some(SqlType::Struct(given)),
                SqlType::Struct(result),
            ) => {
                let mut value = all(&args[..1])?.remove(0);
                if name == REARRANGE_NAME && !value.fields.is_empty() {
                    let source = |field: &Field| {
                        let position =
                            given.iter().position(|twin| same_name(&twin.name, &field.name, false));
                        position.and_then(|at| value.fields.get(at).cloned()).unwrap_or_default()
                    };
                    value = built_struct(result.iter().map(source).collect());
                }
                value.hazards.extend(own_part(call).hazards);
                Some(value)
            }
            _ if args.len() > 2 => Some(in_order([own_part(call)].into_iter().chain(all(args)?))),
            _ => None,
        })
    }
}

/// The position and identity of the field that a call picks out of a struct, if it is such a call.
fn accessed_field(call: &KernelCall, args: &[Expr]) -> Option<(usize, u64)> {
    let (true, [_, Expr::Literal(ScalarValue::Int32(Some(position)), _)]) =
        (matches!(call.kernel_name(), "struct_field" | "field_of_each"), args)
    else {
        return None;
    };
    let base = call.types.first()?;
    let SqlType::Struct(fields) = (if let SqlType::Array { element, .. } = base { element } else { base })
    else {
        return None;
    };
    let position = usize::try_from(*position).ok()?;
    let field = fields.get(position)?;
    Some((position, field.provenance.map_or_else(|| digest(field.name.to_lowercase()), |source| source.id)))
}

/// What a call adds to its arguments' sources.
fn own_part(call: &KernelCall) -> Source {
    let subject = || call.context.origin.subject().unwrap_or_default().to_owned();
    let hazard = match call.kernel_name() {
        GUARD_NAME => Some(Hazard::RiskyCast(subject())),
        REARRANGE_NAME => Some(Hazard::Rearranged(subject())),
        _ => None,
    };
    // A function that flattens a struct, such as `to_json`, reads each of its fields.
    let name = call.kernel_name();
    let flattens = COMPARING.contains(&name) || (!call.result.is_nested() && name != "size");
    let fields: Vec<_> = call.types.iter().filter(|_| flattens).flat_map(SqlType::provenances).collect();
    let shown: Vec<_> = call.types.iter().flat_map(|ty| shown_by(call, ty)).collect();
    let is_plain = fields.is_empty() && shown.is_empty();
    Source {
        hazards: hazard.into_iter().collect(),
        ..Source::of(if is_plain { 0 } else { digest((fields, shown)) })
    }
}

/// What a call's result shows of an argument's type, so that a rename or a widening changes it.
fn shown_by(call: &KernelCall, ty: &SqlType) -> Vec<String> {
    let name = call.kernel_name();
    let prints = name == "to_json" || (matches!(name, "cast" | "try_cast") && call.result == SqlType::String);
    match ty {
        _ if !prints && name != "hashed_bytes" => Vec::new(),
        SqlType::Array { element, .. } => shown_by(call, element),
        SqlType::Map { key, value, .. } => [shown_by(call, key), shown_by(call, value)].concat(),
        SqlType::Struct(fields) => {
            let names = fields.iter().filter(|_| name == "to_json").map(|field| field.name.clone());
            names.chain(fields.iter().flat_map(|field| shown_by(call, &field.ty))).collect()
        }
        SqlType::Float | SqlType::Date => vec![ty.sql()],
        SqlType::Int | SqlType::Decimal(..=18, _) if !prints => vec!["narrow".into()],
        _ => Vec::new(),
    }
}
