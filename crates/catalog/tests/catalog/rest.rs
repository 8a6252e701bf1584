//! The REST client against a server that misbehaves. `tests/interop/rest_client` has the real ones.

mod script;

use std::sync::Arc;
use std::time::Duration;

use iceberg::TableUpdate;
use iceberg::spec::{Literal, NestedField, PrimitiveType, Schema};
use nunatak_catalog::{
    Catalog, Change, CommitOutcome, ErrorKind, ObjectKind, Overlay, RestCatalog, RestCatalogOptions,
    RestCredentials, Table, TableIdent, View,
};
use serde_json::{Value, json};

use self::script::{Answer, Script, failure, ok};
use crate::support::*;

async fn connect_with(config: Value, edit: impl FnOnce(&mut RestCatalogOptions)) -> (Script, RestCatalog) {
    let script = Script::start().await;
    script.answers([ok(config)]);
    let mut options = RestCatalogOptions::new(&script.uri);
    edit(&mut options);
    let catalog = RestCatalog::open(options).await.unwrap();
    (script, catalog)
}

async fn connected() -> (Script, RestCatalog) {
    connect_with(json!({}), |options| options.credentials = RestCredentials::Token("s3cret".into())).await
}

fn some_table(catalog: &RestCatalog) -> Table {
    let Change::CreateTable { ident, metadata } = create_table(catalog, ident("n.t")) else { panic!() };
    Table::first_version(ident, &metadata).unwrap()
}

fn some_view(catalog: &RestCatalog) -> View {
    let create = create_view_as(catalog, ident("n.v"), "SELECT id FROM t");
    let Change::CreateView { ident, metadata } = create else { panic!() };
    View::first_version(ident, &metadata).unwrap()
}

fn version(location: &str, metadata: &[u8]) -> Answer {
    ok(json!({"metadata-location": location, "metadata": serde_json::from_slice::<Value>(metadata).unwrap()}))
}

fn text(head: &str, body: &str) -> Answer {
    Answer::Text(head.into(), body.into())
}

fn missing() -> Answer {
    failure(404, "NoSuchTableException", "no")
}

#[tokio::test]
async fn a_commit_that_may_have_landed_is_unknown_and_is_sent_once() {
    let (script, catalog) = connected().await;
    let change = set_property(&some_table(&catalog), "k", "v");
    let failures = [408, 500, 502, 503, 504].map(|status| failure(status, "Any", "later"));
    for answer in failures.into_iter().chain([Answer::HangUp, text("200 OK", "<html>")]) {
        script.answers([answer]);
        assert!(matches!(catalog.commit(vec![change.clone()]).await, Ok(CommitOutcome::Unknown(_))));
        assert_eq!(script.lines(), ["POST /v1/namespaces/n/tables/t"]);
    }
}

#[tokio::test]
async fn a_commit_that_times_out_is_unknown() {
    let (script, catalog) = connect_with(json!({}), |options| options.timeout = Duration::from_secs(5)).await;
    script.answers([Answer::Silence]);
    let outcome = catalog.commit(vec![create_namespace("n")]).await.unwrap();
    assert!(matches!(outcome, CommitOutcome::Unknown(error) if error.message().contains("in time")));
}

#[tokio::test]
async fn a_refused_commit_has_the_kind_of_its_status() {
    let (script, catalog) = connected().await;
    let table = some_table(&catalog);
    let change = || [set_property(&table, "k", "v")];
    for (status, error_type, kind) in [
        (400, "RefusedByGuardException", ErrorKind::Refused),
        (400, "BadRequestException", ErrorKind::InvalidInput),
        (401, "NotAuthorizedException", ErrorKind::Database),
        (403, "ForbiddenException", ErrorKind::ReadOnly),
        (403, "PathNotAllowedException", ErrorKind::OutOfBounds),
        (406, "UnsupportedOperationException", ErrorKind::Unsupported),
        (429, "SlowDownException", ErrorKind::Database),
    ] {
        let unchanged = version(table.metadata_location(), table.json());
        script.answers([failure(status, error_type, "Not for s3cret."), unchanged]);
        let error = catalog.commit(change().into()).await.unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.message().contains("Not for …."), "{error}");
    }
    script.answers([failure(409, "CommitFailedException", "late")]);
    assert_eq!(conflict(&catalog, change()).await, "n.t");
    script.answers([failure(400, "ValidationException", "stale"), version("/newer.json", table.json())]);
    assert_eq!(conflict(&catalog, change()).await, "n.t");
    script.answers([failure(409, "AlreadyExistsException", "taken")]);
    assert_eq!(refusal(&catalog, [create_view(&catalog, ident("n.v"))]).await, ErrorKind::ObjectExists);
}

