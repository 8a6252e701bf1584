//! Which files compaction picks, by the options of Spark's bin-pack strategy.

use std::collections::HashSet;
use std::str::FromStr;

use iceberg::spec::MAIN_BRANCH;
use nunatak_catalog::Properties;

use crate::commit::{Files, LiveFile};
use crate::write::{DEFAULT_FILE_BYTES, positive};
use crate::{Error, ErrorKind, Result};

const HONOURED: [&str; 8] = [
    "target-file-size-bytes",
    "min-file-size-bytes",
    "max-file-size-bytes",
    "min-input-files",
    "rewrite-all",
    "delete-file-threshold",
    "delete-ratio-threshold",
    "use-starting-sequence-number",
];

/// These steer how Spark divides the work, or ask for what is done in any case.
const WITHOUT_EFFECT: [&str; 7] = [
    "max-file-group-size-bytes",
    "max-concurrent-file-group-rewrites",
    "partial-progress.enabled",
    "partial-progress.max-commits",
    "partial-progress.max-failed-commits",
    "rewrite-job-order",
    "remove-dangling-deletes",
];

/// What [`rewrite_data_files`](crate::rewrite_data_files) works on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RewriteOptions {
    /// Spark's options, with its defaults: `target-file-size-bytes`, `min-file-size-bytes`,
    /// `max-file-size-bytes`, `min-input-files`, `rewrite-all`, `delete-file-threshold`,
    /// `delete-ratio-threshold` and `use-starting-sequence-number`.
    ///
    /// Those that only steer how Spark divides the work are accepted and have no effect. Others are refused.
    pub options: Properties,
    /// If given, only the data files at these locations are considered.
    pub candidates: Option<HashSet<String>>,
    /// By default, `main`.
    pub branch: String,
}

impl Default for RewriteOptions {
    fn default() -> Self {
        Self { options: Properties::new(), candidates: None, branch: MAIN_BRANCH.to_owned() }
    }
}

pub(super) struct Rules {
    pub(super) target_bytes: u64,
    pub(super) keeps_sequence_number: bool,
    min_bytes: u64,
    max_bytes: u64,
    min_input_files: usize,
    rewrites_all: bool,
    delete_files: usize,
    delete_ratio: f64,
}

impl Rules {
    pub(super) fn new(options: &Properties, table: &Properties) -> Result<Self> {
        let is_known = |key: &str| HONOURED.contains(&key) || WITHOUT_EFFECT.contains(&key);
        if let Some(unknown) = options.keys().filter(|key| !is_known(key)).min() {
            return Err(Error::new(
                ErrorKind::InvalidValue,
                format!("The option {unknown} is not supported."),
            )
            .with_hint(format!("Use any of {}.", HONOURED.join(", "))));
        }
        let default = positive(table, "write.target-file-size-bytes")?.unwrap_or(DEFAULT_FILE_BYTES) as u64;
        let target = option(options, "target-file-size-bytes", default, "above 0", |it| *it > 0)?;
        let (min, max) = (target / 4 * 3, target.saturating_add(target / 5 * 4));
        let flag = |key, default| option(options, key, default, "true or false", |_| true);
        Ok(Self {
            target_bytes: target,
            keeps_sequence_number: flag("use-starting-sequence-number", true)?,
            min_bytes: option(options, "min-file-size-bytes", min, "below the target size", |it| {
                *it < target
            })?,
            max_bytes: option(options, "max-file-size-bytes", max, "above the target size", |it| {
                *it > target
            })?,
            min_input_files: option(options, "min-input-files", 5, "above 0", |it| *it > 0)?,
            rewrites_all: flag("rewrite-all", false)?,
            delete_files: option(options, "delete-file-threshold", usize::MAX, "0 or more", |_| true)?,
            delete_ratio: option(options, "delete-ratio-threshold", 0.3, "above 0 and at most 1", |it| {
                *it > 0.0 && *it <= 1.0
            })?,
        })
    }

    /// The files of one partition that are worth rewriting: none, unless they are worth it together.
    pub(super) fn select<'a>(&self, all: &Files, mut files: Vec<&'a LiveFile>) -> Vec<&'a LiveFile> {
        if self.rewrites_all {
            return files;
        }
        let has_good_size = |file: &LiveFile| (self.min_bytes..=self.max_bytes).contains(&size(file));
        files.retain(|file| !has_good_size(file) || self.has_many_deletes(all, file));
        let bytes = total_size(&files);
        let is_worthwhile = (files.len() > 1
            && (files.len() >= self.min_input_files || bytes > self.target_bytes))
            || bytes > self.max_bytes
            || files.iter().any(|file| self.has_many_deletes(all, file));
        if is_worthwhile { files } else { Vec::new() }
    }

    fn has_many_deletes(&self, all: &Files, file: &LiveFile) -> bool {
        let deletes = all.deletes_of(file);
        let own = deletes.iter().filter(|delete| delete.only_target().is_some());
        let deleted_rows = own.map(|delete| delete.entry.record_count()).fold(0, u64::saturating_add);
        deletes.len() >= self.delete_files
            || (deleted_rows > 0
                && deleted_rows as f64 / file.entry.record_count() as f64 >= self.delete_ratio)
    }
}

pub(super) fn size(file: &LiveFile) -> u64 {
    file.entry.file_size_in_bytes()
}

pub(super) fn total_size(files: &[&LiveFile]) -> u64 {
    files.iter().map(|file| size(file)).fold(0, u64::saturating_add)
}

fn option<T: FromStr>(
    options: &Properties,
    key: &str,
    default: T,
    allowed: &str,
    is_allowed: impl Fn(&T) -> bool,
) -> Result<T> {
    let Some(text) = options.get(key) else { return Ok(default) };
    text.trim().to_ascii_lowercase().parse().ok().filter(is_allowed).ok_or_else(|| {
        Error::new(ErrorKind::InvalidValue, format!("The option {key} cannot be '{text}'."))
            .with_hint(format!("It must be {allowed}."))
    })
}
