//! What a view is, and how that is kept in Iceberg's view metadata. `docs/views.md` lists the properties.

use std::sync::Arc;

use iceberg::spec::ViewMetadata;
use nunatak_catalog::{
    Catalog, Change, Properties, SPARK_DIALECT, TableIdent, View, ViewDefinition, update_view_properties,
};
use nunatak_dialect::ast::SchemaMode;
use nunatak_dialect::{Context, Error, ErrorClass, Field, Result, Zone};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::stand_in;
use crate::errors::Classify;
use crate::run::Run;
use crate::settings::{ANSI, CASE_SENSITIVE, TIME_ZONE};

pub(super) const MODE: &str = "spark.view-schema-mode";
const NAMES_JSON: &str = "spark.query-column-names-json";
const NAMES: &str = "spark.query-column-names";
const SETTING: &str = "spark.sql-config.";
/// Other engines keep old properties when they replace a view. This tells whether ours still describe its query.
pub(super) const QUERY_HASH: &str = "nunatak.query-sha256";
/// And this, whether the names of the query's outputs are still those that we wrote.
const NAMES_HASH: &str = "nunatak.query-column-names-sha256";
const COLUMN_LIST: &str = "nunatak.column-list";
const TRUE_TYPES: &str = "nunatak.column-types";
pub(super) const DESCRIBING_COLUMNS: [&str; 5] = [TRUE_TYPES, NAMES, NAMES_JSON, NAMES_HASH, COLUMN_LIST];

/// Whether the property is part of a view's definition, rather than one of the user's.
pub(crate) fn is_reserved_property(key: &str) -> bool {
    [MODE, NAMES_JSON, NAMES, QUERY_HASH, NAMES_HASH, COLUMN_LIST, TRUE_TYPES].contains(&key)
        || key.starts_with(SETTING)
}

#[derive(Debug, Clone)]
pub(crate) struct Definition {
    pub sql: String,
    pub namespace: Vec<String>,
    /// The catalog that the namespace is in, if not ours. Only names that spell ours out can be resolved then.
    pub foreign_catalog: Option<String>,
    pub mode: SchemaMode,
    pub columns: Vec<Field>,
    /// For each column, the name of the query's output that feeds it. Without these, outputs go by position.
    pub sources: Option<Vec<String>>,
    /// Whether the columns were named in a list after the view's name.
    pub has_column_list: bool,
    pub ansi: bool,
    pub case_sensitive: bool,
    /// A view that kept none follows the session's.
    pub zone: Option<Zone>,
}

impl Definition {
    /// The columns of a view, which can be told even if its query can't be run.
    pub fn columns_of(view: &View) -> Result<Vec<Field>> {
        let true_types = view.metadata().properties().get(TRUE_TYPES).filter(|_| is_as_we_wrote_it(view));
        stand_in::from_schema(view.metadata().current_schema(), true_types)
    }

    /// The definition of a view that can be run here.
    pub fn of(view: &View, run: &Run) -> Result<Self> {
        let stored = ViewDefinition::current(view.metadata());
        if let Some(query) = stored.query().filter(|query| !query.dialect.eq_ignore_ascii_case(SPARK_DIALECT))
        {
            let error = Error::unsupported(format!("views in the dialect '{}'", query.dialect));
            return Err(error.with_hint("Define it in Spark SQL with CREATE OR REPLACE VIEW."));
        }
        let foreign_catalog = stored.default_catalog.filter(|catalog| !run.is_our_catalog(catalog));
        Ok(Self { foreign_catalog, ..Self::stored(view)? })
    }

