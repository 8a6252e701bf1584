//! The index of the words in views' SQL, and every query on it.
//!
//! It describes metadata files, which never change, and takes names from `iceberg_tables`. So whatever
//! another engine does, a row is never wrong: it is missing, or it is unused.

use std::collections::HashSet;

use sqlx::AssertSqlSafe;
use uuid::Uuid;

use super::rows::{Layout, Rows, entry_of};
use super::sqlite::{CLUSTERED, COUNT_INDEX_PARTS};
use crate::error::Result;
use crate::mentions::Words;
use crate::object::Entry;

const WORDS_PER_INSERT: usize = 200;

/// Another layout gets other names, so that releases which differ can share a catalog.
fn parts() -> [String; 4] {
    [
        format!(
            "CREATE TABLE nunatak_view_files_v1 (
                catalog_name VARCHAR(255) NOT NULL,
                metadata_location VARCHAR(1000) NOT NULL,
                file_id BIGINT NOT NULL UNIQUE,
                PRIMARY KEY (catalog_name, metadata_location)) {CLUSTERED}"
        ),
        format!(
            "CREATE TABLE nunatak_view_words_v1 (
                word VARCHAR(255) NOT NULL,
                file_id BIGINT NOT NULL,
                PRIMARY KEY (word, file_id)) {CLUSTERED}"
        ),
        "CREATE INDEX nunatak_view_words_by_file_v1 ON nunatak_view_words_v1 (file_id)".to_owned(),
        "CREATE INDEX IF NOT EXISTS nunatak_view_pointers_v1
            ON iceberg_tables (catalog_name, metadata_location, table_namespace, table_name, iceberg_type)
            WHERE iceberg_type = 'VIEW'"
            .to_owned(),
    ]
}

/// The files of views that are not indexed, or the reverse. `ORDER BY` makes it one merge of two indexes.
macro_rules! compare {
    (pointers) => {
        "SELECT metadata_location FROM iceberg_tables WHERE catalog_name = $1 AND iceberg_type = 'VIEW'"
    };
    (files) => {
        "SELECT metadata_location FROM nunatak_view_files_v1 WHERE catalog_name = $1"
    };
    ($left:ident except $right:ident) => {
        concat!(compare!($left), " EXCEPT ", compare!($right), " ORDER BY 1")
    };
}

type ViewRow = (String, String, Option<String>);

