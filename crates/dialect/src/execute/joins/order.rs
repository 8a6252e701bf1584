//! Puts a graph of joins together again, each time joining the two parts that give the fewest rows.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, JoinOn, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;

use super::estimate::{ASSUMED_SHARE, Domain, matching_share};
use super::graph::{Expression, Graph, Key, Source};
use super::{Arranged, Plan, Planner};
use crate::plan::fresh;

/// Some of the inputs, joined.
struct Part {
    arranged: Arranged,
    inputs: HashSet<usize>,
    /// For each of its columns.
    sources: Vec<Source>,
}

/// A semi join whose other side is ready.
struct Narrowing {
    other: Arranged,
    keys: Vec<(Key, Expression)>,
}

impl Planner {
    pub(super) fn order(&self, mut graph: Graph) -> Result<Arranged> {
        let mut narrowings = Vec::new();
        for semi_join in std::mem::take(&mut graph.semi_joins) {
            narrowings.push(Narrowing { other: self.arrange(&semi_join.other)?, keys: semi_join.keys });
        }
        let mut parts = Vec::new();
        for (input, plan) in graph.inputs.iter().enumerate() {
            let sources = (0..plan.schema().fields().len()).map(|column| Source { input, column }).collect();
            let part =
                Part { arranged: self.arrange(&with_fresh_names(plan)?)?, inputs: [input].into(), sources };
            parts.push(self.narrow(part, &mut narrowings, false)?);
        }
        let shares = shares(&graph, &parts);
        while let Some((first, second, rows)) = cheapest(&graph, &parts, &shares) {
            let right = parts.remove(second);
            let mut joined = self.join(parts.remove(first), right, rows, &mut graph, &narrowings)?;
            joined = self.narrow(joined, &mut narrowings, parts.is_empty())?;
            parts.insert(first, joined);
        }
        let Ok([whole]) = <[_; 1]>::try_from(parts) else {
            return Err(internal_datafusion_err!("the inputs of a join are not connected"));
        };
        let schema = graph.root.schema();
        let outputs = graph.outputs.iter().zip(schema.fields());
        let outputs = outputs.map(|(source, field)| Ok((whole.column(*source)?, field.name().clone())));
        let named = ProjectionExec::try_new(outputs.collect::<Result<Vec<_>>>()?, whole.plan())?;
        self.settle(&(Arc::new(named) as Plan), vec![whole.arranged])
    }

    /// Applies the semi joins that the part has the keys for, if they are the smaller side or `is_last`.
    fn narrow(&self, mut part: Part, narrowings: &mut Vec<Narrowing>, is_last: bool) -> Result<Part> {
        let (inputs, rows) = (part.inputs.clone(), part.arranged.rows());
        let is_due = |it: &mut Narrowing| {
            let is_smaller = it.other.rows().zip(rows).is_some_and(|(other, ours)| other < ours);
            (is_last || is_smaller) && it.keys.iter().all(|(key, _)| inputs.contains(&key.source.input))
        };
        for Narrowing { other, keys } in narrowings.extract_if(.., is_due) {
            let on = keys.iter().map(|(ours, theirs)| Ok((part.key(ours)?, Arc::clone(theirs))));
            let join =
                hash_join(&part.arranged, &other, on.collect::<Result<_>>()?, JoinType::LeftSemi, None)?;
            part.arranged = self.settle(&join, vec![part.arranged, other])?;
        }
        Ok(part)
    }

    /// Takes from the graph the equalities and conditions that the join applies.
    fn join(
        &self,
        left: Part,
        right: Part,
        rows: f64,
        graph: &mut Graph,
        later: &[Narrowing],
    ) -> Result<Part> {
        let inputs = &left.inputs | &right.inputs;
        let has = |source: &Source| inputs.contains(&source.input);
        let mut on = Vec::new();
        for (a, b) in graph.equalities.extract_if(.., |(a, b)| has(&a.source) && has(&b.source)) {
            let (a, b) = if left.inputs.contains(&a.source.input) { (a, b) } else { (b, a) };
            on.push((left.key(&a)?, right.key(&b)?));
        }
        let keys = graph.equalities.iter().flat_map(|(a, b)| [a, b]);
        let keys =
            keys.chain(later.iter().flat_map(|it| &it.keys).map(|(key, _)| key)).map(|key| &key.source);
        let needed: HashSet<_> =
            keys.chain(graph.conditions.iter().flat_map(|it| &it.sources)).chain(&graph.outputs).collect();
        let all = left.sources.iter().chain(&right.sources).copied().enumerate();
        let (kept, sources): (Vec<_>, _) = all.filter(|(_, source)| needed.contains(source)).unzip();

        let join = hash_join(&left.arranged, &right.arranged, on, JoinType::Inner, Some(kept))?;
        let arranged = self.settle(&join, vec![left.arranged, right.arranged])?;
        let due: Vec<_> = graph.conditions.extract_if(.., |it| it.sources.iter().all(has)).collect();
        let mut part = Part { arranged, inputs, sources };
        for condition in due {
            let source = |column: usize| condition.sources.get(column).copied();
            let filter = FilterExec::try_new(part.bind(&condition.expression, source)?, part.plan())?;
            part.arranged = self.settle(&(Arc::new(filter) as Plan), vec![part.arranged])?;
        }
        if let Some(estimate) = &mut part.arranged.estimate {
            estimate.rows = rows.max(1.0);
        }
        Ok(part)
    }
}

