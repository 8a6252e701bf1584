//! The values of a column of any type: given, null, missing or refused.

use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray};
use arrow::compute::interleave;
use arrow::error::ArrowError;
use iceberg::spec::PrimitiveType;

use super::Context;
use super::leaf::Leaf;
use super::nested::Nested;
use super::rescue::{Path, quoted};
use crate::ErrorKind;
use crate::error::Fault;
use crate::json::{Json, Kind, Tape};
use crate::survey::{Column, Form, Style};
use crate::value::{Origin, Refusal, Value};

#[expect(clippy::large_enum_variant, reason = "leaves are the usual case, and a box would slow each value")]
pub(super) enum Values<'a> {
    Leaf(Leaf<'a>),
    Nested(Box<Nested<'a>>),
    /// Holds only nulls.
    Variant,
}

pub(crate) struct Builder<'a> {
    pub(super) column: &'a Column,
    pub(super) values: Values<'a>,
    pub(super) len: usize,
    /// The positions that hold null until the default replaces it.
    defaulted: Vec<usize>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        column: &'a Column,
        context: &Context<'a>,
        styles: &[(usize, Style)],
        rows: usize,
    ) -> Self {
        let child = |column| Self::new(column, context, styles, rows);
        let values = match &column.form {
            Form::Primitive(primitive) => {
                let found = styles.binary_search_by_key(&column.node, |(node, _)| *node);
                let style = found.map_or(Style::default(), |position| styles[position].1);
                Values::Leaf(Leaf::new(column, primitive, style, context, rows))
            }
            Form::Struct(fields) => Nested::values(column, fields.columns.iter().map(child).collect()),
            Form::List(element) => Nested::values(column, vec![child(element)]),
            Form::Map(parts) => Nested::values(column, parts.iter().map(child).collect()),
            Form::Variant => Values::Variant,
        };
        Self { column, values, len: 0, defaulted: Vec::new() }
    }

    /// The fast path, which declines all but plainly spelled values.
    #[inline(always)]
    pub fn push_plain(&mut self, value: Value) -> bool {
        let is_pushed = match &mut self.values {
            Values::Leaf(leaf) => leaf.push_plain(value),
            _ => false,
        };
        self.len += usize::from(is_pushed);
        is_pushed
    }

    /// Appends null without asking whether the column allows it.
    pub(super) fn pad(&mut self) {
        match &mut self.values {
            Values::Leaf(leaf) => leaf.push(None),
            Values::Nested(nested) => nested.pad(),
            Values::Variant => {}
        }
        self.len += 1;
    }

    pub fn push_null(&mut self, offset: usize) -> Result<(), Fault> {
        if self.column.is_required {
            let message = format!("column {} is NOT NULL, but has no value.", self.column.path);
            let hint = "Give it a value, or allow nulls with ALTER COLUMN … DROP NOT NULL.";
            return Err(Fault::new(offset, ErrorKind::NullInRequired, message, hint));
        }
        self.pad();
        Ok(())
    }

    /// Appends the default of a field that the record lacks.
    pub fn push_missing(&mut self, offset: usize) -> Result<(), Fault> {
        match &mut self.values {
            Values::Nested(nested) if self.column.defaults_to_empty => {
                nested.push_empty_struct(offset)?;
                self.len += 1;
            }
            _ if self.column.default.is_some() => {
                self.defaulted.push(self.len);
                self.pad();
            }
            _ => self.push_null(offset)?,
        }
        Ok(())
    }

    /// Appends a CSV field that the fast path declined. For a nested column, it holds JSON.
    #[inline(never)]
    pub fn push_cell(&mut self, text: &str, offset: usize, context: &mut Context) -> Result<(), Fault> {
        let (value, path) = (Value { text, origin: Origin::Cell }, Path::key(None, self.column.name()));
        let is_empty_binary = text.is_empty() && self.column.declared == Some(PrimitiveType::Binary);
        if value.is_blank() && !is_empty_binary {
            return self.push_null(offset);
        }
        if matches!(self.values, Values::Nested(_))
            && let Some(json) = Tape::default().parse_whole(text)
        {
            return self.push_json(json, &path, context).map_err(|fault| Fault { offset, ..fault });
        }
        if !self.push_value(value, offset, context)? {
            context.rescue(&path, quoted(text));
        }
        Ok(())
    }

    pub(super) fn push_json(&mut self, json: Json, path: &Path, context: &mut Context) -> Result<(), Fault> {
        let is_kept = match (json.scalar(), &mut self.values) {
            (Some(value), _) => self.push_plain(value) || self.push_value(value, json.offset(), context)?,
            _ if json.kind() == Kind::Null => return self.push_null(json.offset()),
            (None, Values::Nested(nested)) if nested.takes(json.kind()) => {
                nested.push(json, self.len, path, context)?;
                self.len += 1;
                true
            }
            (None, Values::Leaf(leaf)) if leaf.is_text() => {
                self.push_plain(Value { text: &json.compact(), origin: Origin::JsonString })
            }
            (None, _) => self.refuse(Refusal::DoesNotFit, &json.compact(), json.offset(), context)?,
        };
        if !is_kept {
            context.rescue(path, json.compact());
        }
        Ok(())
    }

    /// Gives false if null took the value's place, and the caller must rescue it.
    fn push_value(&mut self, value: Value, offset: usize, context: &Context) -> Result<bool, Fault> {
        let Values::Leaf(leaf) = &mut self.values else {
            return self.refuse(Refusal::DoesNotFit, value.text, offset, context);
        };
        if context.is_sampled && leaf.upsets_sample(value) {
            return Err(Fault::survey_needed(offset));
        }
        match leaf.convert(value) {
            Ok(scalar) => {
                leaf.push(Some(scalar));
                self.len += 1;
                Ok(true)
            }
            Err(refusal) => self.refuse(refusal, value.text, offset, context),
        }
    }

    fn refuse(
        &mut self,
        refusal: Refusal,
        text: &str,
        offset: usize,
        context: &Context,
    ) -> Result<bool, Fault> {
        context.allow_refused(self.column, refusal, text, offset)?;
        self.pad();
        Ok(false)
    }

    pub(super) fn finish(self) -> Result<ArrayRef, ArrowError> {
        let values = match self.values {
            Values::Leaf(leaf) => leaf.finish()?,
            Values::Nested(nested) => nested.finish(self.len)?,
            Values::Variant => Arc::new(NullArray::new(self.len)),
        };
        let Some(default) = self.column.default.as_ref().filter(|_| !self.defaulted.is_empty()) else {
            return Ok(values);
        };
        let mut picks: Vec<_> = (0..self.len).map(|position| (0, position)).collect();
        self.defaulted.into_iter().for_each(|position| picks[position] = (1, 0));
        interleave(&[&values, default], &picks)
    }
}
