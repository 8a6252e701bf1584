//! A scheduler, its executors and `--cluster`.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::net::TcpSocket;

use crate::serve::{Daemon, TOKEN};
use crate::support::{Finished, Folder};

const TABLES: &str = include_str!("cluster/tables.sql");
const QUERIES: &str = include_str!("cluster/queries.sql");
const ENDLESS: &str = "SELECT sum(a.id + b.id + c.id) FROM a, a AS b, a AS c";

pub struct Cluster {
    executors: Vec<Daemon>,
    pub scheduler: Daemon,
    pub address: String,
    pub folder: Folder,
    _reservation: Option<TcpSocket>,
}

fn with_token(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = folder.command(arguments);
    command.env("NUNATAK_TOKEN", TOKEN);
    command
}

/// An address that no other test is given while the scheduler is away. The socket is bound but doesn't listen,
/// and only Linux lets the scheduler listen beside it.
fn reserved_address() -> (String, Option<TcpSocket>) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (socket.local_addr().unwrap().to_string(), cfg!(target_os = "linux").then_some(socket))
}

fn eventually(condition: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if condition() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("It never happened.");
}

impl Cluster {
    pub fn start(executors: usize, arguments: &[&str]) -> Self {
        let folder = Folder::new();
        folder.sql("json", TABLES).exits(0);
        let (address, _reservation) = reserved_address();
        let scheduler = Daemon::start(&mut with_token(&folder, &["scheduler", "--listen", &address]));
        let executor =
            [&["executor", "--scheduler", &address, "--slots", "2", "--work-dir", "work"], arguments]
                .concat();
        let mut executors: Vec<_> =
            (0..executors).map(|_| Daemon::start(&mut with_token(&folder, &executor))).collect();
        executors.iter_mut().for_each(|executor| drop(executor.wait_for("joined")));
        Self { executors, scheduler, address, folder, _reservation }
    }

    fn client(&self, sql: &str) -> Command {
        with_token(
            &self.folder,
            &["sql", "--cluster", &self.address, "--format", "json", "--keep-going", "-c", sql],
        )
    }

    fn sql(&self, sql: &str) -> Finished {
        Finished::of(&mut self.client(sql))
    }

    fn job_folders(&self) -> Vec<PathBuf> {
        let folders =
            self.executors.iter().map(|it| self.folder.path().join(it.listening["folder"].as_str().unwrap()));
        folders
            .flat_map(|folder| folder.read_dir().unwrap().flatten())
            .map(|it| it.path())
            .filter(|it| it.is_dir())
            .collect()
    }
}

#[test]
fn every_shape_of_query_gives_the_answer_of_one_process() {
    let cluster = Cluster::start(2, &[]);
    let queries: Vec<_> = QUERIES.split_terminator(";\n").collect();
    let (here, there) = (cluster.folder.sql("json", QUERIES).exits(0), cluster.sql(QUERIES));
    let rows = |query: &str, answer: &Value| {
        assert!(answer["rows"].is_array(), "{query}: {answer}");
        let mut rows: Vec<_> = answer["rows"].as_array().unwrap().iter().map(Value::to_string).collect();
        if !query.contains("/* ordered */") {
            rows.sort();
        }
        rows
    };
    assert_eq!(there.answers().len(), queries.len());
    for ((query, want), got) in queries.iter().zip(here.answers()).zip(there.answers()) {
        assert!(rows(query, &want) == rows(query, &got), "{query}");
    }
    assert!(!format!("{there:?}").contains("not on the cluster"), "{}", there.stderr);
    assert!(cluster.scheduler.events("job succeeded").len() >= queries.len());
    eventually(|| cluster.job_folders().is_empty());
}

