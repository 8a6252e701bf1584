//! Our aggregates as DataFusion runs them: over many groups, over one, or over a sliding frame.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, new_empty_array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::format_state_name;
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};

use super::gather::{Gathered, Keep};
use super::{Method, Spec};
use crate::access::keys::compacted;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::portable::{Data, Portable};
use crate::types::SqlType;

/// The states of some groups, numbered from 0.
pub(super) trait States: Debug + Send + Sync {
    /// Makes sure that there are this many groups.
    fn grow(&mut self, groups: usize);

    /// Adds each value that is valid in `mask` to its group.
    fn add(&mut self, values: &ArrayRef, groups: &[usize], mask: Option<&NullBuffer>) -> Result<()>;

    /// Adds states that [`Self::take_states`] gave.
    fn merge(&mut self, states: &ArrayRef, groups: &[usize]) -> Result<()>;

    fn take_states(&mut self, emit: EmitTo) -> Result<ArrayRef>;

    fn take_results(&mut self, spec: &Spec, emit: EmitTo) -> Result<ArrayRef>;

    /// The results so far. More values may follow.
    fn results(&mut self, spec: &Spec) -> Result<ArrayRef>;

    fn size(&self) -> usize;
}

#[derive(Debug)]
pub(crate) struct Aggregation {
    name: String,
    signature: Signature,
    spec: Arc<Spec>,
}

impl Aggregation {
    pub(super) fn new(spec: Spec) -> Self {
        // DataFusion tells aggregates apart by name, and rewrites those with names such as `sum`.
        let mut name = format!("spark_{}", spec.function);
        name.extend(spec.constants.iter().map(|constant| format!("[{constant:?}]")));
        name.extend(spec.keeps_nulls.then_some("_with_nulls"));
        name.extend((!spec.context.ansi).then_some("_legacy"));
        Self { name, signature: Signature::any(1, Volatility::Immutable), spec: Arc::new(spec) }
    }

    fn identity(&self) -> impl Eq + Hash {
        (&self.name, &self.spec.input, &self.spec.result, &self.spec.context)
    }
}

impl Portable for Aggregation {
    type Data = (String, Method, bool, Data<Vec<ScalarValue>>, [Data<SqlType>; 2], Data<Context>);

    fn to_data(&self) -> Result<Self::Data> {
        let Spec { function, method, keeps_nulls, constants, input, result, context } = &*self.spec;
        let types = [input.to_data()?, result.to_data()?];
        Ok((function.clone(), *method, *keeps_nulls, constants.to_data()?, types, context.to_data()?))
    }

    fn from_data(
        (function, method, keeps_nulls, constants, [input, result], context): Self::Data,
    ) -> Result<Self> {
        let (constants, context) = (Portable::from_data(constants)?, Context::from_data(context)?);
        let (input, result) = (SqlType::from_data(input)?, SqlType::from_data(result)?);
        Ok(Self::new(Spec { function, method, keeps_nulls, constants, input, result, context }))
    }
}

impl PartialEq for Aggregation {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Aggregation {}

impl Hash for Aggregation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl AggregateUDFImpl for Aggregation {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> EngineResult<DataType> {
        Ok(self.spec.result.to_arrow())
    }

    fn state_fields(&self, args: StateFieldsArgs<'_>) -> EngineResult<Vec<FieldRef>> {
        let data_type = match self.spec.method {
            Method::Fold(state) if !args.is_distinct => {
                DataType::FixedSizeBinary(state.folding().words as i32 * 8)
            }
            _ => DataType::new_list(self.spec.input.to_arrow(), true),
        };
        Ok(vec![Field::new(format_state_name(args.name, "state"), data_type, true).into()])
    }

    fn accumulator(&self, args: AccumulatorArgs<'_>) -> EngineResult<Box<dyn Accumulator>> {
        Ok(Box::new(OneGroup::new(&self.spec, args.is_distinct)))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs<'_>) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs<'_>,
    ) -> EngineResult<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Groups::new(&self.spec, args.is_distinct)))
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs<'_>) -> EngineResult<Box<dyn Accumulator>> {
        let values = new_empty_array(&self.spec.input.to_arrow());
        Ok(Box::new(Frame { spec: self.spec.clone(), distinct: args.is_distinct, values }))
    }

    fn default_value(&self, _: &DataType) -> EngineResult<ScalarValue> {
        OneGroup::new(&self.spec, false).evaluate()
    }
}

