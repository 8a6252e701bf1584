//! The catalog, as tools see it.

use arrow_flight::IpcMessage;
use arrow_flight::sql::{
    CommandGetDbSchemas, CommandGetImportedKeys, CommandGetPrimaryKeys, CommandGetTables,
    CommandGetXdbcTypeInfo, SqlInfo,
};
use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Schema;

use super::*;

#[tokio::test]
async fn namespaces_tables_and_views_are_listed_as_they_are_now() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    let setup = "CREATE NAMESPACE shop; CREATE NAMESPACE shop.`old ones`; CREATE TABLE shop.`old ones`.a_b (a INT); \
                 CREATE TABLE axb (a INT); USE shop; CREATE TABLE t (id INT NOT NULL COMMENT 'key', old STRING); \
                 CREATE VIEW broken AS SELECT old FROM t; CREATE VIEW fresh WITH SCHEMA EVOLUTION AS SELECT * FROM t; \
                 ALTER TABLE t RENAME COLUMN old TO new";
    client.run(setup).await;
    let info = client.0.get_catalogs().await.unwrap();
    assert_eq!(client.text(info).await.unwrap(), "nunatak");
    let schemas = CommandGetDbSchemas { catalog: None, db_schema_filter_pattern: Some("sh%".into()) };
    let info = client.0.get_db_schemas(schemas).await.unwrap();
    assert_eq!(client.text(info).await.unwrap(), "nunatak,shop;nunatak,shop.old ones");

    let named = |pattern: &str| CommandGetTables {
        table_name_filter_pattern: Some(pattern.into()),
        ..Default::default()
    };
    for (command, listed) in [
        (named("a_b"), "nunatak,default,axb,TABLE;nunatak,shop.old ones,a_b,TABLE"),
        (named("a\\_b"), "nunatak,shop.old ones,a_b,TABLE"),
        (CommandGetTables { table_types: vec!["VIEW".into()], ..named("%h") }, "nunatak,shop,fresh,VIEW"),
        (CommandGetTables { catalog: Some("other".into()), ..named("%") }, ""),
    ] {
        let info = client.0.get_tables(command).await.unwrap();
        assert_eq!(client.text(info).await.unwrap(), listed);
    }

    let in_shop = CommandGetTables {
        db_schema_filter_pattern: Some("shop".into()),
        include_schema: true,
        ..named("%")
    };
    let info = client.0.get_tables(in_shop).await.unwrap();
    let listed = client.fetch(info).await.unwrap();
    let schemas = listed[0].column(4).as_binary::<i32>().iter().flatten();
    let schemas: Vec<_> =
        schemas.map(|bytes| Schema::try_from(IpcMessage(bytes.to_vec().into())).unwrap()).collect();
    let last_columns: Vec<_> = schemas.iter().map(|schema| schema.fields().last().unwrap().name()).collect();
    assert_eq!(last_columns, ["old", "new", "new"]);
    let id = schemas[2].field(0);
    assert!(!id.is_nullable() && id.metadata()["ARROW:FLIGHT:SQL:REMARKS"] == "key");
    assert_eq!(id.metadata()["ARROW:FLIGHT:SQL:TYPE_NAME"], "INT");
    assert_eq!(server.daemon.events("view changed").len(), 0);
}

#[tokio::test]
async fn the_server_describes_itself() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    let asked = vec![SqlInfo::FlightSqlServerName, SqlInfo::FlightSqlServerTransaction];
    for (info, text) in [
        (client.0.get_sql_info(asked).await, "0,{string_value=nunatak};8,{int32_bitmask=0}"),
        (client.0.get_table_types().await, "TABLE;VIEW"),
        (client.0.get_primary_keys(CommandGetPrimaryKeys::default()).await, ""),
        (client.0.get_imported_keys(CommandGetImportedKeys::default()).await, ""),
    ] {
        assert_eq!(client.text(info.unwrap()).await.unwrap(), text);
    }
    let info = client.0.get_xdbc_type_info(CommandGetXdbcTypeInfo { data_type: Some(3) }).await.unwrap();
    assert!(client.text(info).await.unwrap().starts_with("DECIMAL,3,38,,,[precision, scale],"));
}
