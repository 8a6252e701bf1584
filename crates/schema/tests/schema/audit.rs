//! Commits that another program built.

use iceberg::spec::{FormatVersion, TableMetadata, Transform, UnboundPartitionSpec};
use nunatak_schema::{EditSchema, ErrorKind, NewColumn, Type, check_evolution, check_readable};
use serde_json::{Value, json};

use crate::support::{altered, evolve, orders, orders_in, update};

/// The table with a new current schema, which is its present one after an edit of the columns' JSON.
fn edited(table: &TableMetadata, edit: impl FnOnce(&mut Vec<Value>)) -> TableMetadata {
    let mut schema = serde_json::to_value(table.current_schema()).unwrap();
    edit(schema["fields"].as_array_mut().unwrap());
    altered(table, |builder| builder.add_current_schema(serde_json::from_value(schema).unwrap()))
}

fn verdict(table: &TableMetadata, edit: impl FnOnce(&mut Vec<Value>)) -> Result<Vec<i32>, ErrorKind> {
    judged(table, &edited(table, edit))
}

fn judged(base: &TableMetadata, next: &TableMetadata) -> Result<Vec<i32>, ErrorKind> {
    check_evolution(base, next).map(Vec::from_iter).map_err(|error| error.kind())
}

fn column(id: i32, name: &str, ty: &str) -> Value {
    json!({"id": id, "name": name, "type": ty, "required": false})
}

fn rolled_back(table: &TableMetadata, schema_id: i32) -> Result<Vec<i32>, ErrorKind> {
    judged(table, &altered(table, |builder| builder.set_current_schema(schema_id)))
}

#[test]
fn a_type_only_widens_at_any_depth() {
    let (table, illegal) = (orders(), Err(ErrorKind::IllegalPromotion));
    assert_eq!(verdict(&table, |it| it[0]["type"] = json!("long")), Ok(vec![]));
    assert_eq!(verdict(&table, |it| it[0]["type"] = json!("string")), illegal);
    assert_eq!(verdict(&table, |it| it[1]["type"] = json!("decimal(12,3)")), illegal);
    assert_eq!(verdict(&table, |it| it[3]["type"] = json!("string")), illegal);
    assert_eq!(verdict(&table, |it| it[3]["type"]["fields"][0]["type"] = json!("float")), illegal);
    assert_eq!(verdict(&table, |it| it[4]["type"]["element"]["fields"][0]["type"] = json!("int")), illegal);
    assert_eq!(verdict(&table, |it| it[4]["type"]["element-id"] = json!(10)), illegal);
    assert_eq!(verdict(&table, |it| it[2]["type"] = json!("timestamp")), Ok(vec![]));
    assert_eq!(verdict(&orders_in(FormatVersion::V2), |it| it[2]["type"] = json!("timestamp")), illegal);
}

#[test]
fn a_date_that_is_bucketed_stays_a_date() {
    let spec = UnboundPartitionSpec::builder().add_partition_field(3, "b", Transform::Bucket(4)).unwrap();
    let table = altered(&orders(), |builder| builder.add_default_partition_spec(spec.build()));
    assert_eq!(verdict(&table, |it| it[2]["type"] = json!("timestamp")), Err(ErrorKind::PartitionField));
}

#[test]
fn an_initial_default_never_changes() {
    let table = evolve(&orders(), update().add(NewColumn::optional("n", Type::INT).with_default(7)));
    let changed = Err(ErrorKind::InvalidDefault);
    assert_eq!(verdict(&table, |it| it[5]["write-default"] = json!(8)), Ok(vec![]));
    assert_eq!(verdict(&table, |it| it[5]["type"] = json!("long")), Ok(vec![]));
    assert_eq!(verdict(&table, |it| it[5]["initial-default"] = json!(8)), changed);
    assert_eq!(verdict(&table, |it| it[5] = column(10, "n", "int")), changed);
    assert_eq!(verdict(&table, |it| it[2]["initial-default"] = json!("2020-01-01")), changed);
}

#[test]
fn a_field_stays_in_its_struct_and_a_map_keeps_its_keys() {
    let hoist = |columns: &mut Vec<Value>| {
        let zip = columns[3]["type"]["fields"].as_array_mut().unwrap().remove(0);
        columns.push(zip);
    };
    assert_eq!(verdict(&orders(), hoist), Err(ErrorKind::InvalidMove));
    let table = evolve(&orders(), update().add_column("m", Type::map(Type::INT, Type::INT)));
    assert_eq!(verdict(&table, |it| it[5]["type"]["value"] = json!("long")), Ok(vec![]));
    assert_eq!(verdict(&table, |it| it[5]["type"]["key"] = json!("long")), Err(ErrorKind::MapKeyChange));
}

#[test]
fn a_dropped_id_comes_back_only_as_its_column() {
    let (table, reused) = (evolve(&orders(), update().delete_column("day")), Err(ErrorKind::InvalidColumn));
    assert_eq!(verdict(&table, |it| it.insert(0, column(3, "day", "date"))), Ok(vec![]));
    assert_eq!(verdict(&table, |it| it.push(column(3, "shipped", "date"))), reused);
    assert_eq!(verdict(&table, |it| it.push(column(3, "day", "string"))), reused);

    let name_taken = evolve(&table, update().add_column("day", Type::STRING));
    assert_eq!(verdict(&name_taken, |it| it.push(column(3, "old_day", "date"))), Ok(vec![]));
    let forgotten = altered(&table, |builder| builder.remove_schemas(&[0]));
    assert_eq!(verdict(&forgotten, |it| it.push(column(3, "day", "date"))), reused);
}

#[test]
fn a_schema_is_judged_when_it_is_added_although_it_is_not_current() {
    let table = orders();
    let added = altered(&edited(&table, |it| it[0]["type"] = json!("string")), |it| it.set_current_schema(0));
    assert_eq!(judged(&table, &added), Err(ErrorKind::IllegalPromotion));
}

#[test]
fn a_rollback_passes_unless_it_narrows() {
    let grown = evolve(&orders(), update().add_column("n", Type::INT).rename_column("day", "placed"));
    assert_eq!(rolled_back(&grown, 0), Ok(vec![]));
    assert_eq!(rolled_back(&evolve(&grown, update().delete_column("address")), 0), Ok(vec![]));

    let widened = evolve(&orders(), update().update_column("id", Type::LONG));
    assert_eq!(rolled_back(&widened, 0), Err(ErrorKind::IllegalPromotion));
    assert_eq!(
        rolled_back(&evolve(&widened, update().delete_column("id")), 0),
        Err(ErrorKind::InvalidColumn)
    );
    assert!(check_readable(&widened, orders().current_schema()).is_ok());
    assert!(check_readable(&orders(), widened.current_schema()).is_err());
}

#[test]
fn the_fields_that_become_required_are_left_to_the_data() {
    let table = orders();
    let required = |ty: Value| json!({"id": 10, "name": "n", "type": ty, "required": true});
    assert_eq!(verdict(&table, |it| it[2]["required"] = json!(true)), Ok(vec![3]));
    assert_eq!(verdict(&table, |it| it.push(required(json!("int")))), Ok(vec![10]));
    let inner =
        json!({"type": "struct", "fields": [{"id": 11, "name": "x", "type": "int", "required": true}]});
    assert_eq!(verdict(&table, |it| it.push(required(inner))), Ok(vec![10]));
    assert_eq!(rolled_back(&evolve(&table, update().delete_column("id")), 0), Ok(vec![1]));
}
