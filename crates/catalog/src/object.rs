//! Tables and views as a catalog hands them out.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use iceberg::spec::{TableMetadata, ViewMetadata};
use iceberg::{TableIdent, TableUpdate};

use crate::error::Result;
use crate::storage::Storage;
use crate::{json, location};

/// About how many times more memory metadata takes parsed than as JSON.
const PARSED_GROWTH: usize = 6;

/// Whether a name is a table's or a view's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    /// A table.
    Table,
    /// A view.
    View,
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Table => "table",
            Self::View => "view",
        })
    }
}

/// A name and what it points at.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The name as it is stored.
    pub ident: TableIdent,
    /// Table or view.
    pub kind: ObjectKind,
    /// The current metadata file, if the catalog tells.
    pub metadata_location: Option<String>,
}

impl Entry {
    /// An entry from its parts.
    pub fn new(ident: TableIdent, kind: ObjectKind, metadata_location: Option<String>) -> Self {
        Self { ident, kind, metadata_location }
    }
}

/// One version of a table.
pub type Table = Loaded<TableMetadata>;

/// One version of a view.
pub type View = Loaded<ViewMetadata>;

/// One version of a table or of a view: its name, its metadata file and the metadata. Cheap to clone.
pub struct Loaded<M> {
    ident: Arc<TableIdent>,
    metadata_location: Arc<str>,
    metadata: Arc<M>,
    /// The text that was read, which holds the keys that `M` has no place for.
    json: Bytes,
}

impl<M> Loaded<M> {
    fn new(ident: TableIdent, metadata_location: &str, metadata: M, json: Bytes) -> Self {
        Self {
            ident: ident.into(),
            metadata_location: metadata_location.into(),
            metadata: metadata.into(),
            json,
        }
    }

    /// The name as it is stored.
    pub fn ident(&self) -> &TableIdent {
        &self.ident
    }

    /// The metadata file of this version.
    pub fn metadata_location(&self) -> &str {
        &self.metadata_location
    }

    /// The metadata.
    pub fn metadata(&self) -> &Arc<M> {
        &self.metadata
    }

    /// The metadata's JSON, uncompressed. Use this rather than serializing [`metadata`](Self::metadata),
    /// which loses unknown keys and some default values.
    pub fn json(&self) -> &Bytes {
        &self.json
    }

    /// The same version under another name, as the base of a change that follows a rename in one commit.
    #[must_use]
    pub fn renamed(&self, ident: TableIdent) -> Self {
        Self { ident: ident.into(), ..self.clone() }
    }

    fn entry_as(&self, kind: ObjectKind) -> Entry {
        Entry::new(self.ident().clone(), kind, Some(self.metadata_location().to_owned()))
    }
}

impl<M> Clone for Loaded<M> {
    fn clone(&self) -> Self {
        Self {
            ident: Arc::clone(&self.ident),
            metadata_location: Arc::clone(&self.metadata_location),
            metadata: Arc::clone(&self.metadata),
            json: self.json.clone(),
        }
    }
}

impl<M> fmt::Debug for Loaded<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.ident, self.metadata_location)
    }
}

impl Table {
    /// Parses the content of a table's metadata file, gzipped or not.
    pub fn from_json(ident: TableIdent, metadata_location: &str, content: Bytes) -> Result<Self> {
        let parsed = json::decompress(content).and_then(|text| Ok((json::parse_table(&text)?, text)));
        let (metadata, text) = parsed.map_err(|error| {
            error.context(format!("Cannot load the table {ident} from {metadata_location}"))
        })?;
        Ok(Self::new(ident, metadata_location, metadata, text))
    }

    /// The first version of a table, with a fresh metadata location. Nothing is written.
    pub fn first_version(ident: TableIdent, metadata: &TableMetadata) -> Result<Self> {
        Self::stage(ident, None, metadata)
    }

    /// The version after this one, with a fresh metadata location. Nothing is written.
    ///
    /// Its JSON keeps every key of this version that `metadata` does not change.
    pub fn next_version(&self, metadata: &TableMetadata) -> Result<Self> {
        let base = (self.metadata.uuid() == metadata.uuid()).then_some(self);
        Self::stage(self.ident().clone(), base, metadata)
    }

    /// The metadata after the updates, with this version in its log.
    pub fn apply(&self, updates: impl IntoIterator<Item = TableUpdate>) -> Result<TableMetadata> {
        let apply = |base: TableMetadata, updates: Vec<TableUpdate>| {
            let builder = base.into_builder(Some(self.metadata_location().into()));
            let builder = updates.into_iter().try_fold(builder, |builder, update| update.apply(builder))?;
            Ok(builder.build()?.metadata)
        };
        let updates = Vec::from_iter(updates);
        match json::has_two_time_fields(&self.metadata, &updates) {
            true => json::with_time_fields_hidden(&self.json, updates, apply),
            false => apply(TableMetadata::clone(&self.metadata), updates),
        }
    }

    /// The name and the pointer of this version.
    pub fn entry(&self) -> Entry {
        self.entry_as(ObjectKind::Table)
    }

    fn stage(ident: TableIdent, base: Option<&Self>, metadata: &TableMetadata) -> Result<Self> {
        let previous = base.map(Self::metadata_location);
        let location = location::metadata_file(metadata.location(), metadata.properties(), previous)?;
        if let Some(text) =
            base.and_then(|base| json::write_table_quickly(&base.json, &base.metadata, metadata))
        {
            return Ok(Self::new(ident, &location, metadata.clone(), text));
        }
        let text =
            json::write_table(base.map(|base| (base.json.as_ref(), base.metadata.as_ref())), metadata)?;
        // Reading it back means that no commit can leave a table which does not load.
        let metadata = json::parse_table(&text).map_err(|error| json::unreadable(&ident, &error))?;
        Ok(Self::new(ident, &location, metadata, text))
    }
}

