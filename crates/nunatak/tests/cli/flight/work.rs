//! Cancelling, and the limits on what runs.

use arrow_flight::sql::{ActionCancelQueryRequest, ProstMessageExt};
use arrow_flight::{CancelFlightInfoRequest, CancelFlightInfoResult, CancelStatus};
use prost::Message;

use super::*;
use crate::cluster::Cluster;
use crate::serve::READ_ONLY_TOKEN;

#[tokio::test]
async fn a_query_can_be_cancelled_before_and_while_it_is_read() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    let info = client.start(ENDLESS).await.unwrap();
    let mut stream = client.0.do_get(info.endpoint[0].ticket.clone().unwrap()).await.unwrap();
    stream.try_next().await.unwrap().unwrap();
    let answer =
        client.act("CancelFlightInfo", CancelFlightInfoRequest::new(info).encode_to_vec()).await.unwrap();
    assert_eq!(CancelFlightInfoResult::decode(answer).unwrap().status(), CancelStatus::Cancelled);
    assert_eq!(class(stream.try_for_each(async |_| Ok(())).await), "QUERY_CANCELLED");

    let info = client.start(ENDLESS_AND_SILENT).await.unwrap();
    let request = ActionCancelQueryRequest { info: info.encode_to_vec().into() };
    client.act("CancelQuery", request.as_any().encode_to_vec()).await.unwrap();
    assert_eq!(class(client.fetch(info).await), "INVALID_HANDLE.OPERATION_NOT_FOUND");
    server.wait_for_statements(0).await;
}

#[tokio::test]
async fn a_client_that_leaves_frees_its_work() {
    let server = Served::start(&["--request-timeout", "3600"]);
    let mut client = server.client().await;
    let info = client.start(ENDLESS_AND_SILENT).await.unwrap();
    let stream = client.0.do_get(info.endpoint[0].ticket.clone().unwrap()).await.unwrap();
    server.wait_for_statements(1).await;
    drop(stream);
    server.wait_for_statements(0).await;

    let creation = format!("CREATE TABLE t AS SELECT * FROM ({ENDLESS_AND_SILENT}) q (a)");
    tokio::select! {
        outcome = client.start(&creation) => panic!("{outcome:?}"),
        () = server.wait_for_statements(1) => {}
    }
    server.wait_for_statements(0).await;
    assert_eq!(client.rows("SHOW TABLES").await, "");

    client.start(ENDLESS_AND_SILENT).await.unwrap();
    drop(client);
    server.wait_for_statements(0).await;
}

#[tokio::test]
async fn a_result_that_is_never_fetched_is_given_up() {
    let server = Served::start(&["--request-timeout", "3"]);
    let mut client = server.client().await;
    let info = client.start(ENDLESS).await.unwrap();
    server.wait_for_statements(0).await;
    assert_eq!(class(client.fetch(info).await), "INVALID_HANDLE.OPERATION_NOT_FOUND");
}

#[tokio::test]
async fn each_token_runs_only_so_many_statements() {
    let server = Served::start(&["--max-statements", "1"]);
    let (mut client, mut other) = (server.client().await, server.client().await);
    // One that nobody fetches gives way.
    client.start(ENDLESS).await.unwrap();
    let info = client.start(ENDLESS).await.unwrap();
    let _stream = client.0.do_get(info.endpoint[0].ticket.clone().unwrap()).await.unwrap();
    assert_eq!(class(other.ask("SELECT 1").await), "LIMIT_EXCEEDED");
    assert_eq!(Client::on(server.channel().await, READ_ONLY_TOKEN).rows("SELECT 1").await, "1");
    assert!(server.rest("/health").await.contains("ok"));
}

