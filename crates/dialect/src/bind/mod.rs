//! Turns a query into a DataFusion plan: resolves names as Spark does, gives every expression
//! Spark's type and nullability, and inserts the casts.

mod assignments;
mod call;
mod expr;
mod from;
mod generate;
mod group;
mod join;
mod mentions;
mod naming;
mod offered;
mod parameters;
mod recursive;
mod row_change;
mod scope;
mod select;
mod select_list;
mod set_operations;
mod standalone;
mod subquery;
mod values;
mod window;

use std::collections::{HashMap, HashSet};

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

use crate::ast::{self, CommonTable, Query, QueryBody, TimeTravel};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Place, Result};
use crate::limits::with_stack;
use crate::names::{quoted, same_name};
use crate::plan::{self, subquery::Subqueries};
use crate::relation::Relation;
use crate::types::SqlType;
use mentions::{Implicit, Mention};
pub use mentions::{Rename, follow_rename};
pub use offered::{Offered, offered_by_insert, offered_by_merge};
pub use row_change::{RowEffects, bind_row_change};
use scope::Scope;
pub use standalone::{bind_filter, evaluate, evaluate_constant};

/// Says what the names in a `FROM` clause mean.
pub trait Resolver {
    /// The table or view with this name, [`qualified`](Relation::qualified) by its full name.
    fn relation(&mut self, name: &[String], as_of: Option<AsOf>) -> Result<Relation>;

    /// Files that are read in place with options, as in ``csv.`path` WITH ('header' = 'false')``.
    fn files(&mut self, _name: &[String], _options: &[(String, String)]) -> Result<Relation> {
        Err(Error::unsupported("reading files here"))
    }

    /// The current catalog's name, then the levels of the current namespace.
    fn current_namespace(&self) -> Vec<String>;
}

/// Which past state of a table to read.
#[derive(Debug, Clone)]
pub enum AsOf {
    /// A snapshot's id, or the name of a branch or a tag.
    Version(String),
    /// A branch, and nothing else of that name.
    Branch(String),
    /// A tag, and nothing else of that name.
    Tag(String),
    /// The snapshot with this id.
    Snapshot(i64),
    /// Microseconds since 1970.
    Timestamp(i64),
}

/// Binds a query.
pub fn bind_query(query: &Query, context: &Context, resolver: &mut dyn Resolver) -> Result<Relation> {
    Binder::new(context, resolver).query(query, None)
}

/// Binds the query of an `INSERT` into these columns. In its rows or its select list, the word
/// `DEFAULT` stands for the default of the column at that position.
pub(crate) fn bind_insert_query(
    insert: &ast::Insert,
    targets: Vec<crate::Field>,
    context: &Context,
    resolver: &mut dyn Resolver,
) -> Result<Relation> {
    let mut binder = Binder::new(context, resolver);
    binder.insert_targets = Some((insert.query.place, targets));
    binder.evolves = insert.evolves;
    binder.query(&insert.query, None)
}

struct Binder<'a> {
    context: &'a Context,
    resolver: &'a mut dyn Resolver,
    /// The common table expressions in reach, innermost last.
    common_tables: Vec<(String, Relation)>,
    subqueries: Subqueries,
    /// For each name that was resolved, how many of its parts were a qualifier.
    qualifier_lengths: HashMap<Place, usize>,
    /// The places of structs that were subscripted, as in `s['a']`.
    struct_subscripts: HashSet<Place>,
    /// For each subquery, the names of the outer columns that it reads.
    correlations: HashMap<Place, Vec<String>>,
    /// Each name in the text, and what it reached.
    mentions: Vec<Mention>,
    implicit_names: Vec<Implicit>,
    /// Where the query of an `INSERT` starts, and the columns that it fills.
    insert_targets: Option<(Place, Vec<crate::Field>)>,
    /// Whether an expression has asked for the time or the session's state.
    read_session: bool,
    /// Whether the statement is one `WITH SCHEMA EVOLUTION`.
    evolves: bool,
}

impl<'a> Binder<'a> {
    fn new(context: &'a Context, resolver: &'a mut dyn Resolver) -> Self {
        Self {
            context,
            resolver,
            common_tables: Vec::new(),
            subqueries: Subqueries::default(),
            qualifier_lengths: HashMap::new(),
            struct_subscripts: HashSet::new(),
            correlations: HashMap::new(),
            mentions: Vec::new(),
            implicit_names: Vec::new(),
            insert_targets: None,
            read_session: false,
            evolves: false,
        }
    }

    fn same(&self, a: &str, b: &str) -> bool {
        same_name(a, b, self.context.case_sensitive)
    }

