//! The schema of a new table.

use iceberg::spec::{FormatVersion, Literal};
use nunatak_schema::{
    DefaultValue, EditSchema, ErrorKind, MAX_NESTING, NewColumn, Notice, Type, new_table_schema,
};

use crate::support::{orders, refusal, table_of, update};

fn record(name: &str) -> Type {
    Type::structure([NewColumn::required(name, Type::LONG).with_doc("note").with_default(7)])
}

#[test]
fn siblings_get_ids_before_their_children() {
    let columns = [
        NewColumn::optional("m", Type::map(record("k"), record("v"))),
        NewColumn::optional("l", Type::list_of_required(record("e"))),
    ];
    let schema = new_table_schema(&columns, FormatVersion::V3).unwrap();
    let names: Vec<_> = (1..=8).map(|id| schema.name_by_field_id(id).unwrap()).collect();
    assert_eq!(names, ["m", "l", "m.key", "m.value", "m.key.k", "m.value.v", "l.element", "l.element.e"]);
}

#[test]
fn below_format_3_a_default_is_for_writes_only() {
    for (version, initial) in [(FormatVersion::V1, None), (FormatVersion::V3, Some(Literal::long(7)))] {
        let table = table_of(version, &[NewColumn::optional("s", record("x"))]);
        let x = table.current_schema().field_by_name("s.x").unwrap();
        assert_eq!((&x.initial_default, &x.write_default), (&initial, &Some(Literal::long(7))));
        assert_eq!(x.doc.as_deref(), Some("note"));
    }
}

#[test]
fn an_empty_struct_default_deserves_a_notice() {
    let column = NewColumn::optional("s", record("x")).with_default(DefaultValue::EmptyStruct);
    let schema = new_table_schema(&[column], FormatVersion::V3).unwrap();
    assert_eq!(Notice::for_new_table(&schema), [Notice::EmptyStructDefault { column: ["s"].into() }]);
}

#[test]
fn bad_columns_are_refused() {
    let column = |data_type| NewColumn::optional("c", data_type);
    let cases = [
        (column(Type::structure([column(Type::INT), column(Type::INT)])), ErrorKind::ColumnExists),
        (column(record("")), ErrorKind::InvalidColumn),
        (column(Type::decimal(39, 0)), ErrorKind::InvalidColumn),
        (column(Type::decimal(2, 3)), ErrorKind::InvalidColumn),
        (column(Type::fixed(0)), ErrorKind::InvalidColumn),
        (column(Type::INT).with_parent("s"), ErrorKind::InvalidColumn),
        (column(Type::INT).with_default("x"), ErrorKind::InvalidDefault),
        (column(Type::list(Type::VARIANT)), ErrorKind::NeedsFormatV3),
        (column(record("x")).with_default(DefaultValue::EmptyStruct), ErrorKind::NeedsFormatV3),
    ];
    for (column, kind) in cases {
        let error = new_table_schema(&[column], FormatVersion::V2).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[test]
fn nesting_stops_at_a_depth_that_can_be_read_back() {
    let nested =
        |depth| (1..depth).fold(Type::INT, |inner, _| Type::structure([NewColumn::optional("f", inner)]));
    let table = table_of(FormatVersion::V3, &[NewColumn::optional("c", nested(MAX_NESTING))]);
    let json = serde_json::to_string(&table).unwrap();
    assert_eq!(serde_json::from_str::<iceberg::spec::TableMetadata>(&json).unwrap(), table);

    let error = new_table_schema(&[NewColumn::optional("c", nested(MAX_NESTING + 1))], FormatVersion::V3);
    assert_eq!(error.unwrap_err().kind(), ErrorKind::LimitExceeded);
    let error = refusal(&orders(), update().add_column(["address", "c"], nested(MAX_NESTING)));
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
}
