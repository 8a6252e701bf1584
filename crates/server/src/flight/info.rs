//! What the server tells tools about itself and its types.

use arrow_flight::error::Result;
use arrow_flight::sql::metadata::{
    SqlInfoData, SqlInfoDataBuilder, XdbcTypeInfo, XdbcTypeInfoData, XdbcTypeInfoDataBuilder,
};
use arrow_flight::sql::{
    Nullable, Searchable, SqlInfo, SqlNullOrdering as NullOrder, SqlOuterJoinsSupportLevel as OuterJoins,
    SqlSupportedCaseSensitivity, SqlSupportedGroupBy as GroupBy, SqlSupportedResultSetType as ResultSet,
    SqlSupportedSubqueries as Subqueries, SqlSupportedTransaction, SqlSupportedUnions as Unions,
    XdbcDataType,
};
use nunatak_dialect::{MAX_DECIMAL_PRECISION, MAX_STATEMENT_BYTES};

use crate::auth::Access;

pub(super) fn server(access: Access) -> Result<SqlInfoData> {
    use SqlInfo::*;
    let mut info = SqlInfoDataBuilder::new();
    for (name, text) in [
        (FlightSqlServerName, "nunatak"),
        (FlightSqlServerVersion, env!("CARGO_PKG_VERSION")),
        (FlightSqlServerArrowVersion, datafusion::arrow::ARROW_VERSION),
        (SqlIdentifierQuoteChar, "`"),
        (SqlSearchStringEscape, "\\"),
        (SqlExtraNameCharacters, ""),
        (SqlCatalogTerm, "catalog"),
        (SqlSchemaTerm, "namespace"),
        (SqlProcedureTerm, "procedure"),
    ] {
        info.append(name, text);
    }
    for name in [
        FlightSqlServerSql,
        FlightSqlServerCancel,
        FlightSqlServerBulkIngestion,
        SqlDdlSchema,
        SqlDdlTable,
        SqlAllTablesAreSelectable,
        SqlCatalogAtStart,
        SqlSupportsColumnAliasing,
        SqlNullPlusNullIsNull,
        SqlSupportsTableCorrelationNames,
        SqlSupportsExpressionsInOrderBy,
        SqlSupportsOrderByUnrelated,
        SqlSupportsLikeEscapeClause,
        SqlSupportsNonNullableColumns,
        SqlCorrelatedSubqueriesSupported,
        SqlBatchUpdatesSupported,
    ] {
        info.append(name, true);
    }
    for name in [
        FlightSqlServerSubstrait,
        FlightSqlServerIngestTransactionsSupported,
        SqlDdlCatalog,
        SqlTransactionsSupported,
        SqlSavepointsSupported,
        SqlNamedParametersSupported,
        SqlSelectForUpdateSupported,
    ] {
        info.append(name, false);
    }
    for (name, members) in [
        (
            SqlSupportedGroupBy,
            &[GroupBy::SqlGroupByUnrelated as i32, GroupBy::SqlGroupByBeyondSelect as i32][..],
        ),
        (SqlSupportedUnions, &[Unions::SqlUnion as i32, Unions::SqlUnionAll as i32]),
        (
            SqlSupportedSubqueries,
            &[
                Subqueries::SqlSubqueriesInComparisons as i32,
                Subqueries::SqlSubqueriesInExists as i32,
                Subqueries::SqlSubqueriesInIns as i32,
            ],
        ),
        (SqlSupportedResultSetTypes, &[ResultSet::SqlResultSetTypeForwardOnly as i32]),
    ] {
        info.append(name, members.iter().map(|member| 1_i32 << member).sum::<i32>());
    }
    let any_case = SqlSupportedCaseSensitivity::SqlCaseSensitivityCaseInsensitive as i32;
    info.append(SqlIdentifierCase, any_case);
    info.append(SqlQuotedIdentifierCase, any_case);
    info.append(FlightSqlServerReadOnly, access == Access::ReadOnly);
    info.append(FlightSqlServerTransaction, SqlSupportedTransaction::None as i32);
    info.append(SqlOuterJoinsSupportLevel, OuterJoins::SqlFullOuterJoins as i32);
    info.append(SqlNullOrdering, NullOrder::SqlNullsSortedLow as i32);
    info.append(SqlMaxStatementLength, MAX_STATEMENT_BYTES as i64);
    info.build()
}

pub(super) fn types() -> Result<XdbcTypeInfoData> {
    use XdbcDataType::*;
    let digits = i32::from(MAX_DECIMAL_PRECISION);
    let mut types = XdbcTypeInfoDataBuilder::new();
    // Each with the digits of a number, or else how its literals start.
    for (name, data_type, column_size, prefix) in [
        ("BOOLEAN", XdbcBit, None, None),
        ("TINYINT", XdbcTinyint, Some(3), None),
        ("SMALLINT", XdbcSmallint, Some(5), None),
        ("INT", XdbcInteger, Some(10), None),
        ("BIGINT", XdbcBigint, Some(19), None),
        ("FLOAT", XdbcFloat, Some(7), None),
        ("DOUBLE", XdbcDouble, Some(15), None),
        ("DECIMAL", XdbcDecimal, Some(digits), None),
        ("STRING", XdbcVarchar, None, Some("'")),
        ("BINARY", XdbcVarbinary, None, Some("X'")),
        ("DATE", XdbcDate, None, Some("DATE '")),
        ("TIME", XdbcTime, None, Some("TIME '")),
        ("TIMESTAMP", XdbcTimestamp, None, Some("TIMESTAMP '")),
        ("TIMESTAMP_NTZ", XdbcTimestamp, None, Some("TIMESTAMP_NTZ '")),
    ] {
        let (is_decimal, is_text) = (data_type == XdbcDecimal, data_type == XdbcVarchar);
        types.append(XdbcTypeInfo {
            type_name: name.into(),
            data_type,
            sql_data_type: data_type,
            column_size,
            literal_prefix: prefix.map(Into::into),
            literal_suffix: prefix.map(|_| "'".into()),
            create_params: is_decimal.then(|| vec!["precision".into(), "scale".into()]),
            nullable: Nullable::NullabilityNullable,
            case_sensitive: is_text,
            searchable: if is_text { Searchable::Full } else { Searchable::Basic },
            unsigned_attribute: column_size.map(|_| false),
            num_prec_radix: column_size.map(|_| 10),
            minimum_scale: is_decimal.then_some(0),
            maximum_scale: is_decimal.then_some(digits),
            ..XdbcTypeInfo::default()
        });
    }
    types.build()
}
