//! `COPY INTO` and `COPY … TO`. The stories `load_*`, `evolving_*`, `text_files` and `copy_to` have the messages.

mod commits;
mod drift;
mod exports;
mod parquet;
mod record;

use serde_json::Value;

use crate::lake::Lake;

const MERGE_SCHEMA: &str = "COPY_OPTIONS ('mergeSchema' = 'true')";

impl Lake {
    /// The statement that loads the folder `in` into the table `t`.
    fn load_sql(&self, format: &str, rest: &str) -> String {
        format!("COPY INTO t FROM '{}/in' FILEFORMAT = {format} {rest}", self.path().display())
    }

    /// Writes `in/{id}.csv`, with one row.
    fn put_row(&self, id: u64) {
        self.put(&format!("in/{id}.csv"), format!("id\n{id}\n"));
    }

    /// Loads the CSV files, and gives how many rows that added.
    #[track_caller]
    fn load(&self) -> Value {
        self.value(&self.load_sql("CSV", ""))
    }

    #[track_caller]
    fn ids(&self) -> Value {
        self.value("SELECT sort_array(collect_list(id)) FROM t")
    }
}
