//! From DataFusion's expressions to a [`Predicate`].

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, Operator};
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column as ColumnExpr, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr,
    Literal, NotExpr,
};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_expr_common::physical_expr::is_volatile;

use super::{Opaque, Predicate, Term, Test, above_prefix};
use crate::scan::column::{Column, FieldPath, schema_of};

type Expression = Arc<dyn PhysicalExpr>;

/// The SQL layer's null-aware `struct_field(struct, position)`, which counts from 0.
const STRUCT_FIELD: &str = "struct_field";

/// Logic nested deeper than this prunes nothing. A long chain of one operator counts as one level.
const MAX_DEPTH: usize = 64;

/// A query's filters over a table of `columns`, less any that has no physical form.
#[derive(Debug, Default)]
pub(in crate::scan) struct Filters {
    pub expressions: Vec<Expression>,
    pub columns: Vec<Arc<Column>>,
}

impl Filters {
    pub fn new(session: &dyn Session, filters: &[Expr], columns: &[Arc<Column>]) -> Self {
        let Ok(schema) = DFSchema::try_from(schema_of(columns)) else { return Self::default() };
        let physical =
            |filter: &Expr| session.create_physical_expr(unnormalize_col(filter.clone()), &schema).ok();
        Self { expressions: filters.iter().filter_map(physical).collect(), columns: columns.to_vec() }
    }

    pub fn predicate(&self) -> Predicate {
        Predicate::All(self.expressions.iter().map(|e| Predicate::from_physical(e, &self.columns)).collect())
    }
}

impl Predicate {
    /// A condition met by every row for which the filter is false.
    pub fn where_false(filter: &Expression, columns: &[Arc<Column>]) -> Self {
        Compiler { columns, depth: 0 }.compile(filter, false)
    }

    pub(super) fn from_physical(filter: &Expression, columns: &[Arc<Column>]) -> Self {
        Compiler { columns, depth: 0 }.compile(filter, true)
    }
}

#[derive(Clone, Copy)]
struct Compiler<'a> {
    columns: &'a [Arc<Column>],
    depth: usize,
}

impl Compiler<'_> {
    /// A condition met by every row for which `expression` is `wanted`, rather than the opposite or null.
    fn compile(self, expression: &Expression, wanted: bool) -> Predicate {
        if self.depth > MAX_DEPTH {
            return Predicate::ALWAYS;
        }
        let inner = Self { depth: self.depth + 1, ..self };
        inner.understood(expression, wanted).unwrap_or_else(|| self.opaque(expression, wanted))
    }

    fn understood(self, expression: &Expression, wanted: bool) -> Option<Predicate> {
        if let Some(binary) = expression.downcast_ref::<BinaryExpr>() {
            let operator = *binary.op();
            if !matches!(operator, Operator::And | Operator::Or) {
                return self.comparison(binary, wanted);
            }
            let parts = operands(expression, operator).into_iter().map(|e| self.compile(e, wanted)).collect();
            let needs_all = (operator == Operator::And) == wanted;
            Some(if needs_all { Predicate::All(parts) } else { Predicate::Any(parts) })
        } else if let Some(not) = expression.downcast_ref::<NotExpr>() {
            Some(self.compile(not.arg(), !wanted))
        } else if let Some(test) = expression.downcast_ref::<IsNullExpr>() {
            Some(null_test(self.term(test.arg())?, wanted))
        } else if let Some(test) = expression.downcast_ref::<IsNotNullExpr>() {
            Some(null_test(self.term(test.arg())?, !wanted))
        } else if let Some(list) = expression.downcast_ref::<InListExpr>() {
            let term = self.term(list.expr())?;
            let values = list.list().iter().map(|item| term.comparable(item)).collect::<Option<Vec<_>>>()?;
            (!values.is_empty()).then(|| membership(term, values, wanted != list.negated()))
        } else if let Some(like) = expression.downcast_ref::<LikeExpr>() {
            let prefix = self.like_prefix(like).filter(|_| wanted != like.negated())?;
            Some(Predicate::All(vec![prefix, self.opaque(expression, wanted)]))
        } else if let Some(case) = expression.downcast_ref::<CaseExpr>() {
            let branches = case.when_then_expr().iter().map(|(_, then)| then).chain(case.else_expr());
            let any = Predicate::Any(branches.map(|branch| self.compile(branch, wanted)).collect());
            Some(Predicate::All(vec![any, self.opaque(expression, wanted)]))
        } else if let Some(value) = literal(expression) {
            Some(if *value == ScalarValue::from(wanted) { Predicate::ALWAYS } else { Predicate::NEVER })
        } else {
            let term = self.term(expression).filter(|term| *term.data_type() == DataType::Boolean)?;
            Some(Predicate::Test(term, Test::OneOf(vec![wanted.into()])))
        }
    }

    fn comparison(self, binary: &BinaryExpr, wanted: bool) -> Option<Predicate> {
        let (term, operator, value) = match self.term(binary.left()) {
            Some(term) => (term, *binary.op(), binary.right()),
            None => (self.term(binary.right())?, binary.op().swap()?, binary.left()),
        };
        let value = term.comparable(value)?;
        let (side, or_equal) = match if wanted { operator } else { operator.negate()? } {
            Operator::IsNotDistinctFrom if value.is_null() => return Some(null_test(term, true)),
            Operator::IsDistinctFrom if value.is_null() => return Some(null_test(term, false)),
            Operator::Eq | Operator::IsNotDistinctFrom => return Some(membership(term, vec![value], true)),
            Operator::NotEq => return Some(membership(term, vec![value], false)),
            Operator::IsDistinctFrom => {
                let is_null = null_test(term.clone(), true);
                return Some(Predicate::Any(vec![is_null, membership(term, vec![value], false)]));
            }
            Operator::Lt => (Ordering::Less, false),
            Operator::LtEq => (Ordering::Less, true),
            Operator::Gt => (Ordering::Greater, false),
            Operator::GtEq => (Ordering::Greater, true),
            _ => return None,
        };
        if value.is_null() {
            return Some(Predicate::NEVER);
        }
        Some(Predicate::Test(term, Test::Beyond { value, side, or_equal }))
    }

    fn like_prefix(self, like: &LikeExpr) -> Option<Predicate> {
        let term = self.term(like.expr()).filter(|term| *term.data_type() == DataType::Utf8View)?;
        let pattern = literal(like.pattern()).filter(|_| !like.case_insensitive())?.try_as_str()??;
        let prefix = ScalarValue::Utf8View(pattern.split(['%', '_', '\\']).next().map(str::to_owned));
        let below =
            above_prefix(&prefix).map(|value| Test::Beyond { value, side: Ordering::Less, or_equal: false });
        let above = Test::Beyond { value: prefix, side: Ordering::Greater, or_equal: true };
        let tests = below.into_iter().chain([above]);
        Some(Predicate::All(tests.map(|test| Predicate::Test(term.clone(), test)).collect()))
    }

    fn opaque(self, expression: &Expression, wanted: bool) -> Predicate {
        if is_volatile(expression) {
            return Predicate::ALWAYS;
        }
        let mut inputs = vec![None; self.columns.len()];
        for used in collect_columns(expression) {
            match (inputs.get_mut(used.index()), self.column(&used)) {
                (Some(input), Some(path)) => *input = Some(path),
                _ => return Predicate::ALWAYS,
            }
        }
        Predicate::Opaque(Opaque { expression: Arc::clone(expression), wanted, inputs })
    }

    fn column(self, column: &ColumnExpr) -> Option<FieldPath> {
        self.columns.get(column.index()).filter(|found| found.name == column.name()).map(FieldPath::top)
    }

    fn term(self, expression: &Expression) -> Option<Term> {
        let inner = Some(Self { depth: self.depth + 1, ..self }).filter(|inner| inner.depth <= MAX_DEPTH)?;
        if let Some(cast) = expression.downcast_ref::<CastExpr>() {
            let mut term = inner.term(cast.expr())?;
            if cast.cast_options().safe || !keeps_order(term.data_type(), cast.cast_type()) {
                return None;
            }
            term.casts.push(cast.cast_type().clone());
            return Some(term);
        }
        let path = match expression.downcast_ref::<ScalarFunctionExpr>() {
            Some(call) => match (call.name(), call.args()) {
                (STRUCT_FIELD, [parent, position]) => {
                    let ScalarValue::Int32(Some(position)) = literal(position)? else { return None };
                    inner.term(parent)?.path.child(usize::try_from(*position).ok()?)?
                }
                _ => return None,
            },
            None => self.column(expression.downcast_ref::<ColumnExpr>()?)?,
        };
        Some(Term { path, casts: Vec::new() })
    }
}

