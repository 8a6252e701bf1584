//! Updates that lose a commit race.

use iceberg::spec::{Literal, MAIN_BRANCH, Operation, Snapshot, Summary, TableMetadata};
use nunatak_schema::{EditSchema, ErrorKind, Result, Type, UpdateSchema};

use crate::case::commit;
use crate::support::{altered, column_names, evolve, field, orders, update};

/// Commits `theirs`, then `ours`, which was meant for the same starting table.
fn race(theirs: UpdateSchema, ours: UpdateSchema) -> Result<TableMetadata> {
    let original = orders();
    let current = evolve(&original, theirs);
    assert!(commit(&current, &ours.apply(&original).unwrap()).is_err());
    Ok(commit(&current, &ours.rebase(&original, &current)?).unwrap())
}

#[track_caller]
fn assert_clash(theirs: UpdateSchema, ours: UpdateSchema, words: &str) {
    let error = race(theirs, ours).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConcurrentChange);
    assert!(error.message().contains(words), "{error}");
    assert!(error.change_index().is_some(), "{error}");
}

#[test]
fn writers_that_add_different_columns_all_succeed_with_distinct_ids() {
    let original = orders();
    let mut current = original.clone();
    for writer in 0..8 {
        let name = format!("c{writer}");
        let add = update().add_required_column(&name, Type::INT).update_column_default(&name, writer);
        current =
            commit(&current, &add.move_after(&name, "id").rebase(&original, &current).unwrap()).unwrap();
        assert_eq!(field(&current, &name).id, 10 + writer);
    }
    assert_eq!(column_names(&current).len(), 13);
}

#[test]
fn different_attributes_of_one_column_merge() {
    let theirs = update().update_column("id", Type::LONG).update_column_doc("id", "key");
    let table = race(theirs, update().update_column_default("id", 7).rename_column("id", "key")).unwrap();
    let key = field(&table, "key");
    assert_eq!((key.doc.as_deref(), &key.write_default), (Some("key"), &Some(Literal::long(7))));
}

#[test]
fn the_same_change_on_both_sides_leaves_nothing_to_do() {
    let both = update()
        .update_column_with("id", Type::LONG, "key", 1)
        .move_first("day")
        .set_identifier_fields(["id"]);
    let original = orders();
    assert!(both.rebase(&original, &evolve(&original, both.clone())).unwrap().is_noop());
}

#[test]
fn a_name_that_means_no_column_or_another_one_clashes() {
    let ours = || update().update_column_doc("day", "ours");
    assert_clash(update().rename_column("day", "d"), ours(), "renamed day to d");
    assert_clash(update().delete_column("day"), ours(), "dropped day");
    assert_clash(update().delete_column("day").add_column("day", Type::DATE), ours(), "dropped day");
    let swap = || update().rename_column("id", "day").rename_column("day", "id");
    assert_clash(swap(), update().delete_column("id").delete_column("day"), "renamed id to day");
    assert_clash(swap(), update().move_after("total", "day"), "renamed day to id");
}

#[test]
fn a_replaced_parent_or_identifier_clashes() {
    let theirs = update().delete_column("address").add_column("address", Type::structure([]));
    assert_clash(theirs, update().add_column(["address", "n"], Type::INT), "dropped address");
    let theirs =
        update().delete_column("id").add_required_column("id", Type::INT).update_column_default("id", 0);
    assert_clash(theirs, update().set_identifier_fields(["id"]), "dropped id");
}

#[test]
fn one_attribute_set_differently_clashes() {
    let widen = |precision| update().update_column("total", Type::decimal(precision, 2));
    assert_clash(widen(10), widen(12), "another type to total");
    assert_clash(widen(12), widen(10), "from decimal(12, 2) to decimal(10, 2)");
    assert_clash(update().update_column_doc("id", "a"), update().clear_column_doc("id"), "comment of id");
    let default = |value| update().update_column_default("id", value);
    assert_clash(default(1), default(2), "default of id");
    assert_clash(
        update().require_verified_column("day"),
        update().make_column_optional("day"),
        "nullability of day",
    );
    assert_clash(update().move_first("lines"), update().move_after("lines", "total"), "moved lines");
    let theirs = update().require_verified_column("day").set_identifier_fields(["day"]);
    assert_clash(theirs, update().set_identifier_fields(["id"]), "identifier fields");
}

#[test]
fn one_name_taken_by_both_sides_clashes() {
    assert_clash(
        update().add_column("n", Type::INT),
        update().add_column("n", Type::INT),
        "n already exists",
    );
    assert_clash(update().add_column("n", Type::INT), update().rename_column("id", "n"), "would be named n");
}

#[test]
fn a_drop_does_not_take_a_field_added_meanwhile() {
    let theirs = update().add_column(["lines", "qty"], Type::INT);
    assert_clash(theirs, update().delete_column("lines"), "added a field to lines");
    let table = race(update().update_column_doc("lines", "old"), update().delete_column("lines")).unwrap();
    assert_eq!(column_names(&table), ["id", "total", "day", "address"]);
}

#[test]
fn unions_converge_unless_a_matched_column_was_renamed() {
    let wider = evolve(&orders(), update().add_column("n", Type::LONG));
    let ours = || update().union_by_name(wider.current_schema().clone());
    let table = race(update().add_column("n", Type::INT), ours()).unwrap();
    assert_eq!((Type::from(&*field(&table, "n").field_type), table.last_column_id()), (Type::LONG, 10));
    assert_clash(
        update().rename_column("address.zip", "code"),
        ours(),
        "renamed address.zip to address.code",
    );
}

#[test]
fn a_replaced_table_clashes() {
    let error = update().add_column("n", Type::INT).rebase(&orders(), &orders()).unwrap_err();
    assert!(error.message().contains("replaced"), "{error}");
}

#[test]
fn new_rows_stop_only_an_update_that_vouches_for_the_data() {
    let original = orders();
    let snapshot = Snapshot::builder()
        .with_snapshot_id(1)
        .with_sequence_number(1)
        .with_timestamp_ms(original.last_updated_ms())
        .with_manifest_list("memory:/t/snap-1.avro")
        .with_summary(Summary { operation: Operation::Append, additional_properties: Default::default() })
        .with_row_range(0, 1)
        .build();
    let current = altered(&original, |table| table.set_branch_snapshot(snapshot, MAIN_BRANCH));

    assert!(commit(&current, &update().delete_column("day").apply(&original).unwrap()).is_ok());
    let verified = update().require_verified_column("day");
    assert!(commit(&current, &verified.apply(&original).unwrap()).is_err());
    let error = verified.rebase(&original, &current).unwrap_err();
    assert!(error.message().contains("rows were written after day was checked"), "{error}");
}