impl View {
    /// Parses the content of a view's metadata file, gzipped or not.
    pub fn from_json(ident: TableIdent, metadata_location: &str, content: Bytes) -> Result<Self> {
        let parsed = json::decompress(content).and_then(|text| Ok((json::parse_view(&text)?, text)));
        let (metadata, text) = parsed.map_err(|error| {
            error.context(format!("Cannot load the view {ident} from {metadata_location}"))
        })?;
        Ok(Self::new(ident, metadata_location, metadata, text))
    }

    /// The first version of a view, with a fresh metadata location. Nothing is written.
    pub fn first_version(ident: TableIdent, metadata: &ViewMetadata) -> Result<Self> {
        Self::stage(ident, None, metadata)
    }

    /// The version after this one, with a fresh metadata location. Nothing is written.
    ///
    /// Its JSON keeps every key of this version that `metadata` does not change.
    pub fn next_version(&self, metadata: &ViewMetadata) -> Result<Self> {
        let base = (self.metadata.uuid() == metadata.uuid()).then_some(self);
        Self::stage(self.ident().clone(), base, metadata)
    }

    /// The name and the pointer of this version.
    pub fn entry(&self) -> Entry {
        self.entry_as(ObjectKind::View)
    }

    fn stage(ident: TableIdent, base: Option<&Self>, metadata: &ViewMetadata) -> Result<Self> {
        let previous = base.map(Self::metadata_location);
        let location = location::metadata_file(metadata.location(), metadata.properties(), previous)?;
        if let Some(text) =
            base.and_then(|base| json::write_view_quickly(&base.json, &base.metadata, metadata))
        {
            return Ok(Self::new(ident, &location, metadata.clone(), text));
        }
        let text = json::write_view(base.map(|base| (base.json.as_ref(), base.metadata.as_ref())), metadata)?;
        let metadata = json::parse_view(&text).map_err(|error| json::unreadable(&ident, &error))?;
        Ok(Self::new(ident, &location, metadata, text))
    }
}

/// A table or a view.
#[derive(Debug, Clone)]
pub enum Object {
    /// A table.
    Table(Table),
    /// A view.
    View(View),
}

impl Object {
    /// Reads a metadata file.
    pub async fn read(
        storage: &Storage,
        ident: TableIdent,
        kind: ObjectKind,
        location: &str,
    ) -> Result<Self> {
        let content = storage.read(location).await;
        let content = content.map_err(|error| error.context(format!("Cannot load the {kind} {ident}")))?;
        Self::parse(storage, ident, kind, location, content)
    }

    /// Parses the content of a metadata file, unless the storage remembers it.
    pub(crate) fn parse(
        storage: &Storage,
        ident: TableIdent,
        kind: ObjectKind,
        location: &str,
        content: Bytes,
    ) -> Result<Self> {
        let known = storage.parsed().get::<Self>(location, &content);
        if let Some(known) = known.filter(|known| known.kind() == kind) {
            return Ok(known.renamed(ident));
        }
        let object = match kind {
            ObjectKind::Table => Self::Table(Table::from_json(ident, location, content.clone())?),
            ObjectKind::View => Self::View(View::from_json(ident, location, content.clone())?),
        };
        object.remember(storage, content);
        Ok(object)
    }

    /// Spares the next [`read`](Self::read) the parsing, if it finds this content.
    pub(crate) fn remember(&self, storage: &Storage, content: Bytes) {
        let bytes = PARSED_GROWTH.saturating_mul(self.json().len());
        storage.parsed().insert(self.metadata_location(), content, self.clone(), bytes);
    }

    /// The name as it is stored.
    pub fn ident(&self) -> &TableIdent {
        match self {
            Self::Table(table) => table.ident(),
            Self::View(view) => view.ident(),
        }
    }

    /// Table or view.
    pub fn kind(&self) -> ObjectKind {
        match self {
            Self::Table(_) => ObjectKind::Table,
            Self::View(_) => ObjectKind::View,
        }
    }

    /// The metadata file of this version.
    pub fn metadata_location(&self) -> &str {
        match self {
            Self::Table(table) => table.metadata_location(),
            Self::View(view) => view.metadata_location(),
        }
    }

    /// The name and the pointer of this version.
    pub fn entry(&self) -> Entry {
        match self {
            Self::Table(table) => table.entry(),
            Self::View(view) => view.entry(),
        }
    }

    /// The table, if it is one.
    pub fn into_table(self) -> Option<Table> {
        match self {
            Self::Table(table) => Some(table),
            Self::View(_) => None,
        }
    }

    /// The view, if it is one.
    pub fn into_view(self) -> Option<View> {
        match self {
            Self::Table(_) => None,
            Self::View(view) => Some(view),
        }
    }

    pub(crate) fn renamed(&self, ident: TableIdent) -> Self {
        match self {
            Self::Table(table) => Self::Table(table.renamed(ident)),
            Self::View(view) => Self::View(view.renamed(ident)),
        }
    }

    /// The folder of the table or the view.
    pub(crate) fn location(&self) -> &str {
        match self {
            Self::Table(table) => table.metadata.location(),
            Self::View(view) => view.metadata.location(),
        }
    }

    /// What the metadata file holds: the JSON, gzipped if the file's name says so.
    pub(crate) fn file_content(&self) -> Result<Bytes> {
        let text = self.json();
        if location::is_gzipped(self.metadata_location()) { json::compress(text) } else { Ok(text.clone()) }
    }

    fn json(&self) -> &Bytes {
        match self {
            Self::Table(table) => &table.json,
            Self::View(view) => &view.json,
        }
    }
}
