//! The layout's two tables, and every query on them. The SQL is valid in SQLite and in PostgreSQL.

use std::collections::BTreeSet;

use iceberg::{NamespaceIdent, TableIdent};
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, SqlSafeStr, query, query_as};

use super::sqlite::{Connection, failure};
use crate::catalog::{DEFAULT_NAMESPACE, Properties, is_like};
use crate::error::Result;
use crate::mentions::fold;
use crate::names::{EXISTS, checked_namespace, stored_form};
use crate::object::{Entry, ObjectKind};

/// The versions of the JDBC catalog's layout. V0 has no `iceberg_type`, and so no views.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    V0,
    V1,
}

impl Layout {
    pub(super) async fn create(connection: &mut Connection) -> sqlx::Result<Self> {
        const TABLES: &str = "CREATE TABLE IF NOT EXISTS iceberg_tables (
            catalog_name VARCHAR(255) NOT NULL,
            table_namespace VARCHAR(255) NOT NULL,
            table_name VARCHAR(255) NOT NULL,
            metadata_location VARCHAR(1000),
            previous_metadata_location VARCHAR(1000),
            iceberg_type VARCHAR(5),
            PRIMARY KEY (catalog_name, table_namespace, table_name))";
        const PROPERTIES: &str = "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
            catalog_name VARCHAR(255) NOT NULL,
            namespace VARCHAR(255) NOT NULL,
            property_key VARCHAR(255),
            property_value VARCHAR(1000),
            PRIMARY KEY (catalog_name, namespace, property_key))";
        query(TABLES).execute(&mut *connection).await?;
        query(PROPERTIES).execute(connection).await?;
        Ok(Self::V1)
    }
}

/// A query for entries in either layout.
macro_rules! select_entries {
    ($layout:expr, $filter:literal) => {
        match $layout {
            Layout::V0 => concat!(
                "SELECT table_namespace, table_name, metadata_location, CAST(NULL AS TEXT) FROM iceberg_tables WHERE ",
                $filter
            ),
            Layout::V1 => {
                concat!(
                    "SELECT table_namespace, table_name, metadata_location, iceberg_type FROM iceberg_tables WHERE ",
                    $filter
                )
            }
        }
    };
}

type EntryRow = (String, String, Option<String>, Option<String>);

/// The rows of one catalog. In every statement, `$1` is the catalog's name.
pub(super) struct Rows<'a> {
    /// `None` reads as a catalog without rows.
    connection: Option<&'a mut Connection>,
    pub(super) layout: Layout,
    /// Whether the index of words exists, once that has been asked.
    pub(super) has_index: Option<bool>,
    database: &'a str,
    catalog: &'a str,
}

impl<'a> Rows<'a> {
    pub(super) fn new(
        connection: Option<&'a mut Connection>,
        layout: Layout,
        database: &'a str,
        catalog: &'a str,
    ) -> Self {
        Self { connection, layout, has_index: None, database, catalog }
    }

    pub(super) async fn entry(&mut self, ident: &TableIdent) -> Result<Option<Entry>> {
        let Some(namespace) = stored_form(&ident.namespace) else { return Ok(None) };
        let sql =
            select_entries!(self.layout, "catalog_name = $1 AND table_namespace = $2 AND table_name = $3");
        let mut rows = self.run(sql, &[&namespace, &ident.name]).await?;
        rows.pop().map(entry_of).transpose()
    }

    pub(super) async fn entries(&mut self, namespace: &NamespaceIdent) -> Result<Vec<Entry>> {
        let Some(text) = stored_form(namespace) else { return Ok(Vec::new()) };
        let sql = select_entries!(self.layout, "catalog_name = $1 AND table_namespace = $2");
        let mut rows: Vec<EntryRow> = self.run(sql, &[&text]).await?;
        rows.sort();
        rows.into_iter().map(entry_of).collect()
    }

    pub(super) async fn entries_like(&mut self, ident: &TableIdent) -> Result<Vec<Entry>> {
        let sql = select_entries!(self.layout, "catalog_name = $1 AND lower(table_name) LIKE $2");
        let rows = self.run(sql, &[&pattern_for_any_case(&ident.name)]).await?;
        let mut entries = rows.into_iter().map(entry_of).collect::<Result<Vec<_>>>()?;
        entries.retain(|entry| is_like(&entry.ident, ident));
        Ok(entries)
    }

