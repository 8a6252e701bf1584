//! Parquet's statistics for row groups and pages, seen through a read plan.

use std::ops::Range;

use datafusion::arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::parquet::basic::{ColumnOrder, SortOrder, Type as PhysicalType};
use datafusion::parquet::file::metadata::ParquetMetaData;

use super::ScanFile;
use super::plan::{ReadPlan, Source};
use crate::scan::column::{Column, FieldPath};
use crate::scan::convert::convert_scalar;
use crate::scan::prune::Summary;

/// Some rows of a row group, counted from its start, and what they hold.
pub(super) type PageSummary = (Range<u64>, Summary);

/// Parquet's statistics ignore NaN. Its summaries of floats therefore allow for one, and bite only once
/// they are joined with a file's summary that rules it out.
pub(super) struct ChunkSummaries<'a> {
    pub file: &'a ScanFile,
    pub plan: &'a ReadPlan,
    pub metadata: &'a ParquetMetaData,
}

impl ChunkSummaries<'_> {
    pub fn of_row_group(&self, path: &FieldPath, group: usize) -> Summary {
        let found = match self.plan.source_of(path) {
            Some((depth, Source::Constant(value))) => path.value_within(depth, value.clone()).map(|value| {
                let mut summary = Summary::of_constant(value);
                summary.may_be_null |= depth > 0;
                summary
            }),
            Some((_, Source::Leaf { leaf, .. })) => self.of_chunk(&path.field, *leaf, group),
            _ => None,
        };
        let whole_file = self.file.summary(path);
        match found {
            Some(found) => found.and(&whole_file),
            None => whole_file,
        }
    }

    fn of_chunk(&self, column: &Column, leaf: usize, group: usize) -> Option<Summary> {
        let group = self.metadata.row_groups().get(group)?;
        let chunk = group.columns().get(leaf)?;
        let statistics = chunk.statistics()?;
        let summary = of_nulls(column, statistics.null_count_opt(), u64::try_from(group.num_rows()).ok()?);
        // Old writers compared everything as signed, bytes included.
        let is_bytes =
            matches!(chunk.column_type(), PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY);
        let is_misordered = statistics.is_min_max_deprecated()
            && (is_bytes || chunk.column_descr().sort_order() != SortOrder::SIGNED);
        let Some(converter) = self.converter(leaf).filter(|_| !is_misordered) else { return Some(summary) };
        let (min, max) = (converter.row_group_mins([group]).ok()?, converter.row_group_maxes([group]).ok()?);
        Some(summary.with_bounds(bound(&min, 0, column), bound(&max, 0, column)))
    }

    /// The field's pages in a row group, in order, if it is stored and indexed.
    pub fn of_pages(&self, path: &FieldPath, group: usize) -> Option<Vec<PageSummary>> {
        let (_, &Source::Leaf { leaf, .. }) = self.plan.source_of(path)? else { return None };
        let (columns, offsets) = (self.metadata.column_index()?, self.metadata.offset_index()?);
        let (index, pages) =
            (columns.get(group)?.get(leaf)?, offsets.get(group)?.get(leaf)?.page_locations());
        let null_counts = index.null_counts().filter(|counts| counts.len() == pages.len());
        let converter = self.converter(leaf)?;
        let mins =
            converter.data_page_mins(columns, offsets, [&group]).ok().filter(|m| m.len() == pages.len())?;
        let maxes = converter.data_page_maxes(columns, offsets, [&group]).ok()?;

        let starts = pages.iter().map(|page| page.first_row_index);
        let ends = starts.clone().skip(1).chain([self.metadata.row_groups().get(group)?.num_rows()]);
        let column = &path.field;
        let summaries = starts.zip(ends).enumerate().map(|(page, (start, end))| {
            let rows = u64::try_from(start).ok()?..u64::try_from(end).ok()?;
            let nulls = null_counts.and_then(|counts| u64::try_from(*counts.get(page)?).ok());
            let summary = of_nulls(column, nulls, rows.end.checked_sub(rows.start)?);
            Some((rows, summary.with_bounds(bound(&mins, page, column), bound(&maxes, page, column))))
        });
        summaries.collect()
    }

    /// `None` where the column has no order that writers agree on.
    fn converter(&self, leaf: usize) -> Option<StatisticsConverter<'_>> {
        let file = self.metadata.file_metadata();
        let order = file.column_orders().and_then(|orders| orders.get(leaf));
        let is_int96 = file.schema_descr().columns().get(leaf)?.physical_type() == PhysicalType::INT96;
        if is_int96 || order == Some(&ColumnOrder::UNKNOWN) {
            return None;
        }
        StatisticsConverter::from_column_index(leaf, self.plan.leaf_fields.get(leaf)?, file.schema_descr())
            .ok()
    }
}

fn of_nulls(column: &Column, nulls: Option<u64>, rows: u64) -> Summary {
    let mut summary = Summary::unknown(&column.data_type);
    summary.may_be_null = nulls != Some(0);
    summary.may_be_value = nulls != Some(rows);
    summary
}

fn bound(bounds: &ArrayRef, at: usize, column: &Column) -> Option<ScalarValue> {
    let stored = (at < bounds.len()).then(|| ScalarValue::try_from_array(bounds, at).ok())??;
    convert_scalar(stored, column)
}
