//! Running and preparing statements, and their results.

use datafusion::arrow::datatypes::Schema;
use tonic::Code;

use super::*;

fn columns(schema: &Schema) -> String {
    let each = schema.fields().iter().map(|field| format!("{} {}", field.name(), field.data_type()));
    each.collect::<Vec<_>>().join(", ")
}

#[tokio::test]
async fn a_statement_runs_once_however_it_is_sent() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    assert_eq!(client.0.execute_update("CREATE TABLE t (id INT)".into(), None).await.unwrap(), 0);
    assert_eq!(client.start("INSERT INTO t VALUES (1), (2)").await.unwrap().total_records, 2);
    assert_eq!(client.0.execute_update("UPDATE t SET id = id + 1".into(), None).await.unwrap(), 2);
    let mut insert = client.0.prepare("INSERT INTO t VALUES (10)".into(), None).await.unwrap();
    assert!(insert.dataset_schema().unwrap().fields().is_empty());
    let mut call = client
        .0
        .prepare("CALL system.rewrite_data_files('t', options => map('min-input-files', '1'))".into(), None)
        .await
        .unwrap();
    client.0.prepare("SET TIME ZONE 'Asia/Tokyo'".into(), None).await.unwrap();
    assert_eq!(client.rows("SELECT count(*) FROM t.snapshots").await, "2");
    assert_eq!(client.rows("SET spark.sql.session.timeZone").await, "spark.sql.session.timeZone,UTC");
    insert.execute().await.unwrap();
    assert_eq!(insert.execute_update().await.unwrap(), 1);
    let info = call.execute().await.unwrap();
    assert_eq!(client.rows("SELECT sum(id), (SELECT count(*) FROM t.snapshots) FROM t").await, "25,5");
    client.fetch(info.clone()).await.unwrap();
    assert_eq!(class(client.fetch(info).await), "INVALID_HANDLE.OPERATION_NOT_FOUND");
    assert_eq!(
        class(client.0.execute_update("SELECT 1 / (id - 10) FROM t".into(), None).await),
        "DIVIDE_BY_ZERO"
    );
    assert_eq!(server.daemon.events("created").len(), 1);
    server.wait_for_metric(r#"nunatak_requests_total{route="Flight DoPut",status="3"} 1"#).await;
}

#[tokio::test]
async fn an_error_has_its_class_even_after_some_rows() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    let missing = status(client.ask("SELECT * FROM absent").await);
    assert_eq!(missing.code(), Code::NotFound);
    assert_eq!(missing.metadata().get("nunatak-sqlstate").unwrap(), "42P01");
    assert!(
        missing.message().starts_with("[TABLE_OR_VIEW_NOT_FOUND] ") && missing.message().contains("\nHint: ")
    );
    assert_eq!(class(client.ask("SELECT 1 / (id - 200000) FROM range(300000)").await), "DIVIDE_BY_ZERO");
    assert_eq!(class(client.ask("SELECT CAST(repeat('é', 100000) AS INT)").await), "CAST_INVALID_INPUT");
    assert_eq!(class(client.ask("SELECT ?").await), "UNBOUND_SQL_PARAMETER");
    assert_eq!(class(client.0.execute("SELECT 1".into(), Some("id".into())).await), "UNSUPPORTED_FEATURE");
    assert_eq!(class(client.act("CreatePreparedStatement", vec![0xff; 9]).await), "INVALID_INPUT");
}

#[tokio::test]
async fn results_have_plain_types_and_fit_in_small_messages() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    let sql = "SELECT 'x' a, 2 a, 3 a_1, map('k', array(named_struct('s', 'y', 'm', INTERVAL 14 MONTHS))) m";
    assert_eq!(client.rows(sql).await, "x,2,3,{k: [{s: y, m: 14}]}");
    let none = client.start(&format!("{sql} WHERE false")).await.unwrap();
    let shown = columns(&none.clone().try_decode_schema().unwrap());
    assert!(shown.starts_with("a Utf8, a_2 Int32, a_1 Int32, m Map(") && !shown.contains("View"), "{shown}");
    assert_eq!(client.text(none).await.unwrap(), "");

    // This client takes no message above 4 MiB, and the long rows lie together.
    let text = "repeat('x', if(id < 12, 1000000, 1))";
    for value in
        [text.to_owned(), format!("array(named_struct('a', {text}))"), format!("CAST({text} AS BINARY)")]
    {
        let info = client.start(&format!("SELECT id, {value} FROM range(5000)")).await.unwrap();
        assert_eq!(client.fetch(info).await.unwrap().iter().map(RecordBatch::num_rows).sum::<usize>(), 5000);
    }
}