    /// The definition as it is stored, whether or not it can be run.
    pub fn stored(view: &View) -> Result<Self> {
        let (stored, properties) = (ViewDefinition::current(view.metadata()), view.metadata().properties());
        let sql = stored.query().map(|query| query.sql.clone()).unwrap_or_default();
        let mode = match properties.get(MODE) {
            None => SchemaMode::Compensation,
            Some(text) => {
                SchemaMode::ALL.into_iter().find(|mode| mode.keywords() == text).ok_or_else(|| {
                    Error::new(
                        ErrorClass::INVALID_TABLE_PROPERTY,
                        format!("Its property {MODE} is '{text}', which is no mode."),
                    )
                    .with_hint("Define the view again with CREATE OR REPLACE VIEW.")
                })?
            }
        };
        let columns = Self::columns_of(view)?;
        let is_current = is_as_we_wrote_it(view);
        let from_json =
            properties.get(NAMES_JSON).and_then(|json| serde_json::from_str::<Vec<String>>(json).ok());
        let from_list =
            properties.get(NAMES).map(|list| list.split(',').map(str::to_owned).collect::<Vec<_>>());
        let describes_query = |names: &Vec<String>| {
            let is_ours = properties.get(NAMES_HASH) == Some(&hash(&serde_json::json!(names).to_string()));
            names.len() == columns.len()
                && (is_current || !is_ours || names.iter().eq(columns.iter().map(|column| &column.name)))
        };
        let sources = from_json.into_iter().chain(from_list).find(describes_query);
        let renames = sources.iter().flatten().zip(&columns).any(|(source, column)| *source != column.name);
        let setting = |key: &str| properties.get(&format!("{SETTING}{key}"));
        let flag = |key: &str, default: bool| {
            setting(key).map_or(default, |value| value.trim().eq_ignore_ascii_case("true"))
        };
        Ok(Self {
            // Another engine doesn't say whether there was a list, but only a list gives a column another name.
            has_column_list: if is_current && properties.contains_key(QUERY_HASH) {
                properties.contains_key(COLUMN_LIST)
            } else {
                renames
            },
            namespace: if stored.default_namespace.is_empty() {
                view.ident().namespace.to_vec()
            } else {
                stored.default_namespace
            },
            foreign_catalog: None,
            ansi: flag(ANSI, true),
            case_sensitive: flag(CASE_SENSITIVE, false),
            zone: setting(TIME_ZONE).map(|name| Zone::parse(name)).transpose()?,
            sql,
            mode,
            columns,
            sources,
        })
    }

    /// The settings under which the view's query is bound, in a statement that has `session`.
    pub fn context(&self, session: &Context) -> Context {
        let zone = self.zone.as_ref().unwrap_or(&session.zone).clone();
        Context { ansi: self.ansi, case_sensitive: self.case_sensitive, zone, ..session.clone() }
    }

    /// Changes the mode. A column list fixes the columns, so under one only their types can evolve.
    pub fn with_mode(mut self, mode: SchemaMode) -> Self {
        if self.mode == SchemaMode::Evolution {
            self.sources = Some(self.columns.iter().map(|column| column.name.clone()).collect());
        }
        self.mode = if mode == SchemaMode::Evolution && self.has_column_list {
            SchemaMode::TypeEvolution
        } else {
            mode
        };
        self
    }

    pub fn created_as(
        &self,
        ident: TableIdent,
        mut properties: Properties,
        catalog: &dyn Catalog,
    ) -> Result<Change> {
        let (version, ours) = self.version("create", None)?;
        properties.extend(ours);
        let uuid = Uuid::new_v4();
        let metadata = version.create(uuid, catalog.new_location(&ident, uuid), properties).classify()?;
        Ok(Change::CreateView { ident, metadata: Arc::new(metadata) })
    }

    /// Makes this the view's definition. With `properties`, those replace the user's old ones.
    pub fn replacing(&self, view: &View, properties: Option<Properties>) -> Result<Change> {
        let (version, ours) = self.version("replace", Some(view))?;
        // These configure the view's metadata or its guard, and outlast a definition.
        let outlasts = |key: &str| {
            ["version.", "write.", "replace.", "nunatak."].iter().any(|prefix| key.starts_with(prefix))
        };
        let goes = |key: &&String| is_reserved_property(key) || (properties.is_some() && !outlasts(key));
        let remove: Vec<_> = view.metadata().properties().keys().filter(goes).cloned().collect();
        let set = properties.into_iter().flatten().chain(ours).collect();
        Ok(Change::ReplaceView {
            base: view.clone(),
            metadata: Arc::new(version.replace(view.metadata(), set, &remove).classify()?),
        })
    }

