//! Iceberg's types and values in Arrow.

use datafusion::arrow::util::display::array_value_to_string;
use iceberg::spec::{Literal, Type};
use nunatak_table::{Defaults, ErrorKind, arrow_type, scalar_value};
use serde_json::{Value, json};

use super::fixture::{defaulted, list_of, struct_of};

fn shown(kind: &Type, value: &Literal, defaults: Defaults) -> String {
    let scalar = scalar_value(kind, Some(value), defaults).unwrap();
    assert_eq!(scalar.data_type(), arrow_type(kind));
    array_value_to_string(&scalar.to_array().unwrap(), 0).unwrap()
}

fn parsed(kind: Value) -> Type {
    serde_json::from_str(&kind.to_string()).unwrap()
}

#[test]
fn values_and_nulls_have_the_arrow_type_of_their_column() {
    let map = json!({"type": "map", "key-id": 1, "key": "string", "value-id": 2, "value-required": true, "value": "long"});
    let uuid = "F79C3E09-677C-4BBD-A479-3F349CB785E7";
    for (kind, value, text) in [
        (json!("decimal(9,2)"), json!("14.20"), "14.20"),
        (json!("time"), json!("22:31:08.123456"), "22:31:08.123456"),
        (json!("timestamptz"), json!("2017-11-16T22:31:08+00:00"), "2017-11-16T22:31:08Z"),
        (json!("uuid"), json!(uuid), &uuid.to_lowercase()),
        (json!("fixed[2]"), json!("00ff"), "00ff"),
        (list_of(1, "int"), json!([]), "[]"),
        (list_of(1, list_of(2, "string")), json!([["a", null], []]), "[[a, ], []]"),
        (map, json!({"keys": ["a"], "values": [1]}), "{a: 1}"),
    ] {
        let kind = parsed(kind);
        assert_eq!(
            shown(&kind, &Literal::try_from_json(value, &kind).unwrap().unwrap(), Defaults::Initial),
            text
        );
        let null = scalar_value(&kind, None, Defaults::Initial).unwrap();
        assert!(null.is_null() && null.data_type() == arrow_type(&kind));
    }
}

#[test]
fn an_empty_struct_takes_the_defaults_that_were_asked_for() {
    let mut inner = defaulted(1, "a", "int", 1);
    inner["write-default"] = 2.into();
    let (kind, empty) = (parsed(struct_of([inner])), Literal::Struct([None].into_iter().collect()));
    assert_eq!(shown(&kind, &empty, Defaults::Initial), "{a: 1}");
    assert_eq!(shown(&kind, &empty, Defaults::Write), "{a: 2}");
}

#[test]
fn a_value_of_another_type_is_refused() {
    let error = scalar_value(&parsed(json!("int")), Some(&Literal::long(1)), Defaults::Write).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidValue);
}
