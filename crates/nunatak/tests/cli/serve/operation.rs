//! Tokens, TLS, limits, and starting and stopping.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;
use crate::support::Finished;

fn connect(server: &Served) -> TcpStream {
    TcpStream::connect(server.uri().trim_start_matches("http://")).unwrap()
}

fn head_of_post(length: usize) -> String {
    let headers = format!("Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nExpect: 100-continue");
    format!("POST /v1/namespaces HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n")
}

#[test]
fn an_unsafe_or_faulty_start_is_refused() {
    let folder = Folder::new();
    let refusal = |command: &mut Command| Finished::of(command).exits(2).stderr;
    assert!(refusal(serve(&folder, &[]).env("NUNATAK_TOKEN", "")).contains("needs a token"));
    assert!(refusal(serve(&folder, &[]).env("NUNATAK_TOKEN", READ_ONLY_TOKEN)).contains("the same"));
    assert!(
        refusal(&mut folder.command(&["serve", "--no-auth", "--listen", "0.0.0.0:0"]))
            .contains("loopback only")
    );
    assert!(
        refusal(&mut serve(&folder, &["--tls-cert", "none.pem", "--tls-key", "none.pem"]))
            .contains("none.pem")
    );
}

#[tokio::test]
async fn each_token_does_what_it_may_and_is_never_logged() {
    let folder = Folder::new();
    let daemon = Daemon::start(serve(&folder, &[]).env("NUNATAK_LOG", "trace"));
    let server = Served { daemon, folder, client: Client::builder().no_proxy().build().unwrap() };
    server.create("t").await;
    for path in ["/v1/config", "/metrics", "/unknown", TABLES] {
        Reply::to(server.anonymous(Method::GET, path)).await.fails(401, "NotAuthorizedException");
        Reply::to(server.anonymous(Method::GET, path).bearer_auth(&TOKEN[..8])).await.is(401);
    }
    Reply::to(server.anonymous(Method::GET, "/health")).await.is(200);

    let reader = |method, path: &str| {
        server.anonymous(method, &format!("{TABLES}/t{path}")).bearer_auth(READ_ONLY_TOKEN)
    };
    Reply::to(reader(Method::GET, "")).await.is(200);
    Reply::to(reader(Method::POST, "/metrics").json(&json!({"report-type": "scan-report"}))).await.is(204);
    Reply::to(reader(Method::DELETE, "")).await.fails(403, "ForbiddenException");
    let named_metrics =
        server.anonymous(Method::DELETE, &format!("{TABLES}/metrics")).bearer_auth(READ_ONLY_TOKEN);
    Reply::to(named_metrics).await.is(403);
    assert!(!server.daemon.log().contains(&TOKEN[..8]) && !server.daemon.log().contains(READ_ONLY_TOKEN));
}

#[tokio::test]
async fn without_a_token_a_web_page_is_still_turned_away() {
    let server = Served::start(&["--no-auth"]);
    let request = || server.anonymous(Method::GET, "/v1/namespaces");
    Reply::to(request()).await.is(200);
    Reply::to(request().header("origin", "https://page.example")).await.is(401);
    Reply::to(request().header("host", "page.example:8181")).await.is(401);
}

#[tokio::test]
async fn tls_is_spoken_with_the_given_certificate() {
    let (folder, made) = (Folder::new(), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    folder.write("cert.pem", made.cert.pem());
    folder.write("key.pem", made.signing_key.serialize_pem());
    let mut server = Served::in_folder(folder, &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    assert!(server.anonymous(Method::GET, "/health").send().await.is_err());
    let trusted = reqwest::Certificate::from_der(made.cert.der()).unwrap();
    server.client = Client::builder().no_proxy().add_root_certificate(trusted).build().unwrap();
    assert!(server.uri().starts_with("https://"));
    server.create("t").await;
}

#[tokio::test]
async fn a_request_that_is_too_large_is_refused() {
    let server = Served::start(&["--max-body-size", "1M"]);
    let large = json!({"namespace": ["n"], "padding": "x".repeat(4 << 20)});
    assert!(
        server
            .post("/v1/namespaces", large)
            .await
            .fails(413, "BadRequestException")
            .contains("1048576 bytes")
    );
}

#[test]
fn a_request_that_is_too_slow_is_refused() {
    let server = Served::start(&["--request-timeout", "3"]);
    let (mut silent, mut slow, mut reply) = (connect(&server), connect(&server), String::new());
    slow.write_all(head_of_post(10).as_bytes()).unwrap();
    slow.read_to_string(&mut reply).unwrap();
    assert!(reply.contains("HTTP/1.1 408"), "{reply}");
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_shutdown_finishes_the_request_that_has_begun() {
    let mut server = Served::start(&[]);
    let (body, mut stream, _idle) = (r#"{"namespace": ["late"]}"#, connect(&server), connect(&server));
    stream.write_all(head_of_post(body.len()).as_bytes()).unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    server.daemon.terminate();
    server.daemon.wait_for("stopping");

    let mut reply = String::new();
    stream.write_all(body.as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    assert_eq!(server.daemon.exit_status(), Some(0));
    assert!(!server.daemon.log().contains("unfinished"));
    assert_eq!(server.rows("SHOW NAMESPACES"), json!([["default"], ["late"]]));
}
