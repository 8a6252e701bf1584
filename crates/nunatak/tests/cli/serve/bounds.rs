//! No request reaches outside the warehouse.

use std::fs;

use super::*;

const FORBIDDEN: &str = "PathNotAllowedException";

#[tokio::test]
async fn no_location_leads_out() {
    let server = Served::start(&[]);
    let table = server.create("t").await["metadata"].take();
    let root = server.folder.path().to_str().unwrap();
    fs::create_dir(format!("{root}/outside")).unwrap();
    std::os::unix::fs::symlink(format!("{root}/outside"), format!("{root}/warehouse/link")).unwrap();
    let places = [
        "outside/t",
        "warehouse/../outside/t",
        "warehouse2/t",
        "warehouse/link/t",
        "warehouse/catalog.db",
        "warehouse/",
    ];
    for place in places
        .map(|place| format!("{root}/{place}"))
        .into_iter()
        .chain([format!("file://{root}/outside"), "t".into()])
    {
        let mut view = spark_view("v", "SELECT 1 AS a", &[column(0, "a", "int")], "a");
        view["location"] = json!(place);
        let mut snapshot = append(&table, 1, 1);
        snapshot[0]["snapshot"]["manifest-list"] = json!(place);
        for reply in [
            server.post(TABLES, json!({"name": "u", "schema": schema(&[]), "location": place})).await,
            server
                .post(
                    TABLES,
                    json!({"name": "u", "schema": schema(&[]), "properties": {"write.metadata.path": place}}),
                )
                .await,
            server.post(VIEWS, view).await,
            server.commit("t", json!([{"action": "set-location", "location": place}])).await,
            server.commit("t", json!([set("write.data.path", &place)])).await,
            server.commit("t", snapshot.into()).await,
            server
                .post("/v1/namespaces/default/register", json!({"name": "u", "metadata-location": place}))
                .await,
        ] {
            reply.fails(403, FORBIDDEN);
        }
    }
    assert_eq!(fs::read_dir(format!("{root}/outside")).unwrap().count(), 0);
    assert_eq!(server.metadata("t").await, table);
}

#[tokio::test]
async fn a_table_that_lies_outside_is_neither_registered_nor_purged() {
    let server = Served::after("CREATE TABLE mine AS SELECT 1 AS id");
    let outside = Served::after("CREATE TABLE t AS SELECT 2 AS id");
    let mut theirs = outside.metadata("t").await;
    let register = async |metadata: &Value| {
        let file = server.folder.write("warehouse/copy.metadata.json", metadata.to_string());
        server.post("/v1/namespaces/default/register", json!({"name": "t", "metadata-location": file})).await
    };
    register(&theirs).await.fails(403, FORBIDDEN);
    theirs["location"] = json!(server.folder.path().join("warehouse/t"));
    register(&theirs).await.fails(403, FORBIDDEN);
    let copy = server.folder.path().join("warehouse/copy.metadata.json");
    server.rows(&format!("CALL system.register_table('t', '{}')", copy.display()));
    server.ask(Method::DELETE, &format!("{TABLES}/t?purgeRequested=true")).await.fails(403, FORBIDDEN);
    assert_eq!(outside.rows("SELECT * FROM t"), json!([[2]]));

    server.ask(Method::DELETE, &format!("{TABLES}/t")).await.is(204);
    let mine = server.metadata("mine").await["location"].take();
    server.ask(Method::DELETE, &format!("{TABLES}/mine?purgeRequested=True")).await.is(204);
    assert!(!fs::exists(mine.as_str().unwrap()).unwrap());
}

#[tokio::test]
async fn keys_in_a_location_are_not_repeated() {
    let server = Served::start(&[]);
    let creation = json!({"name": "t", "schema": schema(&[]), "location": "other://id:hidden@bucket/t"});
    let message = server.post(TABLES, creation).await.fails(403, FORBIDDEN);
    assert!(!format!("{message} {}", server.daemon.log()).contains("hidden"));
}

#[tokio::test]
async fn a_view_that_names_a_file_learns_nothing_of_it() {
    let server = Served::start(&[]);
    let file = server.folder.write("private.csv", "private_heading\n1\n");
    let mut view =
        spark_view("v", &format!("SELECT * FROM csv.`{}`", file.display()), &[column(0, "a", "int")], "a");
    view["properties"]["spark.view-schema-mode"] = json!("EVOLUTION");
    server.post(VIEWS, view).await.is(200);
    let loaded = server.get(&format!("{VIEWS}/v")).await.is(200);
    assert!(!format!("{loaded} {}", server.daemon.log()).contains("private_heading"));
    assert!(server.daemon.log().contains("out of bounds"));
}
