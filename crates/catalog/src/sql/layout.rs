//! Finding, making and upgrading the two tables of the JDBC catalog's layout.

use std::sync::atomic::Ordering;

use super::rows::Rows;
use super::{postgres, sqlite};
use crate::error::Result;

/// The versions of the layout. V0 has no `iceberg_type`, and so no views.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    V0,
    V1,
}

impl Layout {
    pub(super) const POINTERS: &str = "iceberg_tables";
    /// In the order in which PyIceberg makes them, so that a race with it cannot deadlock.
    pub(super) const TABLES: [&str; 2] = ["iceberg_namespace_properties", Self::POINTERS];
}

const DEFINITIONS: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
            catalog_name VARCHAR(255) NOT NULL,
            namespace VARCHAR(255) NOT NULL,
            property_key VARCHAR(255),
            property_value VARCHAR(1000),
            PRIMARY KEY (catalog_name, namespace, property_key))",
    "CREATE TABLE IF NOT EXISTS iceberg_tables (
            catalog_name VARCHAR(255) NOT NULL,
            table_namespace VARCHAR(255) NOT NULL,
            table_name VARCHAR(255) NOT NULL,
            metadata_location VARCHAR(1000),
            previous_metadata_location VARCHAR(1000),
            iceberg_type VARCHAR(5),
            PRIMARY KEY (catalog_name, table_namespace, table_name))",
];

impl Rows<'_> {
    /// Learns the layout, and gives those of its tables that exist. Call it before any write.
    pub(super) async fn find_tables(&mut self) -> Result<Vec<&'static str>> {
        if self.database.is_v1.load(Ordering::Relaxed) {
            return Ok(Layout::TABLES.to_vec());
        }
        let tables = self.ask_for_tables().await?;
        if tables == Layout::TABLES && self.layout == Layout::V1 {
            self.database.is_v1.store(true, Ordering::Relaxed);
        }
        Ok(tables)
    }

    async fn ask_for_tables(&mut self) -> Result<Vec<&'static str>> {
        let sql = if self.is_postgres() { postgres::FIND_TABLES } else { sqlite::FIND_TABLES };
        let found: Vec<(String, bool)> = self.run(sql, &[]).await?;
        let has_type = |table: &str| found.iter().find(|(name, _)| name == table).map(|(_, it)| *it);
        self.layout = if has_type(Layout::POINTERS) == Some(false) { Layout::V0 } else { Layout::V1 };
        Ok(Layout::TABLES.into_iter().filter(|table| has_type(table).is_some()).collect())
    }

    pub(super) async fn create_tables_but(&mut self, existing: &[&str]) -> Result<()> {
        for (table, definition) in Layout::TABLES.into_iter().zip(DEFINITIONS) {
            if !existing.contains(&table) {
                self.define(definition).await?;
            }
        }
        // Another engine may have been quicker, with the other version.
        self.ask_for_tables().await.map(drop)
    }

    /// Someone else's V0 tables are changed only when a view needs it.
    pub(super) async fn upgrade_layout(&mut self) -> Result<()> {
        if self.layout == Layout::V0 {
            self.define("ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)").await?;
            self.layout = Layout::V1;
        }
        Ok(())
    }
}
