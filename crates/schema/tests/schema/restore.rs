//! Bringing dropped columns back.

use iceberg::spec::{NestedField, TableMetadata};
use nunatak_schema::{EditSchema, ErrorKind, NewColumn, RestoredColumn, Type, UpdateSchema};
use serde_json::{Value, json};

use crate::support::{altered, column_names, evolve, field, orders, refusal, update};

fn after(updates: impl IntoIterator<Item = UpdateSchema>) -> TableMetadata {
    updates.into_iter().fold(orders(), |table, update| evolve(&table, update))
}

fn dropping(name: &str) -> UpdateSchema {
    update().delete_column(name)
}

fn restoring(name: &str) -> UpdateSchema {
    update().restore_column(name, None)
}

#[test]
fn a_column_comes_back_last_and_optional_and_otherwise_as_it_last_was() {
    let table = after([
        update().add(NewColumn::required("n", Type::INT)).update_column_default("n", 1),
        update().update_column_with("n", Type::LONG, "A count", 2).move_first("n"),
    ]);
    let restored = evolve(&evolve(&table, dropping("n")), restoring("n"));
    assert_eq!(*field(&restored, "n"), NestedField { required: false, ..field(&table, "n").clone() });
    assert_eq!(column_names(&restored).last(), Some(&"n"));
    assert_eq!(restored.last_column_id(), table.last_column_id());
}

#[test]
fn a_nested_column_keeps_the_ids_of_the_fields_that_it_last_had() {
    let table = after([dropping("address.zip"), dropping("address"), dropping("lines")]);
    assert_eq!(refusal(&table, restoring("address.zip")).kind(), ErrorKind::ColumnNotFound);
    let table = evolve(&table, restoring("lines").restore_column("address", Some("home")));
    assert_eq!(field(&table, "lines"), field(&orders(), "lines"));
    assert_eq!((field(&table, "home.city").id, table.current_schema().field_by_id(6)), (7, None));
    assert_eq!(field(&evolve(&table, restoring("home.zip")), "home.zip").id, 6);
}

#[test]
fn a_field_comes_back_only_into_the_struct_that_had_it() {
    let table =
        after([update().add_column(["lines", "n"], Type::INT), dropping("lines.sku"), dropping("address")]);
    for name in [["lines", "sku"].into(), ["lines", "element", "sku"].into(), "lines.sku".into()] {
        let name: nunatak_schema::ColumnPath = name;
        assert_eq!(field(&evolve(&table, update().restore_column(name, None)), "lines.sku").id, 9);
    }
    let table = evolve(
        &table,
        update().add_column("address", Type::structure([NewColumn::optional("a", Type::INT)])),
    );
    for name in ["address.zip", "sku", "id", "id.x", "nothing", ""] {
        assert_eq!(refusal(&table, restoring(name)).kind(), ErrorKind::ColumnNotFound, "{name}");
    }
}

#[test]
fn the_last_column_dropped_under_the_name_comes_first() {
    let table = after([dropping("day"), update().add_column("day", Type::STRING), dropping("day")]);
    let both = evolve(&table, restoring("day").restore_column("day", Some("older")));
    assert_eq!((field(&both, "day").id, field(&both, "older").id), (10, 3));

    let renamed = [update().add_column("day", Type::INT), update().rename_column("day", "d"), dropping("d")];
    let table = renamed.into_iter().fold(after([dropping("day")]), |table, update| evolve(&table, update));
    let table = evolve(&table, update().restore_column("day", Some("first")));
    assert_eq!(field(&table, "first").id, 3);
    assert_eq!(field(&evolve(&table, restoring("day")), "day").id, 10);
}

#[test]
fn the_order_of_schemas_can_be_given() {
    let table =
        after([update().add_column(["address", "x"], Type::INT), dropping("address.x"), dropping("address")]);
    let in_order = RestoredColumn::new("address", None).with_recent_schemas([2, 0, 1]);
    assert_eq!(field(&evolve(&table, update().restore(in_order)), "address"), field(&orders(), "address"));
}

#[test]
fn a_taken_name_needs_another() {
    let table = after([dropping("day"), update().add_column("DAY", Type::STRING)]);
    let ignoring_case = || update().case_sensitive(false);
    for taken in [ignoring_case().restore_column("Day", None), update().restore_column("day", Some("id"))] {
        let error = refusal(&table, taken);
        assert_eq!(error.kind(), ErrorKind::ColumnExists);
        assert!(error.hint().contains("AS"));
    }
    assert_eq!(refusal(&table, restoring("Day")).kind(), ErrorKind::ColumnNotFound);
    assert_eq!(refusal(&table, update().restore_column("day", Some(""))).kind(), ErrorKind::InvalidColumn);
    assert_eq!(field(&evolve(&table, ignoring_case().restore_column("Day", Some("a.b"))), "a.b").id, 3);
    assert_eq!(
        field(&evolve(&table, ignoring_case().delete_column("day").restore_column("DAY", None)), "day").id,
        3
    );
}

#[test]
fn the_same_update_may_only_move_and_describe_it() {
    let with_default = update().add(NewColumn::required("n", Type::INT)).update_column_default("n", 1);
    let table = after([with_default, dropping("n")]);
    assert_eq!(
        column_names(&evolve(&table, restoring("n").move_first("n").update_column_doc("n", "Back")))[0],
        "n"
    );
    for change in [restoring("n").require_column("n"), restoring("n").update_column("n", Type::LONG)] {
        assert_eq!(refusal(&table, change).kind(), ErrorKind::ConflictingChanges);
    }
}

#[test]
fn the_name_mapping_keeps_its_old_name_and_learns_the_new() {
    const MAPPING: &str = "schema.name-mapping.default";
    let mapping = json!([{"field-id": 3, "names": ["day"]}]).to_string();
    let table = altered(&orders(), |table| table.set_properties([(MAPPING.to_owned(), mapping)].into()));
    let table = evolve(&evolve(&table, dropping("day")), update().restore_column("day", Some("date")));
    let mapping: Value = serde_json::from_str(&table.properties()[MAPPING]).unwrap();
    assert_eq!(mapping, json!([{"field-id": 3, "names": ["day", "date"]}]));
}

#[test]
fn a_lost_race_restores_the_same_column_or_none() {
    let original = after([dropping("day")]);
    let rebase = |theirs: Vec<UpdateSchema>| {
        let current = theirs.into_iter().fold(original.clone(), |table, update| evolve(&table, update));
        restoring("day").rebase(&original, &current)
    };
    let evolved = rebase(vec![update().add_column("note", Type::STRING)]).unwrap();
    assert_eq!(evolved.schema().field_id_by_name("day"), Some(3));
    let add = || update().add_column("day", Type::STRING);
    for (theirs, cause) in [
        (vec![update().restore_column("day", Some("date"))], "back as date"),
        (vec![add()], "has a column day already"),
        (vec![add(), dropping("day")], "the same dropped column"),
    ] {
        let error = rebase(theirs).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConcurrentChange);
        assert!(error.message().contains(cause), "{error}");
    }
}
