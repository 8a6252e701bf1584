//! Writing a kernel as a function of one row.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder, BooleanArray, Int32Array, StringViewArray,
    StringViewBuilder,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::DataType;

use crate::access::lists::{Lists, check_elements, is_null};
use crate::error::{Error, ErrorClass, Result};
use crate::kernel::Input;
use crate::limits::max_built_bytes;
use crate::types::SqlType;

/// Refuses to build more text than the limit.
pub(super) fn check_bytes(count: usize) -> Result<()> {
    let limit = max_built_bytes();
    if count <= limit {
        return Ok(());
    }
    let size = if limit >= 1 << 30 { format!("{} GiB", limit >> 30) } else { format!("{} MiB", limit >> 20) };
    let message = format!("The strings of one batch of rows would take more than {size}.");
    Err(Error::new(ErrorClass::LIMIT_EXCEEDED, message).with_hint("Build shorter strings."))
}

/// A kernel's arguments. Constants are not repeated for each row.
pub(super) struct Batch {
    columns: Vec<Column>,
    skipped: Option<NullBuffer>,
    rows: usize,
}

struct Column {
    array: ArrayRef,
    values: Values,
    constant: bool,
}

enum Values {
    Text(StringViewArray),
    Bytes(BinaryArray),
    Int(Int32Array),
    Other,
}

/// The arguments in one row. One that is absent reads as empty or zero.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    columns: &'a [Column],
    pub index: usize,
}

impl Batch {
    /// A batch in which a row with any null argument gives null.
    pub fn of(input: &Input<'_>) -> Result<Self> {
        let mut batch = Self::with_nulls(input)?;
        for column in batch.columns.iter().filter(|column| column.array.logical_null_count() > 0) {
            let nulls = if column.constant {
                Some(NullBuffer::new_null(input.rows))
            } else {
                column.array.logical_nulls()
            };
            batch.skipped = NullBuffer::union(batch.skipped.as_ref(), nulls.as_ref());
        }
        Ok(batch)
    }

    /// A batch whose function also sees the rows with null arguments.
    pub fn with_nulls(input: &Input<'_>) -> Result<Self> {
        let column = |index| {
            let scalar = input.scalar(index);
            let array = match scalar {
                Some(value) => value.to_array()?,
                None => input.array(index)?,
            };
            let values = match array.data_type() {
                DataType::Utf8View => Values::Text(array.as_string_view().clone()),
                DataType::Binary => Values::Bytes(array.as_binary().clone()),
                DataType::Int32 => Values::Int(array.as_primitive().clone()),
                _ => Values::Other,
            };
            Ok(Column { array, values, constant: scalar.is_some() })
        };
        let columns = (0..input.values.len()).map(column).collect::<Result<_>>()?;
        Ok(Self { columns, skipped: None, rows: input.rows })
    }

    /// The function's result for each row.
    pub fn results<'a, T>(
        &'a self,
        mut function: impl FnMut(Row<'a>) -> Result<Option<T>>,
    ) -> impl Iterator<Item = Result<Option<T>>> {
        (0..self.rows).map(move |index| match &self.skipped {
            Some(skipped) if skipped.is_null(index) => Ok(None),
            _ => function(Row { columns: &self.columns, index }),
        })
    }

    pub fn texts<'a, T: AsRef<str>>(
        &'a self,
        function: impl FnMut(Row<'a>) -> Result<Option<T>>,
    ) -> Result<ArrayRef> {
        let (mut texts, mut bytes) = (StringViewBuilder::with_capacity(self.rows), 0);
        for text in self.results(function) {
            let text = text?;
            bytes += text.as_ref().map_or(0, |text| text.as_ref().len());
            check_bytes(bytes)?;
            texts.append_option(text);
        }
        Ok(Arc::new(texts.finish()))
    }

