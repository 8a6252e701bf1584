//! Runs the sqllogictest files in `tests/sql`, each in an empty warehouse.
//!
//! `STORY=defaults` picks files by name, and `UPDATE_STORIES=1` writes the present answers into them.
//!
//! In a statement, `$WAREHOUSE` is the warehouse's folder, and `$METADATA(t)` and `$LOCATION(t)` are the
//! metadata file and the folder of `t`. A statement's notices are its rows. What differs from run to run
//! is shown as `$WAREHOUSE`, `<uuid>` and `<time>`.
//!
//! `FILE name` writes the lines after it to that file in the warehouse's folder, and `SHOW FILE name` gives them.

use std::path::{Path, PathBuf};

use nunatak_dialect::{Error, display_value};
use sqllogictest::{
    DB, DBOutput, DefaultColumnType, Runner, default_column_validator, default_normalizer, default_validator,
};

use crate::lake::{Lake, wait};

struct Story(Lake);

impl Story {
    fn expanded(&self, sql: &str) -> String {
        let mut sql = sql.replace("$WAREHOUSE", self.0.path().to_str().unwrap());
        for variable in ["$METADATA(", "$LOCATION("] {
            while let Some((before, rest)) = sql.split_once(variable) {
                let (name, after) = rest.split_once(')').unwrap();
                let path = match variable {
                    "$METADATA(" => self.0.object(name).metadata_location().to_owned(),
                    _ => self.0.metadata(name)["location"].as_str().unwrap().to_owned(),
                };
                sql = format!("{before}{path}{after}");
            }
        }
        sql
    }

    fn masked(&self, text: &str) -> String {
        const UUID: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
        let is_uuid = |window: &[u8]| {
            window.iter().zip(UUID).all(|(c, form)| c == form || (*form == b'x' && c.is_ascii_hexdigit()))
        };
        let mut text = text.replace(self.0.path().to_str().unwrap(), "$WAREHOUSE");
        while let Some(start) = text.as_bytes().windows(UUID.len()).position(is_uuid) {
            text.replace_range(start..start + UUID.len(), "<uuid>");
        }
        text
    }

    async fn output(&self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let answer = self.0.session.sql(sql).await?;
        let (columns, zone) = (answer.columns().to_vec(), answer.zone().clone());
        let mut rows: Vec<_> =
            answer.notices().iter().map(|notice| vec![format!("Notice: {}", self.masked(notice))]).collect();
        if columns.is_empty() && rows.is_empty() {
            return Ok(DBOutput::StatementComplete(answer.rows_written().unwrap_or(0)));
        }
        for batch in answer.collect().await? {
            for row in 0..batch.num_rows() {
                let mut values = Vec::new();
                for (array, column) in batch.columns().iter().zip(&columns) {
                    values.push(match display_value(array, row, &column.ty, &zone)? {
                        None => "NULL".to_owned(),
                        Some(_) if column.name == "changed_at" => "<time>".to_owned(),
                        Some(text) if text.is_empty() => "(empty)".to_owned(),
                        Some(text) => self.masked(&text),
                    });
                }
                // A value of several lines, such as a statement, is shown on as many.
                match &values[..] {
                    [only] => rows.extend(only.lines().map(|line| vec![line.to_owned()])),
                    _ => rows.push(values),
                }
            }
        }
        Ok(DBOutput::Rows { types: vec![DefaultColumnType::Text; columns.len().max(1)], rows })
    }
}

impl DB for Story {
    type Error = std::io::Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> std::io::Result<DBOutput<DefaultColumnType>> {
        if let Some((name, lines)) =
            sql.strip_prefix("FILE ").map(|rest| rest.split_once('\n').unwrap_or((rest, "")))
        {
            self.0.put(name, lines);
            return Ok(DBOutput::StatementComplete(0));
        }
        if let Some(name) = sql.strip_prefix("SHOW FILE ") {
            let text = std::fs::read_to_string(self.0.path().join(name))?;
            let rows = text.lines().map(|line| vec![line.to_owned()]).collect();
            return Ok(DBOutput::Rows { types: vec![DefaultColumnType::Text], rows });
        }
        let sql = self.expanded(sql);
        wait(self.output(&sql)).map_err(|error| std::io::Error::other(self.masked(&error.to_string())))
    }
}

fn failure(file: &Path) -> Option<String> {
    let mut runner = Runner::new(|| async { Ok(Story(Lake::new())) });
    if std::env::var_os("UPDATE_STORIES").is_none() {
        return runner.run_file(file).err().map(|error| error.display(false).to_string());
    }
    let update =
        runner.update_test_file(file, " ", default_validator, default_normalizer, default_column_validator);
    futures::executor::block_on(update).err().map(|error| error.to_string())
}

#[test]
fn stories() {
    let wanted = std::env::var("STORY").unwrap_or_default();
    let folder = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sql")).unwrap();
    let is_wanted = |file: &PathBuf| file.file_name().unwrap().to_string_lossy().contains(&wanted);
    let files: Vec<_> = folder.map(|entry| entry.unwrap().path()).filter(is_wanted).collect();
    assert!(!files.is_empty(), "no story matches");
    let failures: Vec<_> = files.iter().filter_map(|file| failure(file)).collect();
    assert!(failures.is_empty(), "{}\n\n{} stories differ", failures.join("\n\n"), failures.len());
}
