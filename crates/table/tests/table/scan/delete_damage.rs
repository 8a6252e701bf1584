//! A delete file that can't be read right is an error that names it, never more rows.

use std::fs;

use iceberg::spec::{DataFileBuilder, Literal};
use nunatak_table::ErrorKind::{self, CorruptFile, MissingFile, Unsupported};
use serde_json::json;

use super::delete_files::{ids, within};
use super::fixture::{Table, field, list_of};

type Delete = fn(&Table) -> Vec<DataFileBuilder>;

async fn table_with(delete: Delete) -> Table {
    let mut table = Table::new([field(1, "id", "long"), field(2, "l", list_of(3, "int"))]);
    table.append(ids(0..4)).await;
    table.commit(delete(&table)).await;
    table
}

async fn assert_fails(table: &Table, kind: ErrorKind, name: &str) {
    let error = table.failure("SELECT id FROM t").await;
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.message().contains(&table.location(name)), "{error}");
}

fn changed(
    mut file: DataFileBuilder,
    change: fn(&mut DataFileBuilder) -> &mut DataFileBuilder,
) -> Vec<DataFileBuilder> {
    change(&mut file);
    vec![file]
}

#[tokio::test]
async fn a_missing_or_cut_file_is_named() {
    let kinds: [Delete; 3] = [
        |table| vec![table.vector("d", 0, [1])],
        |table| vec![table.position_file("d", &[(0, 1)])],
        |table| vec![table.equality_file("d", &[1], ids(1..2))],
    ];
    for delete in kinds {
        let table = table_with(delete).await;
        for name in ["d", "manifest-2.avro"] {
            let location = table.location(name);
            let whole = fs::read(&location).unwrap();
            fs::remove_file(&location).unwrap();
            assert_fails(&table, MissingFile, name).await;
            for length in [0, 3, whole.len() / 2, whole.len() - 1] {
                fs::write(&location, &whole[..length]).unwrap();
                assert_fails(&table, CorruptFile, name).await;
            }
            fs::write(&location, whole).unwrap();
        }
        table.ids("true").await.is("0; 2; 3");
        fs::copy(table.location("list-1.avro"), table.location("list-2.avro")).unwrap();
        assert_fails(&table, CorruptFile, "list-2.avro").await;
    }
}

#[tokio::test]
async fn any_damaged_byte_of_a_vector_is_found() {
    let table = table_with(|table| vec![table.vector("d", 0, [1, 3])]).await;
    let whole = fs::read(table.location("d")).unwrap();
    for at in 4..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 2;
        fs::write(table.location("d"), damaged).unwrap();
        assert_fails(&table, CorruptFile, "d").await;
    }
}

#[tokio::test]
async fn deletes_that_contradict_their_manifest_or_the_specification_are_refused() {
    let cases: [(ErrorKind, Delete); 9] = [
        (CorruptFile, |t| changed(t.vector("d", 0, [1]), |file| file.record_count(2))),
        (CorruptFile, |t| changed(t.vector("d", 0, [1]), |file| file.referenced_data_file(None))),
        (CorruptFile, |t| vec![t.vector("d", 0, [1 << 32])]),
        (CorruptFile, |t| vec![t.vector("d", 0, [1]), t.vector("d", 0, [2])]),
        (CorruptFile, |t| vec![t.position_file("d", &[(0, -1)])]),
        (CorruptFile, |t| changed(t.position_file("d", &[(0, 1)]), |file| file.record_count(2))),
        (CorruptFile, |t| vec![t.equality_file("d", &[], ids(0..1))]),
        (Unsupported, |t| vec![t.equality_file("d", &[3], ids(0..1))]),
        (Unsupported, |t| vec![t.equality_file("d", &[77], ids(0..1))]),
    ];
    for (kind, delete) in cases {
        assert_fails(&table_with(delete).await, kind, "d").await;
    }
}

#[tokio::test]
async fn an_equality_file_must_store_what_it_compares() {
    let mut table = table_with(|table| vec![table.equality_file("d", &[4], json!([{}]))]).await;
    table.evolve([field(1, "id", "long"), field(4, "later", "int")]);
    assert_fails(&table, CorruptFile, "d").await;
}

#[tokio::test]
async fn a_vector_in_another_partition_than_its_data_file_is_refused() {
    let mut table = Table::new([field(1, "id", "long")]);
    table.append(ids(0..4)).await;
    table.partition_by(&[(1, "identity")]);
    table.commit(vec![within(Literal::long(1), table.vector("d", 0, [1]))]).await;
    assert_fails(&table, CorruptFile, "d").await;
}
