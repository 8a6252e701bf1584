//! The name mapping and the per-column properties.

use std::collections::HashMap;

use iceberg::spec::TableMetadata;
use nunatak_schema::{EditSchema, ErrorKind, Notice, Type};
use serde_json::{Value, json};

use crate::support::{altered, evolve, orders, refusal, update};

const MAPPING: &str = "schema.name-mapping.default";

fn map_of(properties: &[(&str, &str)]) -> HashMap<String, String> {
    properties.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn orders_with(properties: &[(&str, &str)]) -> TableMetadata {
    altered(&orders(), |table| table.set_properties(map_of(properties)))
}

fn mapped_orders() -> TableMetadata {
    let mapping = json!([
        {"field-id": 1, "names": ["id"]},
        {"field-id": 3, "names": ["day"]},
        {"field-id": 4, "names": ["address"], "fields": [{"field-id": 6, "names": ["zip"]}]},
    ]);
    orders_with(&[(MAPPING, &mapping.to_string())])
}

fn mapping(table: &TableMetadata) -> Value {
    serde_json::from_str(&table.properties()[MAPPING]).unwrap()
}

#[test]
fn the_mapping_learns_new_names_and_keeps_old_ones() {
    let change = update()
        .rename_column("address.zip", "code")
        .delete_column("day")
        .add_column(["address", "tags"], Type::list(Type::STRING));
    let expected = json!([
        {"field-id": 1, "names": ["id"]},
        {"field-id": 3, "names": ["day"]},
        {"field-id": 4, "names": ["address"], "fields": [
            {"field-id": 6, "names": ["zip", "code"]},
            {"field-id": 10, "names": ["tags"], "fields": [{"field-id": 11, "names": ["element"]}]},
        ]},
    ]);
    assert_eq!(mapping(&evolve(&mapped_orders(), change)), expected);
}

#[test]
fn swapping_names_does_not_swap_the_data_of_files_without_ids() {
    let (table, swap) = (mapped_orders(), update().rename_column("id", "day").rename_column("day", "id"));
    assert_eq!(swap.apply(&table).unwrap().notices().len(), 2);
    assert_eq!(mapping(&evolve(&table, swap)), mapping(&table));
}

#[test]
fn a_re_added_name_does_not_bring_dropped_data_back() {
    let table = evolve(&mapped_orders(), update().delete_column("day"));
    let add = update().add_column("day", Type::STRING);
    assert_eq!(add.apply(&table).unwrap().notices(), [Notice::NameMappingKept { column: ["day"].into() }]);
    let mapping = mapping(&evolve(&table, add));
    assert_eq!(mapping[1], json!({"field-id": 3, "names": ["day"]}));
    assert_eq!(mapping[3], json!({"field-id": 10, "names": []}));
}

#[test]
fn a_broken_mapping_stops_only_the_changes_that_need_it() {
    let table = orders_with(&[(MAPPING, "[{")]);
    assert_eq!(refusal(&table, update().rename_column("id", "key")).kind(), ErrorKind::InvalidMetadata);
    assert_eq!(evolve(&table, update().update_column("id", Type::LONG)).properties()[MAPPING], "[{");
}

#[test]
fn column_properties_follow_renames_and_drops() {
    let table = orders_with(&[
        ("write.metadata.metrics.column.id", "full"),
        ("write.metadata.metrics.column.day", "none"),
        ("write.metadata.metrics.column.total", "counts"),
        ("write.metadata.metrics.column.unknown", "none"),
        ("write.parquet.bloom-filter-enabled.column.address.zip", "true"),
        ("write.parquet.bloom-filter-fpp.column.lines.sku", "0.1"),
        ("owner.id", "me"),
    ]);
    let change = update()
        .rename_column("id", "day")
        .rename_column("day", "id")
        .rename_column("address", "home")
        .delete_column("lines")
        .delete_column("total")
        .add_column("total", Type::INT);
    let expected = map_of(&[
        ("write.metadata.metrics.column.day", "full"),
        ("write.metadata.metrics.column.id", "none"),
        ("write.metadata.metrics.column.unknown", "none"),
        ("write.parquet.bloom-filter-enabled.column.home.zip", "true"),
        ("owner.id", "me"),
    ]);
    assert_eq!(*evolve(&table, change).properties(), expected);
}