impl Rows<'_> {
    async fn has_index(&mut self) -> Result<bool> {
        if self.has_index.is_none() {
            let counts: Vec<(i64,)> = self.run(COUNT_INDEX_PARTS, &[]).await?;
            self.has_index = Some(counts == [(parts().len() as i64,)]);
        }
        Ok(self.has_index == Some(true))
    }

    /// Makes the index afresh if any part of it is missing.
    async fn ensure_index(&mut self) -> Result<()> {
        if !self.has_index().await? {
            self.define("DROP TABLE IF EXISTS nunatak_view_files_v1").await?;
            self.define("DROP TABLE IF EXISTS nunatak_view_words_v1").await?;
            for part in parts() {
                self.define(AssertSqlSafe(part)).await?;
            }
            self.has_index = Some(true);
        }
        Ok(())
    }

    pub(super) async fn views(&mut self) -> Result<Vec<Entry>> {
        const SQL: &str = "SELECT table_namespace, table_name, metadata_location FROM iceberg_tables
            WHERE catalog_name = $1 AND iceberg_type = 'VIEW'";
        if self.layout == Layout::V0 {
            return Ok(Vec::new());
        }
        self.run(SQL, &[]).await?.into_iter().map(view_of).collect()
    }

    /// The views that the index does not know. This is the one query whose cost grows with the catalog.
    pub(super) async fn unindexed_views(&mut self) -> Result<Vec<Entry>> {
        const AT: &str = "SELECT table_namespace, table_name, metadata_location FROM iceberg_tables
            WHERE catalog_name = $1 AND iceberg_type = 'VIEW' AND metadata_location = $2";
        /// With more than this, one pass over all the views is cheaper than a query for each.
        const FEW: usize = 64;
        if !self.has_index().await? {
            return self.views().await;
        }
        let files: Vec<(Option<String>,)> = self.run(compare!(pointers except files), &[]).await?;
        let files: HashSet<_> = files.into_iter().map(|(file,)| file).collect();
        if files.len() > FEW || files.contains(&None) {
            let mut views = self.views().await?;
            views.retain(|view| files.contains(&view.metadata_location));
            return Ok(views);
        }
        let mut rows = Vec::new();
        for file in files.into_iter().flatten() {
            rows.extend(self.run(AT, &[&file]).await?);
        }
        rows.into_iter().map(view_of).collect()
    }

    /// The indexed files that no view points at.
    pub(super) async fn unused_files(&mut self) -> Result<Vec<String>> {
        if !self.has_index().await? {
            return Ok(Vec::new());
        }
        let files: Vec<(String,)> = self.run(compare!(files except pointers), &[]).await?;
        Ok(files.into_iter().map(|(file,)| file).collect())
    }

    /// The indexed views that have all the words, of which there must be one.
    pub(super) async fn indexed_views_with(&mut self, words: &Words) -> Result<Vec<Entry>> {
        // CROSS JOIN fixes the order in SQLite.
        const SQL: &str = "SELECT t.table_namespace, t.table_name, t.metadata_location
            FROM nunatak_view_words_v1 w CROSS JOIN nunatak_view_files_v1 f CROSS JOIN iceberg_tables t
            WHERE w.word = $2 AND f.file_id = w.file_id AND f.catalog_name = $1
            AND t.catalog_name = $1 AND t.iceberg_type = 'VIEW' AND t.metadata_location = f.metadata_location";
        if !self.has_index().await? {
            return Ok(Vec::new());
        }
        // The longest word is likely to be the rarest.
        let mut words: Vec<_> = words.iter().map(String::as_str).collect();
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        let mut sql = SQL.to_owned();
        if words.len() > 1 {
            let others: Vec<_> = (3..words.len() + 2).map(|n| format!("${n}")).collect();
            sql += &format!(
                " AND {} = (SELECT count(*) FROM nunatak_view_words_v1 WHERE file_id = w.file_id AND word IN ({}))",
                others.len(),
                others.join(", ")
            );
        }
        self.run(AssertSqlSafe(sql), &words).await?.into_iter().map(view_of).collect()
    }

    pub(super) async fn index_file(&mut self, file: &str, words: &Words) -> Result<()> {
        const SQL: &str = "INSERT INTO nunatak_view_files_v1 (catalog_name, metadata_location, file_id)
            VALUES ($1, $2, CAST($3 AS BIGINT)) ON CONFLICT DO NOTHING RETURNING file_id";
        self.ensure_index().await?;
        // Random, since databases have no common way to count.
        let id = (Uuid::new_v4().as_u64_pair().1 as i64).to_string();
        if self.run::<(i64,)>(SQL, &[file, &id]).await?.is_empty() {
            return Ok(());
        }
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        for words in words.chunks(WORDS_PER_INSERT) {
            let values: Vec<_> =
                (3..words.len() + 3).map(|n| format!("(${n}, CAST($2 AS BIGINT))")).collect();
            let sql =
                format!("INSERT INTO nunatak_view_words_v1 (word, file_id) VALUES {}", values.join(", "));
            self.execute(AssertSqlSafe(sql), &[&[id.as_str()], words].concat()).await?;
        }
        Ok(())
    }

    /// Removes a file's rows, unless a view still points at it.
    pub(super) async fn forget_file(&mut self, file: &str) -> Result<()> {
        const FILE: &str =
            "DELETE FROM nunatak_view_files_v1 WHERE catalog_name = $1 AND metadata_location = $2
            AND NOT EXISTS (SELECT 1 FROM iceberg_tables
                WHERE catalog_name = $1 AND iceberg_type = 'VIEW' AND metadata_location = $2)
            RETURNING file_id";
        const WORDS: &str = "DELETE FROM nunatak_view_words_v1 WHERE file_id = CAST($2 AS BIGINT)";
        if self.has_index().await? {
            for (id,) in self.run::<(i64,)>(FILE, &[file]).await? {
                self.execute(WORDS, &[&id.to_string()]).await?;
            }
        }
        Ok(())
    }
}

fn view_of((namespace, name, file): ViewRow) -> Result<Entry> {
    entry_of((namespace, name, file, Some("VIEW".to_owned())))
}