#[tokio::test]
async fn joins_that_would_take_days_leave_room_for_other_statements() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    let cores = std::thread::available_parallelism().unwrap().get();
    for condition in
        ["true", "a.id * b.id < 0", "a.id % 2 = b.id % 2", "a.id % 2 = b.id % 2 AND a.id + b.id < 0"]
    {
        let sql =
            format!("SELECT max(a.id + b.id) FROM range(50000) a JOIN range(1000000000) b ON {condition}");
        let mut streams = Vec::new();
        for _ in 0..cores.min(4) {
            let info = client.start(&sql).await.unwrap();
            streams.push(client.0.do_get(info.endpoint[0].ticket.clone().unwrap()).await.unwrap());
        }
        assert!(server.rest("/health").await.contains("ok"));
        let small = "SELECT count(*) FROM range(3) a JOIN range(1000) b ON a.id * b.id > 1000";
        assert_eq!(client.rows(small).await, "499");
        drop(streams);
        server.wait_for_statements(0).await;
    }
}

#[tokio::test]
async fn a_query_gets_a_share_of_the_memory() {
    let server = Served::start(&["--memory-limit", "64M"]);
    let mut client = server.client().await;
    let hungry = "SELECT max(a.id + b.id) FROM range(5000000) a, range(5000000) b";
    let refusal = status(client.ask(hungry).await);
    assert!(refusal.message().contains("its share of the memory limit, 16 MiB"), "{refusal}");
    for sql in ["SELECT length(repeat('x', 500000000))", "SELECT size(sequence(1, 40000000))"] {
        assert_eq!(class(client.ask(sql).await), "LIMIT_EXCEEDED", "{sql}");
    }
    assert_eq!(client.rows("SELECT count(*) FROM (SELECT DISTINCT id FROM range(1000000))").await, "1000000");
}

#[tokio::test]
async fn windows_and_large_constants_count_towards_the_share() {
    let server = Served::start(&["--memory-limit", "64M"]);
    let mut client = server.client().await;
    let window = |rows: u64| {
        format!("SELECT max(id / total) > 0 FROM (SELECT id, sum(id) OVER () total FROM range({rows}))")
    };
    let constant = |rows: u64| format!("SELECT id, sequence(1, 20000) FROM range({rows})");
    let ahead = |rows: u64| {
        format!(
            "SELECT count(later) FROM (SELECT lead(id, {rows}) OVER (ORDER BY id) later FROM range(3000000))"
        )
    };
    assert_eq!(client.rows(&ahead(10)).await, "2999990");
    for sql in [window(10_000_000), constant(2_000), ahead(2_500_000)] {
        assert_eq!(class(client.ask(&sql).await.map(drop)), "OUT_OF_MEMORY", "{sql}");
    }
    assert_eq!(client.rows(&window(100_000)).await, "true");
    assert!(client.rows(&constant(2)).await.ends_with("19999, 20000]"));
}