    /// A namespace exists if a row of either table is in it or below it.
    pub(super) async fn namespace_exists(&mut self, namespace: &NamespaceIdent) -> Result<bool> {
        const SQL: &str = "
            SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2
            UNION ALL SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2
            LIMIT 1";
        let Some(text) = stored_form(namespace) else { return Ok(false) };
        Ok(text == DEFAULT_NAMESPACE
            || !self.run::<(String,)>(SQL, &[&text]).await?.is_empty()
            || !self.child_namespaces(Some(namespace)).await?.is_empty())
    }

    pub(super) async fn child_namespaces(
        &mut self,
        parent: Option<&NamespaceIdent>,
    ) -> Result<Vec<NamespaceIdent>> {
        // Not LIKE, which reads `_` and `%` in a name as patterns and, in SQLite, ignores case.
        const SQL: &str = "
            SELECT namespace FROM iceberg_namespace_properties
            WHERE catalog_name = $1 AND substr(namespace, 1, length($2)) = $2
            UNION SELECT table_namespace FROM iceberg_tables
            WHERE catalog_name = $1 AND substr(table_namespace, 1, length($2)) = $2";
        let prefix = match parent.map(stored_form) {
            None => String::new(),
            Some(Some(parent)) => parent + ".",
            Some(None) => return Ok(Vec::new()),
        };
        let rows: Vec<(String,)> = self.run(SQL, &[&prefix]).await?;
        let levels = rows.iter().filter_map(|(text,)| text.strip_prefix(&prefix)?.split('.').next());
        let levels: BTreeSet<_> = levels.chain(parent.is_none().then_some(DEFAULT_NAMESPACE)).collect();
        let child = |level| NamespaceIdent::from_strs(format!("{prefix}{level}").split('.'));
        Ok(levels.into_iter().map(child).collect::<iceberg::Result<_>>()?)
    }

    pub(super) async fn properties(&mut self, namespace: &NamespaceIdent) -> Result<Properties> {
        const SQL: &str = "SELECT property_key, property_value FROM iceberg_namespace_properties
            WHERE catalog_name = $1 AND namespace = $2 AND property_key <> $3 AND property_value IS NOT NULL";
        let Some(text) = stored_form(namespace) else { return Ok(Properties::new()) };
        Ok(self.run::<(String, String)>(SQL, &[&text, EXISTS]).await?.into_iter().collect())
    }

    /// Gives a namespace a row of its own, so that it outlives what is in it.
    pub(super) async fn mark_namespace(&mut self, namespace: &NamespaceIdent) -> Result<()> {
        self.set_property(namespace, EXISTS, "true").await
    }

    pub(super) async fn set_property(
        &mut self,
        namespace: &NamespaceIdent,
        key: &str,
        value: &str,
    ) -> Result<()> {
        const SQL: &str = "
            INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
            VALUES ($1, $2, $3, $4)
            ON CONFLICT (catalog_name, namespace, property_key) DO UPDATE SET property_value = $4";
        self.execute(SQL, &[&checked_namespace(namespace)?, key, value]).await
    }

    pub(super) async fn remove_property(&mut self, namespace: &NamespaceIdent, key: &str) -> Result<()> {
        const SQL: &str = "DELETE FROM iceberg_namespace_properties
            WHERE catalog_name = $1 AND namespace = $2 AND property_key = $3";
        self.execute(SQL, &[&checked_namespace(namespace)?, key]).await
    }

    pub(super) async fn delete_namespace(&mut self, namespace: &NamespaceIdent) -> Result<()> {
        const SQL: &str =
            "DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2";
        self.execute(SQL, &[&checked_namespace(namespace)?]).await
    }

