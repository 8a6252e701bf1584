//! Creating tables and committing to them.

use futures::future::join_all;

use super::*;

const ILLEGAL: &str = "IllegalEvolutionException";

#[tokio::test]
async fn a_table_is_format_2_unless_asked_and_keeps_odd_defaults() {
    let server = Served::start(&[]);
    let plain = server.create("plain").await["metadata"].take();
    assert_eq!(plain["format-version"], 2);
    assert!(plain["location"].as_str().unwrap().ends_with(plain["table-uuid"].as_str().unwrap()));

    let odd = |id, name| json!({"id": id, "name": name, "type": "double", "required": false, "initial-default": "NaN", "write-default": "-Infinity"});
    let mut creation = json!({"name": "t", "schema": schema(&[odd(1, "x")])});
    server.post(TABLES, creation.clone()).await.is(400);
    creation["properties"] = json!({"format-version": "3"});
    server.post(TABLES, creation).await.is(200);
    server.rows("INSERT INTO t VALUES (DEFAULT)");
    server.evolve("t", &[odd(1, "x"), odd(2, "y")]).await.is(200);
    assert_eq!(server.rows("SELECT * FROM t"), json!([["-Infinity", "NaN"]]));
}

#[tokio::test]
async fn a_staged_table_appears_with_its_commit_and_keeps_its_ids() {
    let server = Served::start(&[]);
    let columns = [column(7, "id", "int")];
    let staged = server
        .post(TABLES, json!({"name": "t", "schema": schema(&columns), "stage-create": true}))
        .await
        .is(200);
    assert!(staged.get("metadata-location").is_none());
    server.get(&format!("{TABLES}/t")).await.is(404);
    assert!(
        std::fs::exists(format!("{}/metadata", staged["metadata"]["location"].as_str().unwrap())).unwrap()
    );

    let spec = json!({"spec-id": 0, "fields": [{"source-id": 7, "field-id": 1000, "name": "id", "transform": "identity"}]});
    let start = vec![
        json!({"action": "assign-uuid", "uuid": staged["metadata"]["table-uuid"]}),
        json!({"action": "upgrade-format-version", "format-version": 1}),
    ];
    let rest = vec![
        json!({"action": "add-spec", "spec": spec}),
        json!({"action": "set-default-spec", "spec-id": -1}),
        json!({"action": "set-location", "location": staged["metadata"]["location"]}),
    ];
    let create = |updates| json!({"requirements": [{"type": "assert-create"}], "updates": updates});
    let (path, updates) = (
        format!("{TABLES}/t"),
        [start.clone(), new_schema(&columns), rest, append(&staged["metadata"], 5, 0)].concat(),
    );
    server.post(&path, create(start)).await.is(400);
    let table = server.post(&path, create(updates.clone())).await.is(200)["metadata"].take();
    assert_eq!((&table["schemas"], &table["partition-specs"]), (&json!([schema(&columns)]), &json!([spec])));
    assert_eq!((&table["format-version"], &table["current-snapshot-id"]), (&json!(1), &json!(5)));
    server.post(&path, create(updates)).await.is(409);
}

#[tokio::test]
async fn illegal_evolutions_are_refused_and_legal_returns_pass() {
    let server = Served::after("CREATE TABLE t AS SELECT 1 AS id, 'kept' AS note");
    let (id, note) = (column(1, "id", "int"), column(2, "note", "string"));
    let message = server.evolve("t", &[column(1, "id", "string"), note.clone()]).await.fails(400, ILLEGAL);
    assert!(message.starts_with("Cannot change id from int to string"), "{message}");
    let mut defaulted = note.clone();
    defaulted["initial-default"] = json!("x");
    server.evolve("t", &[id.clone(), defaulted]).await.fails(400, ILLEGAL);

    server.evolve("t", std::slice::from_ref(&id)).await.is(200);
    server.evolve("t", &[id.clone(), column(2, "other", "string")]).await.fails(400, ILLEGAL);
    server.evolve("t", &[note, id]).await.is(200);
    assert_eq!(server.rows("SELECT * FROM t"), json!([["kept", 1]]));
    server.commit("t", json!([{"action": "set-current-schema", "schema-id": 0}])).await.is(200);
    assert_eq!(server.rows("SELECT * FROM t"), json!([[1, "kept"]]));
    server.commit("t", json!([{"action": "set-current-schema", "schema-id": 1}, {"action": "remove-schemas", "schema-ids": [0]}])).await.is(400);
    assert_eq!(server.daemon.events("refused").len(), 3);
}