impl Term {
    fn data_type(&self) -> &DataType {
        self.casts.last().unwrap_or(&self.path.field.data_type)
    }

    /// The value of `expression`, if it is a literal that compares with this term's bounds.
    fn comparable(&self, expression: &Expression) -> Option<ScalarValue> {
        let data_type = self.data_type();
        literal(expression).filter(|value| !data_type.is_nested() && value.data_type() == *data_type).cloned()
    }
}

/// The operands of a chain such as `a OR b OR c`.
pub(super) fn operands(expression: &Expression, operator: Operator) -> Vec<&Expression> {
    let (mut pending, mut found) = (vec![expression], Vec::new());
    while let Some(next) = pending.pop() {
        match next.downcast_ref::<BinaryExpr>() {
            Some(binary) if *binary.op() == operator => pending.extend([binary.right(), binary.left()]),
            _ => found.push(next),
        }
    }
    found
}

fn literal(expression: &Expression) -> Option<&ScalarValue> {
    expression.downcast_ref::<Literal>().map(Literal::value)
}

fn null_test(term: Term, is_null: bool) -> Predicate {
    Predicate::Test(term, if is_null { Test::IsNull } else { Test::IsNotNull })
}

fn membership(term: Term, mut values: Vec<ScalarValue>, is_member: bool) -> Predicate {
    let given = values.len();
    values.retain(|value| !value.is_null());
    match is_member {
        true => Predicate::Test(term, Test::OneOf(values)),
        false if values.len() < given => Predicate::NEVER,
        false => Predicate::Test(term, Test::NoneOf(values)),
    }
}

fn keeps_order(from: &DataType, to: &DataType) -> bool {
    // Arrow's cast from a date to nanoseconds wraps, and a zone with daylight saving repeats hours.
    let is_plain_time = |data_type: &DataType| match data_type {
        DataType::Timestamp(TimeUnit::Microsecond, zone) => {
            matches!(zone.as_deref(), None | Some("UTC" | "+00:00"))
        }
        other => *other == DataType::Date32,
    };
    (from.is_numeric() && to.is_numeric()) || (is_plain_time(from) && is_plain_time(to))
}
