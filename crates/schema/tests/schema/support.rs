//! Small tables, and short ways to look at them.

use std::collections::HashMap;

use iceberg::spec::{
    FormatVersion, NestedField, PartitionSpec, SortOrder, TableMetadata, TableMetadataBuilder,
};
use nunatak_schema::{Error, NewColumn, Type, UpdateSchema, new_table_schema};

pub fn update() -> UpdateSchema {
    UpdateSchema::new()
}

pub fn table_of(version: FormatVersion, columns: &[NewColumn]) -> TableMetadata {
    let schema = new_table_schema(columns, version).unwrap();
    let (spec, order) = (PartitionSpec::unpartition_spec(), SortOrder::unsorted_order());
    let table = TableMetadataBuilder::new(schema, spec, order, "memory:/t".into(), version, HashMap::new());
    table.unwrap().build().unwrap().metadata
}

/// Ids: id 1, total 2, day 3, address 4, lines 5, address.zip 6, address.city 7, lines.element 8, lines.sku 9.
pub fn orders_in(version: FormatVersion) -> TableMetadata {
    let address = [NewColumn::optional("zip", Type::INT), NewColumn::optional("city", Type::STRING)];
    let columns = [
        NewColumn::required("id", Type::INT),
        NewColumn::optional("total", Type::decimal(9, 2)),
        NewColumn::optional("day", Type::DATE),
        NewColumn::optional("address", Type::structure(address)),
        NewColumn::optional("lines", Type::list(Type::structure([NewColumn::optional("sku", Type::STRING)]))),
    ];
    table_of(version, &columns)
}

pub fn orders() -> TableMetadata {
    orders_in(FormatVersion::V3)
}

/// Changes a table through the iceberg crate.
pub fn altered(
    table: &TableMetadata,
    change: impl FnOnce(TableMetadataBuilder) -> iceberg::Result<TableMetadataBuilder>,
) -> TableMetadata {
    change(table.clone().into_builder(None)).unwrap().build().unwrap().metadata
}

/// Commits an update, and checks that the iceberg crate arrives at the schema that was promised.
#[track_caller]
pub fn evolve(table: &TableMetadata, update: UpdateSchema) -> TableMetadata {
    let evolved = update.apply(table).unwrap();
    let next = crate::case::commit(table, &evolved).unwrap();
    assert_eq!(next.current_schema(), evolved.schema());
    assert_eq!(next.last_column_id(), evolved.last_column_id());
    next
}

#[track_caller]
pub fn refusal(table: &TableMetadata, update: UpdateSchema) -> Error {
    update.apply(table).unwrap_err()
}

#[track_caller]
pub fn field<'a>(table: &'a TableMetadata, name: &str) -> &'a NestedField {
    table.current_schema().field_by_name(name).unwrap()
}

pub fn column_names(table: &TableMetadata) -> Vec<&str> {
    table.current_schema().as_struct().fields().iter().map(|field| field.name.as_str()).collect()
}