    pub(super) async fn insert(
        &mut self,
        ident: &TableIdent,
        kind: ObjectKind,
        location: &str,
    ) -> Result<()> {
        const V0: &str =
            "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location)
            VALUES ($1, $2, $3, $4)";
        const V1: &str = "
            INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type)
            VALUES ($1, $2, $3, $4, $5)";
        let namespace = checked_namespace(&ident.namespace)?;
        let iceberg_type = match (kind, self.layout) {
            (ObjectKind::Table, Layout::V0) => {
                return self.execute(V0, &[&namespace, &ident.name, location]).await;
            }
            (ObjectKind::Table, Layout::V1) => "TABLE",
            (ObjectKind::View, _) => "VIEW",
        };
        self.upgrade_layout().await?;
        self.execute(V1, &[&namespace, &ident.name, location, iceberg_type]).await
    }

    /// Moves the pointer if it still is `from`, and says whether it did.
    pub(super) async fn swap(&mut self, ident: &TableIdent, from: &str, to: &str) -> Result<bool> {
        const SQL: &str = "UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4
            WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3 AND metadata_location = $4
            RETURNING table_name";
        let namespace = checked_namespace(&ident.namespace)?;
        Ok(!self.run::<(String,)>(SQL, &[&namespace, &ident.name, from, to]).await?.is_empty())
    }

    pub(super) async fn rename(&mut self, from: &TableIdent, to: &TableIdent) -> Result<()> {
        const SQL: &str = "UPDATE iceberg_tables SET table_namespace = $4, table_name = $5
            WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3";
        let (old, new) = (checked_namespace(&from.namespace)?, checked_namespace(&to.namespace)?);
        self.execute(SQL, &[&old, &from.name, &new, &to.name]).await
    }

    pub(super) async fn delete(&mut self, ident: &TableIdent) -> Result<()> {
        const SQL: &str =
            "DELETE FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3";
        self.execute(SQL, &[&checked_namespace(&ident.namespace)?, &ident.name]).await
    }

    /// Someone else's V0 file is changed only when a view needs it.
    async fn upgrade_layout(&mut self) -> Result<()> {
        if self.layout == Layout::V0 {
            self.define("ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)").await?;
            self.layout = Layout::V1;
        }
        Ok(())
    }

    /// Runs a statement that has no parameters.
    pub(super) async fn define(&mut self, sql: impl SqlSafeStr) -> Result<()> {
        let Some(connection) = self.connection.as_deref_mut() else { return Ok(()) };
        query(sql).execute(connection).await.map(drop).map_err(|error| failure(self.database, &error))
    }

    pub(super) async fn execute(&mut self, sql: impl SqlSafeStr, arguments: &[&str]) -> Result<()> {
        self.run::<()>(sql, arguments).await.map(drop)
    }

    pub(super) async fn run<T>(&mut self, sql: impl SqlSafeStr, arguments: &[&str]) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, SqliteRow> + Send + Unpin,
    {
        let Some(connection) = self.connection.as_deref_mut() else { return Ok(Vec::new()) };
        let mut statement = query_as(sql).bind(self.catalog);
        for argument in arguments {
            statement = statement.bind(*argument);
        }
        statement.fetch_all(connection).await.map_err(|error| failure(self.database, &error))
    }
}

/// A LIKE pattern that every spelling of a name passes, and few other names.
///
/// SQLite lower-cases only ASCII. The Kelvin sign is a capital of `k`, and `İ` one of two characters.
fn pattern_for_any_case(name: &str) -> String {
    let folded = fold(name);
    let start = folded.split("i\u{307}").next().unwrap_or_default();
    let is_unsure = |c: char| matches!(c, 'k' | '%' | '\\' | '\0') || (!c.is_ascii() && c.is_lowercase());
    let pattern: String = start.chars().take(255).map(|c| if is_unsure(c) { '_' } else { c }).collect();
    if pattern.chars().count() < folded.chars().count() { pattern + "%" } else { pattern }
}

pub(super) fn entry_of((namespace, name, location, iceberg_type): EntryRow) -> Result<Entry> {
    let kind = if iceberg_type.as_deref() == Some("VIEW") { ObjectKind::View } else { ObjectKind::Table };
    Ok(Entry::new(TableIdent::new(NamespaceIdent::from_strs(namespace.split('.'))?, name), kind, location))
}
