//! Whose settings a call has, and for how long.

use arrow_flight::FlightDescriptor;
use arrow_flight::sql::{CommandStatementQuery, ProstMessageExt};
use prost::Message;

use super::*;
use crate::serve::READ_ONLY_TOKEN;

const GONE: &str = "INVALID_HANDLE.SESSION_NOT_FOUND";

/// Signs in as JDBC does, and gives the session's key.
async fn key(server: &Served, token: &str) -> String {
    let mut client = FlightSqlServiceClient::new(server.channel().await);
    client.handshake("anyone", token).await.unwrap();
    client.token().unwrap().clone()
}

#[tokio::test]
async fn each_connection_has_its_own_state() {
    let server = Served::start(&[]);
    let channel = server.channel().await;
    let (mut first, mut second) = (Client::on(channel.clone(), TOKEN), server.client().await);
    first
        .run("CREATE NAMESPACE n; USE n; SET TIME ZONE 'Asia/Tokyo'; CREATE TEMP VIEW v AS SELECT 1 AS a")
        .await;
    let state = "SELECT current_schema(), current_timezone()";
    assert_eq!(first.rows(&format!("{state} FROM v")).await, "n,Asia/Tokyo");
    assert_eq!(second.rows(state).await, "default,UTC");
    assert_eq!(class(second.ask("TABLE v").await), "TABLE_OR_VIEW_NOT_FOUND");
    assert_eq!(Client::on(channel, READ_ONLY_TOKEN).rows(state).await, "default,UTC");
    drop((first, second));
    server.wait_for_metric("nunatak_flight_sessions 0").await;
}

#[tokio::test]
async fn a_key_keeps_its_session_and_its_rights_on_another_connection() {
    let server = Served::start(&[]);
    let (full, reading) = (key(&server, TOKEN).await, key(&server, READ_ONLY_TOKEN).await);
    Client::on(server.channel().await, &full).run("CREATE TEMP VIEW v AS SELECT 1 AS a").await;
    let mut back = Client::on(server.channel().await, &full);
    assert_eq!(back.rows("TABLE v").await, "1");
    let mut reader = Client::on(server.channel().await, &reading);
    assert_eq!(class(reader.ask("CREATE TABLE t (a INT)").await), "READ_ONLY_CATALOG");
    assert_eq!(
        class(reader.fetch(back.start("TABLE v").await.unwrap()).await),
        "INVALID_HANDLE.OPERATION_NOT_FOUND"
    );

    let with_cookie = async |token| {
        let mut client = Client::on(server.channel().await, token);
        client.0.set_header("cookie", format!("other=1; nunatak_session={full}"));
        client.ask("TABLE v").await
    };
    assert_eq!(with_cookie(TOKEN).await.unwrap(), "1");
    assert_eq!(class(with_cookie(READ_ONLY_TOKEN).await), GONE);
    assert_eq!(status(with_cookie("wrong").await).code(), tonic::Code::Unauthenticated);
    back.act("CloseSession", Vec::new()).await.unwrap();
    assert_eq!(class(back.ask("SELECT 1").await), GONE);
    assert!(!server.daemon.log().contains(&full));
}

#[tokio::test]
async fn a_session_that_expired_is_an_error_and_not_a_new_one() {
    let server = Served::start(&["--session-timeout", "1"]);
    let (mut by_connection, mut by_key) =
        (server.client().await, Client::on(server.channel().await, &key(&server, TOKEN).await));
    by_connection.start("RESET").await.unwrap();
    server.wait_for_metric("nunatak_flight_sessions 0").await;
    assert_eq!(class(by_connection.ask("SELECT 1").await), GONE);
    assert_eq!(class(by_key.ask("SELECT 1").await), GONE);
}

#[tokio::test]
async fn what_a_session_keeps_is_bounded() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    let view = |name: &str| format!("CREATE TEMP VIEW {name} AS SELECT '{}' AS a", "x".repeat(600_000));
    client.run(&view("a")).await;
    assert_eq!(class(client.ask(&view("b")).await), "LIMIT_EXCEEDED");
    client.run(&format!("DROP VIEW a; {}", view("b"))).await;

    let first = client.0.prepare("RESET".into(), None).await.unwrap();
    for _ in 1..1_000 {
        client.0.prepare("RESET".into(), None).await.unwrap();
    }
    assert_eq!(class(client.0.prepare("RESET".into(), None).await), "LIMIT_EXCEEDED");
    first.close().await.unwrap();
    client.0.prepare("RESET".into(), None).await.unwrap();
}

#[tokio::test]
async fn sessions_whose_clients_are_away_make_room_for_new_ones() {
    let server = Served::start(&[]);
    let away = key(&server, TOKEN).await;
    let mut crowd = server.client().await;
    let mut outcome = Ok(Bytes::new());
    for _ in 0..1_001 {
        crowd.0.clear_token();
        outcome = crowd.0.handshake("anyone", TOKEN).await;
    }
    assert!(outcome.unwrap_err().to_string().contains("1000 connections"));
    assert_eq!(class(Client::on(server.channel().await, &away).ask("SELECT 1").await), GONE);

    let mut reader = Client::on(server.channel().await, READ_ONLY_TOKEN);
    let query = CommandStatementQuery { query: "SELECT 1 AS a".into(), transaction_id: None };
    let mut request = tonic::Request::new(FlightDescriptor::new_cmd(query.as_any().encode_to_vec()));
    request.metadata_mut().insert("authorization", format!("Bearer {READ_ONLY_TOKEN}").parse().unwrap());
    let answer = reader.0.inner_mut().get_schema(request).await.unwrap();
    assert!(answer.metadata().get("set-cookie").unwrap().to_str().unwrap().starts_with("nunatak_session="));
}
