//! Applies a scan's conditions to the rows of one file, the most rewarding first.

use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::array::{ArrayRef, new_null_array};

use super::chosen::Chosen;
use super::columns::{Columns, Distinct};
use crate::Result;
use crate::scan::condition::Condition;
use crate::scan::failure;

/// A hint that lets more than this share of the rows through costs more than it saves.
const USEFUL_HINT: f64 = 0.6;
/// Such a hint is still tried on one window in this many, since rows further on may differ.
const RETRY_WINDOWS: usize = 32;
/// How much the past counts, against the latest window, in what is known of a condition.
const MEMORY: f64 = 0.75;

#[derive(Default)]
pub(super) struct Sieve {
    steps: Vec<Step>,
    /// How many rows of the current row group will be offered.
    group_rows: usize,
    windows: usize,
}

struct Step {
    condition: Arc<Condition>,
    /// Whether there is no need to ask it in the current row group.
    is_settled: bool,
    /// The answer for each entry of the current dictionary, and then for null.
    verdicts: Option<Vec<bool>>,
    record: Record,
}

/// How a condition has fared of late.
#[derive(Clone, Copy, Default)]
struct Record {
    offered: f64,
    passed: f64,
    seconds: f64,
}

impl Record {
    fn add(&mut self, offered: usize, passed: usize, started: Instant) {
        self.offered = MEMORY * self.offered + offered as f64;
        self.passed = MEMORY * self.passed + passed as f64;
        self.seconds = MEMORY * self.seconds + started.elapsed().as_secs_f64();
    }

    fn cost_of_a_removal(self) -> f64 {
        self.seconds / (self.offered - self.passed + 1.0)
    }
}

impl Sieve {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Begins on `rows` rows of a row group, in which some conditions are `settled` as true.
    ///
    /// What was learnt of a condition in earlier row groups is kept.
    pub fn start(&mut self, conditions: &[Arc<Condition>], settled: Vec<bool>, rows: usize) {
        let known = std::mem::take(&mut self.steps);
        let step = |(condition, is_settled): (&Arc<Condition>, bool)| {
            let known = known.iter().find(|step| Arc::ptr_eq(condition, &step.condition));
            let record = known.map(|step| step.record).unwrap_or_default();
            Step { condition: Arc::clone(condition), is_settled, verdicts: None, record }
        };
        self.steps = conditions.iter().zip(settled).map(step).collect();
        self.group_rows = rows;
    }

    /// Narrows `chosen`, among the `rows` rows of the columns' current window.
    pub fn apply(&mut self, columns: &mut Columns, rows: usize, chosen: &mut Chosen) -> Result<()> {
        self.windows += 1;
        self.steps.sort_by(|a, b| a.record.cost_of_a_removal().total_cmp(&b.record.cost_of_a_removal()));
        for step in self.steps.iter_mut().filter(|step| !step.is_settled) {
            let is_wasted =
                step.condition.is_hint() && step.record.passed > USEFUL_HINT * step.record.offered;
            if chosen.len() == 0 || (is_wasted && !self.windows.is_multiple_of(RETRY_WINDOWS)) {
                continue;
            }
            let (offered, started) = (chosen.len(), Instant::now());
            step.apply(columns, chosen, self.group_rows.saturating_mul(offered) / rows)?;
            step.record.add(offered, chosen.len(), started);
        }
        Ok(())
    }
}

impl Step {
    /// `expected` is how many rows of the whole row group would reach this step at the present rate.
    fn apply(&mut self, columns: &mut Columns, chosen: &mut Chosen, expected: usize) -> Result<()> {
        let condition = &self.condition;
        let distinct = match condition.inputs[..] {
            [column] => columns.distinct(column)?,
            _ => Distinct::Unknown,
        };
        let answers = |values: ArrayRef| {
            let rows = values.len();
            Ok::<_, crate::Error>(condition.test(vec![values], rows)?.iter().collect::<Vec<_>>())
        };
        match distinct {
            Distinct::Constant(value) if !value.data_type().is_nested() => {
                self.is_settled = answers(value.to_array().map_err(failure::internal)?)? == [true];
                if !self.is_settled {
                    *chosen = Chosen::All(0);
                }
            }
            Distinct::Coded(dictionary, codes) if self.verdicts.is_some() || dictionary.len() <= expected => {
                let verdicts = match &mut self.verdicts {
                    Some(verdicts) => verdicts,
                    unknown => {
                        let null = new_null_array(dictionary.data_type(), 1);
                        unknown.insert([answers(Arc::clone(dictionary))?, answers(null)?].concat())
                    }
                };
                chosen.keep_coded(codes, verdicts);
            }
            _ => {
                let values = condition.inputs.iter().map(|column| columns.values(*column, chosen));
                chosen.keep(&condition.test(values.collect::<Result<_>>()?, chosen.len())?);
            }
        }
        Ok(())
    }
}