#[tokio::test]
async fn a_refusal_is_not_believed_of_a_table_that_shows_the_commit() {
    let (script, catalog) = connected().await;
    let base = some_table(&catalog);
    let snapshot = json!({
        "snapshot-id": 5, "sequence-number": 1, "timestamp-ms": base.metadata().last_updated_ms(),
        "manifest-list": "/list.avro", "summary": {"operation": "append"}, "first-row-id": 0, "added-rows": 1,
    });
    let add: TableUpdate =
        serde_json::from_value(json!({"action": "add-snapshot", "snapshot": snapshot})).unwrap();
    let landed = base.next_version(&base.apply([add.clone()]).unwrap()).unwrap();
    let append = Change::UpdateTable { base: base.clone(), updates: vec![add], requirements: Vec::new() };
    let late = || failure(409, "CommitFailedException", "late");
    for reload in
        [version(landed.metadata_location(), landed.json()), failure(403, "ForbiddenException", "no")]
    {
        script.answers([late(), reload]);
        assert!(matches!(catalog.commit(vec![append.clone()]).await, Ok(CommitOutcome::Unknown(_))));
    }
    script.answers([late(), version("/another.json", base.json())]);
    assert_eq!(conflict(&catalog, [append]).await, "n.t");

    let both = [&base, &base.renamed(ident("n.u"))].map(|table| set_property(table, "k", "v"));
    let Change::UpdateTable { updates, .. } = &both[0] else { panic!() };
    let half = base.next_version(&base.apply(updates.clone()).unwrap()).unwrap();
    script.answers([late(), version(half.metadata_location(), half.json())]);
    assert!(matches!(catalog.commit(both.into()).await, Ok(CommitOutcome::Unknown(_))));
}

#[tokio::test]
async fn a_read_is_tried_four_times() {
    let (script, catalog) = connected().await;
    script.answers([failure(503, "Busy", "later"), Answer::HangUp, ok(json!({"namespaces": [["a"]]}))]);
    assert_eq!(catalog.list_namespaces(None).await.unwrap(), [namespace("a")]);
    script.answers((0..9).map(|_| failure(503, "Busy", "later")));
    assert_eq!(catalog.list_namespaces(None).await.unwrap_err().kind(), ErrorKind::Database);
    assert_eq!(script.lines().len(), 4);
}

