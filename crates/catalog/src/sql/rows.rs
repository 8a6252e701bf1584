//! The layout's two tables, and every query on them. The SQL is valid in SQLite and in PostgreSQL.

use std::collections::BTreeSet;

use iceberg::{NamespaceIdent, TableIdent};
use sqlx::SqlSafeStr;

use super::database::{CommitFailure, Connection, Database, Row};
use super::layout::Layout;
use crate::catalog::{DEFAULT_NAMESPACE, Properties, is_like};
use crate::error::{Error, Result};
use crate::mentions::fold;
use crate::names::{EXISTS, checked_namespace, stored_form};
use crate::object::{Entry, ObjectKind};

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

/// The rows of one catalog, through one connection. In every statement, `$1` is the catalog's name.
///
/// Dropping it rolls back its transaction, if it has one.
pub(super) struct Rows<'a> {
    pub(super) database: &'a Database,
    /// `None` reads as a catalog without rows.
    connection: Option<Connection<'a>>,
    pub(super) is_writing: bool,
    pub(super) layout: Layout,
    /// Whether the index of words can be used, once that has been asked.
    pub(super) has_index: Option<bool>,
    /// A statement failed, but might not in another transaction.
    pub(super) was_surprised: bool,
}

impl<'a> Rows<'a> {
    pub(super) fn new(database: &'a Database, connection: Option<Connection<'a>>, is_writing: bool) -> Self {
        Self { database, connection, is_writing, layout: Layout::V1, has_index: None, was_surprised: false }
    }

    pub(super) fn is_postgres(&self) -> bool {
        self.database.is_postgres()
    }

    pub(super) async fn entry(&mut self, ident: &TableIdent) -> Result<Option<Entry>> {
        self.entry_by(
            select_entries!(self.layout, "catalog_name = $1 AND table_namespace = $2 AND table_name = $3"),
            ident,
        )
        .await
    }

    /// Like `entry`, and keeps other engines from changing it until the transaction ends.
    pub(super) async fn entry_to_change(&mut self, ident: &TableIdent) -> Result<Option<Entry>> {
        if !self.is_postgres() {
            return self.entry(ident).await;
        }
        let sql = select_entries!(
            self.layout,
            "catalog_name = $1 AND table_namespace = $2 AND table_name = $3 FOR UPDATE"
        );
        self.entry_by(sql, ident).await
    }

    async fn entry_by(&mut self, sql: &'static str, ident: &TableIdent) -> Result<Option<Entry>> {
        let Some(namespace) = stored_form(&ident.namespace) else { return Ok(None) };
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
        let pattern = pattern_for_any_case(&ident.name);
        let rows = if self.is_postgres() {
            // In Turkish, `I` is no capital of `i`. In SQL_ASCII, `_` stands for a byte.
            let sql = select_entries!(
                self.layout,
                r#"catalog_name = $1 AND lower(table_name COLLATE "C") LIKE $2"#
            );
            self.run(sql, &[&pattern.replace('_', "%")]).await?
        } else {
            let sql = select_entries!(self.layout, "catalog_name = $1 AND lower(table_name) LIKE $2");
            self.run(sql, &[&pattern]).await?
        };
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

    /// Makes or drops tables, columns and indexes.
    pub(super) async fn define(&mut self, sql: &str) -> Result<()> {
        let Some(connection) = &mut self.connection else { return Ok(()) };
        connection.define(sql).await.map_err(|error| self.failure(&error))
    }

    pub(super) async fn execute(&mut self, sql: impl SqlSafeStr, arguments: &[&str]) -> Result<()> {
        self.run::<()>(sql, arguments).await.map(drop)
    }

    pub(super) async fn run<T: Row>(&mut self, sql: impl SqlSafeStr, arguments: &[&str]) -> Result<Vec<T>> {
        let Some(connection) = &mut self.connection else { return Ok(Vec::new()) };
        let arguments = [&[self.database.catalog.as_str()], arguments].concat();
        connection.fetch(sql.into_sql_str(), &arguments).await.map_err(|error| self.failure(&error))
    }

    fn failure(&mut self, error: &sqlx::Error) -> Error {
        self.was_surprised = self.database.take_as_surprise(error);
        self.database.failure(error, self.is_writing)
    }

    pub(super) async fn commit(self) -> Result<(), CommitFailure> {
        let Some(connection) = self.connection else { return Ok(()) };
        connection.commit().await.map_err(|error| self.database.commit_failure(&error))
    }

    /// Rolls back, and gives up the connection. There are no rows afterwards.
    pub(super) async fn end(&mut self) {
        if let Some(connection) = self.connection.take() {
            // A connection that cannot roll back is closed, to the same effect.
            let _ = connection.roll_back().await;
        }
    }
}

/// A LIKE pattern that every spelling of a name passes, and few other names.
///
/// The database lower-cases only ASCII. The Kelvin sign is a capital of `k`, and `İ` one of two characters.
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
