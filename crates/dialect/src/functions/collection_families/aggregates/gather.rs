//! Aggregates whose state is a list of values.

use std::collections::HashSet;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, new_empty_array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::{concat, filter};
use datafusion::logical_expr::EmitTo;
use serde::{Deserialize, Serialize};

use super::run::States;
use super::{Method, Spec};
use crate::access::keys::{Keys, compacted};
use crate::access::lists::{Lists, pick};
use crate::error::{Error, Result};
use crate::types::SqlType;

/// Values that a group does not keep are dropped once about this many have arrived.
const SLACK: usize = 8192;

/// Which of its values a group needs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Keep {
    All,
    Distinct,
    First,
    Last,
    /// The struct whose last field is least. Of equals, the later wins.
    Least,
    /// The struct whose last field is greatest. Of equals, the later wins.
    Greatest,
}

#[derive(Debug)]
pub(super) struct Gathered {
    keep: Keep,
    element: SqlType,
    chunks: Vec<ArrayRef>,
    chunk_bytes: usize,
    /// The group of each value in the chunks.
    owners: Vec<usize>,
    groups: usize,
    next_sifting: usize,
}

impl Gathered {
    pub fn new(keep: Keep, element: &SqlType) -> Self {
        let (chunks, owners) = (Vec::new(), Vec::new());
        Self {
            keep,
            element: element.clone(),
            chunks,
            chunk_bytes: 0,
            owners,
            groups: 0,
            next_sifting: SLACK,
        }
    }

    /// Drops the values that no group needs, and gives each group's list.
    fn sift(&mut self) -> Result<Lists> {
        let values = match self.chunks.as_slice() {
            [] => new_empty_array(&self.element.to_arrow()),
            chunks => concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
        };
        let keys = match (self.keep, values.as_struct_opt().and_then(|packed| packed.columns().last())) {
            (Keep::Distinct, _) => Some(Keys::of(&values)?),
            (Keep::Least | Keep::Greatest, Some(order)) => Some(Keys::of(order)?),
            _ => None,
        };
        let key = |index: &&usize| keys.as_ref().and_then(|keys| keys.get(**index));
        let mut rows: Vec<(usize, usize)> = self.owners.iter().copied().zip(0..).collect();
        rows.sort_unstable();

        let (mut kept, mut lengths) = (Vec::new(), vec![Some(0); self.groups]);
        for members in rows.chunk_by(|a, b| a.0 == b.0) {
            let (before, mut indexes) = (kept.len(), members.iter().map(|(_, index)| index));
            match self.keep {
                Keep::All => kept.extend(indexes),
                Keep::Distinct => {
                    let mut seen = HashSet::new();
                    kept.extend(indexes.filter(|index| seen.insert(key(index))));
                }
                Keep::First => kept.extend(indexes.next()),
                Keep::Last => kept.extend(indexes.next_back()),
                Keep::Least => kept.extend(indexes.rev().min_by_key(key)),
                Keep::Greatest => kept.extend(indexes.max_by_key(key)),
            }
            let length = members.first().and_then(|(group, _)| lengths.get_mut(*group));
            *length.ok_or_else(|| Error::internal("a value has no group"))? = Some(kept.len() - before);
        }
        let lists = Lists::new(lengths, compacted(&pick(&values, kept.into_iter().copied().map(Some))?)?)?;
        self.hold(lists.values.clone(), lists.owners());
        Ok(lists)
    }

    fn hold(&mut self, values: ArrayRef, owners: Vec<usize>) {
        self.next_sifting = 2 * owners.len().max(self.groups) + SLACK;
        self.chunk_bytes = if values.is_empty() { 0 } else { values.get_array_memory_size() };
        (self.chunks, self.owners) = (vec![values], owners);
    }

    fn take(&mut self, emit: EmitTo) -> Result<Lists> {
        let all = self.sift()?;
        let count = if let EmitTo::First(count) = emit { count.min(self.groups) } else { self.groups };
        let taken = self.owners.partition_point(|group| *group < count);
        let owners = self.owners.iter().skip(taken).map(|group| group - count).collect();
        self.groups -= count;
        self.hold(compacted(&pick(&all.values, (taken..all.values.len()).map(Some))?)?, owners);
        Lists::new(all.ranges().take(count).map(|range| Some(range?.len())), all.values.slice(0, taken))
    }
}

impl States for Gathered {
    fn grow(&mut self, groups: usize) {
        self.groups = self.groups.max(groups);
    }

    fn add(&mut self, values: &ArrayRef, groups: &[usize], mask: Option<&NullBuffer>) -> Result<()> {
        let values = match mask {
            Some(mask) => {
                self.owners
                    .extend(groups.iter().zip(mask).filter(|(_, wanted)| *wanted).map(|(group, _)| group));
                filter(values, &BooleanArray::new(mask.inner().clone(), None))?
            }
            None => {
                self.owners.extend(groups);
                pick(values, (0..values.len()).map(Some))?
            }
        };
        let values = compacted(&values)?;
        self.chunk_bytes += values.get_array_memory_size();
        self.chunks.push(values);
        if self.keep != Keep::All && self.owners.len() > self.next_sifting {
            self.sift()?;
        }
        Ok(())
    }

    fn merge(&mut self, states: &ArrayRef, groups: &[usize]) -> Result<()> {
        let lists = Lists::of(states)?;
        let owners: Vec<_> = lists.owners().into_iter().filter_map(|row| groups.get(row).copied()).collect();
        self.add(&lists.values, &owners, None)
    }

    fn take_states(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        self.take(emit)?.finish(&SqlType::array(self.element.clone(), true))
    }

    fn take_results(&mut self, spec: &Spec, emit: EmitTo) -> Result<ArrayRef> {
        finish(spec, &self.take(emit)?)
    }

    fn results(&mut self, spec: &Spec) -> Result<ArrayRef> {
        finish(spec, &self.sift()?)
    }

    fn size(&self) -> usize {
        self.chunk_bytes + self.owners.capacity() * size_of::<usize>()
    }
}

fn finish(spec: &Spec, lists: &Lists) -> Result<ArrayRef> {
    match spec.method {
        Method::Gather(_, finish) => finish.results(spec, lists),
        // The values were gathered only to find the distinct ones.
        Method::Fold(state) => {
            let mut states = (state.folding().states)();
            states.grow(lists.rows());
            states.add(&lists.values, &lists.owners(), None)?;
            states.results(spec)
        }
    }
}
