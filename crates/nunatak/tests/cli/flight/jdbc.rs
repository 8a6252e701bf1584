//! What Arrow's JDBC driver relies on, with the calls that it makes.

use arrow_flight::sql::SqlInfo;
use datafusion::arrow::array::{Int32Array, ListArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::Int64Type;

use super::*;

/// 2024-03-05 10:20:30.123 UTC.
const INSTANT_MILLIS: i64 = 1_709_634_030_123;
/// 10:20:30.123.
const TIME_MILLIS: i32 = 37_230_123;

impl Client {
    /// Like the driver, puts each number in the announced type as it is, whatever that type's unit.
    async fn update_with_raw(&mut self, sql: &str, numbers: &[ArrayRef]) -> Result<i64> {
        let mut prepared = self.0.prepare(sql.into(), None).await?;
        let schema = Arc::new(prepared.parameter_schema()?.clone());
        let columns = numbers.iter().zip(schema.fields()).map(|(raw, field)| cast(raw, field.data_type()));
        let columns = columns.collect::<std::result::Result<_, _>>()?;
        prepared.set_parameters(RecordBatch::try_new(schema, columns)?)?;
        prepared.execute_update().await
    }
}

fn list_of(number: i64) -> ArrayRef {
    Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(number)])]))
}

#[tokio::test]
async fn a_count_of_milliseconds_is_stored_as_the_time_that_it_means() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    client.run("CREATE TABLE t (a TIMESTAMP, b TIMESTAMP_NTZ, c TIME, d ARRAY<TIMESTAMP>)").await;
    let instant: ArrayRef = Arc::new(Int64Array::from(vec![INSTANT_MILLIS]));
    let time = Arc::new(Int32Array::from(vec![TIME_MILLIS]));
    let row = [Arc::clone(&instant), instant, time, list_of(INSTANT_MILLIS)];
    assert_eq!(client.update_with_raw("INSERT INTO t VALUES (?, ?, ?, ?)", &row).await.unwrap(), 1);
    assert_eq!(
        client.rows("SELECT string(a), string(b), string(c), string(d[0]) FROM t").await,
        "2024-03-05 10:20:30.123,2024-03-05 10:20:30.123,10:20:30.123,2024-03-05 10:20:30.123"
    );
    let delete = "DELETE FROM t WHERE a = ? AND b = ? AND c = ? AND d = ?";
    assert_eq!(client.update_with_raw(delete, &row).await.unwrap(), 1);
}

#[tokio::test]
async fn an_element_that_is_too_large_reaches_the_server_and_is_refused() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    client.run("CREATE TABLE t (ids ARRAY<INT>)").await;
    let insert = "INSERT INTO t VALUES (?)";
    assert_eq!(client.update_with_raw(insert, &[list_of(7)]).await.unwrap(), 1);
    let overflow = client.update_with_raw(insert, &[list_of(1 << 40)]).await;
    assert_eq!(class(overflow), "CAST_OVERFLOW_IN_TABLE_INSERT");
    assert_eq!(client.rows("TABLE t").await, "[7]");
}

#[tokio::test]
async fn a_result_has_no_comment_to_be_taken_for_a_label() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    client.run("CREATE TABLE t (id INT COMMENT 'the key')").await;
    let mut query = client.0.prepare("SELECT id FROM t".into(), None).await.unwrap();
    let of_result = query.execute().await.unwrap().try_decode_schema().unwrap();
    for schema in [query.dataset_schema().unwrap(), &of_result] {
        assert_eq!(Vec::from_iter(schema.field(0).metadata().keys()), ["ARROW:FLIGHT:SQL:TYPE_NAME"]);
    }
}

#[tokio::test]
async fn an_unknown_name_is_reported_before_values_are_bound() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    client.run("CREATE TABLE t (id INT)").await;
    for (sql, wanted) in [
        ("SELECT * FROM absent WHERE id = ?", "TABLE_OR_VIEW_NOT_FOUND"),
        ("INSERT INTO absent VALUES (?)", "TABLE_OR_VIEW_NOT_FOUND"),
        ("CREATE TABLE u AS SELECT absent + ? AS a", "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION"),
        ("UPDATE t SET absent = 1 WHERE id = ?", "UNRESOLVED_COLUMN.WITH_SUGGESTION"),
        ("DELETE FROM t WHERE absent(id) = ?", "UNRESOLVED_ROUTINE"),
    ] {
        assert_eq!(class(client.0.prepare(sql.into(), None).await), wanted, "{sql}");
    }

    let evolving = "INSERT WITH SCHEMA EVOLUTION INTO t BY NAME SELECT ? AS id, ? AS note";
    let mut insert = client.0.prepare(evolving.into(), None).await.unwrap();
    insert.set_parameters(batch(&[(1, "new")])).unwrap();
    assert_eq!(insert.execute_update().await.unwrap(), 1);
    assert_eq!(client.rows("TABLE t").await, "1,new");
}

#[tokio::test]
async fn a_batch_that_fails_says_how_far_it_came() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    client
        .run("CREATE TABLE t AS SELECT * FROM VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd') v (id, note)")
        .await;
    let mut update = client.0.prepare("UPDATE t SET id = ? WHERE note = ?".into(), None).await.unwrap();
    update.set_parameters(batch(&[(10, "a"), (20, "b"), (1 << 40, "c"), (40, "d")])).unwrap();
    let failure = status(update.execute_update().await);
    assert!(
        failure.message().contains("Row 3 of the parameters, with those before it committed"),
        "{failure}"
    );
    assert_eq!(client.rows("SELECT id FROM t ORDER BY note").await, "10;20;3;4");
}

#[tokio::test]
async fn tools_learn_that_groups_joins_subqueries_and_unions_work() {
    let server = Served::start(&[]);
    let mut client = server.client().await;
    for (asked, value) in [
        (SqlInfo::SqlSupportedGroupBy, 0b11),
        (SqlInfo::SqlOuterJoinsSupportLevel, 2),
        (SqlInfo::SqlSupportedSubqueries, 0b111),
        (SqlInfo::SqlSupportedUnions, 0b11),
        (SqlInfo::SqlSupportedResultSetTypes, 0b10),
    ] {
        let info = client.0.get_sql_info(vec![asked]).await.unwrap();
        assert_eq!(client.text(info).await.unwrap(), format!("{},{{int32_bitmask={value}}}", asked as i32));
    }
}
