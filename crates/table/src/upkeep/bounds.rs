//! The folder within which a table's files may be deleted, and the checks that it is the table's alone.

use std::collections::HashSet;
use std::path::Path;

use iceberg::TableIdent;
use nunatak_catalog::{Catalog, Entry, Object, Properties, Storage, Table, is_s3};

use crate::{Error, ErrorKind, Result};

/// The properties that put files outside a table's or a view's location.
pub const FOLDER_PROPERTIES: [&str; 4] =
    ["write.data.path", "write.folder-storage.path", "write.object-storage.path", "write.metadata.path"];

/// A table's location, with every link and `..` resolved.
pub(super) struct Bounds {
    storage: Storage,
    root: String,
    /// Whether the catalog made the location, for this table.
    is_own: bool,
}

impl Bounds {
    /// Fails if the table forbids deleting files, or its location overlaps that of anything else in the catalog.
    pub(super) async fn checked(catalog: &dyn Catalog, table: &Table) -> Result<Self> {
        check_gc_enabled(table)?;
        let (storage, ident, metadata) = (catalog.storage(), table.ident(), table.metadata());
        storage.check_reach(metadata.location())?;
        let root = storage.real_location(metadata.location())?;
        // A table keeps its folder when it is renamed, so the names in the location prove nothing.
        let made = catalog.new_location(ident, metadata.uuid());
        let warehouse = |location: &str| parent(parent(location)).to_owned();
        let home = storage.real_location(&warehouse(&made))?;
        if is_within(&home, &root) {
            return Err(refusal(ident, &format!("its location {root} holds the whole warehouse"))
                .with_hint("Move the table to a folder of its own."));
        }
        let is_own = root.ends_with(&metadata.uuid().to_string())
            && storage.real_location(&warehouse(metadata.location())).is_ok_and(|it| it == home);
        for other in all_entries(catalog).await?.iter().filter(|other| other.ident != *ident) {
            for folder in folders_of(catalog, other).await? {
                let Ok(folder) = storage.real_location(&folder) else { continue };
                if is_within(&folder, &root) || is_within(&root, &folder) {
                    let why = format!(
                        "its location {root} overlaps {folder}, of the {} {}",
                        other.kind, other.ident
                    );
                    return Err(refusal(ident, &why).with_hint("Drop one of the two, without purging it."));
                }
            }
        }
        Ok(Self { storage: storage.clone(), root, is_own })
    }

    /// Other catalogs and programs may use the folder of a table that was registered.
    pub(super) fn check_own(&self, ident: &TableIdent, allows_registered: bool) -> Result<()> {
        if self.is_own || allows_registered {
            return Ok(());
        }
        Err(refusal(ident, &format!("it was registered, so others may use its location {}", self.root))
            .with_hint(
                "If nothing else uses that folder, ask explicitly for a registered table to be included.",
            ))
    }

    pub(super) fn is_own(&self) -> bool {
        self.is_own
    }

    pub(super) fn root(&self) -> &str {
        &self.root
    }

    /// Where a location really is, if that is inside the folder.
    pub(super) fn inside(&self, location: &str) -> Option<String> {
        self.storage
            .real_location(location)
            .ok()
            .filter(|real| is_within(real, &self.root) && *real != self.root)
    }
}

/// Files that must stay, under whatever spelling.
#[derive(Default)]
pub(super) struct Protected {
    real: HashSet<String>,
    /// The names of files that may not be where their location seems to say. Another engine may find them.
    names: HashSet<String>,
}

impl Protected {
    pub(super) fn new<'a>(storage: &Storage, locations: impl IntoIterator<Item = &'a String>) -> Self {
        let mut protected = Self::default();
        for location in locations {
            match storage.real_location(location) {
                // Some engines resolve `..` by the text, and not by the links. A bucket can have several names.
                Ok(real) if !is_s3(&real) && Path::new(&real).exists() && !location.contains("/../") => {
                    protected.real.insert(real)
                }
                _ => protected.names.insert(file_name(location).to_owned()),
            };
        }
        protected
    }

    pub(super) fn covers(&self, real: &str) -> bool {
        self.real.contains(real) || self.names.contains(file_name(real))
    }
}

pub(super) fn check_gc_enabled(table: &Table) -> Result<()> {
    match table.metadata().properties().get("gc.enabled") {
        Some(value) if !value.trim().eq_ignore_ascii_case("true") => {
            Err(refusal(table.ident(), &format!("its property gc.enabled is '{value}'"))
                .with_hint("If no other table uses its files, set gc.enabled to true."))
        }
        _ => Ok(()),
    }
}

fn refusal(ident: &TableIdent, why: &str) -> Error {
    Error::new(ErrorKind::UnsafeDeletion, format!("Cannot delete files of {ident}: {why}."))
}

pub(super) fn is_within(location: &str, folder: &str) -> bool {
    Path::new(location).starts_with(folder)
}

fn parent(location: &str) -> &str {
    match location.trim_end_matches('/').rsplit_once('/') {
        Some(("", _)) | None => "/",
        Some((parent, _)) => parent,
    }
}

fn file_name(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}

async fn all_entries(catalog: &dyn Catalog) -> Result<Vec<Entry>> {
    let (mut entries, mut pending) = (Vec::new(), catalog.list_namespaces(None).await?);
    while let Some(namespace) = pending.pop() {
        entries.extend(unless_dropped(catalog.list(&namespace).await)?);
        pending.extend(unless_dropped(catalog.list_namespaces(Some(&namespace)).await)?);
    }
    Ok(entries)
}

fn unless_dropped<T>(listing: nunatak_catalog::Result<Vec<T>>) -> Result<Vec<T>> {
    match listing {
        Err(error) if error.kind() == nunatak_catalog::ErrorKind::NoSuchNamespace => Ok(Vec::new()),
        other => Ok(other?),
    }
}

/// Whether another attempt might load the table.
fn may_pass(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Storage | ErrorKind::Catalog)
        && error.catalog_error().is_none_or(|cause| cause.kind() != nunatak_catalog::ErrorKind::OutOfBounds)
}

/// Where a table or a view keeps files. If it does not load, the place of its metadata file has to tell.
async fn folders_of(catalog: &dyn Catalog, entry: &Entry) -> Result<Vec<String>> {
    let with = |location: &str, properties: &Properties| {
        let others = FOLDER_PROPERTIES.iter().filter_map(|key| properties.get(*key).cloned());
        others.chain([location.to_owned()]).chain(entry.metadata_location.clone()).collect()
    };
    match catalog.load(&entry.ident).await.map_err(Error::from) {
        Ok(Some(Object::Table(table))) => {
            Ok(with(table.metadata().location(), table.metadata().properties()))
        }
        Ok(Some(Object::View(view))) => Ok(with(view.metadata().location(), view.metadata().properties())),
        Err(error) if may_pass(&error) => Err(error),
        Ok(None) | Err(_) => {
            let file = match &entry.metadata_location {
                Some(file) => Some(file.clone()),
                // A REST catalog's listing has only names.
                None => catalog.entry(&entry.ident).await?.and_then(|entry| entry.metadata_location),
            };
            let folder = file.as_deref().map(parent);
            Ok(folder.map(|it| it.strip_suffix("/metadata").unwrap_or(it).to_owned()).into_iter().collect())
        }
    }
}
