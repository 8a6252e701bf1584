//! Views as other engines load and write them.

use super::*;

const MODE: &str = "spark.view-schema-mode";

fn column_names(reply: &Value) -> Vec<&str> {
    let view = &reply["metadata"];
    let find = |list: &str, key: &str, id: &Value| {
        view[list].as_array().unwrap().iter().find(|it| it[key] == *id).unwrap()
    };
    let version = find("versions", "version-id", &view["current-version-id"]);
    let fields = find("schemas", "schema-id", &version["schema-id"])["fields"].as_array().unwrap();
    fields.iter().map(|field| field["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_load_adopts_and_stores_unless_its_token_only_reads() {
    let server = Served::after(
        "CREATE TABLE t (id INT); CREATE VIEW low WITH SCHEMA EVOLUTION AS SELECT * FROM t;
         CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM low",
    );
    let path = format!("{VIEWS}/v");
    let before = server.get(&path).await.is(200);
    server.evolve("t", &[column(2, "first", "int"), column(1, "id", "int")]).await.is(200);

    let glance = Reply::to(server.anonymous(Method::GET, &path).bearer_auth(READ_ONLY_TOKEN)).await.is(200);
    assert_eq!(
        (column_names(&glance), &glance["metadata-location"]),
        (vec!["first", "id"], &before["metadata-location"])
    );
    assert!(server.daemon.events("view changed").is_empty());

    let adopted = server.get(&path).await.is(200);
    assert_eq!(column_names(&adopted), ["first", "id"]);
    assert_ne!(adopted["metadata-location"], before["metadata-location"]);
    assert_eq!(server.get(&path).await.is(200), adopted);

    server.ask(Method::DELETE, &format!("{TABLES}/t")).await.is(204);
    assert_eq!(server.get(&path).await.is(200), adopted, "a broken view loads, so that it can be mended");
}

#[tokio::test]
async fn a_view_of_sparks_is_read_and_takes_a_mode_as_a_property() {
    let server = Served::after("CREATE TABLE t AS SELECT 1 AS id");
    let sql = "SELECT * FROM lake.default.t";
    server.post(VIEWS, spark_view("v", sql, &[column(0, "id", "int")], "id")).await.is(200);
    server.post(VIEWS, spark_view("listed", sql, &[column(0, "key", "int")], "id")).await.is(200);
    assert_eq!(server.rows("SELECT key FROM listed"), json!([[1]]));

    let set_mode = async |view, mode| {
        server.post(&format!("{VIEWS}/{view}"), json!({"updates": [set(MODE, mode)]})).await
    };
    assert!(set_mode("v", "evolution").await.fails(400, "BadRequestException").contains("The modes are"));
    set_mode("v", "EVOLUTION").await.is(200);
    assert_eq!(
        set_mode("listed", "EVOLUTION").await.is(200)["metadata"]["properties"][MODE],
        "TYPE EVOLUTION"
    );
    server.rows("ALTER TABLE t ADD COLUMN first INT FIRST");
    assert_eq!(column_names(&server.get(&format!("{VIEWS}/v")).await.is(200)), ["first", "id"]);
    assert_eq!(column_names(&server.get(&format!("{VIEWS}/listed")).await.is(200)), ["key"]);

    set_mode("v", "BINDING").await.is(200);
    server.rows("ALTER TABLE t ALTER COLUMN id FIRST");
    assert_eq!(server.rows("SELECT * FROM v"), json!([[null, 1]]));
}

#[tokio::test]
async fn a_replacement_drops_what_described_the_old_query_and_means_its_own_ids() {
    let server = Served::after(
        "CREATE TABLE t AS SELECT 1 AS a, 2 AS b; CREATE VIEW v (x, y) WITH SCHEMA TYPE EVOLUTION AS SELECT a, b FROM t",
    );
    let path = format!("{VIEWS}/v");
    let uuid = server.get(&path).await.is(200)["metadata"]["view-uuid"].take();
    // This takes the schema id 1 and the version id 2, which the client is about to use.
    server.rows("ALTER TABLE t ALTER COLUMN a TYPE BIGINT; SELECT * FROM v");

    let (mut columns, mut version) =
        (schema(&[column(0, "b", "int"), column(1, "a", "long")]), view_version("SELECT b, a FROM t", 1));
    (columns["schema-id"], version["version-id"]) = (json!(1), json!(2));
    let replacement = |uuid: &Value| {
        json!({"requirements": [{"type": "assert-view-uuid", "uuid": uuid}], "updates": [
            {"action": "add-schema", "schema": columns},
            {"action": "add-view-version", "view-version": version},
            {"action": "set-current-view-version", "view-version-id": 2},
        ]})
    };
    server
        .post(&path, replacement(&json!("00000000-0000-0000-0000-000000000001")))
        .await
        .fails(409, "CommitFailedException");
    let replaced = server.post(&path, replacement(&uuid)).await.is(200);
    assert_eq!(column_names(&replaced), ["b", "a"]);
    let keys = replaced["metadata"]["properties"].as_object().unwrap().keys();
    assert_eq!(keys.filter(|key| key.contains("column") || key.contains("sha256")).count(), 0);
    assert_eq!(server.rows("SELECT * FROM v"), json!([[2, 1]]));
}

#[tokio::test]
async fn a_dropped_view_is_registered_again() {
    let server = Served::after("CREATE VIEW v AS SELECT 1 AS one");
    let file = server.get(&format!("{VIEWS}/v")).await.is(200)["metadata-location"].take();
    server.ask(Method::DELETE, &format!("{VIEWS}/v")).await.is(204);
    let registration = json!({"name": "w", "metadata-location": file});
    server.post("/v1/namespaces/default/register", registration.clone()).await.is(400);
    server.post("/v1/namespaces/default/register-view", registration).await.is(200);
    assert_eq!(server.rows("SELECT * FROM w"), json!([[1]]));
}
