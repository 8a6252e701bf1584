//! Processes that work on one warehouse at once.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Folder, Running};

/// A process that has opened the catalog and waits for statements.
struct Racer(Running);

impl Racer {
    fn start(folder: &Folder) -> Self {
        let mut racer = Self(folder.start(&["sql", "--format", "json", "--keep-going"]));
        racer.rows("SHOW CURRENT NAMESPACE");
        racer
    }

    /// Starts a statement, and doesn't wait for it.
    fn send(&mut self, sql: &str) {
        self.0.send(format!("{sql};\n"));
    }

    fn answer(&mut self) -> Value {
        serde_json::from_str(&self.0.line()).unwrap()
    }

    #[track_caller]
    fn success(&mut self) -> Value {
        let answer = self.answer();
        assert_eq!(answer.get("error"), None);
        answer
    }

    #[track_caller]
    fn rows(&mut self, sql: &str) -> Value {
        self.send(sql);
        self.success()["rows"].take()
    }

    /// The metadata file of a table or a view.
    fn metadata(&mut self, name: &str) -> Value {
        let facts = self.rows(&format!("DESCRIBE EXTENDED {name}"));
        let file = facts.as_array().unwrap().iter().find(|fact| fact[0] == "Metadata File").unwrap();
        serde_json::from_slice(&std::fs::read(file[1].as_str().unwrap()).unwrap()).unwrap()
    }
}

fn racers(folder: &Folder, count: usize) -> Vec<Racer> {
    (0..count).map(|_| Racer::start(folder)).collect()
}

#[test]
fn eight_processes_add_columns_while_inserting() {
    const PROCESSES: usize = 8;
    const COLUMNS: usize = 10;
    let folder = Folder::new();
    let mut observer = Racer::start(&folder);
    observer.rows("CREATE TABLE t (id INT)");
    let mut racers = racers(&folder, PROCESSES);
    for id in 0..PROCESSES * COLUMNS {
        let racer = &mut racers[id % PROCESSES];
        racer.send(&format!("ALTER TABLE t ADD COLUMN c{id} INT"));
        racer.send(&format!("INSERT INTO t (id, c{id}) VALUES ({id}, {id})"));
    }
    for racer in &mut racers {
        for _ in 0..2 * COLUMNS {
            racer.success();
        }
    }

    // Each row has its own column's value, and no other.
    let ids = || 0..PROCESSES * COLUMNS;
    let columns = ids().map(|id| format!("c{id}")).collect::<Vec<_>>().join(", ");
    let row = |row| ids().map(|column| json!((row == column).then_some(row))).collect::<Value>();
    assert_eq!(
        observer.rows(&format!("SELECT {columns} FROM t ORDER BY id")),
        ids().map(row).collect::<Value>()
    );

    // In all the schemas that there have been, an id has one name.
    let metadata = observer.metadata("t");
    let fields = metadata["schemas"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|schema| schema["fields"].as_array().unwrap());
    let named: BTreeSet<_> = fields.map(|field| (field["id"].as_u64(), field["name"].as_str())).collect();
    let field_ids: BTreeSet<_> = named.iter().map(|(id, _)| id).collect();
    assert_eq!((named.len(), field_ids.len()), (ids().len() + 1, ids().len() + 1));
}

#[test]
fn readers_of_a_drifted_view_all_answer_and_add_one_version() {
    let folder = Folder::new();
    let mut owner = Racer::start(&folder);
    owner.rows("CREATE TABLE t AS SELECT 0 AS c0");
    owner.rows("CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM t");
    let mut readers = racers(&folder, 6);
    for round in 1..=5 {
        owner.rows(&format!("ALTER TABLE t ADD COLUMN c{round} INT DEFAULT {round}"));
        readers.iter_mut().for_each(|reader| reader.send("SELECT * FROM v"));
        for reader in &mut readers {
            assert_eq!(reader.success()["rows"], json!([(0..=round).collect::<Vec<_>>()]));
        }
        assert_eq!(owner.metadata("v")["current-version-id"], round + 1);
    }
}

#[test]
fn adopting_never_overwrites_a_concurrent_replacement() {
    let folder = Folder::new();
    let define = |round| {
        format!("CREATE OR REPLACE VIEW v WITH SCHEMA EVOLUTION AS SELECT {round} AS round, * FROM t")
    };
    let mut owner = Racer::start(&folder);
    owner.rows("CREATE TABLE t AS SELECT 0 AS c0");
    owner.rows(&define(0));
    let mut readers = racers(&folder, 6);
    for round in 1..=12 {
        owner.rows(&format!("ALTER TABLE t ADD COLUMN c{round} INT DEFAULT {round}"));
        let (earlier, later) = readers.split_at_mut(round % 6);
        earlier.iter_mut().for_each(|reader| reader.send("SELECT * FROM v"));
        owner.send(&define(round));
        later.iter_mut().for_each(|reader| reader.send("SELECT * FROM v"));

        owner.success();
        let answer_of = |definition| json!([Vec::from_iter(std::iter::once(definition).chain(0..=round))]);
        for reader in &mut readers {
            let rows = reader.success()["rows"].take();
            assert!(rows == answer_of(round - 1) || rows == answer_of(round), "{rows}");
        }
        assert_eq!(owner.rows("SELECT * FROM v"), answer_of(round));
    }
}

#[test]
fn of_set_not_null_and_an_insert_of_null_exactly_one_succeeds() {
    let folder = Folder::new();
    let [mut alterer, mut inserter] = [Racer::start(&folder), Racer::start(&folder)];
    for round in 0..16 {
        // Without statistics the check scans, and the sizes shift which statement is the quicker.
        let (metrics, rows) = (["full", "none"][round % 2], 1 << round);
        alterer.rows(&format!(
            "CREATE TABLE t{round} TBLPROPERTIES ('write.metadata.metrics.default' = '{metrics}') \
             AS SELECT id FROM range({rows})"
        ));
        inserter.send(&format!("INSERT INTO t{round} VALUES (NULL)"));
        alterer.send(&format!("ALTER TABLE t{round} ALTER COLUMN id SET NOT NULL"));
        let outcomes = [alterer.answer(), inserter.answer()].map(|answer| answer["error"]["class"].clone());

        let refused = "NOT_NULL_ASSERT_VIOLATION";
        let altered = outcomes[0].is_null();
        assert_eq!(json!(outcomes), if altered { json!([null, refused]) } else { json!([refused, null]) });
        // The rows are counted, since a reader may take a required column's word that it has no null.
        let count = alterer.rows(&format!("SELECT count(*) FROM t{round}"));
        assert_eq!(count, json!([[rows + u64::from(!altered)]]));
        let nullable =
            format!("SELECT is_nullable FROM information_schema.columns WHERE table_name = 't{round}'");
        assert_eq!(alterer.rows(&nullable), json!([[if altered { "NO" } else { "YES" }]]));
    }
}
