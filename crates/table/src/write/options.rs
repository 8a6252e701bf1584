//! The table's `write.*` properties.

use std::collections::HashMap;

use datafusion::parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};
use datafusion::parquet::file::properties::WriterProperties;
use iceberg::spec::{NestedFieldRef, PrimitiveType, Schema, Type};
use nunatak_catalog::Properties;

use super::file_schema::column_name;
use super::metrics::{MetricsMode, Tracked};
use crate::{Error, ErrorKind, NAME_MAPPING, Result};

const CODEC: &str = "write.parquet.compression-codec";
const CODEC_LEVEL: &str = "write.parquet.compression-level";
const DEFAULT_METRICS: &str = "write.metadata.metrics.default";
const COLUMN_METRICS: &str = "write.metadata.metrics.column.";

pub(crate) const DEFAULT_FILE_BYTES: usize = 512 << 20;
/// Half of Iceberg's default, since each core holds one row group in memory.
const DEFAULT_ROW_GROUP_BYTES: usize = 64 << 20;
/// Few enough that a selective filter skips most of a file.
const DEFAULT_ROW_GROUP_ROWS: usize = 128 << 10;
const DEFAULT_BOUND_LENGTH: usize = 16;
const MIN_FOOTER_BOUND_BYTES: usize = 64;

#[derive(Debug)]
pub(super) struct WriteOptions {
    pub(super) data_folder: String,
    pub(super) target_file_bytes: usize,
    pub(super) row_group_rows: usize,
    pub(super) row_group_bytes: usize,
    pub(super) parquet: WriterProperties,
    /// The primitive fields outside lists and maps, which are the ones that have counts and bounds.
    pub(super) tracked: HashMap<i32, Tracked>,
}

/// Refuses `write.*` properties with which no data could be written. Call it before storing properties.
pub fn check_write_properties(properties: &Properties) -> Result<()> {
    for key in properties.keys().filter(|key| key.starts_with(COLUMN_METRICS)) {
        metrics_mode(properties, key)?;
    }
    crate::rows::check_properties(properties)?;
    if let Some(text) = properties
        .get(NAME_MAPPING)
        .filter(|text| serde_json::from_str::<iceberg::spec::NameMapping>(text).is_err())
    {
        return Err(super::invalid_property(NAME_MAPPING, text, "a name mapping in JSON"));
    }
    WriteOptions::new("", &Schema::builder().build()?, properties).map(drop)
}

impl WriteOptions {
    pub(super) fn new(location: &str, schema: &Schema, properties: &Properties) -> Result<Self> {
        let number = |key, default| Ok::<_, Error>(positive(properties, key)?.unwrap_or(default));
        let tracked = tracked_fields(schema, properties)?;
        let row_group_rows = number("write.parquet.row-group-limit", DEFAULT_ROW_GROUP_ROWS)?;
        let row_group_bytes = number("write.parquet.row-group-size-bytes", DEFAULT_ROW_GROUP_BYTES)?;
        let parquet = WriterProperties::builder()
            .set_compression(compression(properties)?)
            .set_max_row_group_row_count(Some(row_group_rows))
            .set_max_row_group_bytes(Some(row_group_bytes))
            .set_data_page_size_limit(number("write.parquet.page-size-bytes", 1 << 20)?)
            .set_data_page_row_count_limit(number("write.parquet.page-row-limit", 20_000)?)
            .set_dictionary_page_size_limit(number("write.parquet.dict-size-bytes", 1 << 20)?)
            .set_statistics_truncate_length(footer_bound_bytes(&tracked))
            .build();
        let data_folder = ["write.data.path", "write.folder-storage.path"]
            .iter()
            .find_map(|key| properties.get(*key))
            .map_or_else(
                || format!("{}/data", location.trim_end_matches('/')),
                |path| path.trim_end_matches('/').to_owned(),
            );
        let target_file_bytes = number("write.target-file-size-bytes", DEFAULT_FILE_BYTES)?;
        Ok(Self { data_folder, target_file_bytes, row_group_rows, row_group_bytes, parquet, tracked })
    }
}

