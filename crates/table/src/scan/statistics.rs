//! What DataFusion is told of a scan's output, to order joins and to answer counts.

use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};

use super::column::Column;
use super::file::ScanFile;
use super::metrics::count;
use super::prune::{Predicate, values_between};

/// A guess at the bytes that a text, binary or nested value takes.
const VARIABLE_WIDTH: usize = 32;

const FILES_SAMPLED: usize = 64;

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
        column_statistics: columns.iter().map(|column| column_statistics(column, files, rows)).collect(),
    }
}

/// A guess at the rows among those that meet `predicate`. The counts of distinct values stay those of all the rows.
pub(super) fn filtered(all: Statistics, files: &[Arc<ScanFile>], predicate: &Predicate) -> Statistics {
    let sample = files.iter().step_by(files.len().div_ceil(FILES_SAMPLED).max(1));
    let (passed, rows) = sample.fold((0.0, 0.0), |(passed, rows), file| {
        (passed + file.rows as f64 * predicate.share(&|path| file.summary(path)), rows + file.rows as f64)
    });
    let share = if rows > 0.0 { passed / rows } else { 1.0 };
    let scaled = |count: Precision<usize>| count.map(|count| (count as f64 * share).ceil().max(1.0) as usize);
    Statistics { num_rows: scaled(all.num_rows), total_byte_size: scaled(all.total_byte_size), ..all }
        .to_inexact()
}

fn column_statistics(column: &Column, files: &[Arc<ScanFile>], rows: Precision<usize>) -> ColumnStatistics {
    let nulls = total(files.iter().map(|file| live_nulls(file, column)));
    let statistics = ColumnStatistics::new_unknown().with_null_count(nulls);
    let bounds = bounds(column, files);
    let at_most = bounds.as_ref().and_then(|(min, max)| values_between(min, max));
    let distinct = rows.map(|rows| at_most.map_or(rows, |values| rows.min(values as usize)).max(1));
    let statistics = statistics.with_distinct_count(distinct.to_inexact());
    // Never exact: a bound need not occur, and DataFusion would answer `min` and `max` with it.
    match bounds {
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
