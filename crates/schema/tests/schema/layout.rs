//! Columns that the partitioning or the sort order depends on.

use iceberg::spec::{
    NullOrder, SortDirection, SortField, SortOrder, TableMetadata, Transform, UnboundPartitionSpec,
};
use nunatak_schema::{EditSchema, ErrorKind, Type};

use crate::support::{altered, evolve, field, orders, refusal, update};

fn partitioned(source: &str, name: &str, transform: Transform) -> TableMetadata {
    let table = orders();
    let spec = UnboundPartitionSpec::builder().add_partition_field(field(&table, source).id, name, transform);
    altered(&table, |table| table.add_default_partition_spec(spec?.build()))
}

fn unpartitioned(table: &TableMetadata) -> TableMetadata {
    altered(table, |table| table.set_default_partition_spec(0))
}

fn sorted(table: &TableMetadata, source: &str, transform: Transform) -> TableMetadata {
    let (direction, null_order) = (SortDirection::Ascending, NullOrder::First);
    let fields = vec![SortField { source_id: field(table, source).id, transform, direction, null_order }];
    altered(table, |table| table.add_sort_order(SortOrder { order_id: 1, fields })?.set_default_sort_order(1))
}

#[test]
fn a_partition_source_cannot_be_dropped_until_the_partitioning_changes() {
    let table = partitioned("address.zip", "zone", Transform::Bucket(4));
    for name in ["address.zip", "address"] {
        let error = refusal(&table, update().allow_incompatible_changes().delete_column(name));
        assert_eq!((error.kind(), error.change_index()), (ErrorKind::PartitionField, Some(1)));
        assert!(error.message().contains("zone"), "{error}");
    }
    let table = evolve(&unpartitioned(&table), update().delete_column("address"));
    assert!(table.current_schema().field_by_name("address").is_none());
}

#[test]
fn a_partition_source_can_be_renamed_and_widened() {
    for transform in [Transform::Identity, Transform::Bucket(4), Transform::Truncate(10)] {
        let change = update().rename_column("id", "key").update_column("id", Type::LONG);
        let table = evolve(&partitioned("id", "part", transform), change);
        assert_eq!(table.default_partition_spec().fields()[0].source_id, field(&table, "key").id);
    }
}

#[test]
fn a_date_widens_only_where_its_partition_values_stay() {
    let widen = || update().update_column("day", Type::TIMESTAMP);
    for transform in [Transform::Identity, Transform::Bucket(4)] {
        let table = partitioned("day", "part", transform);
        assert_eq!(refusal(&table, widen()).kind(), ErrorKind::PartitionField);
        assert_eq!(refusal(&unpartitioned(&table), widen()).kind(), ErrorKind::PartitionField);
    }
    for transform in [Transform::Year, Transform::Month, Transform::Day] {
        let table = partitioned("day", "part", transform);
        assert_eq!(evolve(&table, widen()).default_partition_type(), table.default_partition_type());
    }
}

#[test]
fn a_column_cannot_take_a_partition_fields_name() {
    let table = partitioned("day", "month", Transform::Month);
    for table in [unpartitioned(&table), table] {
        for change in [update().add_column("month", Type::INT), update().rename_column("day", "month")] {
            assert_eq!(refusal(&table, change).kind(), ErrorKind::PartitionField);
        }
    }
}

#[test]
fn an_identity_partitions_name_goes_back_only_to_its_source() {
    let table = evolve(&partitioned("day", "day", Transform::Identity), update().rename_column("day", "d"));
    assert_eq!(refusal(&table, update().add_column("day", Type::DATE)).kind(), ErrorKind::PartitionField);
    assert_eq!(field(&evolve(&table, update().rename_column("d", "day")), "day").id, 3);
}

#[test]
fn a_sort_column_stays_and_keeps_its_order() {
    let widen = || update().update_column("day", Type::TIMESTAMP);
    let table = sorted(&orders(), "day", Transform::Identity);
    assert_eq!(refusal(&table, update().delete_column("day")).kind(), ErrorKind::SortField);
    assert_eq!(Type::from(&*field(&evolve(&table, widen()), "day").field_type), Type::TIMESTAMP);
    assert_eq!(
        refusal(&sorted(&orders(), "day", Transform::Bucket(4)), widen()).kind(),
        ErrorKind::SortField
    );
}

#[test]
fn a_drop_loses_to_a_sort_order_set_meanwhile() {
    let original = orders();
    let current = sorted(&original, "day", Transform::Identity);
    let drop = update().delete_column("day");
    let evolved = drop.apply(&original).unwrap();
    assert!(evolved.requirements().iter().any(|requirement| requirement.check(Some(&current)).is_err()));
    let error = drop.rebase(&original, &current).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConcurrentChange);
    assert!(error.message().contains("sorted by it"), "{error}");
}
