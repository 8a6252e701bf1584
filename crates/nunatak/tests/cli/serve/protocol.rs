//! Names, listings, statuses and error bodies.

use super::*;

#[tokio::test]
async fn each_advertised_endpoint_answers_and_no_other() {
    let server = Served::start(&[]);
    let config = server.get("/v1/config?warehouse=any").await.is(200);
    let endpoints = config["endpoints"].as_array().unwrap();
    assert_eq!(endpoints.len(), 24);
    for endpoint in endpoints {
        let (method, path) = endpoint.as_str().unwrap().split_once(' ').unwrap();
        let reply =
            server.ask(method.parse().unwrap(), &path.replace("/{prefix}", "").replace(['{', '}'], "")).await;
        assert!([200, 400, 404].contains(&reply.status), "{endpoint}: {reply:?}");
        assert_ne!(reply.body["error"]["type"], "NoSuchEndpointException", "{endpoint}");
    }
    server.post("/v1/oauth/tokens", json!({})).await.fails(404, "NoSuchEndpointException");
    server.ask(Method::PUT, TABLES).await.fails(405, "NoSuchEndpointException");
}

#[tokio::test]
async fn namespaces_nest_and_keep_odd_names() {
    let server = Served::start(&[]);
    let (levels, path) = (json!(["a b+c", "é/%2F"]), "/v1/namespaces/a+b%2Bc%1F%C3%A9%2F%252F");
    let creation = json!({"namespace": levels, "properties": {"owner": "x", "old": "y"}});
    assert_eq!(server.post("/v1/namespaces", creation.clone()).await.is(200), creation);
    server.post("/v1/namespaces", creation.clone()).await.fails(409, "AlreadyExistsException");
    assert_eq!(server.get(path).await.is(200), creation);
    server.ask(Method::HEAD, &path.replace('+', "%20")).await.is(204);
    assert_eq!(server.get("/v1/namespaces?parent=a+b%2Bc").await.is(200)["namespaces"], json!([levels]));
    assert_eq!(
        server.get("/v1/namespaces?parent=").await.is(200)["namespaces"],
        json!([["a b+c"], ["default"]])
    );
    server.get("/v1/namespaces?parent=none").await.fails(404, "NoSuchNamespaceException");

    let properties = format!("{path}/properties");
    let changed =
        server.post(&properties, json!({"removals": ["old", "none"], "updates": {"new": "z"}})).await;
    assert_eq!(changed.is(200), json!({"updated": ["new"], "removed": ["old"], "missing": ["none"]}));
    let both = json!({"removals": ["k"], "updates": {"k": "v"}});
    server.post(&properties, both).await.fails(422, "UnprocessableEntityException");
    server.post(&properties, json!({"updates": {"nunatak.guard": "enforced"}})).await.is(400);

    server.ask(Method::DELETE, "/v1/namespaces/a%20b%2Bc").await.fails(409, "NamespaceNotEmptyException");
    server.ask(Method::DELETE, path).await.is(204);
    server.ask(Method::DELETE, path).await.fails(404, "NoSuchNamespaceException");
}

