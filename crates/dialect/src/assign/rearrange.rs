//! Picks and orders the fields of structs at any depth, so that a cast by position can finish the job.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::kernel::{Input, Kernel};
use crate::typed::Typed;
use crate::types::{Field, SqlType};

/// Where a field of the result comes from.
pub(super) enum Source {
    Field(usize),
    Constant(Box<Typed>),
}

impl Source {
    pub fn constant(value: Typed) -> Self {
        Self::Constant(Box::new(value))
    }
}

/// Given a struct's fields and the stored ones, says where each field of the result comes from.
pub(super) type Pairing<'a> = dyn Fn(&[Field], &[Field]) -> Result<Vec<Source>> + 'a;

pub(crate) const REARRANGE_NAME: &str = "rearrange_fields";

/// Its second argument lists one step for each field of the result, depth first: the position of a
/// field of the input, or, below 0, that of a constant among the further arguments.
static REARRANGE: Kernel = new_kernel!(REARRANGE_NAME, |input| {
    let Some(ScalarValue::Utf8View(Some(steps))) = input.scalar(1) else {
        return Err(Error::internal("rearrange has no steps"));
    };
    let mut steps = steps.split(',').filter_map(|step| step.parse().ok());
    run(input.array(0)?, &input.result.to_arrow(), &mut steps, input)
});

pub(super) fn rearrange(
    context: &Context,
    value: Typed,
    stored: &SqlType,
    pair: &Pairing<'_>,
) -> Result<Typed> {
    let mut planner = Planner { pair, steps: Vec::new(), constants: Vec::new(), moves: false };
    let ty = planner.plan(&value.ty, stored)?;
    if !planner.moves {
        return Ok(value);
    }
    let steps = Typed::string(planner.steps.iter().map(i64::to_string).collect::<Vec<_>>().join(","));
    let nullable = value.nullable;
    Ok(Typed { nullable, ..REARRANGE.call(context, [vec![value, steps], planner.constants].concat(), ty) })
}

struct Planner<'a> {
    pair: &'a Pairing<'a>,
    steps: Vec<i64>,
    constants: Vec<Typed>,
    moves: bool,
}

impl Planner<'_> {
    fn plan(&mut self, given: &SqlType, stored: &SqlType) -> Result<SqlType> {
        // Where the shapes differ, the value stays as it is, for the cast to judge.
        let stored =
            if std::mem::discriminant(given) == std::mem::discriminant(stored) { stored } else { given };
        Ok(match (given, stored) {
            (SqlType::Array { element, contains_null }, SqlType::Array { element: to, .. }) => {
                SqlType::array(self.plan(element, to)?, *contains_null)
            }
            (
                SqlType::Map { key, value, contains_null },
                SqlType::Map { key: to_key, value: to_value, .. },
            ) => SqlType::map(self.plan(key, to_key)?, self.plan(value, to_value)?, *contains_null),
            (SqlType::Struct(fields), SqlType::Struct(to)) => SqlType::Struct(self.plan_struct(fields, to)?),
            _ => given.clone(),
        })
    }

    fn plan_struct(&mut self, given: &[Field], stored: &[Field]) -> Result<Vec<Field>> {
        let sources = if given == stored {
            (0..given.len()).map(Source::Field).collect()
        } else {
            (self.pair)(given, stored)?
        };
        self.moves |= sources.len() != given.len();
        let mut fields = Vec::new();
        for (position, source) in sources.into_iter().enumerate() {
            fields.push(match source {
                Source::Field(from) => {
                    self.moves |= from != position;
                    self.steps.push(from as i64);
                    let field = &given[from];
                    Field {
                        ty: self.plan(&field.ty, &stored.get(position).unwrap_or(field).ty)?,
                        ..field.clone()
                    }
                }
                Source::Constant(value) => {
                    self.moves = true;
                    let field = Field::new(&stored[position].name, value.ty.clone(), value.nullable);
                    self.constants.push(*value);
                    self.steps.push(-(self.constants.len() as i64));
                    field
                }
            });
        }
        Ok(fields)
    }
}

fn run(
    array: ArrayRef,
    to: &DataType,
    steps: &mut dyn Iterator<Item = i64>,
    input: &Input<'_>,
) -> Result<ArrayRef> {
    let broken = || Error::internal("rearrange has the wrong steps");
    Ok(match to {
        DataType::List(element) => {
            let list = array.as_list::<i32>();
            let values = run(Arc::clone(list.values()), element.data_type(), steps, input)?;
            Arc::new(ListArray::try_new(
                Arc::clone(element),
                list.offsets().clone(),
                values,
                list.nulls().cloned(),
            )?)
        }
        DataType::Map(entries, _) => {
            let (map, DataType::Struct(pair)) = (array.as_map(), entries.data_type()) else {
                return Err(broken());
            };
            let keys = run(Arc::clone(map.keys()), pair[0].data_type(), steps, input)?;
            let values = run(Arc::clone(map.values()), pair[1].data_type(), steps, input)?;
            let pairs = StructArray::try_new(pair.clone(), vec![keys, values], None)?;
            Arc::new(MapArray::try_new(
                Arc::clone(entries),
                map.offsets().clone(),
                pairs,
                map.nulls().cloned(),
                false,
            )?)
        }
        DataType::Struct(fields) => {
            let mut children = Vec::new();
            for field in fields {
                let step = steps.next().ok_or_else(broken)?;
                children.push(match usize::try_from(step) {
                    Ok(from) => run(
                        Arc::clone(array.as_struct().columns().get(from).ok_or_else(broken)?),
                        field.data_type(),
                        steps,
                        input,
                    )?,
                    Err(_) => {
                        input.scalar((1 - step) as usize).ok_or_else(broken)?.to_array_of_size(array.len())?
                    }
                });
            }
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                children,
                array.nulls().cloned(),
                array.len(),
            )?)
        }
        _ => array,
    })
}
