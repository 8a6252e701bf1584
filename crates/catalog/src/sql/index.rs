//! The index of the words in views' SQL, and every query on it.
//!
//! It describes metadata files, which never change, and takes names from `iceberg_tables`. So whatever
//! another engine does, a row is never wrong: it is missing, or it is unused.

use std::sync::atomic::Ordering;

use sqlx::AssertSqlSafe;
use uuid::Uuid;

use super::layout::Layout;
use super::rows::{Rows, entry_of};
use super::{postgres, sqlite};
use crate::error::Result;
use crate::mentions::Words;
use crate::object::Entry;

const WORDS_PER_INSERT: usize = 200;

/// Another layout gets other names, so that releases which differ can share a catalog.
fn definition(is_postgres: bool) -> String {
    let clustered = if is_postgres { "" } else { "WITHOUT ROWID" };
    let tables = format!(
        "DROP TABLE IF EXISTS nunatak_view_files_v1;
        DROP TABLE IF EXISTS nunatak_view_words_v1;
        CREATE TABLE nunatak_view_files_v1 (
                catalog_name VARCHAR(255) NOT NULL,
                metadata_location VARCHAR(1000) NOT NULL,
                file_id BIGINT NOT NULL UNIQUE,
                PRIMARY KEY (catalog_name, metadata_location)) {clustered};
        CREATE TABLE nunatak_view_words_v1 (
                word VARCHAR(255) NOT NULL,
                file_id BIGINT NOT NULL,
                PRIMARY KEY (word, file_id)) {clustered};
        CREATE INDEX nunatak_view_words_by_file_v1 ON nunatak_view_words_v1 (file_id)"
    );
    // PostgreSQL limits the size of an index's entry.
    let covered = if is_postgres { "" } else { ", table_namespace, table_name, iceberg_type" };
    let pointers = format!(
        "CREATE INDEX IF NOT EXISTS nunatak_view_pointers_v1
            ON iceberg_tables (catalog_name, metadata_location{covered})
            WHERE iceberg_type = 'VIEW'"
    );
    if is_postgres {
        // Another engine's role may own `iceberg_tables`, and searches are right without any of this.
        postgres::if_allowed(&format!("{tables}; {}", postgres::if_allowed(&pointers)))
    } else {
        format!("{tables}; {pointers}")
    }
}

/// The files of views that are not indexed, or the reverse. `ORDER BY` makes it one merge of two indexes.
///
/// This is the one query of a search whose cost grows with the catalog.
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
/// All null for an indexed file that no view of this catalog points at.
type Hit = (Option<String>, Option<String>, Option<String>);