#[tokio::test]
async fn a_bad_answer_is_an_error_and_not_an_absence() {
    let (script, catalog) = connected().await;
    for (answer, reason) in [
        (text("200 OK", "{\"metadata\": "), "not valid"),
        (text("404 Not Found", "<html>"), "HTTP 404"),
        (text("200 OK\r\ncontent-length: 600000000", ""), "more than 512 MiB"),
    ] {
        script.answers([answer]);
        let error = catalog.load(&ident("n.t")).await.unwrap_err();
        assert!(error.message().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn pages_are_followed_but_not_in_circles() {
    let (script, catalog) = connected().await;
    let page = |name: &str, next: Value| ok(json!({"namespaces": [[name]], "next-page-token": next}));
    script.answers([page("b", json!("a+b &")), page("a", json!(""))]);
    assert_eq!(catalog.list_namespaces(None).await.unwrap(), [namespace("a"), namespace("b")]);
    assert_eq!(script.lines()[1], "GET /v1/namespaces?pageToken=a%2Bb%20%26");
    script.answers((0..9).map(|n| page("a", json!(["x", "y"][n % 2]))));
    assert!(catalog.list_namespaces(None).await.unwrap_err().message().contains("pages repeat"));
    script.answers([page("a", Value::Null)]);
    assert_eq!(catalog.list_namespaces(Some(&namespace("a"))).await.unwrap(), []);
}

#[tokio::test]
async fn the_configuration_shapes_the_addresses() {
    let config = json!({
        "defaults": {"prefix": "unused", "namespace-separator": "%2C"},
        "overrides": {"prefix": "main%7Clake"},
        "endpoints": ["GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"],
    });
    let (script, catalog) = connect_with(config, |options| options.warehouse = Some("a b".into())).await;
    assert_eq!(script.lines(), ["GET /v1/config?warehouse=a%20b"]);
    script.answers([missing()]);
    assert!(catalog.load(&ident("a b.c+d.e/é?")).await.unwrap().is_none());
    assert_eq!(refusal(&catalog, [create_view(&catalog, ident("n.v"))]).await, ErrorKind::Unsupported);
    for name in [ident("a,b.t"), TableIdent::new(namespace("n"), "..".into())] {
        assert_eq!(catalog.load(&name).await.unwrap_err().kind(), ErrorKind::InvalidName);
    }
    assert_eq!(script.lines(), ["GET /v1/main%7Clake/namespaces/a%20b%2Cc%2Bd/tables/e%2F%C3%A9%3F"]);
}

#[tokio::test]
async fn the_token_goes_to_no_other_server() {
    let other = Script::start().await;
    let (script, catalog) = connect_with(json!({"overrides": {"uri": other.uri}}), |options| {
        options.credentials = RestCredentials::Token("s3cret".into());
        assert!(!format!("{options:?} {:?}", options.credentials).contains("s3cret"));
    })
    .await;
    let redirect = || text(&format!("307 Elsewhere\r\nlocation: {}/v1/namespaces", other.uri), "");
    script.answers([redirect(), redirect()]);
    assert!(catalog.list_namespaces(None).await.unwrap_err().hint().unwrap().contains("Redirects"));
    assert_eq!(refusal(&catalog, [create_namespace("n")]).await, ErrorKind::Database);
    assert_eq!(script.asked()[1].authorization, "Bearer s3cret");
    let with_password = RestCatalogOptions::new(other.uri.replace("//", "//me:s3cret@"));
    assert!(!format!("{:?}", RestCatalog::open(with_password).await.unwrap_err()).contains("s3cret"));
    assert!(other.lines().is_empty());
}

#[tokio::test]
async fn a_token_is_renewed_when_it_expires_or_is_turned_down() {
    let script = Script::start().await;
    let grant = |token: &str, seconds: u32| ok(json!({"access_token": token, "expires_in": seconds}));
    let mut options = RestCatalogOptions::new(&script.uri);
    let (client_id, client_secret) = ("me".into(), "a&b".into());
    options.credentials = RestCredentials::OAuth { client_id, client_secret, url: None, scope: None };
    let expired = || failure(401, "NotAuthorizedException", "expired");
    script.answers([
        grant("T1", 0),
        ok(json!({})),
        grant("T2", 900),
        expired(),
        grant("T3", 900),
        ok(json!({})),
    ]);
    let catalog = RestCatalog::open(options).await.unwrap();
    commit(&catalog, [create_namespace("n")]).await;
    let asked = script.asked();
    assert_eq!(asked[0].line, "POST /v1/oauth/tokens");
    assert_eq!(asked[0].body, "grant_type=client_credentials&client_id=me&client_secret=a%26b&scope=catalog");
    let sent: Vec<_> = asked.iter().map(|asked| asked.authorization.as_str()).collect();
    assert_eq!(sent, ["", "Bearer T1", "", "Bearer T2", "", "Bearer T3"]);

    script.answers([expired(), grant("T4", 900), expired()]);
    assert_eq!(refusal(&catalog, [create_namespace("n")]).await, ErrorKind::Database);
    script.answers([
        expired(),
        text("400 Bad", r#"{"error": "invalid_client", "error_description": "Not a&b"}"#),
    ]);
    assert!(catalog.list_namespaces(None).await.unwrap_err().message().ends_with("Not … (HTTP 400)"));
}

#[tokio::test]
async fn a_schema_is_sent_with_its_defaults_and_what_it_relies_on() {
    let (script, catalog) = connected().await;
    let base = some_table(&catalog);
    let nan = NestedField::optional(2, "x", PrimitiveType::Double.into())
        .with_initial_default(Literal::double(f64::NAN));
    let schema = Schema::builder().with_fields([nan.into()]).build().unwrap();
    let updates = vec![TableUpdate::AddSchema { schema }, TableUpdate::SetCurrentSchema { schema_id: -1 }];
    script.answers([version("/next.json", base.json())]);
    commit(&catalog, [Change::UpdateTable { base, updates, requirements: Vec::new() }]).await;
    let body: Value = serde_json::from_str(&script.asked()[0].body).unwrap();
    assert_eq!(body["updates"][0]["schema"]["fields"][0]["initial-default"], "NaN");
    let requirements = body["requirements"].as_array().unwrap();
    assert!(requirements.contains(&json!({"type": "assert-current-schema-id", "current-schema-id": 0})));
    assert!(
        requirements.contains(&json!({"type": "assert-last-assigned-field-id", "last-assigned-field-id": 1}))
    );
}

#[tokio::test]
async fn nothing_is_sent_for_a_commit_that_cannot_be_atomic_or_is_stale() {
    let (script, catalog) = connected().await;
    let (table, view) = (some_table(&catalog), some_view(&catalog));
    script.answers([]);
    let mixed = [set_property(&table, "k", "v"), replace_view(&view, "SELECT 2L AS id")];
    assert_eq!(refusal(&catalog, mixed.clone()).await, ErrorKind::Unsupported);
    assert!(script.lines().is_empty());

    script.answers([missing(), version("/newer.json", view.json())]);
    assert_eq!(conflict(&catalog, [mixed[1].clone()]).await, "n.v");
    script.answers([version("/newer.json", table.json())]);
    let drop = Change::Drop { ident: ident("n.t"), kind: ObjectKind::Table };
    assert_eq!(conflict(&catalog, [Change::AssertUnchanged(table.entry()), drop]).await, "n.t");
    assert_eq!(script.lines(), ["GET /v1/namespaces/n/tables/t"]);
}

#[tokio::test]
async fn an_overlay_loads_the_views_once_and_a_failed_load_fails_the_search() {
    let (script, catalog) = connected().await;
    let view = some_view(&catalog);
    let listing = || {
        let views = json!({"identifiers": [{"namespace": ["n"], "name": "v"}]});
        [json!({"namespaces": [["n"]]}), views, json!({"namespaces": []})].map(ok).into_iter()
    };
    script.answers(listing().chain([failure(403, "ForbiddenException", "no")]));
    assert_eq!(catalog.views_mentioning(&strings(&["t"])).await.unwrap_err().kind(), ErrorKind::Database);

    script.answers(listing().chain([version(view.metadata_location(), view.json())]));
    let overlay = Overlay::new(Arc::new(Overlay::new(Arc::new(catalog))));
    assert_eq!(mentioning(&overlay, &["t"]).await, ["n.v"]);
    assert!(mentioning(&overlay, &["u"]).await.is_empty());
    assert_eq!(script.lines().len(), 4);
}

#[tokio::test]
async fn a_table_that_java_upgraded_from_format_1_to_3_loads() {
    let (script, catalog) = connected().await;
    let mut metadata: Value = serde_json::from_slice(some_table(&catalog).json()).unwrap();
    metadata["snapshots"] = json!([{"snapshot-id": 7, "timestamp-ms": 1, "manifest-list": "/l", "summary": {"operation": "append"}}]);
    script.answers([ok(json!({"metadata-location": "/m.json", "metadata": metadata}))]);
    assert_eq!(table(&catalog, "n.t").await.metadata().snapshot_by_id(7).unwrap().sequence_number(), 0);
}