fn only(arrays: &[ArrayRef]) -> Result<&ArrayRef> {
    arrays.first().ok_or_else(|| Error::internal("an aggregate lacks its input"))
}

#[derive(Debug)]
struct Groups {
    spec: Arc<Spec>,
    distinct: bool,
    states: Box<dyn States>,
}

impl Groups {
    fn new(spec: &Arc<Spec>, distinct: bool) -> Self {
        let states: Box<dyn States> = match spec.method {
            _ if distinct => Box::new(Gathered::new(Keep::Distinct, &spec.input)),
            Method::Fold(state) => (state.folding().states)(),
            Method::Gather(keep, _) => Box::new(Gathered::new(keep, &spec.input)),
        };
        Self { spec: spec.clone(), distinct, states }
    }
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> EngineResult<()> {
        let values = only(values)?;
        let mut mask = if self.spec.keeps_nulls { None } else { values.logical_nulls() };
        if let Some(filter) = filter {
            let passed = NullBuffer::union(Some(&NullBuffer::new(filter.values().clone())), filter.nulls());
            mask = NullBuffer::union(mask.as_ref(), passed.as_ref());
        }
        self.states.grow(group_count);
        Ok(self.states.add(values, groups, mask.filter(|mask| mask.null_count() > 0).as_ref())?)
    }

    fn evaluate(&mut self, emit: EmitTo) -> EngineResult<ArrayRef> {
        Ok(self
            .states
            .take_results(&self.spec, emit)
            .map_err(|error| self.spec.context.origin.explain(error))?)
    }

    fn state(&mut self, emit: EmitTo) -> EngineResult<Vec<ArrayRef>> {
        Ok(vec![self.states.take_states(emit)?])
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> EngineResult<()> {
        self.states.grow(group_count);
        Ok(self.states.merge(only(states)?, groups)?)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> EngineResult<Vec<ArrayRef>> {
        let each_alone: Vec<_> = (0..only(values)?.len()).collect();
        let mut groups = Self::new(&self.spec, self.distinct);
        groups.update_batch(values, &each_alone, filter, each_alone.len())?;
        groups.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        self.states.size()
    }
}

#[derive(Debug)]
struct OneGroup(Groups);

impl OneGroup {
    fn new(spec: &Arc<Spec>, distinct: bool) -> Self {
        let mut groups = Groups::new(spec, distinct);
        groups.states.grow(1);
        Self(groups)
    }
}

impl Accumulator for OneGroup {
    fn update_batch(&mut self, values: &[ArrayRef]) -> EngineResult<()> {
        self.0.update_batch(values, &vec![0; only(values)?.len()], None, 1)
    }

    fn evaluate(&mut self) -> EngineResult<ScalarValue> {
        let Groups { spec, states, .. } = &mut self.0;
        ScalarValue::try_from_array(
            &states.results(spec).map_err(|error| spec.context.origin.explain(error))?,
            0,
        )
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn state(&mut self) -> EngineResult<Vec<ScalarValue>> {
        let state = self.0.states.take_states(EmitTo::All)?;
        self.0.states.grow(1);
        Ok(vec![ScalarValue::try_from_array(&state, 0)?])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> EngineResult<()> {
        self.0.merge_batch(states, &vec![0; only(states)?.len()], 1)
    }
}

/// A sliding frame. Each result is worked out afresh, since taking a value back out of a sum of doubles is inexact.
#[derive(Debug)]
struct Frame {
    spec: Arc<Spec>,
    distinct: bool,
    values: ArrayRef,
}

impl Accumulator for Frame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> EngineResult<()> {
        self.values = compacted(&concat(&[&self.values, only(values)?])?)?;
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> EngineResult<()> {
        let gone = only(values)?.len().min(self.values.len());
        self.values = self.values.slice(gone, self.values.len() - gone);
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> EngineResult<ScalarValue> {
        let mut group = OneGroup::new(&self.spec, self.distinct);
        group.update_batch(std::slice::from_ref(&self.values))?;
        group.evaluate()
    }

    fn size(&self) -> usize {
        self.values.get_array_memory_size()
    }

    fn state(&mut self) -> EngineResult<Vec<ScalarValue>> {
        Err(Error::internal("a window frame has no partial state").into())
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> EngineResult<()> {
        Err(Error::internal("a window frame has no partial state").into())
    }
}
