//! What this crate's own writer commits reads back, and prunes.

use std::sync::Arc;

use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use nunatak_catalog::{Catalog, DEFAULT_NAMESPACE, SqlCatalog, SqlCatalogOptions, Storage, TableIdent};
use nunatak_table::{NewTable, TableReader, append, arrow_schema, write_data};
use serde_json::json;
use tempfile::TempDir;

use super::fixture::{batch, field, list_of, schema, struct_of};
use super::query::{agreeing, rows_of};

#[tokio::test]
async fn every_type_comes_back_in_every_format() {
    let uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
    let first = json!({
        "id": 1, "x": 0.5, "d": "-1.25", "day": "1969-12-31", "at": "2024-02-29T01:02:03Z", "time": "08:15:30",
        "text": "é".repeat(100), "uuid": uuid, "fixed": "00ff", "s": {"n": 7, "list": ["a", null]},
    });
    for format in ["1", "2", "3"] {
        let schema = schema(
            0,
            [
                field(1, "id", "long"),
                field(2, "x", "float"),
                field(3, "d", "decimal(20,2)"),
                field(4, "day", "date"),
                field(5, "at", "timestamptz"),
                field(6, "time", "time"),
                field(7, "text", "string"),
                field(8, "uuid", "uuid"),
                field(9, "fixed", "fixed[2]"),
                field(10, "s", struct_of([field(11, "n", "int"), field(12, "list", list_of(13, "string"))])),
            ],
        );
        let fields: Vec<_> = arrow_schema(&schema).fields().iter().map(|field| (**field).clone()).collect();
        let batches = [json!([first]), json!([{"id": 2}])].map(|rows| batch(fields.clone(), &rows));

        let (folder, storage) = (TempDir::new().unwrap(), Storage::local());
        let catalog =
            SqlCatalog::open(SqlCatalogOptions::new(folder.path().to_str().unwrap())).await.unwrap();
        let name = TableIdent::from_strs([DEFAULT_NAMESPACE, "t"]).unwrap();
        let properties = [("format-version".to_owned(), format.to_owned())].into();
        let catalog: &dyn Catalog = &catalog;
        let mut table =
            NewTable::create(catalog, name, schema, properties).unwrap().commit(catalog, None).await.unwrap();
        for batch in &batches {
            let stream =
                RecordBatchStreamAdapter::new(batch.schema(), futures::stream::iter([Ok(batch.clone())]));
            let written = write_data(&storage, table.metadata(), vec![Box::pin(stream)]).await.unwrap();
            table = append(catalog, &table, written).await.unwrap();
        }

        let reader = TableReader::new(storage, Arc::clone(table.metadata())).unwrap();
        let query = async |sql: &str| agreeing(reader.clone(), reader.clone().with_pruning(false), sql).await;
        assert_eq!(query("SELECT * FROM t").await.rows, rows_of(&batches));
        let filters =
            format!("x > 0 AND d < 0 AND text > 'é' AND uuid = '{uuid}' AND struct_field(s, 0) = 7");
        query(&format!("SELECT id FROM t WHERE {filters}")).await.is("1").with("files_pruned", 1);
        query("SELECT id FROM t WHERE x > 1").await.is("").with("files_pruned", 2);
    }
}
