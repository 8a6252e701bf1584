//! A data file's column metrics, from its Parquet footer.

use std::collections::HashMap;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{Float32Type, Float64Type};
use datafusion::parquet::basic::Type as Physical;
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use iceberg::spec::{DataFileBuilder, Datum, NestedFieldRef, PrimitiveLiteral, PrimitiveType, Type};

/// How much is recorded for a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum MetricsMode {
    None,
    Counts,
    /// Counts, and bounds of at most so many characters or bytes.
    Truncate(usize),
    Full,
}

#[derive(Debug)]
pub(super) struct Tracked {
    pub(super) of: PrimitiveType,
    pub(super) mode: MetricsMode,
}

/// NaNs by field id. Parquet's statistics leave them out, so they are counted as rows are written.
#[derive(Debug, Default)]
pub(super) struct NanCounts(HashMap<i32, u64>);

impl NanCounts {
    pub(super) fn add(&mut self, fields: &[NestedFieldRef], arrays: &[ArrayRef]) {
        for (field, array) in fields.iter().zip(arrays) {
            let nans = match &*field.field_type {
                Type::Primitive(PrimitiveType::Float) => array
                    .as_primitive::<Float32Type>()
                    .iter()
                    .flatten()
                    .filter(|value| value.is_nan())
                    .count(),
                Type::Primitive(PrimitiveType::Double) => array
                    .as_primitive::<Float64Type>()
                    .iter()
                    .flatten()
                    .filter(|value| value.is_nan())
                    .count(),
                Type::Struct(inner) => {
                    self.add(inner.fields(), array.as_struct().columns());
                    continue;
                }
                _ => continue,
            };
            *self.0.entry(field.id).or_default() += nans as u64;
        }
    }
}

/// Sets the sizes, counts, bounds and split offsets of a file.
pub(super) fn describe(
    file: &mut DataFileBuilder,
    footer: &ParquetMetaData,
    tracked: &HashMap<i32, Tracked>,
    NanCounts(mut nan_counts): NanCounts,
) {
    let (mut sizes, mut value_counts, mut null_counts) = (HashMap::new(), HashMap::new(), HashMap::new());
    let (mut lower_bounds, mut upper_bounds) = (HashMap::new(), HashMap::new());
    for (index, column) in footer.file_metadata().schema_descr().columns().iter().enumerate() {
        let id = column.self_type().get_basic_info().id();
        let chunks: Vec<_> = footer.row_groups().iter().map(|group| group.column(index)).collect();
        if tracked.get(&id).is_some_and(|field| field.mode == MetricsMode::None) {
            nan_counts.remove(&id);
            continue;
        }
        sizes.insert(id, chunks.iter().map(|chunk| chunk.compressed_size().unsigned_abs()).sum());
        let Some(field) = tracked.get(&id) else { continue };
        value_counts.insert(id, chunks.iter().map(|chunk| chunk.num_values().unsigned_abs()).sum());
        let nulls: Option<u64> = chunks.iter().map(|chunk| chunk.statistics()?.null_count_opt()).sum();
        null_counts.extend(nulls.map(|nulls| (id, nulls)));
        let length = match field.mode {
            MetricsMode::None | MetricsMode::Counts => continue,
            MetricsMode::Truncate(length) => length,
            MetricsMode::Full => usize::MAX,
        };
        if let Some((min, max)) = extremes(&chunks, &field.of) {
            lower_bounds.insert(id, truncate_lower(min, length));
            upper_bounds.extend(truncate_upper(max, length).map(|max| (id, max)));
        }
    }
    let starts = footer.row_groups().iter().filter_map(|group| group.columns().first());
    let starts = starts.map(|chunk| chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()));
    file.column_sizes(sizes)
        .value_counts(value_counts)
        .null_value_counts(null_counts)
        .nan_value_counts(nan_counts)
        .lower_bounds(lower_bounds)
        .upper_bounds(upper_bounds)
        .split_offsets(Some(starts.collect()));
}

/// The least and the greatest value, nulls and NaNs aside, if there are any and every chunk tells.
fn extremes(chunks: &[&ColumnChunkMetaData], of: &PrimitiveType) -> Option<(Datum, Datum)> {
    let mut extremes: Option<(Datum, Datum)> = None;
    for chunk in chunks {
        let statistics = chunk.statistics()?;
        let Some((min, max)) = statistics.min_bytes_opt().zip(statistics.max_bytes_opt()) else {
            let is_all_null = statistics.null_count_opt() == u64::try_from(chunk.num_values()).ok();
            if is_all_null || matches!(of, PrimitiveType::Float | PrimitiveType::Double) {
                continue;
            }
            return None;
        };
        let (min, max) = (decode(min, chunk.column_type(), of)?, decode(max, chunk.column_type(), of)?);
        if min.is_nan() || max.is_nan() {
            return None;
        }
        extremes = Some(match extremes {
            Some((least, greatest)) => {
                (if min < least { min } else { least }, if max > greatest { max } else { greatest })
            }
            None => (min, max),
        });
    }
    extremes
}

/// Parquet's statistics are in Iceberg's single-value form, but for small decimals, which are little-endian.
fn decode(bytes: &[u8], physical: Physical, of: &PrimitiveType) -> Option<Datum> {
    let mut bytes = bytes.to_vec();
    if matches!(of, PrimitiveType::Decimal { .. }) && physical != Physical::FIXED_LEN_BYTE_ARRAY {
        bytes.reverse();
    }
    Datum::try_from_bytes(&bytes, of.clone()).ok()
}

fn truncate_lower(min: Datum, length: usize) -> Datum {
    match (min.data_type(), min.literal()) {
        (_, PrimitiveLiteral::String(text)) => Datum::string(text.chars().take(length).collect::<String>()),
        (PrimitiveType::Binary, PrimitiveLiteral::Binary(bytes)) => {
            Datum::binary(bytes.iter().copied().take(length))
        }
        _ => min,
    }
}

/// A value of at most `length` that is no less than `max`. There is none if the prefix cannot be raised.
fn truncate_upper(max: Datum, length: usize) -> Option<Datum> {
    match (max.data_type(), max.literal()) {
        (_, PrimitiveLiteral::String(text)) if text.chars().nth(length).is_some() => {
            // A range of chars steps over the surrogates.
            let raised = raise(text.chars().take(length).collect(), |last| (last..=char::MAX).nth(1))?;
            Some(Datum::string(raised.into_iter().collect::<String>()))
        }
        (PrimitiveType::Binary, PrimitiveLiteral::Binary(bytes)) if bytes.len() > length => {
            raise(bytes.iter().copied().take(length).collect(), |last| last.checked_add(1)).map(Datum::binary)
        }
        _ => Some(max),
    }
}

/// The shortest change that puts a prefix above everything that starts with it.
fn raise<T>(mut prefix: Vec<T>, successor: impl Fn(T) -> Option<T>) -> Option<Vec<T>> {
    loop {
        if let Some(next) = successor(prefix.pop()?) {
            prefix.push(next);
            return Some(prefix);
        }
    }
}
