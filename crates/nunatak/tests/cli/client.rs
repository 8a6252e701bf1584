//! Talks to a running binary, one statement at a time.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Folder, Running};

pub struct Client(pub Running);

impl Client {
    pub fn start(folder: &Folder, options: &[&str]) -> Self {
        Self(folder.start(&[options, &["sql", "--format", "json", "--keep-going"]].concat()))
    }

    pub fn send(&mut self, sql: &str) {
        self.0.send(format!("{sql};\n"));
    }

    #[track_caller]
    fn outcome(&mut self, sql: &str) -> Value {
        self.send(sql);
        let line = self.0.line();
        assert!(line.ends_with('\n'), "the process ended during {sql}");
        serde_json::from_str(&line).unwrap()
    }

    /// The columns and rows of a statement that must succeed.
    #[track_caller]
    pub fn answer(&mut self, sql: &str) -> Value {
        let answer = self.outcome(sql);
        assert!(answer.get("error").is_none(), "{sql}\n{}", answer["error"]);
        answer
    }

    #[track_caller]
    pub fn rows(&mut self, sql: &str) -> Value {
        self.answer(sql)["rows"].take()
    }

    /// The first value of each row.
    #[track_caller]
    pub fn values(&mut self, sql: &str) -> Vec<Value> {
        self.rows(sql).as_array().unwrap().iter().map(|row| row[0].clone()).collect()
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) {
        self.answer(sql);
    }

    /// The error of a statement that must fail with this class.
    #[track_caller]
    pub fn refuses(&mut self, sql: &str, class: &str) -> Value {
        let mut outcome = self.outcome(sql);
        assert_eq!(outcome["error"]["class"], class, "{sql}\n{outcome}");
        outcome["error"].take()
    }
}

/// The table properties for a format version and a way of changing rows.
pub fn row_mode(format: u8, mode: &str) -> String {
    let modes = ["delete", "update", "merge"].map(|command| format!("'write.{command}.mode' = '{mode}'"));
    format!("TBLPROPERTIES ('format-version' = '{format}', {})", modes.join(", "))
}

/// An arbitrary number below `limit`, which is the same for the same seed.
pub fn draw(seed: impl Hash, limit: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    hasher.finish() % limit
}

pub fn files_under(path: &Path) -> BTreeSet<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => path.exists().then(|| path.to_owned()).into_iter().collect(),
    }
}
