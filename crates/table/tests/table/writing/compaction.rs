//! Rewriting data files.

use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{
    DataContentType, DataFileBuilder, DataFileFormat, Literal, ManifestListWriter, ManifestWriterBuilder,
    Operation, PartitionSpec, Snapshot, Struct, Summary, Transform,
};
use nunatak_catalog::{Catalog, Table};
use nunatak_table::{ErrorKind, SpecChange, rewrite_data_files};
use serde_json::json;

use super::lake::*;
use super::statements::*;

const ALL: &[(&str, &str)] = &[("rewrite-all", "true")];
const EVERYTHING: &str = "SELECT * EXCEPT (_file, _pos) FROM t";

#[tokio::test]
async fn compaction_changes_no_row_and_moves_them_to_the_current_spec() {
    for (format, mode) in FORMATS_AND_MODES {
        let lake = Lake::new().await;
        lake.notes_table(format, mode).await;
        for id in 0..3 {
            lake.add([id, id + 5, id + 10]).await;
        }
        lake.change("id = 1", "id, part, 'new' AS note").await.unwrap();
        let change = SpecChange::Replace {
            old: term("part", Transform::Identity),
            new: term("id", Transform::Truncate(5)),
        };
        let base = lake.repartition(&[change]).await.unwrap();
        let sizes = data_files(&base).await.into_iter().map(|file| std::fs::metadata(file).unwrap().len());
        let result = lake.compact(&base, &[]).await.unwrap();
        assert_eq!((result.rewritten_data_files_count, result.added_data_files_count), (7, 3));
        assert_eq!(result.rewritten_bytes_count, sizes.sum::<u64>());
        assert_eq!(result.removed_delete_files_count, u64::from(mode == "merge-on-read"));
        let table = lake.load().await;
        assert_eq!(answer(&table, EVERYTHING).await, answer(&base, EVERYTHING).await);
        assert_eq!(
            summary(&table, "operation total-records total-data-files total-delete-files"),
            "replace 9 3 0"
        );
    }
}

#[tokio::test]
async fn options_choose_the_files() {
    let lake = Lake::new().await;
    lake.notes_table("3", "merge-on-read").await;
    lake.add(0..20).await;
    lake.add([0]).await;
    let base = lake.delete("id = 11").await.unwrap();
    let cases: [(&[_], _); 7] = [
        (&[], 0),
        (&[("min-input-files", "2")], 2),
        (&[("delete-file-threshold", "1")], 1),
        (&[("delete-ratio-threshold", "0.1")], 1),
        (&[("target-file-size-bytes", "10")], 3),
        (&[("min-input-files", "2"), ("min-file-size-bytes", "10")], 0),
        (&[("rewrite-all", "TRUE"), ("partial-progress.enabled", "true")], 3),
    ];
    for (options, expected) in cases {
        let table = nunatak_table::rollback_to_snapshot(&lake.catalog, &lake.load().await, head(&base))
            .await
            .unwrap()
            .table;
        assert_eq!(
            lake.compact(&table, options).await.unwrap().rewritten_data_files_count,
            expected,
            "{options:?}"
        );
        assert_eq!(lake.load().await.entry() == table.entry(), expected == 0);
    }
    let (table, mut options) = (lake.load().await, rewrite_options(ALL));
    options.candidates = Some(data_files(&table).await.into_iter().take(1).collect());
    let result = rewrite_data_files(&lake.catalog, &session().state(), &table, &options).await.unwrap();
    assert_eq!(result.rewritten_data_files_count, 1);
    for bad in [("nope", "1"), ("min-input-files", "0"), ("max-file-size-bytes", "1"), ("rewrite-all", "yes")]
    {
        let error = lake.compact(&table, &[bad]).await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidValue && error.message().contains(bad.0), "{error}");
    }
}

