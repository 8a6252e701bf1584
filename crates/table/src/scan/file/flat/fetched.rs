//! The bytes of a row group that are needed, as the source of Parquet's page reader.

use std::ops::Range;

use bytes::buf::Reader;
use bytes::{Buf, Bytes};
use datafusion::parquet::errors::{ParquetError, Result};
use datafusion::parquet::file::metadata::ColumnChunkMetaData;
use datafusion::parquet::file::page_index::offset_index::PageLocation;
use datafusion::parquet::file::reader::{ChunkReader, Length};

/// Parts of one column chunk in order, each with its offset in the file.
pub(super) struct Fetched(pub Vec<(u64, Bytes)>);

/// The bytes with the dictionary and the `selected` rows: the whole chunk, unless its pages are known.
pub(super) fn ranges(
    chunk: &ColumnChunkMetaData,
    pages: Option<&[PageLocation]>,
    selected: &[Range<u64>],
) -> Option<Vec<Range<u64>>> {
    let (start, length) = chunk.byte_range();
    let Some(pages) = pages else {
        return Some(std::iter::once(start..start.checked_add(length)?).collect());
    };
    let dictionary = start..pages.first().filter(|page| page.first_row_index == 0)?.offset.try_into().ok()?;
    let mut ranges: Vec<_> = std::iter::once(dictionary).collect();
    let ends = pages.iter().skip(1).map(|page| page.first_row_index).chain([i64::MAX]);
    for (page, end) in pages.iter().zip(ends) {
        let rows = u64::try_from(page.first_row_index).ok()?..u64::try_from(end).ok()?;
        let next = selected.get(selected.partition_point(|run| run.end <= rows.start));
        if next.is_some_and(|run| run.start < rows.end) {
            let start = u64::try_from(page.offset).ok()?;
            let end = start.checked_add(page.compressed_page_size.try_into().ok()?)?;
            match ranges.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => ranges.push(start..end),
            }
        }
    }
    ranges.retain(|range| range.start != range.end);
    Some(ranges)
}

impl Fetched {
    fn from(&self, offset: u64, at_least: usize) -> Result<Bytes> {
        let before = self.0.get(..self.0.partition_point(|(start, _)| *start <= offset));
        let found = before.and_then(<[_]>::last).and_then(|(start, bytes)| {
            let rest = bytes.get(usize::try_from(offset.checked_sub(*start)?).ok()?..)?;
            (rest.len() >= at_least).then(|| bytes.slice_ref(rest))
        });
        found.ok_or_else(|| ParquetError::General("a page lies outside its column".into()))
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.0.last().map_or(0, |(start, bytes)| start + bytes.len() as u64)
    }
}

impl ChunkReader for Fetched {
    type T = Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(self.from(start, 0)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.from(start, length)?.slice(..length))
    }
}
