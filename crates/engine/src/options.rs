//! How a session is opened.

use std::path::{Path, PathBuf};

/// Where a session's warehouse and catalog are.
#[derive(Debug, Clone)]
pub struct Options {
    pub(crate) warehouse: PathBuf,
    pub(crate) catalog: Option<String>,
    pub(crate) catalog_name: String,
    pub(crate) catalog_aliases: Vec<String>,
    pub(crate) memory_limit: Option<usize>,
    pub(crate) confined_to: Option<Vec<String>>,
}

impl Options {
    /// A warehouse in this folder, which is made on the first write, with its catalog in `catalog.db` there.
    pub fn new(warehouse: impl AsRef<Path>) -> Self {
        Self {
            warehouse: warehouse.as_ref().to_owned(),
            catalog: None,
            catalog_name: "nunatak".into(),
            catalog_aliases: Vec::new(),
            memory_limit: None,
            confined_to: None,
        }
    }

    /// Keeps the catalog elsewhere, as in `sqlite:/data/catalog.db`.
    #[must_use]
    pub fn catalog(self, uri: impl Into<String>) -> Self {
        Self { catalog: Some(uri.into()), ..self }
    }

    /// The catalog's name in SQL and in the catalog's own tables. It is `nunatak` unless set.
    #[must_use]
    pub fn catalog_name(self, name: impl Into<String>) -> Self {
        Self { catalog_name: name.into(), ..self }
    }

    /// How many bytes sorts, joins and aggregates may hold before they spill to disk. It is half the machine's memory unless set.
    #[must_use]
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Refuses every file outside the warehouse and these folders, as is right for statements from strangers.
    #[must_use]
    pub fn confined(self, folders: impl IntoIterator<Item = String>) -> Self {
        Self { confined_to: Some(folders.into_iter().collect()), ..self }
    }

    /// Adds a name by which other engines' views call this catalog.
    #[must_use]
    pub fn catalog_alias(mut self, name: impl Into<String>) -> Self {
        self.catalog_aliases.push(name.into());
        self
    }
}