#[tokio::test]
async fn compaction_loses_to_a_change_of_its_rows_and_keeps_a_column_added_meanwhile() {
    for mode in ["copy-on-write", "merge-on-read"] {
        let lake = Lake::new().await;
        lake.notes_table("3", mode).await;
        let base = lake.add([1, 2]).await;
        let mut extra = field(4, "extra", false, "long");
        extra["initial-default"] = 7.into();
        let wider = schema([field(1, "id", false, "long"), field(2, "part", false, "string"), extra]);
        let table = lake.set_schema(wider.clone()).await;
        lake.insert(&table, rows(&wider, json!([{"id": 3, "part": "a", "extra": 8}]))).await.unwrap();
        lake.compact(&base, ALL).await.unwrap();

        let base = lake.load().await;
        let table = lake.change("id = 1", "id, part, id + 8 AS extra").await.unwrap();
        let paths = lake.paths();
        assert!(lake.compact(&base, ALL).await.unwrap_err().is_stale());
        assert_eq!(lake.paths(), paths);
        assert_eq!(answer(&table, "SELECT id, extra FROM t").await, "1|9 2|7 3|8");
    }
}

#[tokio::test]
async fn an_equality_delete_made_meanwhile_applies_to_the_new_files() {
    let lake = Lake::new().await;
    lake.notes_table("2", "copy-on-write").await;
    let base = lake.add([1, 2, 3]).await;
    let late = lake.prepare(&base, "main", "id = 2", None).await.unwrap();
    delete_by_equality(&lake, 1).await;
    assert!(late.commit(&lake.catalog).await.unwrap_err().is_stale());
    let renumbering = [ALL[0], ("use-starting-sequence-number", "false")];
    assert!(lake.compact(&base, &renumbering).await.unwrap_err().is_stale());
    assert_eq!(lake.compact(&base, ALL).await.unwrap().removed_delete_files_count, 0);
    assert_eq!(id_list(&lake.load().await).await, "2 3");
    assert_eq!(lake.compact(&lake.load().await, ALL).await.unwrap().removed_delete_files_count, 1);

    // Rows that move to another spec would escape it.
    let spec = Arc::clone(base.metadata().default_partition_spec());
    let base = lake.repartition(&[SpecChange::Add(term("id", Transform::Bucket(2)))]).await.unwrap();
    lake.update(vec![TableUpdate::SetDefaultSpec { spec_id: spec.spec_id() }]).await;
    let table = delete_by_equality(&lake, 2).await;
    assert!(lake.compact(&base, ALL).await.unwrap_err().is_stale());
    assert_eq!(id_list(&table).await, "3");
}

/// Commits an equality delete in the partition `a`, as another engine would.
async fn delete_by_equality(lake: &Lake, id: u8) -> Table {
    let table = lake.load().await;
    let (metadata, io) = (table.metadata(), lake.catalog.storage().file_io());
    let location = |name: &str| format!("{}/equality-{id}.{name}", metadata.location());
    let rows = lake.write(&table, [notes([id])]).await.unwrap();
    let size = std::fs::copy(rows.data_files()[0].file_path(), location("parquet")).unwrap();
    let mut file = DataFileBuilder::default();
    file.content(DataContentType::EqualityDeletes)
        .file_path(location("parquet"))
        .file_format(DataFileFormat::Parquet)
        .partition(Struct::from_iter([Some(Literal::string("a"))]))
        .equality_ids(Some(vec![1]))
        .record_count(1)
        .file_size_in_bytes(size);
    let (snapshot_id, number) = (i64::from(id), metadata.next_sequence_number());
    let (schema, spec) =
        (Arc::clone(metadata.current_schema()), PartitionSpec::clone(metadata.default_partition_spec()));
    let output = io.new_output(location("avro")).unwrap();
    let mut manifest = ManifestWriterBuilder::new(output, Some(snapshot_id), schema, spec).build_v2_deletes();
    manifest.add_file(file.build().unwrap(), -1).unwrap();
    let manifest = manifest.write_manifest_file().await.unwrap();
    let output = io.new_output(location("list")).unwrap().writer().await.unwrap();
    let mut list = ManifestListWriter::v2(output, snapshot_id, Some(head(&table)), number);
    list.add_manifests(manifests(&table).into_iter().chain([manifest])).unwrap();
    list.close().await.unwrap();
    let snapshot = Snapshot::builder()
        .with_snapshot_id(snapshot_id)
        .with_parent_snapshot_id(Some(head(&table)))
        .with_sequence_number(number)
        .with_timestamp_ms(metadata.last_updated_ms())
        .with_manifest_list(location("list"))
        .with_summary(Summary { operation: Operation::Delete, additional_properties: properties(&[]) })
        .build();
    let builder = (**metadata).clone().into_builder(None).set_branch_snapshot(snapshot, "main").unwrap();
    lake.update(builder.build().unwrap().changes).await
}
