//! Differences between two versions of a schema.

use iceberg::spec::{PrimitiveType, TableMetadata};
use nunatak_schema::{Difference, EditSchema, Type, UpdateSchema, describe_changes};

use crate::support::{evolve, field, orders, update};

fn differences(table: &TableMetadata, change: UpdateSchema) -> Vec<Difference> {
    describe_changes(table.current_schema(), evolve(table, change).current_schema())
}

#[test]
fn each_change_is_told_once() {
    let old = orders();
    let change = update()
        .delete_column("lines")
        .add_column("lines", Type::list(Type::INT))
        .rename_column("address", "home")
        .update_column_with("address.zip", Type::LONG, "postal", 7)
        .require_verified_column("day")
        .set_identifier_fields(["day", "id"]);
    let new = evolve(&old, change);
    let zip = || ["home", "zip"].into();
    let expected = [
        Difference::Dropped { column: ["lines"].into(), field: field(&old, "lines").clone().into() },
        Difference::Nullability { column: ["day"].into(), required: true },
        Difference::Renamed { column: ["home"].into(), from: ["address"].into() },
        Difference::Widened { column: zip(), from: PrimitiveType::Int, to: PrimitiveType::Long },
        Difference::Doc { column: zip(), from: None, to: Some("postal".into()) },
        Difference::Default { column: zip(), from: None, to: Some(7_i64.into()) },
        Difference::Added { column: ["lines"].into(), field: field(&new, "lines").clone().into() },
        Difference::IdentifierFields { from: vec![], to: vec![["id"].into(), ["day"].into()] },
    ];
    assert_eq!(describe_changes(old.current_schema(), new.current_schema()), expected);
}

#[test]
fn only_the_column_that_moved_is_said_to_have() {
    let to_front = differences(&orders(), update().move_first("lines"));
    assert_eq!(to_front, [Difference::Moved { column: ["lines"].into(), after: None }]);
    let to_back = differences(&orders(), update().move_after("id", "address"));
    assert_eq!(to_back, [Difference::Moved { column: ["id"].into(), after: Some(["address"].into()) }]);
    let inserted = differences(&orders(), update().add_column("n", Type::INT).move_first("n"));
    assert!(matches!(inserted[..], [Difference::Added { .. }]), "{inserted:?}");
}

#[test]
fn a_widened_default_is_not_a_changed_one() {
    let table = evolve(&orders(), update().update_column_default("day", "2024-02-29"));
    let widened = differences(&table, update().update_column("day", Type::TIMESTAMP));
    assert!(matches!(widened[..], [Difference::Widened { .. }]), "{widened:?}");
}
