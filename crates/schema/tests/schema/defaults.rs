//! Conversion of defaults, and the two format 3 features that Java lacks.

use chrono::{DateTime, NaiveDate, NaiveTime};
use iceberg::spec::{self, FormatVersion, Literal, NestedField, Schema, TableMetadata};
use nunatak_schema::{DefaultValue, EditSchema, ErrorKind, NewColumn, Notice, Type};

use crate::support::{altered, evolve, field, orders, orders_in, refusal, update};

/// The stored default as text, or `None` if it is refused.
fn stored(data_type: Type, value: impl Into<DefaultValue>) -> Option<String> {
    match update().add(NewColumn::optional("c", data_type).with_default(value)).apply(&orders()) {
        Ok(evolved) => {
            let column = evolved.schema().field_by_name("c").unwrap();
            let literal = column.write_default.as_ref().unwrap();
            Some(DefaultValue::from_literal(literal, &column.field_type).unwrap().to_string())
        }
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::InvalidDefault);
            None
        }
    }
}

fn leap_day() -> NaiveDate {
    NaiveDate::from_ymd_opt(2024, 2, 29).unwrap()
}

#[test]
fn plain_rust_values_are_defaults() {
    let zoned = DateTime::parse_from_rfc3339("1970-01-01T00:59:59.5+01:00").unwrap();
    let stored = [
        stored(Type::BOOLEAN, true),
        stored(Type::DATE, leap_day()),
        stored(Type::TIME, NaiveTime::MIN),
        stored(Type::TIMESTAMP_NS, leap_day().and_time(NaiveTime::MIN)),
        stored(Type::TIMESTAMPTZ, zoned),
        stored(Type::UUID, uuid::Uuid::from_u128(1)),
        stored(Type::fixed(2), b"\x0a\xff"),
        stored(Type::decimal(3, 3), DefaultValue::decimal(-5, 3)),
        stored(Type::decimal(12, 10), 0.1_f32),
    ];
    let expected = [
        "true",
        "2024-02-29",
        "00:00:00",
        "2024-02-29T00:00:00",
        "1969-12-31T23:59:59.500+00:00",
        "00000000-0000-0000-0000-000000000001",
        "0AFF",
        "-0.005",
        "0.1000000000",
    ];
    assert_eq!(stored.map(Option::unwrap), expected);
}

#[test]
fn nan_and_infinities_suit_floating_point_columns_only() {
    for (value, text) in [(f64::NAN, "NaN"), (f64::INFINITY, "Infinity"), (f64::NEG_INFINITY, "-Infinity")] {
        assert_eq!(stored(Type::FLOAT, value).as_deref(), Some(text));
        assert_eq!(stored(Type::DOUBLE, value as f32).as_deref(), Some(text));
        assert_eq!(stored(Type::decimal(38, 0), value), None);
    }
}

#[test]
fn extreme_values_are_refused() {
    let leap_second = NaiveTime::from_hms_milli_opt(23, 59, 59, 1500).unwrap();
    assert_eq!(stored(Type::DATE, i32::MAX), None);
    assert_eq!(stored(Type::TIMESTAMP, i64::MIN), None);
    assert_eq!(stored(Type::TIME, -1_i64), None);
    assert_eq!(stored(Type::TIME, leap_second), None);
    assert_eq!(stored(Type::TIMESTAMP_NS, leap_day().and_time(leap_second)), None);
    assert_eq!(stored(Type::DOUBLE, i64::MAX), None);
    assert_eq!(stored(Type::decimal(38, 38), i64::MAX), None);
    assert_eq!(stored(Type::decimal(38, 0), DefaultValue::decimal(i128::MIN, 0)), None);
    assert_eq!(stored(Type::decimal(38, 0), DefaultValue::decimal(1, u32::MAX)), None);
}

#[test]
fn loose_text_is_refused() {
    let texts = [
        (Type::DATE, vec!["2024-2-9", " 2024-02-09", "24-02-09", "", "2024-02-é"]),
        (Type::TIME, vec!["8:15", "08:15:60", "08:15:00.1234567", "08:15:00.0000000001", "08:15.5"]),
        (Type::TIMESTAMPTZ, vec!["2024-02-29T08:15:00+1", "2024-02-29T08:15:00+25:00", "-"]),
        (Type::UUID, vec!["0b7e6c1a52d44f0e9a337c1d2e8f4b60"]),
        (Type::decimal(9, 1), vec!["", ".", ".-5", "1.2.3", "1e-2147483648", "1e2147483647", "1_0.0"]),
    ];
    for (data_type, texts) in texts {
        for text in texts {
            assert_eq!(stored(data_type.clone(), text), None, "{text:?} as {data_type}");
        }
    }
}

#[test]
fn widening_can_make_room_for_a_default() {
    let change = update().update_column_default("total", "12345678.00");
    assert_eq!(refusal(&orders(), change.clone()).change_index(), Some(0));
    let table = evolve(&orders(), change.update_column("total", Type::decimal(10, 2)));
    assert_eq!(field(&table, "total").write_default, Some(Literal::decimal(1_234_567_800)));
}

