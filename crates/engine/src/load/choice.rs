//! Which files a load reads.

use nunatak_dialect::Result;
use nunatak_dialect::ast::{CopyInto, FileFormat, FileSelection};
use nunatak_table::{ErrorKind, LoadedFiles, SourceFile, SourceFilter, find_sources};

use super::options::LoadOptions;
use crate::errors::{Cause, Classify};
use crate::run::Run;
use crate::tables::Target;

const MAX_FILES_NAMED: usize = 10;

pub(super) struct Choice {
    /// The record by which the files were chosen.
    pub known: LoadedFiles,
    pub files: Vec<SourceFile>,
    /// How many files were loaded earlier.
    pub skipped: usize,
    pub notices: Vec<String>,
}

impl Run {
    pub(super) async fn choose_files(
        &self,
        copy: &CopyInto,
        options: &LoadOptions,
        target: &Target,
    ) -> Result<Choice> {
        let filter = match &copy.selection {
            FileSelection::All => SourceFilter::All,
            FileSelection::Named(names) => SourceFilter::Named(names),
            FileSelection::Pattern(pattern) => SourceFilter::Pattern(pattern),
        };
        let storage = self.catalog().storage();
        let find = async { find_sources(storage, &copy.source, filter).await.classify() };
        let found = self.activity.unless_cancelled(find).await?;
        let mut notices = Vec::new();
        notices.extend(found.is_empty().then(|| match filter {
            SourceFilter::Pattern(glob) => format!("No file in {} matches the glob {glob}.", copy.source),
            _ => format!("There is no file to load in {}.", copy.source),
        }));
        let known = match LoadedFiles::read(storage, &target.table, &target.branch).await {
            Err(cause) if matches!(cause.kind(), ErrorKind::MissingFile | ErrorKind::CorruptFile) => {
                let error = cause.classified().within("The record of loaded files is lost");
                if !options.force {
                    return Err(error.with_hint(
                        "Restore it, or name the new files and start a new record with COPY_OPTIONS ('force' = 'true').",
                    ));
                }
                notices.push(format!("{} This load starts a new one.", error.message()));
                LoadedFiles::in_place_of(&target.table, &target.branch).classify()?
            }
            known => known.classify()?,
        };

        let is_new = |file: &SourceFile| options.force || known.get(&file.state.location).is_none();
        let (new, skipped): (Vec<_>, Vec<_>) = found.into_iter().partition(is_new);
        let changed = skipped.iter().filter(|file| known.get(&file.state.location) != Some(&file.state));
        notices.extend(about(
            changed.collect(),
            "has changed since it was loaded, and was skipped. COPY_OPTIONS ('force' = 'true') would add its rows again",
        ));
        // One that is still to be written must not count as loaded.
        let (empty, files): (Vec<_>, Vec<_>) = new.into_iter().partition(|file| file.state.size == 0);
        notices.extend(about(empty.iter().collect(), "is empty, and is left for a later load"));
        notices.extend(folder_notice(copy.format, &files));
        Ok(Choice { known, files, skipped: skipped.len(), notices })
    }
}

fn about(files: Vec<&SourceFile>, fact: &str) -> impl Iterator<Item = String> {
    let more = files.len().checked_sub(MAX_FILES_NAMED).filter(|count| *count > 0);
    let named = files
        .into_iter()
        .take(MAX_FILES_NAMED)
        .map(move |file| format!("The file {} {fact}.", file.state.location));
    named.chain(more.map(|count| format!("The same goes for {count} more.")))
}

pub(super) fn folder_notice(format: FileFormat, files: &[SourceFile]) -> Option<String> {
    let (key, _) =
        files.iter().find_map(|file| file.folder_values.first()).filter(|_| format != FileFormat::Parquet)?;
    Some(format!("Folders named {key}=… give no column. They do so only for Parquet files."))
}
