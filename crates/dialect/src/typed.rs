//! A DataFusion expression together with what Spark knows about it.

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, Expr, lit};
use datafusion::prelude::SessionContext;
use std::sync::{Arc, LazyLock};

use crate::error::Result;
use crate::types::SqlType;

/// A bound expression. Its Arrow type is always exactly `ty.to_arrow()`.
#[derive(Debug, Clone, PartialEq)]
pub struct Typed {
    /// What DataFusion runs.
    pub expr: Expr,
    /// Spark's type for it.
    pub ty: SqlType,
    /// Whether Spark says that it can be null.
    pub nullable: bool,
}

impl Typed {
    /// An expression whose Arrow type is `ty.to_arrow()`.
    pub fn new(expr: Expr, ty: SqlType, nullable: bool) -> Self {
        Self { expr, ty, nullable }
    }

    /// A constant whose Arrow type is `ty.to_arrow()`.
    pub fn literal(value: ScalarValue, ty: SqlType) -> Self {
        let nullable = value.is_null();
        Self::new(lit(value), ty, nullable)
    }

    /// A null of the given type.
    pub fn null(ty: SqlType) -> Self {
        Self::literal(ScalarValue::try_from(ty.to_arrow()).unwrap_or(ScalarValue::Null), ty)
    }

    /// A `boolean` constant.
    pub fn boolean(value: bool) -> Self {
        Self::literal(value.into(), SqlType::Boolean)
    }

    /// An `int` constant.
    pub fn int(value: i32) -> Self {
        Self::literal(value.into(), SqlType::Int)
    }

    /// A `bigint` constant.
    pub fn bigint(value: i64) -> Self {
        Self::literal(value.into(), SqlType::BigInt)
    }

    /// A `string` constant.
    pub fn string(value: impl Into<String>) -> Self {
        Self::literal(ScalarValue::Utf8View(Some(value.into())), SqlType::String)
    }

    /// The value, if the expression was written as a literal.
    pub fn as_literal(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    /// Whether the expression has one value for all rows.
    pub fn is_constant(&self) -> bool {
        let varies = |expr: &Expr| {
            let reads_rows = matches!(
                expr,
                Expr::Column(_)
                    | Expr::OuterReferenceColumn(..)
                    | Expr::AggregateFunction(_)
                    | Expr::WindowFunction(_)
                    | Expr::ScalarSubquery(_)
                    | Expr::InSubquery(_)
                    | Expr::Exists(_)
                    | Expr::LambdaVariable(_)
                    | Expr::Placeholder(_)
            );
            Ok(reads_rows || expr.is_volatile_node())
        };
        !self.expr.exists(varies).unwrap_or(true)
    }

    /// Works out the value of a constant expression; `None` if it is not constant.
    pub fn constant(&self) -> Result<Option<ScalarValue>> {
        static PLANNER: LazyLock<SessionContext> = LazyLock::new(SessionContext::new);
        if let Some(value) = self.as_literal() {
            return Ok(Some(value.clone()));
        }
        if !self.is_constant() {
            return Ok(None);
        }
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let batch = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
        let value = PLANNER.create_physical_expr(self.expr.clone(), &DFSchema::empty())?.evaluate(&batch)?;
        Ok(Some(match value {
            ColumnarValue::Scalar(value) => value,
            ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0)?,
        }))
    }
}