impl Rows<'_> {
    async fn has_index(&mut self) -> Result<bool> {
        if self.has_index.is_none() {
            let sql = if self.is_postgres() { postgres::HAS_INDEX } else { sqlite::HAS_INDEX };
            let purpose = if self.is_writing { "INSERT" } else { "SELECT" };
            let has_index = self.run::<(bool,)>(sql, &[purpose]).await? == [(true,)];
            self.database.had_index.store(has_index, Ordering::Relaxed);
            self.has_index = Some(has_index);
        }
        Ok(self.has_index == Some(true))
    }

    /// Makes the index afresh if any part of it is missing, and says whether this role can write it.
    async fn ensure_index(&mut self) -> Result<bool> {
        if !self.has_index().await? {
            self.define(&definition(self.is_postgres())).await?;
            self.has_index = None;
        }
        self.has_index().await
    }

    /// The views that have all the words, if the database can tell in one statement. Most guarded commits need
    /// no more than this.
    pub(super) async fn views_at_once(&mut self, words: &Words) -> Result<Option<Vec<Entry>>> {
        const ANY_VIEW: &str = concat!(compare!(pointers), " LIMIT 1");
        /// A row without a file, if the index lacks a view.
        const ANY_GAP: &str = concat!(
            " UNION ALL SELECT '', '', NULL FROM (",
            compare!(pointers except files),
            " LIMIT 1) AS gaps"
        );
        /// PostgreSQL compares sets slowly, so it does that only if the sums of their 64-bit hashes differ.
        const IF_SUMS_DIFFER: &str = concat!(
            " WHERE (SELECT sum(coalesce(hashtextextended(metadata_location, 0), 1)) FROM (",
            compare!(pointers),
            ") AS p) IS DISTINCT FROM (SELECT sum(hashtextextended(metadata_location, 0)) FROM (",
            compare!(files),
            ") AS f)"
        );
        if self.layout == Layout::V0 {
            return Ok(Some(Vec::new()));
        }
        if !self.database.had_index.load(Ordering::Relaxed) {
            if self.run::<()>(ANY_VIEW, &[]).await?.is_empty() {
                return Ok(Some(Vec::new()));
            }
            if !self.has_index().await? {
                return Ok(None);
            }
        }
        let (sql, words) = search_for(words);
        let sql = sql + ANY_GAP + if self.is_postgres() { IF_SUMS_DIFFER } else { "" };
        let rows = in_use(self.run(AssertSqlSafe(sql), &words).await?);
        let is_complete = rows.iter().all(|(_, _, file)| file.is_some());
        is_complete.then(|| rows.into_iter().map(view_of).collect()).transpose()
    }

    pub(super) async fn views(&mut self) -> Result<Vec<Entry>> {
        const SQL: &str = "SELECT table_namespace, table_name, metadata_location FROM iceberg_tables
            WHERE catalog_name = $1 AND iceberg_type = 'VIEW'";
        if self.layout == Layout::V0 {
            return Ok(Vec::new());
        }
        self.run(SQL, &[]).await?.into_iter().map(view_of).collect()
    }

    /// The views that the index does not know.
    pub(super) async fn unindexed_views(&mut self) -> Result<Vec<Entry>> {
        const SQL: &str = "SELECT table_namespace, table_name, metadata_location FROM iceberg_tables t
            WHERE catalog_name = $1 AND iceberg_type = 'VIEW' AND NOT EXISTS (SELECT 1 FROM nunatak_view_files_v1 f
                WHERE f.catalog_name = $1 AND f.metadata_location = t.metadata_location)";
        if !self.has_index().await? {
            return self.views().await;
        }
        // Much the cheaper way to learn that there are none.
        if self.run::<()>(concat!(compare!(pointers except files), " LIMIT 1"), &[]).await?.is_empty() {
            return Ok(Vec::new());
        }
        self.run(SQL, &[]).await?.into_iter().map(view_of).collect()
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
        if !self.has_index().await? {
            return Ok(Vec::new());
        }
        let (sql, words) = search_for(words);
        in_use(self.run(AssertSqlSafe(sql), &words).await?).into_iter().map(view_of).collect()
    }

    pub(super) async fn index_file(&mut self, file: &str, words: &Words) -> Result<()> {
        const SQL: &str = "INSERT INTO nunatak_view_files_v1 (catalog_name, metadata_location, file_id)
            VALUES ($1, $2, CAST($3 AS BIGINT)) ON CONFLICT DO NOTHING RETURNING file_id";
        if !self.ensure_index().await? {
            return Ok(());
        }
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

/// The query for the indexed views that have all the words, and its arguments.
fn search_for(words: &Words) -> (String, Vec<&str>) {
    // Outer joins make both databases start from the word, however stale their statistics are.
    const SQL: &str = "SELECT t.table_namespace, t.table_name, t.metadata_location
        FROM nunatak_view_words_v1 w LEFT JOIN nunatak_view_files_v1 f ON f.file_id = w.file_id
        LEFT JOIN iceberg_tables t
            ON t.catalog_name = $1 AND t.iceberg_type = 'VIEW' AND t.metadata_location = f.metadata_location
        WHERE w.word = $2";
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
    (sql, words)
}

fn in_use(hits: Vec<Hit>) -> Vec<ViewRow> {
    hits.into_iter().filter_map(|(namespace, name, file)| Some((namespace?, name?, file))).collect()
}

fn view_of((namespace, name, file): ViewRow) -> Result<Entry> {
    entry_of((namespace, name, file, Some("VIEW".to_owned())))
}
