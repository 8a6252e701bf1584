//! A process is killed during a statement: all that it acknowledged is there, and nothing is half there.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::client::{Client, draw, row_mode};
use crate::support::Folder;

const ROUNDS: usize = 3 * STEPS.len();

#[derive(Clone, Copy)]
enum Step {
    Insert,
    ChangeColumns,
    Adopt,
    Update,
    Delete,
    Merge,
    Compact,
    Expire,
}

const STEPS: [Step; 8] = {
    use Step::*;
    [Insert, ChangeColumns, Adopt, Update, Delete, Merge, Compact, Expire]
};

/// What the table `t` and the view `v` should hold.
#[derive(Clone, Default)]
struct Model {
    /// `n` by `id`.
    rows: BTreeMap<u64, u64>,
    /// Each stands for two columns, whose default it is.
    added: Vec<u64>,
    /// Those of them that the view has stored.
    adopted: Vec<u64>,
}

fn columns(added: &[u64]) -> Vec<String> {
    let added = added.iter().flat_map(|number| [format!("a{number}"), format!("b{number}")]);
    ["id", "n"].map(String::from).into_iter().chain(added).collect()
}

impl Model {
    /// Takes a step, and gives its statement. Each changes several files or columns. `number` only grows.
    fn take(&mut self, step: Step, number: u64) -> String {
        let first = number * 10;
        match step {
            Step::Insert => {
                self.rows.extend((first..first + 6).map(|id| (id, 0)));
                format!("INSERT INTO t (id, n) SELECT id, 0 FROM range({first}, {first} + 6)")
            }
            Step::ChangeColumns if self.added.len() > 1 => {
                format!("ALTER TABLE t DROP COLUMNS (a{0}, b{0})", self.added.remove(0))
            }
            Step::ChangeColumns => {
                self.added.push(number);
                format!(
                    "ALTER TABLE t ADD COLUMNS (a{number} INT DEFAULT {number}, b{number} INT DEFAULT {number})"
                )
            }
            Step::Adopt => {
                self.adopted = self.added.clone();
                "SELECT * FROM v LIMIT 0".into()
            }
            Step::Update => {
                self.rows.iter_mut().filter(|(id, _)| *id % 2 == 0).for_each(|(_, n)| *n += number);
                format!("UPDATE t SET n = n + {number} WHERE id % 2 = 0")
            }
            Step::Delete => {
                self.rows.retain(|id, _| id % 7 != number % 7);
                format!("DELETE FROM t WHERE id % 7 = {number} % 7")
            }
            Step::Merge => {
                let ids: Vec<_> = self.rows.keys().copied().take(3).chain([first, first + 1]).collect();
                self.rows.extend(ids.iter().map(|id| (*id, number)));
                format!(
                    "MERGE INTO t USING (SELECT explode(array({})) AS id) s ON t.id = s.id
                     WHEN MATCHED THEN UPDATE SET n = {number}
                     WHEN NOT MATCHED THEN INSERT (id, n) VALUES (id, {number})",
                    ids.iter().map(u64::to_string).collect::<Vec<_>>().join(", ")
                )
            }
            Step::Compact => {
                "CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))".into()
            }
            Step::Expire => "CALL system.expire_snapshots('t', older_than => '2999-01-01')".into(),
        }
    }

    fn expected(&self) -> Value {
        let row = |(id, n): (&u64, &u64)| -> Vec<u64> {
            [*id, *n].into_iter().chain(self.added.iter().flat_map(|default| [*default; 2])).collect()
        };
        let rows: Vec<_> = self.rows.iter().map(row).collect();
        json!({"table": columns(&self.added), "rows": rows, "view": columns(&self.adopted)})
    }
}

fn observed(client: &mut Client) -> Value {
    let answer = client.answer("SELECT * FROM t ORDER BY id");
    let names: Vec<_> = answer["columns"].as_array().unwrap().iter().map(|column| &column["name"]).collect();
    // Reading the view itself would make it adopt.
    let stored = client.values(
        "SELECT column_name FROM information_schema.columns WHERE table_name = 'v' ORDER BY ordinal_position",
    );
    json!({"table": names, "rows": answer["rows"], "view": stored})
}

fn survives_kills(mode: &str) {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &[]);
    client.run(&format!(
        "CREATE TABLE t (id BIGINT, n BIGINT) PARTITIONED BY (bucket(2, id)) {}",
        row_mode(3, mode)
    ));
    client.run("CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM t");
    let (mut model, mut numbers) = (Model::default(), 1..);
    // How long a step takes only spreads the kills over it. Any moment must do.
    let mut lengths = [Duration::ZERO; STEPS.len()];
    let mut next = 0;
    for round in 0..ROUNDS {
        let victim = round % STEPS.len();
        let acknowledged = if round == 0 { STEPS.len() } else { 1 };
        for position in (next..next + acknowledged).map(|position| position % STEPS.len()) {
            let start = Instant::now();
            client.run(&model.take(STEPS[position], numbers.next().unwrap()));
            lengths[position] = start.elapsed();
        }
        next = victim;

        let mut changed = model.clone();
        let sql = changed.take(STEPS[victim], numbers.next().unwrap());
        client.send(&sql);
        // Commits come late in a statement.
        let percent = 30 + draw((mode, round), 80);
        std::thread::sleep(lengths[victim] * u32::try_from(percent).unwrap() / 100);
        client.0.child.kill().unwrap();
        let last_words = client.0.wait().stdout;
        assert!(!last_words.contains("\"error\""), "{sql}\n{last_words}");

        client = Client::start(&folder, &[]);
        let found = observed(&mut client);
        if last_words.ends_with('\n') || found != model.expected() {
            assert_eq!(found, changed.expected(), "round {round}: {sql}\nbefore: {}", model.expected());
            model = changed;
        }
    }
    assert_eq!(client.rows("SELECT * FROM v ORDER BY id"), model.expected()["rows"]);
}

#[test]
fn copy_on_write_survives_kills() {
    survives_kills("copy-on-write");
}

#[test]
fn merge_on_read_survives_kills() {
    survives_kills("merge-on-read");
}

#[test]
fn a_kill_during_the_first_write_leaves_a_whole_table_or_none() {
    const CREATE: &str =
        "CREATE TABLE IF NOT EXISTS t PARTITIONED BY (bucket(4, id)) AS SELECT id FROM range(100)";
    let mut length = Duration::ZERO;
    for round in 0..8 {
        let folder = Folder::new();
        let mut client = Client::start(&folder, &[]);
        client.run("SELECT 1");
        client.send(CREATE);
        std::thread::sleep(length * u32::try_from(draw(round, 110)).unwrap() / 100);
        client.0.child.kill().unwrap();
        let is_acknowledged = client.0.wait().stdout.ends_with('\n');

        let mut client = Client::start(&folder, &[]);
        if client.rows("SHOW TABLES") == json!([]) {
            assert!(!is_acknowledged, "round {round}");
            let start = Instant::now();
            client.run(CREATE);
            length = length.max(start.elapsed());
        }
        assert_eq!(client.rows("SELECT count(*), sum(id) FROM t"), json!([[100, 4950]]), "round {round}");
    }
}
