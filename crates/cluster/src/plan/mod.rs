//! Cuts a plan into stages, and each stage into tasks.

mod joins;
mod piece;

use std::sync::Arc;

use datafusion::common::not_impl_err;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::Partitioning;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::UnionExec;
use nunatak_dialect::{encode_plan, portable_functions};
use nunatak_table::portable_scans;

use self::piece::Piece;
use crate::codec::TaskCodec;
use crate::input::Input;
use crate::messages::{Edge, Job, Stage};
use crate::{Plan, partitions, wire};

const MAX_JOB_BYTES: usize = 1 << 30;

/// A plan in the form in which it is sent.
pub(crate) struct Staged {
    pub job: Job,
    pub outlines: Vec<Outline>,
    /// What the last stage runs.
    pub last: Plan,
    /// The plan's last step, if that only merges the partitions of `last`. The client takes it as it fetches them.
    pub merge: Option<Plan>,
}

/// What `EXPLAIN ANALYZE` shows of a stage.
#[derive(Debug)]
pub(crate) struct Outline {
    pub first_task: Plan,
    /// How many files start in each task. A large one may go on in others.
    pub files: Vec<usize>,
}

/// An error says why the plan has to stay in this process.
pub(crate) fn stage(plan: Plan, context: &TaskContext) -> Result<Staged> {
    let plan = joins::separate(portable_scans(portable_functions(plan)?)?)?;
    let (last, merge) = match is_merge(&plan) {
        true => (Arc::clone(plan.children()[0]), Some(plan)),
        false => (plan, None),
    };
    let mut cutter =
        Cutter { codec: TaskCodec::new(), context, stages: Vec::new(), outlines: Vec::new(), bytes: 0 };
    cutter.stage(&last, &[], 0)?;
    Ok(Staged { job: Job { stages: cutter.stages }, outlines: cutter.outlines, last, merge })
}

/// How many files of tables, or Parquet files, start in the plan's scans.
pub(crate) fn files(plan: &Plan) -> usize {
    let is_start = |file: &&PartitionedFile| file.range.as_ref().is_none_or(|range| range.start == 0);
    let groups = scanned_files(plan).into_iter().flat_map(|scan| &scan.file_groups);
    groups.flat_map(|group| group.iter()).filter(is_start).count()
        + plan.children().into_iter().map(files).sum::<usize>()
}

fn scanned_files(node: &Plan) -> Option<&FileScanConfig> {
    node.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

fn is_merge(node: &Plan) -> bool {
    node.is::<CoalescePartitionsExec>() || node.is::<SortPreservingMergeExec>()
}

/// The input of a node that only puts all rows into one partition.
fn unmerged(node: &Plan) -> Option<&Plan> {
    node.downcast_ref::<CoalescePartitionsExec>()
        .filter(|_| node.fetch().is_none())
        .map(|merge| merge.input())
}

struct Cutter<'a> {
    codec: TaskCodec,
    context: &'a TaskContext,
    stages: Vec<Stage>,
    outlines: Vec<Outline>,
    bytes: usize,
}

impl Cutter<'_> {
    /// Adds the stage that gives the plan's rows, after those that it reads, and gives its number.
    fn stage(&mut self, plan: &Plan, keys: &[Arc<dyn PhysicalExpr>], fanout: usize) -> Result<u32> {
        let (plan, keys) = with_key_columns(plan, keys)?;
        let mut inputs = Vec::new();
        let piece = self.piece(&plan, &mut inputs, false)?;
        let plans =
            (0..partitions(&plan)).map(|partition| piece.slice(partition)).collect::<Result<Vec<_>>>()?;
        let Some(first_task) = plans.first().cloned() else {
            return not_impl_err!("a step has no partitions");
        };
        self.outlines.push(Outline { first_task, files: plans.iter().map(files).collect() });
        let mut tasks = Vec::new();
        for plan in plans {
            let task = encode_plan(plan, &self.codec, self.context)?;
            self.bytes += task.len();
            if self.bytes > MAX_JOB_BYTES {
                return not_impl_err!("its plan takes more than {} GiB", MAX_JOB_BYTES >> 30);
            }
            tasks.push(task.into());
        }
        let schema = wire::encode_schema(&wire::travelling(&plan.schema()))?;
        self.stages.push(Stage { schema, tasks, inputs, keys, fanout: fanout as u32 });
        Ok(self.stages.len() as u32 - 1)
    }

    /// Below a union, a task's number is not that of the partition which it reads.
    fn piece(&mut self, node: &Plan, inputs: &mut Vec<Edge>, is_in_union: bool) -> Result<Piece> {
        if let Some(exchange) = node.downcast_ref::<RepartitionExec>() {
            let Partitioning::Hash(keys, fanout) = exchange.partitioning() else {
                return not_impl_err!("it deals out rows by {}", exchange.partitioning());
            };
            let stage = self.stage(exchange.input(), keys, *fanout)?;
            let input = Input::of(node, stage, inputs.len() as u32)?;
            inputs.push(Edge { stage, is_whole: is_in_union });
            let order = node.properties().output_ordering().cloned();
            return Ok(Piece::Dealt { input, is_whole: is_in_union, order });
        }
        let is_union = node.is::<UnionExec>();
        let mut children = Vec::new();
        for child in node.children() {
            let is_shared = !is_union && partitions(child) == 1 && partitions(node) > 1;
            // Tasks that each worked out a shared input could disagree, as on the rows that a limit keeps.
            children.push(if is_merge(node) || (is_shared && unmerged(child).is_none()) {
                self.gathered(child, inputs)?
            } else {
                self.piece(child, inputs, is_in_union || is_union)?
            });
        }
        Ok(Piece::Operator(Arc::clone(node), children))
    }

    fn gathered(&mut self, plan: &Plan, inputs: &mut Vec<Edge>) -> Result<Piece> {
        let stage = self.stage(plan, &[], 0)?;
        let mut input = Input::of(plan, stage, inputs.len() as u32)?;
        (input.first, input.partitions) = (Some(0), partitions(plan) as u32);
        inputs.push(Edge { stage, is_whole: true });
        Ok(Piece::Gathered(input))
    }
}

/// Ballista hashes only columns, since it can't encode our functions. So other keys are added as columns.
fn with_key_columns(plan: &Plan, keys: &[Arc<dyn PhysicalExpr>]) -> Result<(Plan, Vec<u32>)> {
    let schema = plan.schema();
    let kept = schema.fields().iter().enumerate();
    let mut columns: Vec<_> = kept
        .map(|(number, field)| ProjectionExpr::new(Arc::new(Column::new(field.name(), number)), field.name()))
        .collect();
    let mut numbers = Vec::new();
    for key in keys {
        numbers.push(key.downcast_ref::<Column>().map_or(columns.len(), Column::index) as u32);
        if !key.is::<Column>() {
            columns.push(ProjectionExpr::new(Arc::clone(key), format!("key{}", columns.len())));
        }
    }
    if columns.len() == schema.fields().len() {
        return Ok((Arc::clone(plan), numbers));
    }
    Ok((Arc::new(ProjectionExec::try_new(columns, Arc::clone(plan))?), numbers))
}