    fn query(&mut self, query: &Query, outer: Option<&Scope<'_>>) -> Result<Relation> {
        let in_reach = self.common_tables.len();
        let relation = with_stack(|| {
            self.define_common_tables(&query.with, outer)?;
            let targets =
                self.insert_targets.take_if(|(place, _)| *place == query.place).map(|(_, targets)| targets);
            let relation = match &query.body {
                QueryBody::Select(select) => {
                    self.select(select, &query.order_by, targets.as_deref(), outer)?
                }
                QueryBody::Values(rows, alias) => {
                    let values = self.values(rows, alias.as_ref(), targets.as_deref())?;
                    self.sorted(values, &query.order_by, outer)?
                }
                body => {
                    let relation = self.query_body(body, outer)?;
                    self.sorted(relation, &query.order_by, outer)?
                }
            };
            let skip = self.row_count(query.offset.as_ref(), "OFFSET")?.unwrap_or(0);
            let plan = plan::limit(relation.plan, skip, self.row_count(query.limit.as_ref(), "LIMIT")?)?;
            plan::check_plan_size(&plan)?;
            Ok(Relation { plan, columns: relation.columns })
        });
        self.common_tables.truncate(in_reach);
        relation
    }

    fn query_body(&mut self, body: &QueryBody, outer: Option<&Scope<'_>>) -> Result<Relation> {
        match body {
            QueryBody::Select(select) => self.select(select, &[], None, outer),
            QueryBody::Values(rows, alias) => self.values(rows, alias.as_ref(), None),
            QueryBody::Nested(query) => self.query(query, outer),
            QueryBody::SetOperations(first, operations) => self.set_operations(first, operations, outer),
        }
    }

    fn define_common_tables(&mut self, tables: &[CommonTable], outer: Option<&Scope<'_>>) -> Result<()> {
        let first = self.common_tables.len();
        for CommonTable { alias, query: definition, recursive } in tables {
            let name = &alias.name;
            if self.common_tables[first..].iter().any(|(defined, _)| self.same(defined, &name.text)) {
                let message = format!("WITH defines {} twice.", quoted(&name.text));
                return Err(Error::new(ErrorClass::DUPLICATED_CTE_NAMES, message)
                    .with_hint("Rename one.")
                    .at(name.place));
            }
            let in_reach = self.common_tables.len();
            let repeated = if *recursive { self.recursive_table(alias, definition, outer)? } else { None };
            self.common_tables.truncate(in_reach);
            let relation = match repeated {
                Some(relation) => relation,
                None => from::aliased(self.query(definition, outer)?, alias)?,
            };
            self.common_tables.push((name.text.clone(), relation));
        }
        Ok(())
    }

    fn row_count(&mut self, expr: Option<&ast::Expr>, clause: &str) -> Result<Option<usize>> {
        let Some(expr) = expr else { return Ok(None) };
        let count = match self.count(expr) {
            Ok(count) => count.constant()?,
            Err(error) if error.class().condition() == ErrorClass::UNRESOLVED_COLUMN.condition() => None,
            Err(error) => return Err(error),
        };
        match count {
            Some(ScalarValue::Int32(Some(count @ 0..))) => Ok(Some(count as usize)),
            _ => {
                let message = format!("{clause} needs a constant INT that is not negative.");
                Err(Error::new(ErrorClass::INVALID_LIMIT_LIKE_EXPRESSION, message).at(expr.place))
            }
        }
    }

    fn as_of(&mut self, travel: &TimeTravel) -> Result<AsOf> {
        let (expr, ty) = match travel {
            TimeTravel::Version(expr) => (expr, SqlType::String),
            TimeTravel::Timestamp(expr) => (expr, SqlType::Timestamp),
        };
        let value = self.expr_like(expr, &ty, &Scope::new(&[], None))?;
        match crate::cast::cast(&self.context.with_ansi(true), value, &ty)?.constant()? {
            Some(ScalarValue::Utf8View(Some(version))) => Ok(AsOf::Version(version)),
            Some(ScalarValue::TimestampMicrosecond(Some(time), _)) => Ok(AsOf::Timestamp(time)),
            _ => Err(Error::new(ErrorClass::NON_FOLDABLE_INPUT, "AS OF needs a constant that is not null.")
                .at(expr.place)),
        }
    }

    /// Binds a condition that decides which rows are kept.
    fn condition(
        &mut self,
        expr: &ast::Expr,
        scope: &Scope<'_>,
        clause: &str,
        class: ErrorClass,
    ) -> Result<Expr> {
        let condition = self.expr_like(expr, &SqlType::Boolean, scope)?;
        match condition.ty {
            SqlType::Boolean => Ok(condition.expr),
            other => Err(Error::new(class, format!("{clause} needs a BOOLEAN, not {}.", other.sql()))
                .with_hint("Compare the value with something.")
                .at(expr.place)),
        }
    }
}

fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::AggregateFunction(_))
}

fn is_window(expr: &Expr) -> bool {
    matches!(expr, Expr::WindowFunction(_))
}

/// Refuses aggregates and window functions in a clause that works on single rows.
fn require_plain(expr: &Expr, clause: &str, class: ErrorClass, place: Place) -> Result<()> {
    if plan::contains(expr, is_window) {
        let error = Error::new(
            ErrorClass::WINDOW_FUNCTION_NOT_ALLOWED_IN_CLAUSE,
            format!("{clause} can't hold a window function."),
        );
        return Err(error.with_hint("Compute it in a subquery, or filter with QUALIFY.").at(place));
    }
    if plan::contains(expr, |part| is_aggregate(part) || group::is_grouping(part)) {
        let error = Error::new(class, format!("{clause} can't hold an aggregate function."));
        return Err(error.with_hint("Compute it in a subquery, or filter with HAVING.").at(place));
    }
    Ok(())
}
