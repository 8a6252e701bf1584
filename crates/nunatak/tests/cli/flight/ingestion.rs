//! Bulk ingestion.

use arrow_flight::sql::{
    CommandStatementIngest, TableDefinitionOptions, TableExistsOption as There, TableNotExistOption as Absent,
};
use futures::{Stream, StreamExt, stream};

use super::*;
use crate::serve::READ_ONLY_TOKEN;

const TABLE: &str = "odd `name`; --";
const QUOTED: &str = "`odd ``name``; --`";

impl Client {
    async fn ingest_stream(
        &mut self,
        (absent, there): (Absent, There),
        batches: impl Stream<Item = RecordBatch> + Send + 'static,
    ) -> Result<i64> {
        let options = TableDefinitionOptions { if_not_exist: absent.into(), if_exists: there.into() };
        let command = CommandStatementIngest {
            table: TABLE.into(),
            table_definition_options: Some(options),
            ..Default::default()
        };
        self.0.execute_ingest(command, batches.map(Ok)).await
    }

    async fn ingest(&mut self, mode: (Absent, There), batches: &[RecordBatch]) -> Result<i64> {
        self.ingest_stream(mode, stream::iter(batches.to_vec())).await
    }

    async fn ingested(&mut self) -> String {
        self.rows(&format!("SELECT *, (SELECT count(*) FROM {QUOTED}.snapshots) FROM {QUOTED} ORDER BY id"))
            .await
    }
}

const CREATE: (Absent, There) = (Absent::Create, There::Fail);
const APPEND: (Absent, There) = (Absent::Fail, There::Append);
const CREATE_OR_APPEND: (Absent, There) = (Absent::Create, There::Append);
const REPLACE: (Absent, There) = (Absent::Create, There::Replace);

#[tokio::test]
async fn each_mode_is_one_commit_by_name() {
    let server = Served::start(&[]);
    let (mut client, two) = (server.client().await, [batch(&[(1, "a")]), batch(&[(2, "b")])]);
    assert_eq!(class(client.ingest(APPEND, &two).await), "TABLE_OR_VIEW_NOT_FOUND");
    assert_eq!(client.ingest(CREATE_OR_APPEND, &two).await.unwrap(), 2);
    assert_eq!(class(client.ingest(CREATE, &two).await), "TABLE_OR_VIEW_ALREADY_EXISTS");
    client.ingest(APPEND, &[batch(&[(3, "c")]).project(&[1, 0]).unwrap()]).await.unwrap();
    client.ingest(CREATE_OR_APPEND, &[batch(&[(4, "")]).project(&[0]).unwrap()]).await.unwrap();
    assert_eq!(client.ingested().await, "1,a,3;2,b,3;3,c,3;4,,3");

    client
        .rows(&format!(
            "CREATE VIEW v TBLPROPERTIES ('nunatak.guard' = 'enforce') AS SELECT note FROM {QUOTED}"
        ))
        .await;
    let narrow = [batch(&[(5, "")]).project(&[0]).unwrap()];
    assert_eq!(class(client.ingest(REPLACE, &narrow).await), "REFUSED_BY_GUARD");
    client.run("DROP VIEW v").await;
    assert_eq!(client.ingest(REPLACE, &narrow).await.unwrap(), 1);
    assert_eq!(class(client.ingest(APPEND, &two).await), "INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_COLUMNS");
    let mut reader = Client::on(server.channel().await, READ_ONLY_TOKEN);
    assert_eq!(class(reader.ingest(APPEND, &narrow).await), "READ_ONLY_CATALOG");
    assert_eq!(client.ingested().await, "5,4");
}

#[tokio::test]
async fn a_broken_stream_commits_nothing() {
    let server = Served::start(&["--max-body-size", "1M", "--request-timeout", "3"]);
    let mut client = server.client().await;
    client.ingest(CREATE, &[batch(&[(1, "a")])]).await.unwrap();
    let long = "x".repeat(1_500_000);
    assert_eq!(
        class(client.ingest(REPLACE, &[batch(&[(2, "b")]), batch(&[(3, &long)])]).await),
        "LIMIT_EXCEEDED"
    );
    let stalled = || stream::iter([batch(&[(2, "b")])]).chain(stream::pending());
    assert_eq!(class(client.ingest_stream(APPEND, stalled()).await), "QUERY_CANCELLED");
    server.wait_for_statements(0).await;
    tokio::select! {
        outcome = client.ingest_stream(REPLACE, stalled()) => assert_eq!(class(outcome), "QUERY_CANCELLED"),
        () = server.wait_for_statements(1) => {}
    }
    server.wait_for_statements(0).await;
    assert_eq!(client.ingested().await, "1,a,1");
}
