//! Chooses which rows of a file to decode.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::Footer;
use super::chunk_summary::ChunkSummaries;
use crate::scan::column::FieldPath;
use crate::scan::prune::Predicate;

/// A row group with fewer rows isn't worth sharing: each reader decodes its dictionaries again.
const MIN_ROWS_TO_SHARE: u64 = 128 * 1024;

/// The rows that belong to the bytes `share` of a file that was planned as `size` bytes long.
///
/// Shares that adjoin get rows that adjoin, so each row has one reader whatever the true size is.
pub(super) fn rows_of_share(footer: &Footer, share: &Range<u64>, size: u64) -> Range<u64> {
    let cut = |offset: u64| {
        if offset >= size {
            return footer.rows();
        }
        let row = (u128::from(footer.rows()) * u128::from(offset) / u128::from(size)) as u64;
        match footer.row_groups.iter().find(|rows| rows.contains(&row)) {
            // Without a page index, skipping into a row group costs about as much as reading it.
            Some(rows) if rows.end - rows.start < MIN_ROWS_TO_SHARE || !footer.has_page_index() => {
                if row - rows.start <= rows.end - row { rows.start } else { rows.end }
            }
            _ => row,
        }
    };
    cut(share.start)..cut(share.end)
}

/// The parts of `rows`, counted from the start of the row group, whose pages may hold a match.
pub(super) fn matching_pages(
    summaries: &ChunkSummaries,
    predicate: &Predicate,
    group: usize,
    rows: Range<u64>,
) -> Vec<Range<u64>> {
    let fields: HashMap<_, _> = predicate
        .fields()
        .into_iter()
        .map(|path| {
            let pages = summaries.of_pages(path, group).unwrap_or_default();
            (path.field.id, (summaries.of_row_group(path, group), pages))
        })
        .collect();

    // Columns break their pages at different rows. Between two breaks, each is within one page.
    let breaks = fields.values().flat_map(|(_, pages)| pages).map(|(page, _)| page.start);
    let breaks: BTreeSet<_> = breaks.filter(|row| rows.contains(row)).chain([rows.start, rows.end]).collect();
    let mut matching: Vec<Range<u64>> = Vec::new();
    for (&start, &end) in breaks.iter().zip(breaks.iter().skip(1)) {
        let summary = |path: &FieldPath| {
            let Some((whole, pages)) = fields.get(&path.field.id) else {
                return summaries.file.summary(path);
            };
            match pages.get(pages.partition_point(|(page, _)| page.end <= start)) {
                Some((page, summary)) if page.contains(&start) => summary.clone().and(whole),
                _ => whole.clone(),
            }
        };
        if predicate.may_match(&summary) {
            match matching.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => matching.push(start..end),
            }
        }
    }
    matching
}
