//! What the builder offers beyond the recorded cases.

use iceberg::spec::{FormatVersion, Literal, PrimitiveType};
use nunatak_schema::{EditSchema, ErrorKind, NewColumn, SchemaChange, Type, UpdateSchema};

use crate::support::{column_names, evolve, field, orders, refusal, table_of, update};

#[test]
fn a_wrapper_gets_every_method_from_one() {
    struct Handle(UpdateSchema);
    impl EditSchema for Handle {
        fn with_change(self, change: SchemaChange) -> Self {
            Self(self.0.with_change(change))
        }
    }
    let handle = Handle(update())
        .add_required_column("channel", Type::STRING)
        .update_column_default("channel", "unknown");
    let table = evolve(&orders(), handle.0);
    let channel = field(&table, "channel");
    assert!(channel.required);
    assert_eq!(channel.initial_default, Some(Literal::string("unknown")));
    assert_eq!(channel.write_default, channel.initial_default);
}

#[test]
fn type_doc_and_default_change_in_one_call() {
    let table = evolve(&orders(), update().update_column_with("id", PrimitiveType::Long, "key", 1_i64 << 40));
    let id = field(&table, "id");
    assert_eq!(*id.field_type, PrimitiveType::Long.into());
    assert_eq!(id.doc.as_deref(), Some("key"));
    assert_eq!((&id.initial_default, &id.write_default), (&None, &Some(Literal::long(1_i64 << 40))));
}

#[test]
fn parts_are_exact() {
    let table = evolve(&orders(), update().add_column(["address.street"], Type::STRING));
    assert_eq!(column_names(&table).last(), Some(&"address.street"));
    assert_eq!(
        refusal(&table, update().delete_column(["address", "street"])).kind(),
        ErrorKind::ColumnNotFound
    );
    assert_eq!(refusal(&table, update().delete_column(["address.zip"])).kind(), ErrorKind::ColumnNotFound);
    assert_eq!(column_names(&evolve(&table, update().delete_column(["address.street"]))).len(), 5);

    // Iceberg indexes columns by dotted name, so the two can't live in one schema.
    let error = refusal(&table, update().add_column(["address", "street"], Type::STRING));
    assert_eq!(error.message(), "Columns address.street and `address.street` would have the same full name.");
}

#[test]
fn parts_reach_an_added_field_with_or_without_element() {
    let change = update()
        .case_sensitive(false)
        .add_required_column(["LINES", "qty"], Type::INT)
        .update_column_default(["lines", "QTY"], 1)
        .move_before(["lines", "element", "qty"], ["lines", "sku"]);
    let table = evolve(&orders(), change);
    assert_eq!(field(&table, "lines.qty").initial_default, Some(Literal::int(1)));
    assert_eq!(
        Type::from(&*field(&table, "lines").field_type).to_string(),
        "list<struct<qty: int, sku: string>>"
    );
}

#[test]
fn parts_that_match_twins_are_ambiguous() {
    let twins = [NewColumn::optional("a", Type::INT), NewColumn::optional("A", Type::INT)];
    let error =
        refusal(&table_of(FormatVersion::V2, &twins), update().case_sensitive(false).delete_column(["a"]));
    assert_eq!(error.kind(), ErrorKind::AmbiguousName);
}

#[test]
fn no_parts_name_no_column() {
    let nothing: [&str; 0] = [];
    for change in [update().delete_column(nothing), update().add_column(nothing, Type::INT)] {
        assert_eq!(refusal(&orders(), change).kind(), ErrorKind::InvalidColumn);
    }
}

#[test]
fn a_verified_column_opens_the_way_for_no_other() {
    let verified = || update().require_verified_column("day");
    assert!(field(&evolve(&orders(), verified()), "day").required);
    assert_eq!(refusal(&orders(), verified().require_column("total")).kind(), ErrorKind::OptionalToRequired);
    let added = verified().add_column("n", Type::INT).require_verified_column("n");
    assert_eq!(refusal(&orders(), added).kind(), ErrorKind::RequiredWithoutDefault);
}

#[test]
fn an_error_names_its_change_column_cause_and_way_out() {
    let error = refusal(&orders(), update().delete_column("day").update_column("address.city", Type::INT));
    assert_eq!(error.kind(), ErrorKind::IllegalPromotion);
    assert_eq!(error.change_index(), Some(1));
    assert_eq!(error.column(), Some(&["address", "city"].into()));
    assert_eq!(error.to_string(), "Cannot change address.city from string to int.");
    assert!(error.hint().contains("Add a column of the new type"));
}

#[test]
fn changes_that_cancel_out_commit_nothing() {
    let table =
        evolve(&orders(), update().require_verified_column("day").set_identifier_fields(["id", "day"]));
    let change = update().rename_column("id", "id").move_first("id").set_identifier_fields(["day", "id"]);
    let evolved = change.apply(&table).unwrap();
    assert!(evolved.is_noop());
    assert_eq!(evolved.schema(), table.current_schema());
}

#[test]
fn an_earlier_schema_keeps_its_id_and_a_dropped_field_id_stays_used() {
    let first =
        evolve(&orders(), update().require_verified_column("day").set_identifier_fields(["id", "day"]));
    let second = evolve(&first, update().add_column("n", Type::INT));
    let third = evolve(&second, update().delete_column("n"));
    assert_eq!((third.current_schema_id(), third.last_column_id()), (first.current_schema_id(), 10));
    assert_eq!(field(&evolve(&third, update().add_column("n", Type::INT)), "n").id, 11);
}

#[test]
fn running_out_of_field_ids_is_an_error() {
    let mut json = serde_json::to_value(orders()).unwrap();
    json["last-column-id"] = i32::MAX.into();
    let error = refusal(&serde_json::from_value(json).unwrap(), update().add_column("n", Type::INT));
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
}
