//! Creating and replacing tables.

use iceberg::spec::FormatVersion;
use nunatak_catalog::{Catalog, Table};
use nunatak_table::{ErrorKind, NewTable, Result, new_table_metadata, write_data};
use uuid::Uuid;

use super::lake::*;

async fn commit_with_rows(lake: &Lake, staged: NewTable, count: i64) -> Result<Table> {
    let written =
        write_data(lake.catalog.storage(), staged.metadata(), vec![stream([ids(0..count)])]).await?;
    staged.commit(&lake.catalog, Some(written)).await
}

#[test]
fn new_metadata_keeps_ids_and_defaults_and_drops_reserved_properties() {
    let mut defaulted = field(3, "x", true, "int");
    defaulted["initial-default"] = 1.into();
    defaulted["write-default"] = 2.into();
    let schema = schema([field(40, "s", false, struct_of([defaulted])), field(7, "a", false, "int")]);
    let new = |pairs| new_table_metadata(Uuid::max(), "/w/t", schema.clone(), properties(pairs));

    let metadata = new(&[("uuid", "x"), ("owner", "me")]).unwrap();
    assert_eq!(metadata.schemas_iter().map(AsRef::as_ref).collect::<Vec<_>>(), [&schema]);
    assert_eq!(
        (metadata.format_version(), metadata.last_column_id(), metadata.uuid()),
        (FormatVersion::V3, 40, Uuid::max())
    );
    assert_eq!(metadata.properties(), &properties(&[("owner", "me")]));

    for (pairs, words) in [
        (&[("format-version", "2")], "`s.x` has an initial default"),
        (&[("format-version", "4")], "format-version cannot be '4'"),
        (&[("write.parquet.compression-codec", "rar")], "cannot be 'rar'"),
        (&[("write.parquet.compression-level", "99")], "cannot be '99'"),
        (&[("write.target-file-size-bytes", "0")], "cannot be '0'"),
        (&[("write.metadata.metrics.column.a", "truncate(0)")], "cannot be 'truncate(0)'"),
    ] {
        let error = new(pairs).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidValue && error.message().contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_table_and_its_rows_appear_in_one_commit() {
    let lake = Lake::new().await;
    let (winner, loser) = (lake.stage(id_schema(), &[]), lake.stage(id_schema(), &[]));
    commit_with_rows(&lake, winner, 3).await.unwrap();
    assert_eq!((row_count(&lake.load().await), lake.count(".json")), (3, 1));

    let before = lake.paths();
    let error = commit_with_rows(&lake, loser, 2).await.unwrap_err();
    assert_eq!(error.catalog_error().unwrap().kind(), nunatak_catalog::ErrorKind::ObjectExists);
    assert_eq!(lake.paths(), before);
}

#[tokio::test]
async fn replacing_keeps_the_history_and_takes_unused_ids() {
    for (version, count) in [("1", 2), ("2", 0), ("3", 2)] {
        let lake = Lake::new().await;
        let base = lake
            .create(schema([field(1, "old", false, "long")]), &[("format-version", version), ("a", "1")])
            .await;
        let staged = NewTable::replace(&base, id_schema(), properties(&[("b", "2")])).unwrap();
        lake.insert(&base, ids(0..5)).await.unwrap();
        let table = commit_with_rows(&lake, staged, count).await.unwrap();

        let metadata = table.metadata();
        assert_eq!((row_count(&table), metadata.uuid()), (count, base.metadata().uuid()));
        assert_eq!(metadata.current_schema().field_id_by_name("id"), Some(2));
        assert_eq!(metadata.snapshots().len(), if count == 0 { 1 } else { 2 });
        assert_eq!(metadata.properties(), &properties(&[("a", "1"), ("b", "2")]));

        // Rows meant for the old table must not show up as nulls in the new one.
        assert_eq!(lake.insert(&base, ids([1])).await.unwrap_err().kind(), ErrorKind::Conflict);
        let late = NewTable::replace(&base, id_schema(), properties(&[])).unwrap();
        assert_eq!(commit_with_rows(&lake, late, 1).await.unwrap_err().kind(), ErrorKind::Conflict);
        assert_eq!(row_count(&lake.insert(&table, ids([1])).await.unwrap()), count + 1);
    }
}

#[tokio::test]
async fn a_replacement_made_from_the_old_rows_loses_no_insert() {
    let lake = Lake::new().await;
    let base = lake.create(id_schema(), &[]).await;
    let staged = NewTable::replace(&base, id_schema(), properties(&[])).unwrap().reading_target();
    lake.insert(&base, ids(0..5)).await.unwrap();
    assert!(commit_with_rows(&lake, staged, 2).await.unwrap_err().is_stale());
    assert_eq!(row_count(&lake.load().await), 5);
}