#[tokio::test]
async fn copies_of_a_large_array_are_refused_before_they_are_made() {
    let server = Served::start(&["--memory-limit", "64M"]);
    let mut client = server.client().await;
    // With 30,000 each would make hundreds of megabytes of copies, or more. With 30, each gives 900.
    let all = "(SELECT collect_list(id) a FROM range(N))";
    for query in [
        format!("SELECT sum(size(filter(a, x -> x + id >= 0))) FROM range(N), {all}"),
        format!("SELECT sum(size(filter(a, x -> x + id >= 0))) FROM range(N) JOIN {all} ON id <= size(a)"),
        format!(
            "SELECT sum(size(filter(a, x -> x + id >= 0))) FROM range(N) JOIN {all} ON id DIV N = a[0] DIV N"
        ),
        format!("SELECT sum(size(filter(a, x -> x + e >= 0))) FROM (SELECT explode(a) e, a FROM {all})"),
        format!("SELECT sum(size(b)) FROM (SELECT id, {all} b FROM range(N) ORDER BY -id LIMIT 20000)"),
        "SELECT sum(size(a)) FROM (SELECT collect_list(id) OVER () a FROM range(N))".into(),
        "SELECT 2 * sum(size(a)) - 30 FROM (SELECT collect_set(id) OVER (ORDER BY id) a FROM range(N))"
            .into(),
        "SELECT sum(size(a)) FROM (SELECT collect_list(id) OVER (PARTITION BY id DIV 999) a FROM range(N))"
            .into(),
    ] {
        let with =
            |rows: &str| query.replace("(N)", &format!("({rows})")).replace("DIV N", &format!("DIV {rows}"));
        assert_eq!(client.rows(&with("30")).await, "900", "{query}");
        let refusal = status(client.ask(&with("30000")).await.map(drop));
        assert!(refusal.message().contains("its share of the memory limit"), "{query}: {refusal}");
    }
    let one_large = "(SELECT id, sequence(1, IF(id = 7, 500000, 1)) a FROM range(20000))";
    let few_large = "(SELECT id, sequence(id, id + 99999) a FROM range(3))";
    let one_to_one = format!(
        "SELECT sum(size(filter(a, x -> x + r.id > 0))) FROM {one_large} JOIN range(20000) r USING (id)"
    );
    for (query, answer) in [
        (&*one_to_one, "519999"),
        (
            &format!("SELECT size(a) FROM {few_large} WHERE id IN (SELECT id % 2 FROM range(30000)) LIMIT 1"),
            "100000",
        ),
        (
            &format!(
                "SELECT size(a) FROM {few_large} l ANTI JOIN range(30000) r ON l.id = r.id % 2 AND r.id > l.id"
            ),
            "100000",
        ),
        ("SELECT sum(size(a)) FROM (SELECT collect_set(id % 3) OVER () a FROM range(30000))", "90000"),
        (
            "SELECT max(size(a)) FROM (SELECT collect_list(id) OVER (ORDER BY id ROWS 2 PRECEDING) a FROM range(9000))",
            "3",
        ),
        (
            "SELECT count(e) FROM (SELECT explode(a) e FROM (SELECT collect_list(id) a FROM range(30000)))",
            "30000",
        ),
        (
            "SELECT sum(get((SELECT collect_list(1) FROM range(30000)), CAST(id AS INT))) FROM range(3000)",
            "3000",
        ),
    ] {
        assert_eq!(client.rows(query).await, answer, "{query}");
    }
}

#[tokio::test]
async fn a_server_sends_its_queries_to_its_cluster() {
    let cluster = Cluster::start(1, &[]);
    let warehouse = cluster.folder.path().join("warehouse");
    let server = Served::start(&["--warehouse", warehouse.to_str().unwrap(), "--cluster", &cluster.address]);
    let mut client = server.client().await;
    client.run("CREATE TABLE copied AS SELECT id FROM a; INSERT INTO copied SELECT id FROM a").await;
    let mut reader = Client::on(server.channel().await, READ_ONLY_TOKEN);
    assert_eq!(reader.rows("SELECT sum(id) FROM copied").await, "35994000");
    assert_eq!(cluster.scheduler.events("job succeeded").len(), 3);
}

#[tokio::test]
async fn a_shutdown_lets_a_result_be_read_to_its_end() {
    let mut server = Served::start(&[]);
    let (mut client, _idle) = (server.client().await, server.client().await);
    let info = client.start("SELECT id FROM range(3000000)").await.unwrap();
    let stream = client.0.do_get(info.endpoint[0].ticket.clone().unwrap()).await.unwrap();
    server.daemon.terminate();
    server.daemon.wait_for("stopping");
    assert_eq!(
        stream.try_fold(0, async |count, batch| Ok(count + batch.num_rows())).await.unwrap(),
        3_000_000
    );
    let exit = tokio::task::spawn_blocking(move || (server.daemon.exit_status(), server.daemon.log()));
    let (code, log) = exit.await.unwrap();
    assert!(code == Some(0) && !log.contains("stopped before"), "{log}");
}

#[tokio::test]
async fn a_statement_that_is_turned_away_fails_its_transaction() {
    let server = Served::start(&["--max-statements", "1"]);
    let (mut client, mut other) = (server.client().await, server.client().await);
    client.run("BEGIN; CREATE TABLE a (id INT)").await;
    let info = other.start(ENDLESS).await.unwrap();
    let stream = other.0.do_get(info.endpoint[0].ticket.clone().unwrap()).await.unwrap();
    assert_eq!(class(client.ask("CREATE TABLE b (id INT)").await), "LIMIT_EXCEEDED");
    drop(stream);
    server.wait_for_statements(0).await;
    assert_eq!(class(client.ask("COMMIT").await), "INVALID_TRANSACTION_STATE");
}
