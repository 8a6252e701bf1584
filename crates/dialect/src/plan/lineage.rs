//! Which stored fields decide a relation's rows, and which each of its columns is computed from.
//!
//! Functions and casts are left out, so that widening a column changes nothing here, while a name
//! that comes to mean another field does.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::column_names;
use crate::assign::{GUARD_NAME, REARRANGE_NAME};
use crate::error::Result;
use crate::kernel::{KernelCall, kernel_call};
use crate::limits::with_stack;
use crate::relation::Relation;
use crate::types::{Field, SqlType};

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

/// The digest of a constant is 0.
#[derive(Clone, Default)]
struct Source {
    digest: u64,
    hazards: BTreeSet<Hazard>,
}

#[derive(Clone, Default)]
struct Traced {
    rows: Source,
    columns: HashMap<String, Source>,
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// One source stays itself, however often it is used.
fn combine(sources: impl IntoIterator<Item = Source>) -> Source {
    let (mut digests, mut hazards) = (Vec::new(), BTreeSet::new());
    for source in sources {
        if source.digest != 0 && !digests.contains(&source.digest) {
            digests.push(source.digest);
        }
        hazards.extend(source.hazards);
    }
    Source { digest: if digests.len() > 1 { digest(&digests) } else { digests.pop().unwrap_or(0) }, hazards }
}

fn in_role(role: &str, source: Source) -> Source {
    Source { digest: if source.digest == 0 { 0 } else { digest((role, source.digest)) }, ..source }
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
        // The sides of a union have the same names.
        for (name, source) in inputs.iter().flat_map(|input| &input.columns) {
            let both = combine(columns.remove(name).into_iter().chain([source.clone()]));
            columns.insert(name.clone(), both);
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
                let mut keys =
                    node.group_expr.iter().map(|key| self.expr(key, &columns)).collect::<Result<Vec<_>>>()?;
                keys.sort_by_key(|key| key.digest);
                rows.push(in_role("group", combine(keys)));
                computed = &node.aggr_expr;
            }
            LogicalPlan::Sort(node) => {
                let keys =
                    node.expr.iter().map(|key| self.expr(&key.expr, &columns)).collect::<Result<Vec<_>>>()?;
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

    fn expr(&mut self, expr: &Expr, columns: &HashMap<String, Source>) -> Result<Source> {
        let mut parts = Vec::new();
        expr.apply(|part| {
            match (part, kernel_call(part)) {
                (Expr::Column(column), _) => parts.extend(columns.get(&column.name).cloned()),
                (Expr::ScalarSubquery(subquery), _) => {
                    let traced = self.plan(&subquery.subquery)?;
                    parts.push(in_role(
                        "subquery",
                        combine(traced.columns.values().cloned().chain([traced.rows.clone()])),
                    ));
                }
                (Expr::ScalarFunction(function), Some(call)) => {
                    if let Some(field) = accessed_field(call, &function.args) {
                        let base = with_stack(|| self.expr(&function.args[0], columns))?;
                        parts.push(Source { digest: digest((base.digest, field)), ..base });
                        return Ok(TreeNodeRecursion::Jump);
                    }
                    parts.push(own_part(call));
                }
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(combine(parts))
    }
}

fn scan_of(table: &Scanned) -> Traced {
    let column = |field: &Field| {
        let hazards = table.defaulted.contains(&field.name).then(|| Hazard::Defaulted(field.name.clone()));
        (
            field.name.clone(),
            Source {
                digest: field.provenance.map_or(0, |source| source.id),
                hazards: hazards.into_iter().collect(),
            },
        )
    };
    Traced {
        rows: Source { digest: table.id, ..Source::default() },
        columns: table.fields.iter().map(column).collect(),
    }
}

fn as_filter(condition: Source) -> Source {
    let filtered = |hazard| {
        if let Hazard::Defaulted(column) = hazard { Hazard::FilterOnDefault(column) } else { hazard }
    };
    in_role(
        "filter",
        Source { digest: condition.digest, hazards: condition.hazards.into_iter().map(filtered).collect() },
    )
}

/// Tells apart the field that a call picks out of a struct, if it is such a call.
fn accessed_field(call: &KernelCall, args: &[Expr]) -> Option<u64> {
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
    let field = fields.get(usize::try_from(*position).ok()?)?;
    Some(field.provenance.map_or_else(|| digest(field.name.to_lowercase()), |source| source.id))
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
    let flattens = !call.result.is_nested() && call.kernel_name() != "size";
    let fields: Vec<_> = call.types.iter().filter(|_| flattens).flat_map(SqlType::provenances).collect();
    Source {
        digest: if fields.is_empty() { 0 } else { digest(fields) },
        hazards: hazard.into_iter().collect(),
    }
}
