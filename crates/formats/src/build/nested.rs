//! The values of struct, list and map columns.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, NullBufferBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use super::builder::Values;
use super::rescue::{Path, Step};
use super::{Builder, Context};
use crate::error::Fault;
use crate::json::{Json, Kind, duplicate_key};
use crate::survey::{Column, Fields, Form};
use crate::value::{Origin, Refusal, Value};

pub(super) struct Nested<'a> {
    column: &'a Column,
    /// A struct's fields, a list's element, or a map's key and value.
    children: Vec<Builder<'a>>,
    validity: NullBufferBuilder,
    /// How many entries each list or map has.
    lengths: Vec<usize>,
}

impl<'a> Nested<'a> {
    pub fn values(column: &'a Column, children: Vec<Builder<'a>>) -> Values<'a> {
        Values::Nested(Box::new(Self {
            column,
            children,
            validity: NullBufferBuilder::new(0),
            lengths: Vec::new(),
        }))
    }

    pub fn takes(&self, kind: Kind) -> bool {
        matches!(self.column.form, Form::List(_)) == (kind == Kind::Array)
    }

    pub fn pad(&mut self) {
        self.validity.append_null();
        match self.column.form {
            Form::Struct(_) => self.children.iter_mut().for_each(Builder::pad),
            _ => self.lengths.push(0),
        }
    }

    pub fn push_empty_struct(&mut self, offset: usize) -> Result<(), Fault> {
        self.validity.append_non_null();
        self.children.iter_mut().try_for_each(|field| field.push_missing(offset))
    }

    /// Appends a container that the column [`takes`](Self::takes), as its value number `position`.
    pub fn push(
        &mut self,
        json: Json,
        position: usize,
        path: &Path,
        context: &mut Context,
    ) -> Result<(), Fault> {
        self.validity.append_non_null();
        match (&self.column.form, self.children.as_mut_slice()) {
            (Form::Struct(fields), children) => {
                push_members(fields, children, position, json, Some(path), context)?
            }
            (Form::Map(_), [keys, values]) => {
                let before = values.len;
                push_entries(keys, values, json, path, context)?;
                self.lengths.push(values.len - before);
            }
            (_, children) => {
                let (elements, mut length) = (&mut children[0], 0);
                for item in json.items() {
                    elements.push_json(
                        item,
                        &Path { parent: Some(path), step: Step::Index(length) },
                        context,
                    )?;
                    length += 1;
                }
                self.lengths.push(length);
            }
        }
        Ok(())
    }

    pub fn finish(mut self, len: usize) -> Result<ArrayRef, ArrowError> {
        let children: Vec<_> = self.children.into_iter().map(Builder::finish).collect::<Result<_, _>>()?;
        let (nulls, offsets) = (self.validity.finish(), OffsetBuffer::from_lengths(self.lengths));
        let mismatch = || ArrowError::SchemaError(format!("{} has an unexpected type", self.column.path));
        Ok(match (&self.column.data_type, children.as_slice()) {
            (DataType::Struct(fields), _) => {
                Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, len)?)
            }
            (DataType::List(item), [items]) => {
                Arc::new(ListArray::try_new(item.clone(), offsets, items.clone(), nulls)?)
            }
            (DataType::Map(entry, _), _) => {
                let DataType::Struct(parts) = entry.data_type() else {
                    return Err(mismatch());
                };
                let entries = StructArray::try_new(parts.clone(), children, None)?;
                Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, false)?)
            }
            _ => return Err(mismatch()),
        })
    }
}

/// Gives each of a struct's fields its value number `position`, from an object's members.
pub(super) fn push_members(
    fields: &Fields,
    builders: &mut [Builder],
    position: usize,
    object: Json,
    parent: Option<&Path>,
    context: &mut Context,
) -> Result<(), Fault> {
    let mut expected = 0;
    for (key, value) in object.members() {
        let Some(found) = fields.names.find_near(key, expected) else {
            if context.is_sampled && context.job.target.is_in_place() {
                return Err(Fault::survey_needed(value.offset()));
            }
            if value.has_value() || (context.job.rescues_drift() && value.kind() != Kind::Null) {
                context.allow_unknown(key, value.offset())?;
                context.rescue(&Path::key(parent, key), value.compact());
            }
            continue;
        };
        let builder = &mut builders[found];
        if builder.len == position {
            builder.push_json(value, &Path::key(parent, builder.column.name()), context)?;
        } else if context.rescues() {
            context.rescue(&Path::key(parent, key), value.compact());
        } else {
            return Err(duplicate_key(key, value.offset()));
        }
        expected = found + 1;
    }
    builders
        .iter_mut()
        .filter(|field| field.len == position)
        .try_for_each(|field| field.push_missing(object.offset()))
}

/// An entry whose key is repeated or doesn't fit is rescued whole, since a key can't be null.
fn push_entries(
    keys: &mut Builder,
    values: &mut Builder,
    object: Json,
    parent: &Path,
    context: &mut Context,
) -> Result<(), Fault> {
    let mut taken = HashSet::new();
    for (text, value) in object.members() {
        let (key, path) = (Value { text, origin: Origin::JsonString }, Path::key(Some(parent), text));
        let refusal = match &mut keys.values {
            Values::Leaf(leaf) if context.is_sampled && leaf.upsets_sample(key) => {
                return Err(Fault::survey_needed(value.offset()));
            }
            Values::Leaf(leaf) => match leaf.convert(key) {
                Ok(scalar) if taken.insert(format!("{scalar:?}")) => {
                    leaf.push(Some(scalar));
                    keys.len += 1;
                    values.push_json(value, &path, context)?;
                    continue;
                }
                Ok(_) if !context.rescues() => return Err(duplicate_key(text, value.offset())),
                Ok(_) => Refusal::DoesNotFit,
                Err(refusal) => refusal,
            },
            _ => Refusal::DoesNotFit,
        };
        if refusal != Refusal::DoesNotFit || !context.rescues() {
            return Err(context.refused(keys.column, refusal, text, value.offset()));
        }
        if context.is_sampled {
            // A survey sees this value too, and may widen the column for it.
            return Err(Fault::survey_needed(value.offset()));
        }
        context.rescue(&path, value.compact());
    }
    Ok(())
}
