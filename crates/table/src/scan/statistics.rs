//! What DataFusion is told of a scan's output, to order joins and to answer counts.

use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};

use super::column::Column;
use super::file::ScanFile;
use super::metrics::count;

/// A guess at the bytes that a text, binary or nested value takes.
const VARIABLE_WIDTH: usize = 32;

/// Of every row of `files` that is not deleted.
pub(super) fn statistics(columns: &[Arc<Column>], files: &[Arc<ScanFile>]) -> Statistics {
    let rows = match total(files.iter().map(|file| live_rows(file))) {
        Precision::Absent => total(files.iter().map(|file| live_rows(file).or(Some(file.rows)))).to_inexact(),
        exact => exact,
    };
    let width: usize = columns.iter().map(|c| c.data_type.primitive_width().unwrap_or(VARIABLE_WIDTH)).sum();
    Statistics {
        num_rows: rows,
        total_byte_size: rows.map(|rows| rows.saturating_mul(width)).to_inexact(),
        column_statistics: columns.iter().map(|column| column_statistics(column, files)).collect(),
    }
}

fn column_statistics(column: &Column, files: &[Arc<ScanFile>]) -> ColumnStatistics {
    let nulls = total(files.iter().map(|file| live_nulls(file, column)));
    let statistics = ColumnStatistics::new_unknown().with_null_count(nulls);
    // Never exact: a bound need not occur, and DataFusion would answer `min` and `max` with it.
    match bounds(column, files) {
        Some((min, max)) => {
            statistics.with_min_value(Precision::Inexact(min)).with_max_value(Precision::Inexact(max))
        }
        None => statistics,
    }
}

fn live_rows(file: &ScanFile) -> Option<u64> {
    file.rows.checked_sub(file.deletes.row_count()?)
}

fn live_nulls(file: &ScanFile, column: &Column) -> Option<u64> {
    match file.fields.get(&column.id)?.nulls? {
        nulls if nulls == 0 || file.deletes.is_empty() => Some(nulls),
        nulls if nulls == file.rows => live_rows(file),
        _ => None,
    }
}

fn total(mut counts: impl Iterator<Item = Option<u64>>) -> Precision<usize> {
    let total = counts.try_fold(0u64, |total, next| total.checked_add(next?));
    total.map_or(Precision::Absent, |total| Precision::Exact(count(total)))
}

/// None for floats: DataFusion infers constants from even inexact bounds, and these leave NaN out.
fn bounds(column: &Column, files: &[Arc<ScanFile>]) -> Option<(ScalarValue, ScalarValue)> {
    if !column.data_type.is_primitive() || column.data_type.is_floating() {
        return None;
    }
    let mut all: Option<(&ScalarValue, &ScalarValue)> = None;
    for file in files {
        let summary = &file.fields.get(&column.id)?.summary;
        if summary.may_be_value {
            let (min, max) = summary.bounds()?;
            let (low, high) = all.unwrap_or((min, max));
            all = Some((if min < low { min } else { low }, if max > high { max } else { high }));
        }
    }
    all.filter(|(min, max)| min <= max).map(|(min, max)| (min.clone(), max.clone()))
}