fn tracked_fields(schema: &Schema, properties: &Properties) -> Result<HashMap<i32, Tracked>> {
    let default = metrics_mode(properties, DEFAULT_METRICS)?;
    let inferred_limit = positive(properties, "write.metadata.metrics.max-inferred-column-defaults")?;
    let mut tracked = HashMap::new();
    let mut pending: Vec<&NestedFieldRef> = schema.as_struct().fields().iter().rev().collect();
    while let Some(field) = pending.pop() {
        match &*field.field_type {
            Type::Struct(inner) => pending.extend(inner.fields().iter().rev()),
            Type::Primitive(of) => {
                let own =
                    metrics_mode(properties, &format!("{COLUMN_METRICS}{}", column_name(schema, field.id)))?;
                let inferred = match inferred_limit {
                    Some(limit) if tracked.len() >= limit => MetricsMode::None,
                    _ => MetricsMode::Truncate(DEFAULT_BOUND_LENGTH),
                };
                tracked
                    .insert(field.id, Tracked { of: of.clone(), mode: own.or(default).unwrap_or(inferred) });
            }
            _ => {}
        }
    }
    Ok(tracked)
}

/// The manifests' bounds come from the footer's, so those must be at least as long. `None` is no limit.
fn footer_bound_bytes(tracked: &HashMap<i32, Tracked>) -> Option<usize> {
    tracked.values().try_fold(MIN_FOOTER_BOUND_BYTES, |bytes, field| {
        let needed = match (&field.of, field.mode) {
            (PrimitiveType::Fixed(length), _) => usize::try_from(*length).ok()?,
            (PrimitiveType::String | PrimitiveType::Binary, MetricsMode::Full) => return None,
            (_, MetricsMode::Truncate(chars)) => chars.checked_mul(4)?,
            _ => 0,
        };
        Some(bytes.max(needed))
    })
}

fn metrics_mode(properties: &Properties, key: &str) -> Result<Option<MetricsMode>> {
    let Some(value) = properties.get(key) else { return Ok(None) };
    let mode = match value.trim().to_ascii_lowercase().as_str() {
        "none" => Some(MetricsMode::None),
        "counts" => Some(MetricsMode::Counts),
        "full" => Some(MetricsMode::Full),
        other => other
            .strip_prefix("truncate(")
            .and_then(|rest| rest.strip_suffix(')')?.parse().ok())
            .filter(|length| *length > 0)
            .map(MetricsMode::Truncate),
    };
    mode.map(Some).ok_or_else(|| invalid(key, value, "none, counts, truncate(length) or full"))
}

fn compression(properties: &Properties) -> Result<Compression> {
    let codec = properties.get(CODEC).map_or("zstd", String::as_str);
    let level = properties.get(CODEC_LEVEL).map(String::as_str);
    let leveled = match codec.trim().to_ascii_lowercase().as_str() {
        "uncompressed" | "none" => return Ok(Compression::UNCOMPRESSED),
        "snappy" => return Ok(Compression::SNAPPY),
        "lz4" | "lz4_raw" => return Ok(Compression::LZ4_RAW),
        "zstd" => at_level(level, ZstdLevel::try_new).map(Compression::ZSTD),
        "gzip" => at_level(level, GzipLevel::try_new).map(Compression::GZIP),
        "brotli" => at_level(level, BrotliLevel::try_new).map(Compression::BROTLI),
        _ => return Err(invalid(CODEC, codec, "zstd, gzip, brotli, lz4, snappy or uncompressed")),
    };
    leveled
        .ok_or_else(|| invalid(CODEC_LEVEL, level.unwrap_or_default(), &format!("a level that {codec} has")))
}

fn at_level<N: std::str::FromStr, L: Default, E>(
    level: Option<&str>,
    new: fn(N) -> Result<L, E>,
) -> Option<L> {
    level.map_or_else(|| Some(L::default()), |level| new(level.trim().parse().ok()?).ok())
}

pub(crate) fn positive(properties: &Properties, key: &str) -> Result<Option<usize>> {
    let parse = |value: &String| {
        let number = value.trim().parse::<i64>().ok().and_then(|number| usize::try_from(number).ok());
        number.filter(|number| *number > 0).ok_or_else(|| invalid(key, value, "a positive whole number"))
    };
    properties.get(key).map(parse).transpose()
}

pub(crate) fn invalid(key: &str, value: &str, allowed: &str) -> Error {
    Error::new(ErrorKind::InvalidValue, format!("The table property {key} cannot be '{value}'."))
        .with_hint(format!("Set it to {allowed}."))
}
