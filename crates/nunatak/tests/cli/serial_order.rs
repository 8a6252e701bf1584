//! Eight processes change one table, and each snapshot is what one statement makes of the one before.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Barrier;

use serde_json::{Value, json};

use crate::client::{Client, draw, row_mode};
use crate::support::Folder;

const WRITERS: i64 = 8;

/// `log` by `id`.
type Rows = BTreeMap<i64, String>;

/// A statement. One that changes rows leaves a mark that no other could.
#[derive(Debug, Clone, Copy)]
enum Action {
    Append(i64),
    Delete(i64),
    /// Appends to the log of every second row, so that the order of updates shows.
    Update(i64),
    /// Swaps the lowest id, which all writers compete for, for a new one.
    TakeLowest(i64),
    /// Inserts how many rows there are.
    Count(i64),
    Compact,
    Evolve(i64),
}

impl Action {
    fn sql(self) -> String {
        match self {
            Self::Append(id) => format!("INSERT INTO t (id, log) VALUES ({id}, ''), ({id} + 1, '')"),
            Self::Delete(id) => format!("DELETE FROM t WHERE id = {id}"),
            Self::Update(mark) => {
                format!("UPDATE t SET log = concat(log, ' {mark}') WHERE pmod(id, 2) = {mark} % 2")
            }
            Self::TakeLowest(id) => format!(
                "MERGE INTO t USING (SELECT min(id) AS id FROM t UNION ALL SELECT {id}) s ON t.id = s.id
                 WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id, log) VALUES (id, '')"
            ),
            Self::Count(id) => format!("INSERT INTO t (id, log) SELECT {id}, string(count(*)) FROM t"),
            Self::Compact => {
                "CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))".into()
            }
            Self::Evolve(0) => "ALTER TABLE t ALTER COLUMN id TYPE BIGINT".into(),
            Self::Evolve(1) => "ALTER TABLE t ADD PARTITION FIELD truncate(500, id)".into(),
            Self::Evolve(2) => "ALTER TABLE t RENAME COLUMN kept TO renamed".into(),
            Self::Evolve(3) => "ALTER TABLE t DROP COLUMN doomed".into(),
            Self::Evolve(writer) => format!("ALTER TABLE t ADD COLUMN c{writer} INT"),
        }
    }

    /// The rows afterwards, if it changes rows.
    fn applied(self, before: &Rows) -> Option<Rows> {
        let mut rows = before.clone();
        match self {
            Self::Append(id) => rows.extend([(id, String::new()), (id + 1, String::new())]),
            Self::Delete(id) => rows.retain(|other, _| *other != id),
            Self::Update(mark) => {
                for (_, log) in rows.iter_mut().filter(|(id, _)| id.rem_euclid(2) == mark % 2) {
                    *log = format!("{log} {mark}");
                }
            }
            Self::TakeLowest(id) => {
                rows.pop_first();
                rows.insert(id, String::new());
            }
            Self::Count(id) => rows.extend([(id, before.len().to_string())]),
            Self::Compact | Self::Evolve(_) => return None,
        }
        Some(rows)
    }
}

fn script(writer: i64, seed: &str) -> Vec<Action> {
    let id = (writer + 1) * 100;
    let rival = [Action::TakeLowest(id + 2), Action::Count(id + 2), Action::Compact];
    let rival = rival[usize::try_from(writer).unwrap() % rival.len()];
    let mut actions = vec![Action::Delete(id), Action::Update(writer), rival, Action::Evolve(writer)];
    actions.sort_by_key(|action| draw((seed, writer, action.sql()), u64::MAX));
    actions.insert(0, Action::Append(id));
    actions
}

fn rows_of(client: &mut Client, table: &str) -> Rows {
    let listed: Vec<(i64, String)> =
        serde_json::from_value(client.rows(&format!("SELECT id, log FROM {table}"))).unwrap();
    let rows: Rows = listed.iter().cloned().collect();
    assert_eq!(rows.len(), listed.len(), "{table} has a row twice: {listed:?}");
    rows
}

fn matches_a_serial_order(properties: &str) {
    let folder = Folder::new();
    let mut client = Client::start(&folder, &[]);
    client.run(&format!("CREATE TABLE t (id INT, log STRING, kept INT, doomed INT) {properties}"));
    client.run("INSERT INTO t SELECT id, '', id, id FROM range(-20, 0)");
    let mut rows = rows_of(&mut client, "t");

    let scripts: Vec<_> = (0..WRITERS).map(|writer| script(writer, properties)).collect();
    let ready = &Barrier::new(scripts.len());
    std::thread::scope(|scope| {
        for script in &scripts {
            let mut writer = Client::start(&folder, &[]);
            scope.spawn(move || {
                ready.wait();
                script.iter().for_each(|action| writer.run(&action.sql()));
            });
        }
    });

    let changes =
        |script: &Vec<Action>| script.iter().copied().filter(|it| it.applied(&rows).is_some()).collect();
    let mut pending: Vec<VecDeque<_>> = scripts.iter().map(changes).collect();
    let snapshots: Vec<(i64, Option<i64>, String)> =
        serde_json::from_value(client.rows("SELECT snapshot_id, parent_id, operation FROM t.snapshots"))
            .unwrap();
    let child_of = |parent| snapshots.iter().find(|snapshot| snapshot.1 == parent);
    let history = std::iter::successors(child_of(None), |snapshot| child_of(Some(snapshot.0)));
    for (id, _, operation) in history.skip(1) {
        let after = rows_of(&mut client, &format!("t VERSION AS OF {id}"));
        if operation == "replace" {
            assert_eq!(after, rows, "compaction changed rows");
            continue;
        }
        let explains = |script: &&mut VecDeque<Action>| {
            script.front().and_then(|action| action.applied(&rows)).as_ref() == Some(&after)
        };
        let Some(script) = pending.iter_mut().find(explains) else {
            panic!("no writer's next statement leads from\n{rows:?} to\n{after:?}\npending: {pending:?}");
        };
        script.pop_front();
        rows = after;
    }
    assert!(pending.iter().all(VecDeque::is_empty), "lost: {pending:?}");
    assert_eq!(rows_of(&mut client, "t"), rows);

    let mut columns = client.values("DESCRIBE t");
    columns.sort_by_key(Value::to_string);
    assert_eq!(columns, ["c4", "c5", "c6", "c7", "id", "log", "renamed"]);
    let definition = client.values("SHOW CREATE TABLE t")[0].to_string();
    assert!(definition.contains("id BIGINT") && definition.contains("truncate(500, id)"), "{definition}");
    let lost = "SELECT id FROM t WHERE id < 0 AND renamed IS DISTINCT FROM id";
    assert_eq!(client.rows(lost), json!([]));
}

#[test]
fn copying_and_position_deletes_are_serial() {
    matches_a_serial_order("TBLPROPERTIES ('format-version' = '2', 'write.delete.mode' = 'merge-on-read')");
}

#[test]
fn deletion_vectors_are_serial() {
    matches_a_serial_order(&row_mode(3, "merge-on-read"));
}