/// The graph has passed over the projections that made the names of the inputs' columns differ.
fn with_fresh_names(plan: &Plan) -> Result<Plan> {
    let schema = plan.schema();
    let names = schema.fields().iter().map(|field| field.name()).enumerate();
    let columns = names.map(|(at, name)| (Arc::new(Column::new(name, at)) as Expression, fresh(name)));
    Ok(Arc::new(ProjectionExec::try_new(columns, Arc::clone(plan))?))
}

fn hash_join(
    left: &Arranged,
    right: &Arranged,
    on: JoinOn,
    kind: JoinType,
    kept: Option<Vec<usize>>,
) -> Result<Plan> {
    let (left, right, nulls) =
        (Arc::clone(&left.plan), Arc::clone(&right.plan), NullEquality::NullEqualsNothing);
    Ok(Arc::new(HashJoinExec::try_new(
        left,
        right,
        on,
        None,
        &kind,
        kept,
        PartitionMode::Auto,
        nulls,
        false,
    )?))
}

/// For each two inputs with equalities between them, the share of their pairs of rows that match.
fn shares(graph: &Graph, inputs: &[Part]) -> BTreeMap<(usize, usize), f64> {
    let domain =
        |key: &Key| Some(inputs[key.source.input].arranged.estimate.as_ref()?.column(key.source.column));
    let mut keys = BTreeMap::<_, Vec<(Domain, Domain)>>::new();
    for (a, b) in &graph.equalities {
        keys.entry((a.source.input, b.source.input)).or_default().extend(domain(a).zip(domain(b)));
    }
    keys.into_iter().map(|(pair, keys)| (pair, matching_share(keys))).collect()
}

/// The places of the two connected parts whose join has the fewest rows, and how many. Ties keep the written order.
fn cheapest(
    graph: &Graph,
    parts: &[Part],
    shares: &BTreeMap<(usize, usize), f64>,
) -> Option<(usize, usize, f64)> {
    let place = |input: &usize| parts.iter().position(|part| part.inputs.contains(input));
    let mut pairs = BTreeMap::new();
    for ((a, b), share) in shares {
        let (a, b) = (place(a)?, place(b)?);
        if a != b {
            let all =
                parts[a].arranged.rows().zip(parts[b].arranged.rows()).map_or(f64::INFINITY, |(a, b)| a * b);
            *pairs.entry((a.min(b), a.max(b))).or_insert(all) *= share;
        }
    }
    let with_conditions = |((a, b), rows): ((usize, usize), f64)| {
        let has = |source: &Source| [a, b].iter().any(|at| parts[*at].inputs.contains(&source.input));
        let due = graph.conditions.iter().filter(|condition| condition.sources.iter().all(has));
        (a, b, due.fold(rows, |rows, _| rows * ASSUMED_SHARE))
    };
    pairs.into_iter().map(with_conditions).min_by(|a, b| a.2.total_cmp(&b.2))
}

impl Part {
    fn plan(&self) -> Plan {
        Arc::clone(&self.arranged.plan)
    }

    fn column(&self, source: Source) -> Result<Expression> {
        let position = self.sources.iter().position(|ours| *ours == source);
        let position = position.ok_or_else(|| internal_datafusion_err!("a join has lost a column"))?;
        Ok(Arc::new(Column::new(self.arranged.plan.schema().field(position).name(), position)))
    }

    fn key(&self, key: &Key) -> Result<Expression> {
        self.bind(&key.expression, |_| Some(key.source))
    }

    /// The expression over this part's columns.
    fn bind(&self, expression: &Expression, source: impl Fn(usize) -> Option<Source>) -> Result<Expression> {
        let bound = Arc::clone(expression).transform_up(|node| {
            let Some(column) = node.downcast_ref::<Column>() else { return Ok(Transformed::no(node)) };
            let source =
                source(column.index()).ok_or_else(|| internal_datafusion_err!("a column has no source"))?;
            self.column(source).map(Transformed::yes)
        });
        Ok(bound?.data)
    }
}
