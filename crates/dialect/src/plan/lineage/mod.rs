//! Which stored fields decide a relation's rows, and which each of its columns is computed from.
//!
//! Constants, functions and casts are left out, so that widening a column changes nothing here, while a
//! name that comes to mean another field does. Calls that show a type or a field's name are the exception.

mod source;
mod values;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use datafusion::logical_expr::{Expr, LogicalPlan};
use source::{Source, combine, digest, in_role};

use super::column_names;
use crate::error::Result;
use crate::limits::with_stack;
use crate::relation::Relation;
use crate::types::Field;

/// A table that a plan scans, under the label that its scan was given.
#[derive(Debug, Clone)]
pub struct Scanned {
    /// Tells the table from every other.
    pub id: u64,
    /// Its columns, each with its provenance.
    pub fields: Vec<Field>,
    /// The columns for which old rows read a default.
    pub defaulted: Vec<String>,
}

/// Something on the way from the tables to a result that a reviewer may want to know.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    /// A view's cast that can fail or lose digits, in words.
    RiskyCast(String),
    /// A view's struct whose fields are matched by name, in words.
    Rearranged(String),
    /// A column for which old rows read a default.
    Defaulted(String),
    /// A filter on such a column.
    FilterOnDefault(String),
}

/// Two equal digests mean the same fields in the same roles.
#[derive(Debug, Clone)]
pub struct Lineage {
    /// A digest of what decides which rows there are, and their order.
    pub rows: u64,
    /// For each column, a digest of what it is computed from.
    pub columns: Vec<u64>,
    /// The hazards that the rows or the columns depend on.
    pub hazards: BTreeSet<Hazard>,
}

#[derive(Clone, Default)]
struct Traced {
    rows: Source,
    columns: HashMap<String, Source>,
}

impl Relation {
    /// Traces the relation back to the tables in `scanned`.
    pub fn lineage(&self, scanned: &HashMap<String, Scanned>) -> Result<Lineage> {
        let traced = Tracer { scanned, done: HashMap::new() }.plan(&self.plan)?;
        let columns: Vec<_> = self
            .columns
            .iter()
            .map(|column| traced.columns.get(&column.id).cloned().unwrap_or_default())
            .collect();
        let hazards =
            columns.iter().chain([&traced.rows]).flat_map(|source| source.hazards.iter().cloned()).collect();
        Ok(Lineage {
            rows: traced.rows.digest,
            columns: columns.iter().map(|source| source.digest).collect(),
            hazards,
        })
    }
}

struct Tracer<'a> {
    scanned: &'a HashMap<String, Scanned>,
    /// A view that many paths lead to is one shared plan, and is traced once.
    done: HashMap<*const LogicalPlan, Rc<Traced>>,
}

impl Tracer<'_> {
    fn plan(&mut self, plan: &LogicalPlan) -> Result<Rc<Traced>> {
        if let Some(done) = self.done.get(&(plan as *const _)) {
            return Ok(Rc::clone(done));
        }
        let traced = Rc::new(with_stack(|| self.node(plan))?);
        self.done.insert(plan, Rc::clone(&traced));
        Ok(traced)
    }

    fn node(&mut self, plan: &LogicalPlan) -> Result<Traced> {
        let inputs = plan.inputs().into_iter().map(|input| self.plan(input)).collect::<Result<Vec<_>>>()?;
        let mut rows: Vec<_> = inputs.iter().map(|input| input.rows.clone()).collect();
        let mut columns: HashMap<String, Source> = HashMap::new();
        if matches!(plan, LogicalPlan::Union(_)) {
            columns = united(plan, &inputs);
        } else {
            columns.extend(inputs.iter().flat_map(|input| input.columns.clone()));
        }
        let mut computed: &[Expr] = &[];
        match plan {
            LogicalPlan::TableScan(scan) => {
                return Ok(self.scanned.get(scan.table_name.table()).map(scan_of).unwrap_or_default());
            }
            LogicalPlan::Projection(node) => computed = &node.expr,
            LogicalPlan::Window(node) => computed = &node.window_expr,
            LogicalPlan::Filter(node) => rows.push(as_filter(self.expr(&node.predicate, &columns)?)),
            LogicalPlan::Join(node) => {
                let condition = node
                    .filter
                    .as_ref()
                    .map(|condition| self.expr(condition, &columns))
                    .transpose()?
                    .unwrap_or_default();
                columns
                    .insert("mark".into(), in_role("exists", combine([rows[1].clone(), condition.clone()])));
                rows.push(in_role("join", condition));
            }
            LogicalPlan::Aggregate(node) => {
                let mut keys = node
                    .group_expr
                    .iter()
                    .map(|key| self.compared(key, &columns))
                    .collect::<Result<Vec<_>>>()?;
                keys.sort_by_key(|key| key.digest);
                rows.push(in_role("group", combine(keys)));
                computed = &node.aggr_expr;
            }
            LogicalPlan::Sort(node) => {
                let keys = node
                    .expr
                    .iter()
                    .map(|key| self.compared(&key.expr, &columns))
                    .collect::<Result<Vec<_>>>()?;
                rows.push(in_role("order", combine(keys)));
            }
            LogicalPlan::Unnest(node) => rows.extend(
                node.exec_columns
                    .iter()
                    .filter_map(|column| columns.get(&column.name))
                    .map(|source| in_role("unnest", source.clone())),
            ),
            _ => {}
        }
        let aliased =
            computed.iter().filter_map(|expr| if let Expr::Alias(alias) = expr { Some(alias) } else { None });
        let values = aliased
            .map(|alias| Ok((alias.name.clone(), self.expr(&alias.expr, &columns)?)))
            .collect::<Result<Vec<_>>>()?;
        columns.extend(values);
        let columns = column_names(plan).into_iter().filter_map(|name| columns.remove_entry(&name)).collect();
        Ok(Traced { rows: combine(rows), columns })
    }
}

/// The sides of a union have the same names. A constant meets whichever column is at its position.
fn united(union: &LogicalPlan, sides: &[Rc<Traced>]) -> HashMap<String, Source> {
    let column = |(position, name): (usize, String)| {
        let sources: Vec<_> = sides.iter().filter_map(|side| side.columns.get(&name).cloned()).collect();
        let constants = sources.iter().filter(|source| source.digest == 0).count();
        let meeting = (0 < constants && constants < sources.len()).then(|| Source::of(digest(position)));
        (name, combine(sources.into_iter().chain(meeting)))
    };
    column_names(union).into_iter().enumerate().map(column).collect()
}

fn scan_of(table: &Scanned) -> Traced {
    let column = |field: &Field| {
        let hazards = table.defaulted.contains(&field.name).then(|| Hazard::Defaulted(field.name.clone()));
        (
            field.name.clone(),
            Source {
                digest: field.provenance.map_or(0, |source| source.id),
                hazards: hazards.into_iter().collect(),
                inner: field.ty.provenances(),
                fields: Rc::default(),
            },
        )
    };
    Traced { rows: Source::of(table.id), columns: table.fields.iter().map(column).collect() }
}

fn as_filter(condition: Source) -> Source {
    let filtered = |hazard| {
        if let Hazard::Defaulted(column) = hazard { Hazard::FilterOnDefault(column) } else { hazard }
    };
    in_role(
        "filter",
        Source {
            hazards: condition.hazards.into_iter().map(filtered).collect(),
            ..Source::of(condition.digest)
        },
    )
}
