//! Aggregates whose state is a few numbers.

use std::fmt::Debug;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, FixedSizeBinaryArray};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::logical_expr::EmitTo;

use super::Spec;
use super::run::States;
use crate::error::{Error, Result};

/// The state of one group, which travels between partitions as `WORDS` words.
pub(super) trait Fold<const WORDS: usize>: Copy + Default + Debug + Send + Sync + 'static {
    const FOLDING: Folding = Folding { words: WORDS, states: || Box::new(Folds::<Self, WORDS>(Vec::new())) };

    fn add(batch: Additions<'_, Self>, values: &ArrayRef) -> Result<()>;

    fn merge(&mut self, other: Self);

    fn to_words(self) -> [u64; WORDS];

    fn from_words(words: [u64; WORDS]) -> Self;

    fn finish(states: &[Self], spec: &Spec) -> Result<ArrayRef>;
}

/// A [`Fold`], whatever its type.
pub(super) struct Folding {
    pub words: usize,
    pub states: fn() -> Box<dyn States>,
}

/// Which state each row of a batch goes to.
pub(super) struct Additions<'a, F> {
    states: &'a mut [F],
    groups: &'a [usize],
    mask: Option<&'a NullBuffer>,
}

impl<F: Copy> Additions<'_, F> {
    /// Calls `add` with each row's state and value.
    pub fn each<V>(self, values: impl Iterator<Item = V>, add: impl Fn(&mut F, V)) {
        // A single state can stay in registers.
        if let ([only], None) = (&mut *self.states, self.mask) {
            let mut state = *only;
            values.for_each(|value| add(&mut state, value));
            *only = state;
            return;
        }
        let mut add_row = |(group, value): (&usize, V)| {
            if let Some(state) = self.states.get_mut(*group) {
                add(state, value);
            }
        };
        let rows = self.groups.iter().zip(values);
        match self.mask {
            None => rows.for_each(add_row),
            Some(mask) => rows.zip(mask).filter(|(_, wanted)| *wanted).for_each(|(row, _)| add_row(row)),
        }
    }
}

/// The numbers in an array, including those under its nulls.
pub(super) fn numbers<T: ArrowPrimitiveType>(array: &ArrayRef) -> Result<impl Iterator<Item = T::Native>> {
    let numbers = array.as_primitive_opt::<T>();
    let numbers =
        numbers.ok_or_else(|| Error::internal(format!("an aggregate was given {}", array.data_type())))?;
    Ok(numbers.values().iter().copied())
}

#[derive(Debug)]
struct Folds<F, const WORDS: usize>(Vec<F>);

impl<F: Fold<WORDS>, const WORDS: usize> States for Folds<F, WORDS> {
    fn grow(&mut self, groups: usize) {
        self.0.resize(groups.max(self.0.len()), F::default());
    }

    fn add(&mut self, values: &ArrayRef, groups: &[usize], mask: Option<&NullBuffer>) -> Result<()> {
        F::add(Additions { states: &mut self.0, groups, mask }, values)
    }

    fn merge(&mut self, states: &ArrayRef, groups: &[usize]) -> Result<()> {
        let states =
            states.as_fixed_size_binary_opt().ok_or_else(|| Error::internal("a state is not binary"))?;
        let read = |bytes: &[u8]| {
            let mut words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
            F::from_words(std::array::from_fn(|_| words.next().unwrap_or(0)))
        };
        let others = states.iter().map(|state| state.map(read).unwrap_or_default());
        Additions { states: &mut self.0, groups, mask: None }.each(others, F::merge);
        Ok(())
    }

    fn take_states(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let states = emit.take_needed(&mut self.0);
        let mut words = Vec::with_capacity(states.len() * WORDS);
        states.into_iter().for_each(|state| words.extend(state.to_words().map(u64::to_le)));
        Ok(Arc::new(FixedSizeBinaryArray::try_new(WORDS as i32 * 8, Buffer::from_vec(words), None)?))
    }

    fn take_results(&mut self, spec: &Spec, emit: EmitTo) -> Result<ArrayRef> {
        F::finish(&emit.take_needed(&mut self.0), spec)
    }

    fn results(&mut self, spec: &Spec) -> Result<ArrayRef> {
        F::finish(&self.0, spec)
    }

    fn size(&self) -> usize {
        self.0.capacity() * size_of::<F>()
    }
}