#[test]
fn errors_keep_their_class_and_a_failed_insert_commits_nothing() {
    let cluster = Cluster::start(1, &[]);
    let script = "CREATE TABLE copied AS SELECT id, s FROM a;
        INSERT INTO copied SELECT id DIV (id - 5000), s FROM a;
        SELECT CAST(s AS INT) FROM a;
        SELECT (SELECT id FROM a) FROM b;
        INSERT INTO copied SELECT id, s FROM a WHERE id < 10;
        SELECT count(s) = (SELECT count(s) FROM a) + 9, sum(id) FROM copied";
    let want = json!([
        [],
        "DIVIDE_BY_ZERO",
        "CAST_INVALID_INPUT",
        "SCALAR_SUBQUERY_TOO_MANY_ROWS",
        [],
        [[true, 17_997_045]]
    ]);
    let there = cluster.sql(script);
    assert_eq!(there.outcomes(), want);
    assert_eq!(cluster.scheduler.events("job failed").len(), 2);
    let failing = "SELECT CAST(s AS INT) FROM a WHERE id = 1";
    assert_eq!(cluster.sql(failing).exits(1).stdout, cluster.folder.sql("json", failing).stdout);
}

#[test]
fn explain_analyze_and_a_notice_say_where_a_query_ran() {
    let cluster = Cluster::start(1, &[]);
    let plan = cluster.sql("EXPLAIN ANALYZE SELECT k, sum(id) FROM a GROUP BY k").exits(0).stdout;
    let executor = cluster.executors[0].listening["executor"].as_str().unwrap();
    assert!(plan.contains(&format!("On {executor}: tasks=2, files=3,")), "{plan}");

    let recursive = "WITH RECURSIVE r(n) AS (SELECT min(id + 1) FROM a UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT sum(n) FROM r";
    let here = cluster.sql(recursive).exits(0);
    assert_eq!(here.outcomes(), json!([[[6]]]));
    assert!(format!("{here:?}").contains("The query runs here, not on the cluster"), "{here:?}");
}

#[test]
fn a_join_that_outgrows_an_executor_spills() {
    let cluster = Cluster::start(1, &["--memory-limit", "16M"]);
    let make = "CREATE TABLE wide AS SELECT id, repeat(CAST(id AS STRING), 60) AS pad FROM range(80000)";
    cluster.folder.sql("json", make).exits(0);
    let join = "SELECT count(*) FROM wide AS x JOIN wide AS y ON x.id = y.id AND length(x.pad || y.pad) > 0";
    assert_eq!(cluster.sql(join).outcomes(), json!([[[80_000]]]));
    assert_eq!(cluster.scheduler.events("job failed")[0]["class"], "OUT_OF_MEMORY");
}

#[test]
fn a_cluster_that_cannot_work_says_so() {
    let mut cluster = Cluster::start(0, &[]);
    let script = "SELECT 1; SELECT sum(id) FROM a";
    let empty = cluster.sql(script);
    cluster.scheduler.terminate();
    assert_eq!(cluster.scheduler.exit_status(), Some(0));
    for (answer, words) in [(empty, "has no executors"), (cluster.sql(script), "does not answer")] {
        assert_eq!(answer.outcomes(), json!([[[1]], "CLUSTER_UNAVAILABLE"]));
        assert!(answer.stdout.contains(words), "{answer:?}");
    }
}

#[test]
fn an_executor_that_cannot_be_reached_gets_no_work() {
    let cluster = Cluster::start(1, &[]);
    // It listens on 127.0.0.1 only.
    let lost =
        ["executor", "--scheduler", &cluster.address, "--work-dir", "lost", "--advertise", "127.0.0.2"];
    let mut lost = Daemon::start(&mut with_token(&cluster.folder, &lost));
    let waiting = lost.wait_for("waiting for the scheduler");
    assert!(
        waiting["cause"].as_str().unwrap().contains("can't reach this executor at 127.0.0.2:"),
        "{waiting}"
    );
    assert_eq!(cluster.scheduler.events("joined").len(), 1);
    assert_eq!(cluster.sql("SELECT sum(id) FROM a").outcomes(), json!([[[17_997_000]]]));
}

#[test]
fn a_client_that_dies_frees_the_executors() {
    let mut cluster = Cluster::start(1, &[]);
    let mut client = cluster.client(ENDLESS).spawn().unwrap();
    // The third stage is the one that never waits.
    eventually(|| cluster.job_folders().iter().any(|job| job.join("3").exists()));
    client.kill().unwrap();
    client.wait().unwrap();
    eventually(|| !cluster.executors[0].events("task failed").is_empty() && cluster.job_folders().is_empty());
    cluster.scheduler.wait_for("job cancelled");
    assert_eq!(cluster.scheduler.events("job cancelled").len(), 1);
    assert_eq!(cluster.sql("SELECT sum(id) FROM a").outcomes(), json!([[[17_997_000]]]));
}

