//! A session on a warehouse of its own, with blocking calls.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nunatak_catalog::{Catalog, Object, SqlCatalog, SqlCatalogOptions, TableIdent};
use nunatak_dialect::{Error, Result};
use nunatak_engine::Session;
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::recorded::answer_json;

pub fn wait<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(future)
}

/// The columns and rows, as `nunatak sql --format json` prints them.
pub fn answer(session: &Session, sql: &str) -> Result<Value> {
    wait(async {
        let rows = session.sql(sql).await?;
        let (columns, zone) = (rows.columns().to_vec(), rows.zone().clone());
        answer_json(&columns, &rows.collect().await?, &zone)
    })
}

/// The start of a statement, for a message.
pub fn brief(sql: &str) -> String {
    sql.chars().take(300).collect()
}

pub fn ident(name: &str) -> TableIdent {
    let (namespace, name) = name.split_once('.').unwrap_or(("default", name));
    TableIdent::from_strs([namespace, name]).unwrap()
}

pub struct Lake {
    pub session: Session,
    folder: TempDir,
}

impl Lake {
    pub fn new() -> Self {
        // Each commit syncs its files, which costs nothing in memory.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        Self { session: wait(Session::open(folder.path())).unwrap(), folder }
    }

    #[track_caller]
    pub fn with(statements: &[&str]) -> Self {
        let lake = Self::new();
        lake.run_all(statements);
        lake
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file in the warehouse's folder, and gives its path.
    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    pub fn answer(&self, sql: &str) -> Result<Value> {
        answer(&self.session, sql)
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Value {
        match self.answer(sql) {
            Ok(mut answer) => answer["rows"].take(),
            Err(error) => panic!("{}\n{error}", brief(sql)),
        }
    }

    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.rows(sql);
    }

    #[track_caller]
    pub fn run_all(&self, statements: &[&str]) {
        for sql in statements {
            self.run(sql);
        }
    }

    /// The first value of the first row.
    #[track_caller]
    pub fn value(&self, sql: &str) -> Value {
        self.rows(sql)[0][0].take()
    }

    /// The result's columns, as in `id int, name string`.
    #[track_caller]
    pub fn columns(&self, sql: &str) -> String {
        let rows = wait(self.session.sql(sql)).unwrap();
        let columns = rows.columns().iter().map(|column| format!("{} {}", column.name, column.ty));
        columns.collect::<Vec<_>>().join(", ")
    }

    /// Runs a statement that must fail under this condition.
    #[track_caller]
    pub fn refuses(&self, sql: &str, condition: &str) -> Error {
        match self.answer(sql) {
            Ok(answer) => panic!("{}\nwant {condition}, got {}", brief(sql), brief(&answer.to_string())),
            Err(error) => {
                assert_eq!(error.class().condition(), condition, "{}\n{error}", brief(sql));
                error
            }
        }
    }

    /// The catalog, as another engine would open it.
    pub fn catalog(&self) -> SqlCatalog {
        wait(SqlCatalog::open(SqlCatalogOptions::new(self.path().to_str().unwrap()))).unwrap()
    }

    pub fn object(&self, name: &str) -> Object {
        wait(self.catalog().load(&ident(name))).unwrap().unwrap()
    }

    /// The metadata file of a table or a view.
    pub fn metadata(&self, name: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.object(name).metadata_location()).unwrap()).unwrap()
    }

    /// Every file but the catalog's database, with its content.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut pending) = (BTreeMap::new(), vec![self.path().to_owned()]);
        while let Some(path) = pending.pop() {
            if let Ok(entries) = std::fs::read_dir(&path) {
                pending.extend(entries.map(|entry| entry.unwrap().path()));
            } else if !path.file_name().unwrap().to_string_lossy().starts_with("catalog.db") {
                // A statement that is cleaning up may remove a file at any time.
                files.extend(std::fs::read(&path).ok().map(|content| (path, content)));
            }
        }
        files
    }

    pub fn file_names(&self) -> Vec<PathBuf> {
        self.files().into_keys().collect()
    }
}
