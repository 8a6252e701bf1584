//! Building and changing view metadata.

use iceberg::spec::{
    Schema, SqlViewRepresentation, VIEW_PROPERTY_VERSION_HISTORY_SIZE, ViewFormatVersion, ViewMetadata,
    ViewMetadataBuilder, ViewRepresentation, ViewVersion,
};
use serde_json::json;
use uuid::Uuid;

use crate::catalog::Properties;
use crate::error::{Error, Result};
use crate::fields::without_defaults;

/// The SQL dialect that nunatak writes, and prefers when reading.
pub const SPARK_DIALECT: &str = "spark";

/// How many versions a new view keeps. Iceberg's default of 10 is too short a history for a view that evolves.
const VERSIONS_KEPT: &str = "1000";

/// One version of a view: its query, and the schema stored for it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ViewDefinition {
    /// The view's columns. Default values are not stored.
    pub schema: Schema,
    /// The query, in one or more dialects.
    pub representations: Vec<SqlViewRepresentation>,
    /// The namespace that the query's unqualified names are in. Other engines may leave it empty.
    pub default_namespace: Vec<String>,
    /// The catalog that the query's names are in, if not the view's own.
    pub default_catalog: Option<String>,
    /// Notes on this version, such as the engine that wrote it.
    pub summary: Properties,
}

impl ViewDefinition {
    /// A definition in Spark's dialect, with no default catalog and an empty summary.
    pub fn new(schema: Schema, sql: impl Into<String>, default_namespace: Vec<String>) -> Self {
        let representations =
            vec![SqlViewRepresentation { sql: sql.into(), dialect: SPARK_DIALECT.to_owned() }];
        Self { schema, representations, default_namespace, default_catalog: None, summary: Properties::new() }
    }

    /// The view's current definition, to read, or to edit and pass to [`replace`](Self::replace).
    pub fn current(view: &ViewMetadata) -> Self {
        let version = view.current_version();
        let representations = version.representations().iter().map(|ViewRepresentation::Sql(it)| it.clone());
        Self {
            schema: Schema::clone(view.current_schema()),
            representations: representations.collect(),
            default_namespace: version.default_namespace().to_vec(),
            default_catalog: version.default_catalog().cloned(),
            summary: version.summary().clone(),
        }
    }

    /// The query in Spark's dialect, or else in the first, as Iceberg's Java library chooses.
    pub fn query(&self) -> Option<&SqlViewRepresentation> {
        let spark = self.representations.iter().find(|it| it.dialect.eq_ignore_ascii_case(SPARK_DIALECT));
        spark.or(self.representations.first())
    }

    /// The metadata of a new view. Get `location` from [`Catalog::new_location`](crate::Catalog::new_location).
    pub fn create(&self, uuid: Uuid, location: String, mut properties: Properties) -> Result<ViewMetadata> {
        properties.entry(VIEW_PROPERTY_VERSION_HISTORY_SIZE.to_owned()).or_insert(VERSIONS_KEPT.to_owned());
        check_history_size(&properties)?;
        let schema = without_defaults(&self.schema)?;
        let builder =
            ViewMetadataBuilder::new(location, schema, self.version(0)?, ViewFormatVersion::V1, properties)?;
        Ok(builder.assign_uuid(uuid).build()?.metadata)
    }

    /// The metadata of `base` with this as its current version, and with its properties changed.
    ///
    /// A definition equal to an earlier version makes that version current again; the log records when.
    /// Losing a dialect is refused unless the property `replace.drop-dialect.allowed` is true.
    pub fn replace(&self, base: &ViewMetadata, set: Properties, remove: &[String]) -> Result<ViewMetadata> {
        let version = self.version(base.history().last().map_or(0, |entry| entry.timestamp_ms()))?;
        let builder = with_properties(base, set, remove)?;
        Ok(builder.set_current_version(version, without_defaults(&self.schema)?)?.build()?.metadata)
    }

    // Through JSON, since the crate has no constructor for representations or for an empty namespace.
    fn version(&self, not_before_ms: i64) -> Result<ViewVersion> {
        let representations: Vec<_> =
            self.representations.iter().cloned().map(ViewRepresentation::Sql).collect();
        let version = json!({
            "version-id": 1,
            "schema-id": self.schema.schema_id(),
            "timestamp-ms": chrono::Utc::now().timestamp_millis().max(not_before_ms),
            "summary": self.summary,
            "representations": representations,
            "default-catalog": self.default_catalog,
            "default-namespace": self.default_namespace,
        });
        serde_json::from_value(version)
            .map_err(|error| Error::invalid(format!("Invalid view version: {error}")))
    }
}

/// The metadata of `base` with some properties removed, then others set. It adds no version.
pub fn update_view_properties(
    base: &ViewMetadata,
    set: Properties,
    remove: &[String],
) -> Result<ViewMetadata> {
    Ok(with_properties(base, set, remove)?.build()?.metadata)
}

fn with_properties(base: &ViewMetadata, set: Properties, remove: &[String]) -> Result<ViewMetadataBuilder> {
    check_history_size(&set)?;
    Ok(base.clone().into_builder().remove_properties(remove).set_properties(set)?)
}

// Iceberg's Java library cannot change a view whose value is anything else.
fn check_history_size(properties: &Properties) -> Result<()> {
    match properties.get(VIEW_PROPERTY_VERSION_HISTORY_SIZE) {
        Some(size) if !size.parse::<i32>().is_ok_and(|size| size > 0) => Err(Error::invalid(format!(
            "The property {VIEW_PROPERTY_VERSION_HISTORY_SIZE} must be a positive whole number, not '{size}'."
        ))),
        _ => Ok(()),
    }
}
