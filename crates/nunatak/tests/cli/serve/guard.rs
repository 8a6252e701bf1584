//! The guard, on changes from other engines.

use super::*;

const REFUSED: &str = "RefusedByGuardException";
const ENFORCE: &str = "ALTER NAMESPACE default SET PROPERTIES ('nunatak.guard' = 'enforce');";

#[tokio::test]
async fn each_way_to_break_a_view_is_refused_by_its_name() {
    let server = Served::after(&format!(
        "{ENFORCE} CREATE TABLE t (id INT, note STRING); CREATE VIEW inner_view AS SELECT note FROM T;
         CREATE VIEW outer_view AS SELECT upper(note) AS loud FROM inner_view"
    ));
    let name = |name| json!({"namespace": ["default"], "name": name});
    let dropping = json!({"identifier": name("t"), "requirements": [], "updates": new_schema(&[column(1, "id", "int")])});
    let other = server
        .post(TABLES, json!({"name": "other", "schema": schema(&[column(1, "x", "int")])}))
        .await
        .is(200);
    let mut disguised = view_version("SELECT id FROM t", -1);
    disguised["summary"]["operation"] = json!("adopt");
    let redefinition = json!({"updates": [
        {"action": "add-schema", "schema": schema(&[column(1, "id", "int")])},
        {"action": "add-view-version", "view-version": disguised},
        {"action": "set-current-view-version", "view-version-id": -1},
    ]});
    let overwrite = json!({"name": "t", "metadata-location": other["metadata-location"], "overwrite": true});
    let replies = [
        server.post(&format!("{TABLES}/t"), dropping.clone()).await,
        server.post("/v1/transactions/commit", json!({"table-changes": [dropping]})).await,
        server.evolve("t", &[column(1, "id", "int"), column(3, "note", "string")]).await,
        server.ask(Method::DELETE, &format!("{TABLES}/t")).await,
        server.ask(Method::DELETE, &format!("{TABLES}/t?purgeRequested=true")).await,
        server.post("/v1/tables/rename", json!({"source": name("t"), "destination": name("u")})).await,
        server.post("/v1/namespaces/default/register", overwrite).await,
        server.post(TABLES, json!({"name": "T", "schema": schema(&[column(1, "note", "string")])})).await,
        server.ask(Method::DELETE, &format!("{VIEWS}/inner_view")).await,
        server
            .post("/v1/views/rename", json!({"source": name("inner_view"), "destination": name("w")}))
            .await,
        server.post(&format!("{VIEWS}/inner_view"), redefinition).await,
    ];
    let count = replies.len();
    for (number, reply) in replies.into_iter().enumerate() {
        assert_eq!(reply.status, 400, "request {number}: {reply:?}");
        assert!(reply.fails(400, REFUSED).contains("default.outer_view"), "request {number}");
    }
    assert_eq!(server.rows("SELECT * FROM outer_view"), json!([]));
    assert_eq!(server.daemon.events("refused").len(), count);
    let metrics = server.get("/metrics").await.is(200);
    assert!(
        metrics.as_str().unwrap().contains(&format!("nunatak_refusals_total{{reason=\"guard\"}} {count}\n"))
    );
}

#[tokio::test]
async fn columns_may_shift_only_under_a_view_that_evolves() {
    let server = Served::after(&format!(
        "{ENFORCE} CREATE TABLE t (id INT, note STRING); CREATE VIEW named AS SELECT note, id FROM t;
         CREATE VIEW star TBLPROPERTIES ('nunatak.guard' = 'off') AS SELECT * FROM t;
         CREATE VIEW on_star AS SELECT id FROM star"
    ));
    let (id, note) = (column(1, "id", "int"), column(2, "note", "string"));
    server.evolve("t", &[id.clone(), note.clone(), column(3, "last", "int")]).await.is(200);
    let in_front = [column(4, "first", "int"), id, note];
    let message = server.evolve("t", &in_front).await.fails(400, REFUSED);
    assert!(message.contains("sake of default.on_star (differs-in-spark)."), "{message}");
    assert!(message.contains("binds default.star by position"), "{message}");
    server.rows("ALTER VIEW star WITH SCHEMA EVOLUTION");
    server.evolve("t", &in_front).await.is(200);
}

#[tokio::test]
async fn a_struct_keeps_its_order_under_a_view_that_casts_it() {
    let server = Served::after(&format!(
        "{ENFORCE} CREATE TABLE t (s STRUCT<a: INT, b: INT>); CREATE VIEW v AS SELECT s FROM t"
    ));
    let swapped = json!({"type": "struct", "fields": [column(3, "b", "int"), column(2, "a", "int")]});
    server
        .evolve("t", &[json!({"id": 1, "name": "s", "type": swapped, "required": false})])
        .await
        .fails(400, REFUSED);
}

#[tokio::test]
async fn under_warn_the_change_goes_through_and_is_logged() {
    let server = Served::after("CREATE TABLE t (id INT, note STRING); CREATE VIEW v AS SELECT note FROM t");
    server.evolve("t", &[column(1, "id", "long")]).await.is(200);
    assert!(
        server.daemon.events("a view was harmed")[0]["detail"]
            .as_str()
            .unwrap()
            .contains("default.v (breaks)")
    );
    let change = &server.daemon.events("schema changed")[0];
    assert_eq!(
        (&change["object"], &change["changes"]),
        (&json!("default.t"), &json!("dropped note; changed id from int to long"))
    );
}

#[tokio::test]
async fn a_change_that_looks_harmless_is_judged_too() {
    let server = Served::after(&format!(
        "{ENFORCE} CREATE TABLE t AS SELECT 1 AS a, 2 AS b; ALTER TABLE t CREATE TAG old; ALTER TABLE t DROP COLUMN b;
         CREATE VIEW past AS SELECT a, b FROM default.t VERSION AS OF 'old'; CREATE VIEW on_past AS SELECT b FROM past"
    ));
    let head = server.metadata("t").await["current-snapshot-id"].take();
    let branch =
        json!({"action": "set-snapshot-ref", "ref-name": "old", "type": "branch", "snapshot-id": head});
    server.commit("t", json!([branch])).await.fails(400, REFUSED);

    let mut narrower = view_version("SELECT a, b FROM default.t VERSION AS OF 'old'", -1);
    narrower["summary"]["operation"] = json!("adopt");
    let updates = json!({"updates": [
        {"action": "add-schema", "schema": schema(&[column(1, "a", "int")])},
        {"action": "add-view-version", "view-version": narrower},
        {"action": "set-current-view-version", "view-version-id": -1},
    ]});
    server.post(&format!("{VIEWS}/past"), updates).await.fails(400, REFUSED);
}
