//! Which stored fields decide a relation's rows, and which each of its columns is computed from.
//!
//! Constants, functions and casts are left out, so that widening a column changes nothing here, while a
//! name that comes to mean another field does. Calls that show a type or a field's name are the exception.

use std::collections::{BTreeSet, HashMap, HashSet};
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
use crate::names::same_name;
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

/// The digest of a constant is 0.
#[derive(Clone, Default)]
struct Source {
    digest: u64,
    hazards: BTreeSet<Hazard>,
    /// The stored fields inside the value, which matter where values are compared whole.
    inner: Vec<u64>,
    /// For a struct that the query builds, each field's source.
    fields: Rc<[Source]>,
}

impl Source {
    fn of(digest: u64) -> Self {
        Self { digest, ..Self::default() }
    }

    fn compared(self) -> Self {
        if self.inner.is_empty() { self } else { Self { digest: digest((self.digest, &self.inner)), ..self } }
    }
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
    let mut seen = HashSet::new();
    in_order(
        sources
            .into_iter()
            .map(|source| if seen.insert(source.digest) { source } else { Source { digest: 0, ..source } }),
    )
}

fn in_order(sources: impl IntoIterator<Item = Source>) -> Source {
    let (mut digests, mut all) = (Vec::new(), Source::default());
    for source in sources {
        if source.digest != 0 {
            digests.push(source.digest);
        }
        all.hazards.extend(source.hazards);
        if all.inner.is_empty() {
            all.inner = source.inner;
        }
    }
    Source { digest: if digests.len() > 1 { digest(&digests) } else { digests.pop().unwrap_or(0) }, ..all }
}

fn built_struct(fields: Vec<Source>) -> Source {
    Source { fields: fields.clone().into(), ..in_order(fields) }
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

    fn compared(&mut self, key: &Expr, columns: &HashMap<String, Source>) -> Result<Source> {
        self.expr(key, columns).map(Source::compared)
    }

    fn expr(&mut self, expr: &Expr, columns: &HashMap<String, Source>) -> Result<Source> {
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
