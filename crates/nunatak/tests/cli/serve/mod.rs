//! `nunatak serve`, over HTTP.

mod bounds;
mod commits;
mod guard;
mod operation;
mod protocol;
mod views;

use std::fs::File;
use std::process::{Child, Command};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::Folder;

pub const TOKEN: &str = "the-full-token";
pub const READ_ONLY_TOKEN: &str = "the-read-only-token";
const TABLES: &str = "/v1/namespaces/default/tables";
const VIEWS: &str = "/v1/namespaces/default/views";

/// A command that listens, with its log in a file. It is killed if the test ends first.
pub struct Daemon {
    child: Child,
    log: tempfile::NamedTempFile,
    pub listening: Value,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut daemon = Self { child, log, listening: Value::Null };
        daemon.listening = daemon.wait_for("listening");
        daemon
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn events(&self, message: &str) -> Vec<Value> {
        let events =
            self.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect::<Vec<Value>>();
        events.into_iter().filter(|event| event["message"] == message).collect()
    }

    pub fn wait_for(&mut self, message: &str) -> Value {
        loop {
            let has_ended = self.child.try_wait().unwrap().is_some();
            if let Some(event) = self.events(message).pop() {
                return event;
            }
            assert!(!has_ended, "{}", self.log());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn terminate(&self) {
        assert!(Command::new("kill").arg(self.child.id().to_string()).status().unwrap().success());
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Served {
    pub daemon: Daemon,
    pub folder: Folder,
    client: Client,
}

#[derive(Debug)]
pub struct Reply {
    status: u16,
    body: Value,
}

impl Reply {
    async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
        Self { status, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
    }

    #[track_caller]
    fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Checks the error's status and type, and gives its message.
    #[track_caller]
    fn fails(self, status: u16, kind: &str) -> String {
        let error = self.is(status)["error"].take();
        assert_eq!((&error["code"], &error["type"]), (&json!(status), &json!(kind)), "{error}");
        error["message"].as_str().unwrap().to_owned()
    }
}

pub fn serve(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = folder.command(&[&["serve", "--listen", "127.0.0.1:0"], arguments].concat());
    command.env("NUNATAK_TOKEN", TOKEN).env("NUNATAK_READ_ONLY_TOKEN", READ_ONLY_TOKEN);
    command
}

impl Served {
    pub fn start(arguments: &[&str]) -> Self {
        Self::in_folder(Folder::new(), arguments)
    }

    pub fn in_folder(folder: Folder, arguments: &[&str]) -> Self {
        let daemon = Daemon::start(&mut serve(&folder, arguments));
        Self { daemon, folder, client: Client::builder().no_proxy().build().unwrap() }
    }

    /// Serves a warehouse that these statements made.
    pub fn after(sql: &str) -> Self {
        let folder = Folder::new();
        folder.sql("json", sql).exits(0);
        Self::in_folder(folder, &["--catalog-alias", "lake"])
    }

    fn uri(&self) -> &str {
        self.daemon.listening["rest"].as_str().unwrap()
    }

    fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.uri()))
    }

    async fn ask(&self, method: Method, path: &str) -> Reply {
        Reply::to(self.anonymous(method, path).bearer_auth(TOKEN)).await
    }

    async fn get(&self, path: &str) -> Reply {
        self.ask(Method::GET, path).await
    }

    async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.anonymous(Method::POST, path).bearer_auth(TOKEN).json(&body)).await
    }

    async fn create(&self, name: &str) -> Value {
        let schema = schema(&[column(1, "id", "int"), column(2, "note", "string")]);
        self.post(TABLES, json!({"name": name, "schema": schema})).await.is(200)
    }

    async fn metadata(&self, table: &str) -> Value {
        self.get(&format!("{TABLES}/{table}")).await.is(200)["metadata"].take()
    }

    async fn commit(&self, table: &str, updates: Value) -> Reply {
        self.post(&format!("{TABLES}/{table}"), json!({"requirements": [], "updates": updates})).await
    }

    async fn evolve(&self, table: &str, columns: &[Value]) -> Reply {
        self.commit(table, new_schema(columns).into()).await
    }

    /// The rows of a query, from a process that opens the catalog itself.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Value {
        let arguments = ["sql", "--catalog-alias", "lake", "--format", "json", "-c", sql];
        self.folder.run(&arguments).outcomes().as_array().unwrap().last().unwrap().clone()
    }
}

fn column(id: i32, name: &str, ty: &str) -> Value {
    json!({"id": id, "name": name, "type": ty, "required": false})
}

fn schema(columns: &[Value]) -> Value {
    json!({"type": "struct", "schema-id": 0, "fields": columns})
}

fn new_schema(columns: &[Value]) -> Vec<Value> {
    let add = json!({"action": "add-schema", "schema": schema(columns)});
    vec![add, json!({"action": "set-current-schema", "schema-id": -1})]
}

fn set(key: &str, value: &str) -> Value {
    json!({"action": "set-properties", "updates": {key: value}})
}

fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
}

/// The updates of an append, whose manifest list need not exist.
fn append(table: &Value, id: i64, sequence: i64) -> Vec<Value> {
    let snapshot = json!({
        "snapshot-id": id,
        "parent-snapshot-id": table["current-snapshot-id"].as_i64().filter(|id| *id > 0),
        "sequence-number": sequence,
        "timestamp-ms": now_ms(),
        "manifest-list": format!("{}/metadata/snap-{id}.avro", table["location"].as_str().unwrap()),
        "summary": {"operation": "append"},
    });
    let head = json!({"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": id});
    vec![json!({"action": "add-snapshot", "snapshot": snapshot}), head]
}

/// A version as Spark 3.5 writes it.
fn view_version(sql: &str, schema_id: i32) -> Value {
    json!({
        "version-id": 1,
        "timestamp-ms": now_ms(),
        "schema-id": schema_id,
        "summary": {"engine-name": "spark"},
        "default-namespace": [],
        "representations": [{"type": "sql", "dialect": "spark", "sql": sql}],
    })
}

fn spark_view(name: &str, sql: &str, columns: &[Value], outputs: &str) -> Value {
    let properties = json!({"spark.query-column-names": outputs});
    json!({"name": name, "schema": schema(columns), "view-version": view_version(sql, 0), "properties": properties})
}