    /// Adds a version whose query differs from the view's only in the names of what it reads.
    pub fn following_rename(&self, view: &View) -> Result<Change> {
        let (mut version, set) = self.version("cascade", Some(view))?;
        // A rewritten name has no catalog, and no other name needed a foreign one.
        let stored = view.metadata().current_version().default_catalog();
        version.default_catalog = stored.filter(|_| self.foreign_catalog.is_none()).cloned();
        let metadata = version
            .replace(view.metadata(), set, &[TRUE_TYPES, NAMES, NAMES_JSON, NAMES_HASH].map(String::from))
            .classify()?;
        Ok(Change::ReplaceView { base: view.clone(), metadata: Arc::new(metadata) })
    }

    /// Adds a version that differs from the view's in its schema alone, and keeps other engines' dialects.
    pub fn adopted_by(&self, view: &View) -> Result<Change> {
        Ok(Change::ReplaceView { base: view.clone(), metadata: self.as_adopted_by(view)? })
    }

    pub fn as_adopted_by(&self, view: &View) -> Result<Arc<ViewMetadata>> {
        let (ours, set) = self.version("adopt", Some(view))?;
        let mut version = ViewDefinition::current(view.metadata());
        (version.schema, version.summary) = (ours.schema, ours.summary);
        Ok(Arc::new(version.replace(view.metadata(), set, &DESCRIBING_COLUMNS.map(String::from)).classify()?))
    }

    /// Stores the mode, which is a property and so adds no version.
    pub fn mode_stored_in(&self, view: &View) -> Result<Change> {
        Ok(Change::ReplaceView { base: view.clone(), metadata: self.with_mode_stored(view)? })
    }

    pub(super) fn with_mode_stored(&self, view: &View) -> Result<Arc<ViewMetadata>> {
        let (_, set) = self.version("alter", None)?;
        Ok(Arc::new(
            update_view_properties(view.metadata(), set, &DESCRIBING_COLUMNS.map(String::from)).classify()?,
        ))
    }

    fn version(&self, operation: &str, after: Option<&View>) -> Result<(ViewDefinition, Properties)> {
        let (schema, true_types) = stand_in::to_schema(&self.columns)?;
        let mut version = ViewDefinition::new(schema, &self.sql, self.namespace.clone());
        version.default_catalog.clone_from(&self.foreign_catalog);
        let summary = [
            ("engine-name", "nunatak"),
            ("engine-version", env!("CARGO_PKG_VERSION")),
            ("operation", operation),
        ];
        version.summary =
            summary.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        // This also keeps a return to an earlier schema from being taken for that earlier version.
        version.summary.extend(after.map(|view| {
            ("previous-version-id".to_owned(), view.metadata().current_version_id().to_string())
        }));
        let mut properties = self.properties();
        properties.extend(true_types.map(|json| (TRUE_TYPES.to_owned(), json)));
        Ok((version, properties))
    }

    fn properties(&self) -> Properties {
        let mut properties = vec![
            (MODE.to_owned(), self.mode.keywords().to_owned()),
            (QUERY_HASH.to_owned(), hash(&self.sql)),
        ];
        if let Some(names) =
            if self.mode == SchemaMode::Evolution { Some(&[][..]) } else { self.sources.as_deref() }
        {
            let json = serde_json::json!(names).to_string();
            properties.extend([(NAMES_HASH.to_owned(), hash(&json)), (NAMES_JSON.to_owned(), json)]);
            let is_plain = !names.is_empty() && !names.iter().any(|name| name.contains(','));
            properties.extend(is_plain.then(|| (NAMES.to_owned(), names.join(","))));
        }
        properties.extend(self.has_column_list.then(|| (COLUMN_LIST.to_owned(), "true".to_owned())));
        let zone = self.zone.as_ref().map(|zone| (TIME_ZONE, zone.name().to_owned()));
        let settings = [(ANSI, self.ansi.to_string()), (CASE_SENSITIVE, self.case_sensitive.to_string())]
            .into_iter()
            .chain(zone);
        properties
            .into_iter()
            .chain(settings.map(|(key, value)| (format!("{SETTING}{key}"), value)))
            .collect()
    }
}

/// False if another engine has replaced the query and left our properties behind.
pub(super) fn is_as_we_wrote_it(view: &View) -> bool {
    let query = || ViewDefinition::current(view.metadata()).query().map(|query| hash(&query.sql));
    view.metadata().properties().get(QUERY_HASH).is_none_or(|stored| Some(stored) == query().as_ref())
}

fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