#[tokio::test]
async fn a_prepared_statement_follows_its_view() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    client
        .run("CREATE TABLE t (id INT, note STRING); CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM t")
        .await;
    let mut insert = client.0.prepare("INSERT INTO t VALUES (?, ?)".into(), None).await.unwrap();
    insert.set_parameters(batch(&[(1, "a"), (2, "it's")])).unwrap();
    assert_eq!(insert.execute_update().await.unwrap(), 2);
    let mut query =
        client.0.prepare("SELECT * FROM v WHERE id > ? AND note <> ?".into(), None).await.unwrap();
    assert_eq!(columns(query.dataset_schema().unwrap()), "id Int32, note Utf8");
    query.set_parameters(batch(&[(1, "")])).unwrap();
    assert_eq!(client.text(query.execute().await.unwrap()).await.unwrap(), "2,it's");

    client
        .run("ALTER TABLE t ADD COLUMN tier STRING DEFAULT 'free'; ALTER TABLE t ALTER COLUMN id TYPE BIGINT")
        .await;
    client.0.prepare("SELECT * FROM v".into(), None).await.unwrap();
    assert_eq!(server.daemon.events("view changed").len(), 0);
    let info = query.execute().await.unwrap();
    assert_eq!(columns(&info.clone().try_decode_schema().unwrap()), "id Int64, note Utf8, tier Utf8");
    assert_eq!(client.text(info).await.unwrap(), "2,it's,free");
    assert_eq!(server.daemon.events("view changed").len(), 1);
    query.clone().close().await.unwrap();
    assert_eq!(class(query.execute().await), "INVALID_HANDLE.OPERATION_NOT_FOUND");
}

#[tokio::test]
async fn a_parameter_has_the_type_that_its_place_asks_for() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    client.run("CREATE TABLE t (id INT, day DATE, price DECIMAL(9, 2), ok BOOLEAN)").await;
    for (sql, wanted) in [
        ("INSERT INTO t (day, id) VALUES (?, ?)", "Date32 Int64"),
        ("INSERT INTO t SELECT ?, day, ?, ? FROM t", "Int64 Decimal128(9, 2) Boolean"),
        ("UPDATE t SET ok = ? WHERE ? < day AND id IN (?, ?)", "Boolean Date32 Int64 Int64"),
        (
            "SELECT id * ?, upper(?), CAST(? AS FLOAT) FROM t WHERE ? LIMIT ?",
            "Float64 Utf8 Float64 Boolean Int64",
        ),
        ("SELECT * FROM range(CAST(? AS INT))", "Int64"),
    ] {
        let prepared = client.0.prepare(sql.into(), None).await.unwrap();
        let types =
            prepared.parameter_schema().unwrap().fields().iter().map(|field| field.data_type().to_string());
        assert_eq!(types.collect::<Vec<_>>().join(" "), wanted, "{sql}");
        assert_eq!(
            prepared.dataset_schema().unwrap().fields().is_empty(),
            !sql.starts_with("SELECT"),
            "{sql}"
        );
    }
}

#[tokio::test]
async fn the_guard_refuses_and_warns() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    client.run("CREATE TABLE t (a INT, b INT); CREATE VIEW v TBLPROPERTIES ('nunatak.guard' = 'enforce') AS SELECT b FROM t").await;
    assert_eq!(class(client.ask("ALTER TABLE t DROP COLUMN b").await), "REFUSED_BY_GUARD");
    assert_eq!(server.daemon.events("refused")[0]["reason"], "guard");

    client.run("BEGIN; ALTER VIEW v AS SELECT a AS b FROM t").await;
    assert_eq!(class(client.0.prepare("ALTER TABLE t DORP".into(), None).await), "PARSE_SYNTAX_ERROR");
    assert_eq!(class(client.ask("COMMIT").await), "INVALID_TRANSACTION_STATE");

    client.run("ALTER VIEW v SET TBLPROPERTIES ('nunatak.guard' = 'warn')").await;
    let schema = client.start("ALTER TABLE t DROP COLUMN b").await.unwrap().try_decode_schema().unwrap();
    assert!(schema.metadata["nunatak.notices"].contains("default.v"), "{schema:?}");
    assert_eq!(server.daemon.events("a view was harmed").len(), 1);
}
