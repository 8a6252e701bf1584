//! The commands by which tools list the catalog. Each is its own ticket, and is answered when it is fetched.

use std::sync::Arc;

use arrow_flight::sql::{Command, CommandGetTables};
use datafusion::arrow::array::{RecordBatch, StringArray};
use datafusion::arrow::compute::like;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use nunatak_catalog::{Entry, ObjectKind};
use nunatak_dialect::{Error, Result};

use super::clients::Caller;
use super::output::table_schema;
use super::{Flight, info};
use crate::auth::Access;

/// No level of a namespace has a dot, and tools put their own quotes around a name.
pub(super) fn schema_name(levels: &[String]) -> String {
    levels.join(".")
}

pub(super) fn levels(schema_name: &str) -> Vec<String> {
    schema_name.split('.').map(str::to_owned).collect()
}

pub(super) fn schema(command: Command) -> Result<SchemaRef> {
    Ok(match command {
        Command::CommandGetCatalogs(command) => command.into_builder().schema(),
        Command::CommandGetDbSchemas(command) => command.into_builder().schema(),
        Command::CommandGetTables(command) => command.into_builder().schema(),
        other => fixed(other, Access::Full)?.schema(),
    })
}

impl Flight {
    pub(super) async fn list(&self, caller: &Caller, command: Command) -> Result<RecordBatch> {
        let catalog = self.server.host.catalog().name();
        match command {
            Command::CommandGetCatalogs(command) => {
                let mut listing = command.into_builder();
                listing.append(catalog);
                listing.build().map_err(Error::internal)
            }
            Command::CommandGetDbSchemas(command) => {
                let (_slot, mut listing) = (self.slot(caller.access).await?, command.into_builder());
                for namespace in caller.sql.namespaces().await? {
                    listing.append(catalog, schema_name(&namespace));
                }
                listing.build().map_err(Error::internal)
            }
            Command::CommandGetTables(command) => self.tables(caller, command).await,
            other => fixed(other, caller.access),
        }
    }

    async fn tables(&self, caller: &Caller, command: CommandGetTables) -> Result<RecordBatch> {
        let _slot = self.slot(caller.access).await?;
        // The builder filters too, but only once every table has been loaded.
        let namespaces = caller.sql.namespaces().await?;
        let namespaces =
            matching(namespaces, |it| schema_name(it), command.db_schema_filter_pattern.as_deref())?;
        let entries = caller.sql.objects(namespaces).await?;
        let entries =
            matching(entries, |it| it.ident.name.clone(), command.table_name_filter_pattern.as_deref())?;
        let columns = match command.include_schema {
            true => caller.sql.columns(entries.clone()).await?,
            false => vec![Vec::new(); entries.len()],
        };
        let (catalog, mut listing) = (self.server.host.catalog().name(), command.into_builder());
        for (Entry { ident, kind, .. }, columns) in entries.into_iter().zip(columns) {
            let (namespace, schema) = (schema_name(&ident.namespace), table_schema(&columns));
            listing
                .append(catalog, namespace, ident.name, table_type(kind), &schema)
                .map_err(Error::internal)?;
        }
        listing.build().map_err(Error::internal)
    }
}

fn matching<T>(items: Vec<T>, name: impl Fn(&T) -> String, pattern: Option<&str>) -> Result<Vec<T>> {
    let Some(pattern) = pattern else { return Ok(items) };
    let fits =
        like(&StringArray::from_iter_values(items.iter().map(name)), &StringArray::new_scalar(pattern))?;
    Ok(items.into_iter().zip(fits.values()).filter_map(|(item, fits)| fits.then_some(item)).collect())
}

fn table_type(kind: ObjectKind) -> &'static str {
    if kind == ObjectKind::View { "VIEW" } else { "TABLE" }
}

/// The answers that don't depend on the catalog.
fn fixed(command: Command, access: Access) -> Result<RecordBatch> {
    let built = match command {
        Command::CommandGetSqlInfo(command) => {
            info::server(access).and_then(|all| command.into_builder(&all).build())
        }
        Command::CommandGetXdbcTypeInfo(command) => {
            info::types().and_then(|all| command.into_builder(&all).build())
        }
        Command::CommandGetTableTypes(command) => {
            let mut listing = command.into_builder();
            [ObjectKind::Table, ObjectKind::View]
                .into_iter()
                .for_each(|kind| listing.append(table_type(kind)));
            listing.build()
        }
        // Nothing enforces Iceberg's identifier fields, so they are no keys.
        Command::CommandGetPrimaryKeys(_) => {
            Ok(no_rows([key_column(""), vec![text("key_name", true), key_sequence()]].concat()))
        }
        Command::CommandGetImportedKeys(_)
        | Command::CommandGetExportedKeys(_)
        | Command::CommandGetCrossReference(_) => {
            let names = vec![key_sequence(), text("fk_key_name", true), text("pk_key_name", true)];
            let rules = ["update_rule", "delete_rule"].map(|name| Field::new(name, DataType::UInt8, false));
            Ok(no_rows([key_column("pk_"), key_column("fk_"), names, rules.into()].concat()))
        }
        other => return Err(unknown(&other)),
    };
    built.map_err(Error::internal)
}

pub(super) fn unknown(command: &Command) -> Error {
    let name = command.type_url().rsplit('.').next().unwrap_or_default();
    Error::unsupported(format!("the command '{name}' in this call"))
}

fn key_column(prefix: &str) -> Vec<Field> {
    let parts =
        [("catalog_name", true), ("db_schema_name", true), ("table_name", false), ("column_name", false)];
    parts.map(|(name, nullable)| text(&format!("{prefix}{name}"), nullable)).into()
}

fn key_sequence() -> Field {
    Field::new("key_sequence", DataType::Int32, false)
}

fn text(name: &str, nullable: bool) -> Field {
    Field::new(name, DataType::Utf8, nullable)
}

fn no_rows(fields: Vec<Field>) -> RecordBatch {
    RecordBatch::new_empty(Arc::new(Schema::new(fields)))
}
