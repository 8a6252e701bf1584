//! Tokens, TLS, and the files that a client can reach.

use tonic::Code;
use tonic::transport::{Certificate, ClientTlsConfig};

use super::*;
use crate::serve::READ_ONLY_TOKEN;

#[tokio::test]
async fn a_call_needs_a_token() {
    let server = Served::start(&[]);
    let mut anonymous = Client(FlightSqlServiceClient::new(server.channel().await));
    assert_eq!(status(anonymous.ask("SELECT 1").await).code(), Code::Unauthenticated);
    assert!(anonymous.0.handshake(TOKEN, "wrong").await.is_err());
    for token in [&TOKEN[..8], "nunatak-session-00"] {
        let refusal = status(Client::on(server.channel().await, token).0.get_catalogs().await);
        assert_eq!(refusal.code(), Code::Unauthenticated);
    }
    server.wait_for_metric(r#"nunatak_refusals_total{reason="token"} 4"#).await;
    assert!(!server.daemon.log().contains(&TOKEN[..8]));

    let open = Served::start(&["--no-auth"]);
    let mut client = Client(FlightSqlServiceClient::new(open.channel().await));
    assert_eq!(client.rows("SELECT 1").await, "1");
    client.0.set_header("origin", "https://page.example");
    assert_eq!(status(client.ask("SELECT 1").await).code(), Code::Unauthenticated);
}

#[tokio::test]
async fn tls_is_spoken_with_the_given_certificate() {
    let (folder, made) = (Folder::new(), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    folder.write("cert.pem", made.cert.pem());
    folder.write("key.pem", made.signing_key.serialize_pem());
    let server = Served::in_folder(folder, &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    assert!(server.daemon.listening["flight"].as_str().unwrap().starts_with("grpc+tls://"));
    let trust = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(made.cert.pem()));
    let channel = server.endpoint().tls_config(trust).unwrap().connect().await.unwrap();
    assert_eq!(Client::on(channel, TOKEN).rows("SELECT 1").await, "1");
}

#[tokio::test]
async fn the_read_only_token_stores_nothing() {
    let server = Served::start(&[]);
    let setup = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1); \
                 CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM t; ALTER TABLE t ADD COLUMN b INT DEFAULT 2";
    server.client().await.run(setup).await;
    let mut reader = Client::on(server.channel().await, READ_ONLY_TOKEN);
    assert_eq!(reader.rows("TABLE v").await, "1,2");
    let allowed = "SHOW TABLES; DESCRIBE v; EXPLAIN ANALYZE TABLE v; REFRESH TABLE v; USE default; SET TIME ZONE 'UTC'; \
                   CREATE TEMP VIEW w AS TABLE v; ALTER VIEW w AS TABLE t; DROP VIEW w; DROP VIEW IF EXISTS w";
    reader.run(allowed).await;
    for sql in [
        "INSERT INTO t VALUES (1, 2)",
        "WITH w AS (SELECT 1) DELETE FROM t",
        "EXPLAIN ANALYZE INSERT INTO t VALUES (1, 2)",
        "TRUNCATE TABLE t",
        "CREATE TABLE u AS TABLE t",
        "CREATE VIEW w AS TABLE t",
        "ALTER VIEW v REFRESH",
        "DROP VIEW v",
        "DROP VIEW IF EXISTS v",
        "DROP TABLE t PURGE",
        "CREATE NAMESPACE n",
        "COPY (TABLE t) TO 'warehouse/t.csv'",
        "COPY INTO t FROM 'warehouse/t.csv' FILEFORMAT = CSV",
        "CALL system.remove_orphan_files('t')",
        "BEGIN",
    ] {
        assert_eq!(class(reader.ask(sql).await), "READ_ONLY_CATALOG", "{sql}");
        assert_eq!(
            status(reader.0.execute_update(sql.into(), None).await).code(),
            Code::PermissionDenied,
            "{sql}"
        );
    }
    server.wait_for_metric("nunatak_commits_total 4").await;
    assert_eq!(reader.rows("SHOW COLUMNS IN v").await, "a");
}

#[tokio::test]
async fn files_are_in_reach_only_in_the_warehouse_and_the_listed_folders() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path().join("shared")).unwrap();
    folder.write("secret.csv", "a\n1\n");
    let server = Served::in_folder(folder, &["--allow-path", "shared"]);
    let mut client = server.client().await;
    client.run("CREATE TABLE t AS SELECT 1 AS a; COPY (TABLE t) TO 'warehouse/out/t.csv'").await;
    client.run("COPY (SELECT 0 AS a) TO 'shared/t.csv'; COPY (TABLE t) TO 'shared/t.csv'").await;
    assert_eq!(
        client.rows("COPY INTO t FROM 'shared/t.csv' FILEFORMAT = CSV").await,
        "1,0,[shared/t.csv],[]"
    );
    let data_file = client.rows("SELECT min(file_path) FROM t.files").await;
    for sql in [
        "SELECT * FROM csv.`secret.csv`",
        "SELECT * FROM csv.`shared/../secret.csv`",
        "SELECT * FROM csv.`warehouse/catalog.db`",
        "COPY INTO t FROM 'secret.csv' FILEFORMAT = CSV",
        "COPY (TABLE t) TO 'secret.csv'",
        "COPY (TABLE t) TO 'warehouse/catalog.db' FILEFORMAT = CSV",
        "COPY (TABLE t) TO 'warehouse/catalog.db-wal' FILEFORMAT = CSV",
        "COPY (TABLE t) TO 'warehouse/out/t.csv'",
        &format!("COPY (TABLE t) TO '{data_file}'"),
    ] {
        assert_eq!(class(client.ask(sql).await), "PATH_NOT_ALLOWED", "{sql}");
    }
    assert_eq!(server.daemon.events("refused")[0]["reason"], "path");
    for sql in [
        "SET nunatak.deleteRegisteredFiles = true",
        "CALL system.remove_orphan_files('t', allow_registered => true)",
    ] {
        assert_eq!(class(client.ask(sql).await), "UNSAFE_DELETION", "{sql}");
    }
    assert_eq!(client.rows("SELECT sum(a) FROM t").await, "2");
    assert_eq!(std::fs::read_to_string(server.folder.path().join("secret.csv")).unwrap(), "a\n1\n");
}