    pub fn binaries<'a, T: AsRef<[u8]>>(
        &'a self,
        function: impl FnMut(Row<'a>) -> Result<Option<T>>,
    ) -> Result<ArrayRef> {
        let mut binaries = BinaryBuilder::new();
        for bytes in self.results(function) {
            let bytes = bytes?;
            check_bytes(
                binaries.values_slice().len() + bytes.as_ref().map_or(0, |bytes| bytes.as_ref().len()),
            )?;
            binaries.append_option(bytes);
        }
        Ok(Arc::new(binaries.finish()))
    }

    /// Strings or binaries, as `ty` says, for a function that treats both as bytes.
    pub fn texts_or_binaries<'a>(
        &'a self,
        ty: &SqlType,
        mut function: impl FnMut(Row<'a>) -> Result<Option<Vec<u8>>>,
    ) -> Result<ArrayRef> {
        if *ty == SqlType::Binary {
            return self.binaries(function);
        }
        self.texts(|row| function(row)?.map(String::from_utf8).transpose().map_err(Error::internal))
    }

    pub fn ints<'a>(&'a self, function: impl FnMut(Row<'a>) -> Result<Option<i32>>) -> Result<ArrayRef> {
        Ok(Arc::new(self.results(function).collect::<Result<Int32Array>>()?))
    }

    pub fn booleans<'a>(&'a self, function: impl FnMut(Row<'a>) -> Result<Option<bool>>) -> Result<ArrayRef> {
        Ok(Arc::new(self.results(function).collect::<Result<Vec<_>>>().map(BooleanArray::from)?))
    }

    pub fn text_lists<'a, T: AsRef<str>>(
        &'a self,
        function: impl FnMut(Row<'a>) -> Result<Option<Vec<T>>>,
    ) -> Result<Lists> {
        let (mut texts, mut lengths, mut count) =
            (StringViewBuilder::new(), Vec::with_capacity(self.rows), 0);
        for list in self.results(function) {
            let list = list?;
            count += list.as_ref().map_or(0, Vec::len);
            check_elements(count)?;
            lengths.push(list.as_ref().map(Vec::len));
            list.iter().flatten().for_each(|text| texts.append_value(text));
        }
        Lists::new(lengths, Arc::new(texts.finish()))
    }
}

impl<'a> Row<'a> {
    pub fn count(self) -> usize {
        self.columns.len()
    }

    fn cell(self, argument: usize) -> Option<(&'a Column, usize)> {
        self.columns.get(argument).map(|column| (column, if column.constant { 0 } else { self.index }))
    }

    /// The array that holds an argument which is not null, and the argument's place in it.
    pub fn value(self, argument: usize) -> Option<(&'a ArrayRef, usize)> {
        self.cell(argument).map(|(column, at)| (&column.array, at)).filter(|(array, at)| !is_null(array, *at))
    }

    pub fn is_null(self, argument: usize) -> bool {
        self.value(argument).is_none()
    }

    pub fn text_or(self, argument: usize, default: &'a str) -> &'a str {
        match self.cell(argument) {
            Some((Column { values: Values::Text(texts), .. }, at)) => texts.value(at),
            _ => default,
        }
    }

    pub fn text(self, argument: usize) -> &'a str {
        self.text_or(argument, "")
    }

    /// A binary, or the bytes of a string.
    pub fn bytes(self, argument: usize) -> &'a [u8] {
        match self.cell(argument) {
            Some((Column { values: Values::Bytes(binaries), .. }, at)) => binaries.value(at),
            _ => self.text(argument).as_bytes(),
        }
    }

    pub fn int_or(self, argument: usize, default: i32) -> i32 {
        match self.cell(argument) {
            Some((Column { values: Values::Int(ints), .. }, at)) => ints.value(at),
            _ => default,
        }
    }

    pub fn int(self, argument: usize) -> i32 {
        self.int_or(argument, 0)
    }

    /// An `int` as a count, which is 0 for a negative number.
    pub fn amount(self, argument: usize) -> usize {
        usize::try_from(self.int(argument)).unwrap_or(0)
    }
}