#[tokio::test]
async fn a_column_becomes_required_only_if_the_rows_allow() {
    let server = Served::after("CREATE TABLE t (id INT, note STRING); INSERT INTO t VALUES (1, NULL)");
    let required = |id, name, ty| json!({"id": id, "name": name, "type": ty, "required": true});
    let (id, note) = (required(1, "id", "int"), column(2, "note", "string"));
    server.evolve("t", &[id.clone(), required(2, "note", "string")]).await.fails(400, ILLEGAL);
    server.evolve("t", &[id.clone(), note.clone(), required(3, "new", "int")]).await.fails(400, ILLEGAL);
    server.evolve("t", &[id, note]).await.is(200);
}

#[tokio::test]
async fn a_replacement_may_retype_a_column_but_then_old_snapshots_stay_off_its_branches() {
    let server = Served::after("CREATE TABLE t AS SELECT 1 AS id");
    let old = server.metadata("t").await["current-snapshot-id"].take();
    let head =
        |name| json!({"action": "set-snapshot-ref", "ref-name": name, "type": "branch", "snapshot-id": old});
    let remove = |name| json!({"action": "remove-snapshot-ref", "ref-name": name});
    let replace = [vec![remove("main")], new_schema(&[column(1, "id", "string")])].concat();
    server.commit("t", [replace.clone(), vec![head("main")]].concat().into()).await.fails(400, ILLEGAL);
    server.commit("t", json!([head("audit")])).await.is(200);
    server.commit("t", replace.clone().into()).await.fails(400, ILLEGAL);
    server.commit("t", json!([remove("audit")])).await.is(200);
    server.commit("t", replace.into()).await.is(200);
    server.commit("t", json!([head("main")])).await.fails(400, ILLEGAL);
    let mut tag = head("audit");
    tag["type"] = json!("tag");
    server.commit("t", json!([tag])).await.is(200);
    server.commit("t", json!([head("audit")])).await.fails(400, ILLEGAL);
    let mut child = append(&server.metadata("t").await, 9, 9);
    for (key, value) in [
        ("parent-snapshot-id", &old),
        ("schema-id", &json!(1)),
        ("first-row-id", &json!(9)),
        ("added-rows", &json!(0)),
    ] {
        child[0]["snapshot"][key] = value.clone();
    }
    server.commit("t", child.into()).await.fails(400, ILLEGAL);
    assert_eq!(server.rows(&format!("SELECT * FROM t VERSION AS OF {old}")), json!([[1]]));
}

