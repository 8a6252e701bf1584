//! The messages in which a scan travels. Nothing stores them, and both ends are of one version.

use std::collections::HashMap;

use datafusion_proto::protobuf::{ArrowType, FileScanExecConf, PhysicalExprNode, ScalarValue};
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(super) struct Scan {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<Column>,
    /// How many of the columns, from the first, are the output.
    #[prost(uint64, tag = "2")]
    pub produced: u64,
    #[prost(message, optional, tag = "3")]
    pub matching: Option<Matching>,
    /// `None` when pruning is off.
    #[prost(message, optional, tag = "4")]
    pub demands: Option<Demands>,
    /// For each partition.
    #[prost(uint64, optional, tag = "5")]
    pub limit: Option<u64>,
    /// Has only statistics, whose own message DataFusion doesn't export.
    #[prost(message, optional, tag = "6")]
    pub estimates: Option<FileScanExecConf>,
    #[prost(message, optional, tag = "7")]
    pub files: Option<Files>,
    #[prost(message, repeated, tag = "8")]
    pub partitions: Vec<Partition>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Column {
    #[prost(int32, tag = "1")]
    pub id: i32,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, optional, tag = "3")]
    pub data_type: Option<ArrowType>,
    #[prost(bool, tag = "4")]
    pub is_uuid: bool,
    #[prost(message, optional, tag = "5")]
    pub initial_default: Option<ScalarValue>,
    #[prost(message, repeated, tag = "6")]
    pub children: Vec<Column>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Matching {
    #[prost(bool, tag = "1")]
    pub by_name: bool,
    #[prost(bool, tag = "2")]
    pub has_name_mapping: bool,
    #[prost(map = "int32, message", tag = "3")]
    pub name_mapping: HashMap<i32, Names>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Names {
    #[prost(string, repeated, tag = "1")]
    pub names: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Demands {
    #[prost(message, repeated, tag = "1")]
    pub filters: Vec<PhysicalExprNode>,
    /// How many columns the table has.
    #[prost(uint64, tag = "2")]
    pub table_width: u64,
    /// Those that the filters use, by position.
    #[prost(map = "uint64, message", tag = "3")]
    pub filtered_columns: HashMap<u64, Column>,
    #[prost(message, repeated, tag = "4")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Condition {
    #[prost(message, optional, tag = "1")]
    pub expression: Option<PhysicalExprNode>,
    #[prost(uint64, repeated, tag = "2")]
    pub inputs: Vec<u64>,
    #[prost(bool, tag = "3")]
    pub is_promised: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Partition {
    #[prost(message, repeated, tag = "1")]
    pub shares: Vec<Share>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Share {
    #[prost(uint64, tag = "1")]
    pub place: u64,
    #[prost(uint64, tag = "2")]
    pub start: u64,
    #[prost(uint64, tag = "3")]
    pub end: u64,
}

/// Deletes that several data files share are listed once, under a number.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Files {
    #[prost(message, repeated, tag = "1")]
    pub data: Vec<DataFile>,
    #[prost(map = "uint64, message", tag = "2")]
    pub position_files: HashMap<u64, File>,
    #[prost(map = "uint64, message", tag = "3")]
    pub equality_groups: HashMap<u64, EqualityGroup>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct File {
    #[prost(string, tag = "1")]
    pub location: String,
    #[prost(uint64, tag = "2")]
    pub size: u64,
    #[prost(uint64, tag = "3")]
    pub rows: u64,
    #[prost(int64, tag = "4")]
    pub sequence_number: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct DataFile {
    #[prost(message, optional, tag = "1")]
    pub file: Option<File>,
    #[prost(map = "int32, message", tag = "2")]
    pub partition: HashMap<i32, ScalarValue>,
    #[prost(map = "int32, message", tag = "3")]
    pub summaries: HashMap<i32, Summary>,
    #[prost(bool, tag = "4")]
    pub has_lineage: bool,
    #[prost(int64, optional, tag = "5")]
    pub first_row_id: Option<i64>,
    #[prost(message, optional, tag = "6")]
    pub vector: Option<Vector>,
    #[prost(uint64, repeated, tag = "7")]
    pub position_files: Vec<u64>,
    #[prost(uint64, repeated, tag = "8")]
    pub equality_groups: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Summary {
    #[prost(message, optional, tag = "1")]
    pub min: Option<ScalarValue>,
    #[prost(message, optional, tag = "2")]
    pub max: Option<ScalarValue>,
    #[prost(bool, tag = "3")]
    pub may_be_null: bool,
    #[prost(bool, tag = "4")]
    pub may_be_value: bool,
    #[prost(bool, tag = "5")]
    pub may_be_nan: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Vector {
    #[prost(string, tag = "1")]
    pub location: String,
    #[prost(uint64, tag = "2")]
    pub start: u64,
    #[prost(uint64, tag = "3")]
    pub end: u64,
    #[prost(uint64, tag = "4")]
    pub cardinality: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct EqualityGroup {
    #[prost(message, repeated, tag = "1")]
    pub keys: Vec<Key>,
    #[prost(message, repeated, tag = "2")]
    pub files: Vec<File>,
}

/// A field that equality deletes compare.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Key {
    #[prost(int32, tag = "1")]
    pub id: i32,
    #[prost(message, optional, tag = "2")]
    pub outermost: Option<Column>,
}
