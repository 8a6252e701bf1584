//! What the manifests say of nulls.

use nunatak_table::NullEvidence::{self, HasNulls, NoNulls, Unknown};
use serde_json::json;

use super::fixture::{Table, defaulted, field, list_of, struct_of};

async fn evidence<const N: usize>(table: &Table, ids: [i32; N]) -> Vec<NullEvidence> {
    let reader = table.reader();
    futures::future::try_join_all(ids.map(|id| reader.null_evidence(id))).await.unwrap()
}

#[tokio::test]
async fn counts_and_defaults_decide_for_columns() {
    let mut table = Table::new([field(1, "full", "int"), field(2, "holed", "int")]);
    assert_eq!(evidence(&table, [2]).await, [NoNulls]);
    table.append(json!([{"full": 1, "holed": 1}, {"full": 2}])).await;
    table.evolve([
        field(1, "full", "int"),
        field(2, "holed", "int"),
        field(3, "added", "int"),
        defaulted(4, "set", "int", 0),
    ]);
    assert_eq!(evidence(&table, [1, 2, 3, 4]).await, [NoNulls, HasNulls, HasNulls, NoNulls]);

    table.write(&table.batch(&json!([{"full": 3}])));
    table.commit(vec![table.describe(&table.data_files[1], 1)]).await;
    assert_eq!(evidence(&table, [1, 2, 4]).await, [Unknown, HasNulls, Unknown]);
    assert!(table.reader().null_evidence(77).await.is_err());
}

#[tokio::test]
async fn a_null_struct_is_no_evidence_against_its_fields() {
    let columns = |extra| {
        [
            field(1, "sparse", struct_of([field(4, "x", "int"), extra])),
            field(2, "dense", struct_of([field(5, "x", "int"), field(6, "y", "int")])),
            field(3, "list", list_of(7, "int")),
        ]
    };
    let mut table = Table::new(columns(field(8, "old", "int")));
    table
        .append(json!([{"sparse": {"x": 1}, "dense": {"x": 1}, "list": [1]}, {"dense": {"x": 2, "y": 2}}]))
        .await;
    table.evolve(columns(defaulted(9, "new", "int", 0)));
    let expected = [Unknown, Unknown, NoNulls, NoNulls, NoNulls, HasNulls, Unknown, Unknown];
    assert_eq!(evidence(&table, [1, 4, 9, 2, 5, 6, 3, 7]).await, expected);
}