#[tokio::test]
async fn a_stale_commit_is_a_conflict() {
    let server = Served::start(&[]);
    let empty = server.create("t").await["metadata"].take();
    let table = server.commit("t", append(&empty, 1, 1).into()).await.is(200)["metadata"].take();
    let unmoved = json!([{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": null}]);
    let request = json!({"requirements": unmoved, "updates": append(&table, 2, 2)});
    server.post(&format!("{TABLES}/t"), request).await.fails(409, "CommitFailedException");
    for base in [&empty, &table] {
        server.commit("t", append(base, 2, 1).into()).await.fails(409, "CommitFailedException");
    }
    server.commit("t", append(&table, 2, i64::MAX).into()).await.is(400);
    for (time, status) in [(json!(i64::MIN), 409), (json!(now_ms() + 3_600_000), 400)] {
        let mut updates = append(&table, 2, 2);
        updates[0]["snapshot"]["timestamp-ms"] = time;
        server.commit("t", updates.into()).await.is(status);
    }
}

#[tokio::test]
async fn a_transaction_is_all_or_nothing() {
    let server = Served::start(&[]);
    let uuid = server.create("a").await["metadata"]["table-uuid"].take();
    server.create("b").await;
    let change = |name, requirements| json!({"identifier": {"namespace": ["default"], "name": name}, "requirements": requirements, "updates": [set("k", "v")]});
    let commit =
        async |changes| server.post("/v1/transactions/commit", json!({"table-changes": changes})).await;
    let is_a = json!([{"type": "assert-table-uuid", "uuid": uuid}]);
    commit([change("a", is_a.clone()), change("b", is_a.clone())]).await.fails(409, "CommitFailedException");
    commit([change("a", json!([])), change("none", json!([]))]).await.fails(404, "NoSuchTableException");
    commit([change("a", json!([])), change("a", json!([]))]).await.is(400);
    assert_eq!(server.metadata("a").await["properties"], json!({}));
    commit([change("a", is_a), change("b", json!([]))]).await.is(204);
    assert_eq!(server.metadata("b").await["properties"], json!({"k": "v"}));
}

#[tokio::test]
async fn two_servers_lose_no_commit_and_old_metadata_goes_if_asked() {
    let first = Served::start(&[]);
    let location = first.create("t").await["metadata"]["location"].take();
    let tidy = json!([
        set("write.metadata.delete-after-commit.enabled", "true"),
        set("write.metadata.previous-versions-max", "9")
    ]);
    first.commit("t", tidy).await.is(200);
    let second = Served::start(&["--warehouse", first.folder.path().join("warehouse").to_str().unwrap()]);
    let commits =
        (0..24).map(|n| [&first, &second][n % 2].commit("t", json!([set(&format!("key{n}"), "v")])));
    assert!(join_all(commits).await.iter().all(|reply| reply.status == 200));
    assert_eq!(second.metadata("t").await["properties"].as_object().unwrap().len(), 2 + 24);
    assert_eq!(std::fs::read_dir(format!("{}/metadata", location.as_str().unwrap())).unwrap().count(), 1 + 9);
}

#[tokio::test]
async fn a_partition_field_keeps_its_id_and_may_become_void() {
    let server = Served::after(
        "CREATE TABLE old (id INT, kind INT) PARTITIONED BY (kind) TBLPROPERTIES ('format-version' = '1');
         CREATE TABLE new (id INT, kind INT) PARTITIONED BY (kind); INSERT INTO old VALUES (1, 2)",
    );
    let respec = |source, name, transform| {
        let field = json!({"source-id": source, "field-id": 1000, "name": name, "transform": transform});
        json!([{"action": "add-spec", "spec": {"fields": [field]}}, {"action": "set-default-spec", "spec-id": -1}])
    };
    assert!(
        server
            .commit("new", respec(1, "id", "identity"))
            .await
            .fails(400, "BadRequestException")
            .contains("reuses")
    );
    server.commit("old", respec(2, "kind", "void")).await.is(200);
    assert_eq!(
        server.rows("INSERT INTO old VALUES (3, 2); SELECT sum(id) FROM old WHERE kind = 2"),
        json!([[4]])
    );
}

#[tokio::test]
async fn a_column_can_be_partitioned_by_both_day_and_hour() {
    for version in 1..=3 {
        let server = Served::after(&format!(
            "CREATE TABLE t (ts TIMESTAMP_NTZ, d DATE) PARTITIONED BY (day(ts)) TBLPROPERTIES ('format-version' = '{version}');
             INSERT INTO t (ts) VALUES (TIMESTAMP_NTZ '2024-05-01 10:00:00')"
        ));
        let first = server.metadata("t").await["partition-specs"][0].take();
        let field = |source, id, transform| json!({"source-id": source, "field-id": id, "name": format!("p{id}"), "transform": transform});
        let with = |added: &[Value]| json!([&[first["fields"][0].clone()], added].concat());
        let add = |added| json!({"action": "add-spec", "spec": {"fields": with(added)}});
        let (repeated, hourly) = ([field(1, 1001, "day")], [field(1, 1001, "hour")]);
        let hours_of_a_date = [field(2, 1001, "day"), field(2, 1002, "hour")];
        let too_many_buckets = [field(1, 1001, "month"), field(1, 1002, "bucket[4000000004]")];
        for wrong in [&repeated[..], &hours_of_a_date, &too_many_buckets] {
            server.commit("t", json!([add(wrong)])).await.is(400);
        }
        for _ in 0..2 {
            server
                .commit("t", json!([add(&hourly), {"action": "set-default-spec", "spec-id": -1}]))
                .await
                .is(200);
        }
        let table = server.metadata("t").await;
        assert_eq!(table["partition-specs"], json!([first, {"spec-id": 1, "fields": with(&hourly)}]));
        assert_eq!(table["default-spec-id"], 1);
        assert!(!table.to_string().contains("bucket"), "{table}");
        let default = if version == 3 { "DEFAULT 7" } else { "" };
        server.rows(&format!("ALTER TABLE t ADD COLUMN n INT {default}"));
        let script = "
            INSERT INTO t (ts) VALUES (TIMESTAMP_NTZ '2024-05-01 11:00:00'), (TIMESTAMP_NTZ '2024-05-01 12:00:00');
            SELECT count(*), (SELECT count(*) FROM t.files) FROM t WHERE ts < TIMESTAMP_NTZ '2024-05-01 12:00:00'";
        assert_eq!(server.rows(script), json!([[2, 3]]));
        assert_eq!(server.metadata("t").await["partition-specs"], table["partition-specs"]);
        let script = "DELETE FROM t WHERE hour(ts) = 11; CALL system.rewrite_data_files('t'); SELECT count(*), sum(n) FROM t";
        assert_eq!(server.rows(script), json!([[2, (version == 3).then_some(14)]]));
        let tagging = server.folder.sql("json", "ALTER TABLE t CREATE TAG g");
        assert_eq!(tagging.stdout.contains("Drop the coarser field"), version == 1, "{tagging:?}");
    }
}

#[tokio::test]
async fn statistics_go_with_their_snapshot() {
    let server = Served::start(&[]);
    let table = server.create("t").await["metadata"].take();
    let file = format!("{}/metadata/s.parquet", table["location"].as_str().unwrap());
    let statistics = json!({"snapshot-id": 1, "statistics-path": file, "file-size-in-bytes": 1});
    let updates = json!([append(&table, 1, 1)[0], {"action": "set-partition-statistics", "partition-statistics": statistics}]);
    assert!(server.commit("t", updates).await.is(200).to_string().contains(&file));
    let removal = json!([{"action": "remove-snapshots", "snapshot-ids": [1]}]);
    assert!(!server.commit("t", removal).await.is(200).to_string().contains(&file));
}

#[tokio::test]
async fn a_registered_file_must_read_the_snapshots_that_it_keeps() {
    let server = Served::after("CREATE TABLE t AS SELECT 1 AS id");
    let (original, mut edited) = (server.metadata("t").await, server.metadata("t").await);
    edited["schemas"][0]["fields"][0]["type"] = json!("string");
    let register = async |name: &str, metadata: &Value| {
        let file = server.folder.write(&format!("warehouse/{name}.metadata.json"), metadata.to_string());
        server
            .post(
                "/v1/namespaces/default/register",
                json!({"name": "t", "metadata-location": file, "overwrite": true}),
            )
            .await
    };
    register("edited", &edited).await.fails(400, ILLEGAL);
    server.rows("ALTER TABLE t ALTER COLUMN id TYPE BIGINT; INSERT INTO t VALUES (5000000000)");
    register("original", &original).await.is(200);
    assert_eq!(server.rows("SELECT * FROM t"), json!([[1]]));
}
