//! Reading and building Arrow's lists, maps and structs. A map is handled as a list of its entries.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array, make_array, new_empty_array,
    new_null_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{interleave, take};
use datafusion::arrow::datatypes::DataType;

use crate::error::{Error, ErrorClass, Result};
use crate::limits::max_built_elements;
use crate::types::SqlType;

/// Refuses to build more elements than the limit.
pub(crate) fn check_elements(count: usize) -> Result<()> {
    let limit = max_built_elements();
    if count <= limit {
        return Ok(());
    }
    let message = format!("The arrays of one batch of rows would hold more than {limit} elements.");
    Err(Error::new(ErrorClass::LIMIT_EXCEEDED, message).with_hint("Build smaller arrays, or use range()."))
}

/// A column of lists. Every value belongs to a row that is not null.
#[derive(Debug, Clone)]
pub(crate) struct Lists {
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    pub values: ArrayRef,
}

impl Lists {
    /// Reads a column of arrays or maps.
    pub fn of(array: &ArrayRef) -> Result<Self> {
        let (offsets, values): (_, ArrayRef) = match (array.as_list_opt::<i32>(), array.as_map_opt()) {
            (Some(lists), _) => (lists.offsets(), lists.values().clone()),
            (_, Some(maps)) => (maps.offsets(), Arc::new(maps.entries().clone())),
            _ => return Err(Error::internal(format!("{} is not a list", array.data_type()))),
        };
        let raw = Self { offsets: offsets.clone(), nulls: array.nulls().cloned(), values };
        let used: usize = raw.ranges().flatten().map(|range| range.len()).sum();
        if used == raw.values.len() {
            return Ok(raw);
        }
        let values = pick(&raw.values, raw.ranges().flatten().flatten().map(Some))?;
        Self::new(raw.ranges().map(|range| Some(range?.len())), values)
    }

    /// Cuts `values` into lists of the given lengths.
    pub fn new(lengths: impl IntoIterator<Item = Option<usize>>, values: ArrayRef) -> Result<Self> {
        let lengths: Vec<_> = lengths.into_iter().collect();
        if i32::try_from(values.len()).is_err() || lengths.iter().flatten().sum::<usize>() != values.len() {
            check_elements(values.len())?;
            return Err(Error::internal("the lengths of some lists do not add up"));
        }
        let nulls = lengths.contains(&None).then(|| lengths.iter().map(Option::is_some).collect());
        let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
        Ok(Self { offsets, nulls, values })
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Where the row's elements are in `values`, unless the row is null.
    pub fn range(&self, row: usize) -> Option<Range<usize>> {
        let (start, end) = (self.offsets.get(row)?, self.offsets.get(row + 1)?);
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(*start as usize..*end as usize)
    }

    pub fn ranges(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        (0..self.rows()).map(|row| self.range(row))
    }

    /// For each value, the row that it belongs to.
    pub fn owners(&self) -> Vec<usize> {
        self.ranges().enumerate().flat_map(|(row, range)| range.unwrap_or(0..0).map(move |_| row)).collect()
    }

    /// One field of all the structs. A map's keys are field 0, and its values field 1.
    pub fn field(&self, position: usize) -> Result<ArrayRef> {
        field_of(&self.values, position)
    }

    /// The arrays or maps of type `ty`.
    pub fn finish(&self, ty: &SqlType) -> Result<ArrayRef> {
        self.with_values(self.values.clone(), ty)
    }

    /// Arrays or maps of the same lengths, with other elements.
    pub fn with_values(&self, values: ArrayRef, ty: &SqlType) -> Result<ArrayRef> {
        let (offsets, nulls) = (self.offsets.clone(), self.nulls.clone());
        match (ty.to_arrow(), values.as_struct_opt()) {
            (DataType::List(field), _) => Ok(Arc::new(ListArray::try_new(field, offsets, values, nulls)?)),
            (DataType::Map(field, _), Some(entries)) => {
                let entries = structs(field.data_type(), entries.columns().to_vec(), entries.len(), None)?;
                Ok(Arc::new(MapArray::try_new(field, offsets, entries.as_struct().clone(), nulls, false)?))
            }
            _ => Err(Error::internal(format!("{ty} is not a list of {}", values.data_type()))),
        }
    }
}

/// The elements chosen so far for some new lists, each from one of several sources.
pub(crate) struct Picks {
    chosen: Vec<(usize, usize)>,
    null_source: usize,
}

impl Picks {
    /// Builds `rows` lists. For each, `fill` chooses the elements, or gives `None` for a null list.
    pub fn build(
        sources: &[&ArrayRef],
        rows: usize,
        mut fill: impl FnMut(usize, &mut Picks) -> Result<Option<()>>,
    ) -> Result<Lists> {
        let mut picks = Self { chosen: Vec::new(), null_source: sources.len() };
        let mut lengths = Vec::with_capacity(rows);
        for row in 0..rows {
            let start = picks.chosen.len();
            let filled = fill(row, &mut picks)?;
            if filled.is_none() {
                picks.chosen.truncate(start);
            }
            check_elements(picks.chosen.len())?;
            lengths.push(filled.map(|()| picks.chosen.len() - start));
        }
        let data_type = sources.first().map_or(&DataType::Null, |source| source.data_type());
        let null = new_null_array(data_type, 1);
        let mut arrays: Vec<&dyn Array> = sources.iter().map(|source| source.as_ref()).collect();
        if picks.chosen.iter().any(|(source, _)| *source == picks.null_source) {
            arrays.push(&null);
        }
        let values = if picks.chosen.is_empty() {
            new_empty_array(data_type)
        } else {
            interleave(&arrays, &picks.chosen)?
        };
        Lists::new(lengths, values)
    }

