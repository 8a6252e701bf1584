//! Building and changing view metadata.

use iceberg::spec::{ListType, Literal, NestedField, PrimitiveType, Schema, Type, VariantType};
use nunatak_catalog::{Properties, View, ViewDefinition, update_view_properties};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{ident, properties, schema};

fn stored(definition: &ViewDefinition) -> View {
    let metadata = definition.create(Uuid::new_v4(), "/w/v".into(), Properties::new()).unwrap();
    View::first_version(ident("default.v"), &metadata).unwrap()
}

#[test]
fn a_definition_reads_back_with_any_type() {
    let times =
        ListType::new(NestedField::list_element(3, PrimitiveType::TimestamptzNs.into(), false).into());
    let fields = [
        NestedField::optional(1, "v", Type::Variant(VariantType)),
        NestedField::optional(2, "l", times.into()),
    ];
    let schema = Schema::builder().with_fields(fields.map(Into::into)).build().unwrap();
    let mut definition = ViewDefinition::new(schema, "SELECT *\n-- as written\nFROM t", Vec::new());
    definition.default_catalog = Some("lake".into());
    definition.summary = properties(&[("engine-name", "nunatak")]);
    let read = ViewDefinition::current(stored(&definition).metadata());
    assert_eq!(read, definition);
    assert_eq!(read.query().unwrap().dialect, "spark");
}

#[test]
fn column_defaults_are_not_stored() {
    let field =
        NestedField::required(1, "id", PrimitiveType::Long.into()).with_write_default(Literal::long(1));
    let with_default = Schema::builder().with_fields([field.into()]).build().unwrap();
    assert_eq!(
        **stored(&ViewDefinition::new(with_default, "", Vec::new())).metadata().current_schema(),
        schema()
    );
}

#[test]
fn history_outlasts_icebergs_default_of_ten() {
    let mut view = stored(&ViewDefinition::new(schema(), "SELECT 0", Vec::new()));
    for n in 1..30 {
        let definition = ViewDefinition::new(schema(), format!("SELECT {n}"), Vec::new());
        view = view
            .next_version(&definition.replace(view.metadata(), properties(&[("k", "v")]), &[]).unwrap())
            .unwrap();
    }
    let metadata = update_view_properties(view.metadata(), properties(&[("j", "w")]), &["k".into()]).unwrap();
    assert_eq!(
        (metadata.versions().len(), metadata.history().len(), metadata.current_version_id()),
        (30, 30, 30)
    );
    assert_eq!(metadata.properties(), &properties(&[("j", "w"), ("version.history.num-entries", "1000")]));
    assert!(
        update_view_properties(&metadata, properties(&[("version.history.num-entries", "0")]), &[]).is_err()
    );
}

#[test]
fn unknown_keys_and_representations_survive_a_new_version() {
    let mut document: Value =
        serde_json::from_slice(stored(&ViewDefinition::new(schema(), "SELECT 0", Vec::new())).json())
            .unwrap();
    document["x-top"] = json!([1]);
    document["versions"][0]["x-version"] = json!(2);
    document["versions"][0]["representations"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "substrait", "plan": "…"}));
    let view = View::from_json(ident("default.v"), "/w/v/1.json", document.to_string().into()).unwrap();

    let definition = ViewDefinition::new(schema(), "SELECT 1", Vec::new());
    let next =
        view.next_version(&definition.replace(view.metadata(), Properties::new(), &[]).unwrap()).unwrap();
    let written: Value = serde_json::from_slice(next.json()).unwrap();
    assert_eq!((&written["x-top"], &written["versions"][0]), (&document["x-top"], &document["versions"][0]));
    assert_eq!(
        written["versions"][1]["representations"],
        json!([{"type": "sql", "sql": "SELECT 1", "dialect": "spark"}])
    );
}