#[tokio::test]
async fn a_page_goes_on_from_the_last_name_although_names_come_and_go() {
    let server = Served::start(&[]);
    for name in ["a", "b", "c", "d"] {
        server.create(name).await;
    }
    let names = |page: &Value| {
        page["identifiers"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect::<Value>()
    };
    assert_eq!(
        names(&server.get(&format!("{TABLES}?pageSize=2")).await.is(200)),
        json!(["a", "b", "c", "d"])
    );
    let first = server.get(&format!("{TABLES}?pageToken=&pageSize=2")).await.is(200);
    assert_eq!(names(&first), json!(["a", "b"]));
    server.ask(Method::DELETE, &format!("{TABLES}/a?purgeRequested=False")).await.is(204);
    let token = first["next-page-token"].as_str().unwrap();
    let second = server.get(&format!("{TABLES}?pageToken={token}&pageSize=2")).await.is(200);
    assert_eq!((names(&second), &second["next-page-token"]), (json!(["c", "d"]), &Value::Null));
    for query in ["pageToken=zz", "pageSize=0", "pageSize=x"] {
        server.get(&format!("{TABLES}?{query}")).await.fails(400, "BadRequestException");
    }
}

#[tokio::test]
async fn tables_and_views_are_told_apart() {
    let server = Served::after("CREATE TABLE t (id INT); CREATE VIEW v AS SELECT 1 AS one");
    server.get(&format!("{TABLES}/v")).await.fails(404, "NoSuchTableException");
    server.get(&format!("{VIEWS}/t")).await.fails(404, "NoSuchViewException");
    server.get("/v1/namespaces/default%1Ft.x/tables/snapshots").await.fails(404, "NoSuchTableException");
    server.ask(Method::DELETE, &format!("{TABLES}/v")).await.fails(404, "NoSuchTableException");
    server.ask(Method::HEAD, &format!("{VIEWS}/v")).await.is(204);
    server
        .post(TABLES, json!({"name": "v", "schema": schema(&[])}))
        .await
        .fails(409, "AlreadyExistsException");

    let rename = |from, namespace, to| json!({"source": {"namespace": ["default"], "name": from}, "destination": {"namespace": [namespace], "name": to}});
    server.post("/v1/views/rename", rename("t", "default", "u")).await.fails(404, "NoSuchViewException");
    server.post("/v1/tables/rename", rename("t", "none", "u")).await.fails(404, "NoSuchNamespaceException");
    server.post("/v1/tables/rename", rename("t", "default", "v")).await.fails(409, "AlreadyExistsException");
    server.post("/v1/tables/rename", rename("t", "default", "u")).await.is(204);
    assert_eq!(
        server.get(TABLES).await.is(200)["identifiers"],
        json!([{"namespace": ["default"], "name": "u"}])
    );
}

#[tokio::test]
async fn a_load_can_be_cached_and_trimmed() {
    let server = Served::after("CREATE TABLE t AS SELECT 1 AS id; INSERT INTO t VALUES (2)");
    let load = |path: &str| server.anonymous(Method::GET, &format!("{TABLES}/{path}")).bearer_auth(TOKEN);
    let tag = load("t").send().await.unwrap().headers()["etag"].clone();
    Reply::to(load("t").header("if-none-match", &tag)).await.is(304);
    let trimmed = Reply::to(load("t?snapshots=refs").header("if-none-match", &tag)).await.is(200);
    assert_eq!(trimmed["metadata"]["snapshots"].as_array().unwrap().len(), 1);
    server.commit("t", json!([set("k", "v")])).await.is(200);
    let whole = Reply::to(load("t").header("if-none-match", &tag)).await.is(200);
    assert_eq!(whole["metadata"]["snapshots"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn malformed_requests_are_refused_and_change_nothing() {
    let server = Served::start(&[]);
    let before = server.create("t").await;
    let path = format!("{TABLES}/t");
    for text in ["", "{", "[]", "{\"updates\": 1}", &"[".repeat(100_000)] {
        let request = server.anonymous(Method::POST, &path).bearer_auth(TOKEN).body(text.to_owned());
        Reply::to(request).await.fails(400, "BadRequestException");
    }
    server.post(&path, json!({"requirements": [{"type": "assert-luck"}], "updates": []})).await.is(400);
    let bucket = json!({"fields": [{"source-id": 1, "name": "b", "transform": "bucket[0]"}]});
    for update in [
        json!(7),
        json!({"action": "levitate"}),
        json!({"action": "add-schema"}),
        json!({"action": "add-schema", "schema": schema(&[column(1, "a", "int"), column(1, "b", "int")])}),
        json!({"action": "add-schema", "schema": schema(&[column(3, "g", "geometry")])}),
        json!({"action": "set-current-schema", "schema-id": 9}),
        json!({"action": "assign-uuid", "uuid": "00000000-0000-0000-0000-000000000001"}),
        json!({"action": "upgrade-format-version", "format-version": 1}),
        json!({"action": "add-spec", "spec": bucket}),
        json!({"action": "set-snapshot-ref", "ref-name": "b", "type": "branch", "snapshot-id": 5}),
    ] {
        assert_eq!(server.commit("t", json!([set("k", "v"), update])).await.status, 400, "{update}");
    }
    server.get("/v1/namespaces/%FF").await.fails(400, "BadRequestException");
    assert_eq!(server.get(&path).await.is(200), before);
}