    pub fn extend(&mut self, source: usize, indexes: impl IntoIterator<Item = usize>) {
        self.chosen.extend(indexes.into_iter().map(|index| (source, index)));
    }

    pub fn nulls(&mut self, count: usize) -> Result<()> {
        check_elements(count)?;
        self.extend(self.null_source, std::iter::repeat_n(0, count));
        Ok(())
    }
}

/// The values at some indexes, with null for `None`.
pub(crate) fn pick(values: &ArrayRef, indexes: impl IntoIterator<Item = Option<usize>>) -> Result<ArrayRef> {
    let indexes: UInt32Array = indexes.into_iter().map(|index| index.map(|index| index as u32)).collect();
    if values.is_empty() {
        return Ok(new_null_array(values.data_type(), indexes.len()));
    }
    Ok(take(values, &indexes, None)?)
}

/// A field of some structs. It is null wherever the struct is, whatever the child array holds there.
pub(crate) fn field_of(array: &ArrayRef, position: usize) -> Result<ArrayRef> {
    let child = array.as_struct_opt().and_then(|parent| parent.columns().get(position));
    let child =
        child.ok_or_else(|| Error::internal(format!("{} has no field {position}", array.data_type())))?;
    if array.null_count() == 0 || child.data_type().is_null() {
        return Ok(child.clone());
    }
    let nulls = NullBuffer::union(array.nulls(), child.nulls());
    if nulls.as_ref().map_or(0, NullBuffer::null_count) == child.null_count() {
        return Ok(child.clone());
    }
    if child.data_type().is_primitive() {
        let data = child.to_data().into_builder().nulls(nulls);
        return Ok(make_array(data.build()?));
    }
    pick(child, (0..array.len()).map(|row| array.is_valid(row).then_some(row)))
}

/// Structs of the given Arrow type.
pub(crate) fn structs(
    data_type: &DataType,
    columns: Vec<ArrayRef>,
    rows: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let DataType::Struct(fields) = data_type else {
        return Err(Error::internal(format!("{data_type} is not a struct")));
    };
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, rows)?))
}

/// Whether the value is null. Unlike `Array::is_null`, this holds for the values of type `void`.
pub(crate) fn is_null(array: &ArrayRef, row: usize) -> bool {
    array.data_type().is_null() || array.is_null(row)
}

/// About how many elements a copy of these rows takes, at all depths. Sixteen bytes of a binary count as one.
pub(crate) fn weight(array: &dyn Array, rows: Range<usize>) -> usize {
    sum_at_all_depths(array, rows, &|array, rows| {
        rows.len() + array.as_binary_opt::<i32>().map_or(0, |it| spanned(it.offsets(), &rows).len() / 16)
    })
}

/// The sum of `own` over these rows, and over their elements, entries and fields.
pub fn sum_at_all_depths(
    array: &dyn Array,
    rows: Range<usize>,
    own: &impl Fn(&dyn Array, Range<usize>) -> usize,
) -> usize {
    let inside = match array.data_type() {
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            sum_at_all_depths(lists.values(), spanned(lists.offsets(), &rows), own)
        }
        DataType::Map(..) => {
            sum_at_all_depths(array.as_map().entries(), spanned(array.as_map().offsets(), &rows), own)
        }
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|field| sum_at_all_depths(field, rows.clone(), own)).sum()
        }
        _ => 0,
    };
    inside + own(array, rows)
}

/// The values, or the bytes, that belong to these rows.
pub fn spanned(offsets: &[i32], rows: &Range<usize>) -> Range<usize> {
    let offset = |row| offsets.get(row).map_or(0, |offset: &i32| *offset as usize);
    offset(rows.start)..offset(rows.end)
}