#[test]
fn a_date_widens_to_midnight_with_a_notice() {
    let table =
        evolve(&orders(), update().add(NewColumn::optional("d", Type::DATE).with_default("1969-12-31")));
    for (data_type, ticks) in
        [(Type::TIMESTAMP, 86_400_000_000_i64), (Type::TIMESTAMP_NS, 86_400_000_000_000)]
    {
        let evolved = update().update_column("d", data_type).apply(&table).unwrap();
        let column = evolved.schema().field_by_name("d").unwrap();
        assert_eq!(column.initial_default, Some(Literal::long(-ticks)));
        assert_eq!(column.write_default, column.initial_default);
        assert_eq!(evolved.notices(), [Notice::DatePromoted { column: ["d"].into() }]);
    }
}

#[test]
fn a_date_widens_only_in_format_3_without_a_zone_and_within_range() {
    let error = refusal(&orders_in(FormatVersion::V2), update().update_column("day", Type::TIMESTAMP));
    assert_eq!(error.kind(), ErrorKind::IllegalPromotion);
    assert!(error.hint().contains("format-version"));
    let error = refusal(&orders(), update().update_column("day", Type::TIMESTAMPTZ));
    assert_eq!(error.kind(), ErrorKind::IllegalPromotion);
    let far = update().update_column_default("day", "9999-12-31").update_column("day", Type::TIMESTAMP_NS);
    assert_eq!(refusal(&orders(), far).kind(), ErrorKind::InvalidDefault);
}

#[test]
fn a_union_takes_a_date_as_a_narrower_timestamp() {
    let table = evolve(&orders(), update().update_column("day", Type::TIMESTAMP));
    let dated = evolve(&orders(), update().update_column_default("day", "1970-01-02"));
    let merged = evolve(&table, update().union_by_name(dated.current_schema().clone()));
    assert_eq!(field(&merged, "day").write_default, Some(Literal::long(86_400_000_000_i64)));
}

fn empty_struct(arity: usize) -> Option<Literal> {
    Some(Literal::Struct((0..arity).map(|_| None).collect()))
}

#[test]
fn the_empty_struct_keeps_up_with_its_fields() {
    let point = Type::structure([NewColumn::required("x", Type::INT).with_default(0)]);
    let add = update().add_required_column("p", point).update_column_default("p", DefaultValue::EmptyStruct);
    assert_eq!(
        add.apply(&orders()).unwrap().notices(),
        [Notice::EmptyStructDefault { column: ["p"].into() }]
    );
    let table = evolve(&orders(), add);

    let grow = update().add_column(["p", "y"], Type::INT).add_column(["p", "z"], Type::INT).move_first("p.z");
    assert_eq!(grow.apply(&table).unwrap().notices(), []);
    let table = evolve(&table, grow);
    assert_eq!(field(&table, "p").initial_default, empty_struct(3));

    let table =
        evolve(&table, update().update_column_default("p", DefaultValue::EmptyStruct).delete_column("p.x"));
    assert_eq!(field(&table, "p").initial_default, empty_struct(2));
    assert_eq!(field(&table, "p").write_default, empty_struct(2));
}

#[test]
fn the_empty_struct_needs_format_3_a_struct_and_values_for_required_fields() {
    let set = |name| update().update_column_default(name, DefaultValue::EmptyStruct);
    assert_eq!(refusal(&orders_in(FormatVersion::V2), set("address")).kind(), ErrorKind::NeedsFormatV3);
    assert_eq!(refusal(&orders(), set("lines")).kind(), ErrorKind::InvalidDefault);
    let error = refusal(&orders(), set("address").require_verified_column("address.zip"));
    assert!(error.message().contains("required field address.zip has no default"), "{error}");
}

/// A table whose writer gave `address` the default `{zip: 7, city: null}`.
fn orders_with_a_full_struct_default() -> TableMetadata {
    let table = orders();
    let value = Literal::Struct([Some(Literal::int(7)), None].into_iter().collect());
    let fields = table.current_schema().as_struct().fields().iter().map(|field| match &*field.field_type {
        spec::Type::Struct(_) => NestedField::clone(field).with_write_default(value.clone()).into(),
        _ => field.clone(),
    });
    let schema = Schema::builder().with_fields(fields).build().unwrap();
    altered(&table, |table| table.add_current_schema(schema))
}

#[test]
fn another_writers_struct_default_follows_its_fields() {
    let change = update().move_first("address.city").update_column("address.zip", Type::LONG);
    let table = evolve(&orders_with_a_full_struct_default(), change);
    let expected = Literal::Struct([None, Some(Literal::long(7))].into_iter().collect());
    assert_eq!(field(&table, "address").write_default, Some(expected));
}

#[test]
fn a_union_refuses_a_default_that_it_cannot_copy() {
    let incoming = orders_with_a_full_struct_default().current_schema().clone();
    for table in [orders(), evolve(&orders(), update().delete_column("address"))] {
        assert_eq!(
            refusal(&table, update().union_by_name(incoming.clone())).kind(),
            ErrorKind::InvalidDefault
        );
    }
}