#[test]
fn an_executor_outlives_its_scheduler() {
    let mut cluster = Cluster::start(1, &[]);
    let client = cluster.client(ENDLESS).spawn().unwrap();
    eventually(|| !cluster.job_folders().is_empty());
    cluster.scheduler.terminate();
    cluster.scheduler.exit_status();
    assert!(
        String::from_utf8(client.wait_with_output().unwrap().stdout).unwrap().contains("CLUSTER_UNAVAILABLE")
    );

    let joins = cluster.executors[0].events("joined").len();
    cluster.scheduler =
        Daemon::start(&mut with_token(&cluster.folder, &["scheduler", "--listen", &cluster.address]));
    // The executor hears of it only once the scheduler counts its slots.
    eventually(|| cluster.executors[0].events("joined").len() > joins);
    assert_eq!(cluster.sql("SELECT sum(id) FROM a").outcomes(), json!([[[17_997_000]]]));
    cluster.executors[0].terminate();
    assert_eq!(cluster.executors[0].exit_status(), Some(0));
    assert_eq!(cluster.folder.path().join("work").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn every_port_demands_the_token() {
    let cluster = Cluster::start(1, &[]);
    let mut stranger = cluster.client("SELECT sum(id) FROM a");
    assert!(
        Finished::of(stranger.env("NUNATAK_CLUSTER_TOKEN", "other"))
            .exits(1)
            .stdout
            .contains("token is missing or wrong")
    );
    let mut stranger =
        with_token(&cluster.folder, &["executor", "--scheduler", &cluster.address, "--work-dir", "work"]);
    assert!(
        Finished::of(stranger.env("NUNATAK_TOKEN", "other"))
            .exits(2)
            .stderr
            .contains("token is missing or wrong")
    );

    let executor = cluster.executors[0].listening["executor"].as_str().unwrap();
    let http = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    for call in [
        format!("{}/ballista.protobuf.SchedulerGrpc/ExecuteQuery", cluster.address),
        format!("{executor}/arrow.flight.protocol.FlightService/DoAction"),
    ] {
        let reply = http
            .post(format!("http://{call}"))
            .header("content-type", "application/grpc")
            .send()
            .await
            .unwrap();
        assert_eq!(reply.headers()["grpc-status"], "16", "{call}");
    }
    assert!(!(cluster.scheduler.log() + &cluster.executors[0].log()).contains(TOKEN));
}

#[test]
fn an_unsafe_setup_is_refused_before_it_listens() {
    let folder = Folder::new();
    assert!(folder.run(&["scheduler", "--listen", "127.0.0.1:0"]).exits(2).stderr.contains("needs a token"));
    for (arguments, words) in [
        (&["scheduler", "--listen", "0.0.0.0:0"][..], "--allow-unencrypted"),
        (&["scheduler", "--listen", "0.0.0.0:0", "--no-auth", "--allow-unencrypted"], "must be on loopback"),
        (&["executor", "--listen", "0.0.0.0:0", "--scheduler", "127.0.0.1:0"], "--allow-unencrypted"),
        (&["sql", "--cluster", "http://127.0.0.1", "-c", "SELECT 1"], "give HOST:PORT"),
    ] {
        let refused = Finished::of(&mut with_token(&folder, arguments)).exits(2);
        assert!(refused.stderr.contains(words), "{refused:?}");
    }
}

#[test]
fn a_look_at_rows_for_a_schema_change_needs_no_executor() {
    let cluster = Cluster::start(0, &[]);
    let script = "CREATE TABLE n TBLPROPERTIES ('write.delete.mode' = 'merge-on-read') AS SELECT nullif(id, 3) k FROM range(9);
        DELETE FROM n WHERE k IS NULL; ALTER TABLE n ALTER COLUMN k SET NOT NULL";
    cluster.sql(script).exits(0);
}
