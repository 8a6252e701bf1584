//! `nunatak serve --flight`.

mod access;
mod ingestion;
mod jdbc;
mod listings;
mod sessions;
mod statements;
mod work;

use std::sync::Arc;
use std::time::Duration;

use arrow_flight::error::{FlightError, Result};
use arrow_flight::sql::client::FlightSqlServiceClient;
use arrow_flight::{Action, FlightInfo};
use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use datafusion::arrow::util::display::array_value_to_string;
use futures::TryStreamExt;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};

use crate::serve::{Daemon, TOKEN, serve};
use crate::support::Folder;

const ENDLESS: &str = "SELECT id FROM range(1000000000000000)";
const ENDLESS_AND_SILENT: &str = "SELECT sum(id % 7) FROM range(1000000000000000)";

struct Served {
    daemon: Daemon,
    folder: Folder,
}

impl Served {
    fn start(arguments: &[&str]) -> Self {
        Self::in_folder(Folder::new(), arguments)
    }

    fn in_folder(folder: Folder, arguments: &[&str]) -> Self {
        let daemon = Daemon::start(&mut serve(&folder, &[&["--flight", "127.0.0.1:0"], arguments].concat()));
        Self { daemon, folder }
    }

    fn endpoint(&self) -> Endpoint {
        let uri = self.daemon.listening["flight"].as_str().unwrap();
        Endpoint::from_shared(uri.replace("grpc+tls:", "https:").replace("grpc:", "http:")).unwrap()
    }

    /// A connection of its own.
    async fn channel(&self) -> Channel {
        self.endpoint().connect().await.unwrap()
    }

    async fn client(&self) -> Client {
        Client::on(self.channel().await, TOKEN)
    }

    async fn rest(&self, path: &str) -> String {
        let uri = format!("{}{path}", self.daemon.listening["rest"].as_str().unwrap());
        let request = reqwest::Client::builder().no_proxy().build().unwrap().get(uri).bearer_auth(TOKEN);
        request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
    }

    async fn wait_for_metric(&self, line: &str) {
        for _ in 0..6_000 {
            if self.rest("/metrics").await.lines().any(|known| known == line) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("no {line} in {}", self.rest("/metrics").await);
    }

    async fn wait_for_statements(&self, count: usize) {
        self.wait_for_metric(&format!("nunatak_flight_statements {count}")).await;
    }
}

#[derive(Clone)]
struct Client(FlightSqlServiceClient<Channel>);

impl Client {
    fn on(channel: Channel, token: &str) -> Self {
        let mut client = FlightSqlServiceClient::new(channel);
        client.set_token(token.into());
        Self(client)
    }

    async fn start(&mut self, sql: &str) -> Result<FlightInfo> {
        self.0.execute(sql.into(), None).await
    }

    /// Also checks that the stream has the schema that was promised.
    async fn fetch(&mut self, info: FlightInfo) -> Result<Vec<RecordBatch>> {
        let Some(endpoint) = info.endpoint.first() else { return Ok(Vec::new()) };
        let mut stream = self.0.do_get(endpoint.ticket.clone().unwrap()).await?;
        let batches = (&mut stream).try_collect().await?;
        assert_eq!(**stream.schema().unwrap(), info.try_decode_schema().unwrap());
        Ok(batches)
    }

    /// Commas part the values, and semicolons the rows.
    async fn text(&mut self, info: FlightInfo) -> Result<String> {
        let mut lines = Vec::new();
        for batch in self.fetch(info).await? {
            for row in 0..batch.num_rows() {
                let cells = batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap());
                lines.push(cells.collect::<Vec<_>>().join(","));
            }
        }
        Ok(lines.join(";"))
    }

    async fn ask(&mut self, sql: &str) -> Result<String> {
        let info = self.start(sql).await?;
        self.text(info).await
    }

    async fn rows(&mut self, sql: &str) -> String {
        self.ask(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    async fn run(&mut self, script: &str) {
        for sql in script.split(';') {
            self.rows(sql).await;
        }
    }

    async fn act(&mut self, name: &str, body: Vec<u8>) -> Result<Bytes> {
        Ok(self.0.do_action(Action::new(name, body)).await?.message().await?.unwrap().body)
    }
}

#[track_caller]
fn status<T: std::fmt::Debug>(outcome: Result<T>) -> Status {
    match outcome {
        Err(FlightError::Tonic(status)) => *status,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn class<T: std::fmt::Debug>(outcome: Result<T>) -> String {
    let status = status(outcome);
    let class = status.metadata().get("nunatak-error-class");
    class.unwrap_or_else(|| panic!("{status}")).to_str().unwrap().to_owned()
}

/// The columns `id` and `note`.
fn batch(rows: &[(i64, &str)]) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)));
    let notes: ArrayRef = Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.1)));
    RecordBatch::try_from_iter([("id", ids), ("note", notes)]).unwrap()
}
