//! What a `?` stands for.

use std::sync::{Arc, OnceLock};

use datafusion::common::ScalarValue;

use super::{Expr, ExprKind, Insert, Query, QueryBody, SetOperation, SetOperator};
use crate::error::{Error, Result};
use crate::types::SqlType;

#[derive(Debug)]
pub enum Parameter {
    /// A value of the Arrow type of its SQL type.
    Value(ScalarValue, SqlType),
    /// No value yet. The binder takes it as null, and notes the type that its place asks for.
    Open(OnceLock<SqlType>),
}

impl Expr {
    pub(crate) fn as_parameter(&self) -> Option<&Arc<Parameter>> {
        match &self.kind {
            ExprKind::Parameter(parameter) => Some(parameter),
            _ => None,
        }
    }

    pub(crate) fn has_parameter(&self) -> bool {
        let mut pending = vec![self];
        while let Some(expr) = pending.pop() {
            if expr.as_parameter().is_some() {
                return true;
            }
            pending.extend(expr.kind.children());
        }
        false
    }
}

impl Insert {
    /// Whether its rows are a plain `VALUES`.
    pub fn lists_values(&self) -> bool {
        let Query { with, body, order_by, limit, offset, .. } = &self.query;
        let is_plain = with.is_empty() && order_by.is_empty() && limit.is_none() && offset.is_none();
        is_plain && matches!(body, QueryBody::Values(..))
    }

    /// One statement with the rows of them all. `others` have the same text, and other parameters.
    pub fn joined_by(mut self, others: Vec<Self>) -> Result<Self> {
        let mut fixed = self.partition.iter().filter_map(|(_, value)| value.as_ref());
        if let Some(value) = fixed.find(|value| value.has_parameter()) {
            return Err(Error::unsupported("a parameter in PARTITION, with many rows of parameters")
                .with_hint("Leave PARTITION out, and give the column's value in the rows.")
                .at(value.place));
        }
        let (lists_values, place) = (self.lists_values(), self.query.place);
        let others = others.into_iter().map(|other| other.query);
        if lists_values && let QueryBody::Values(rows, _) = &mut self.query.body {
            for other in others {
                if let QueryBody::Values(more, _) = other.body {
                    rows.extend(more);
                }
            }
            return Ok(self);
        }
        let nested = |query| QueryBody::Nested(Box::new(query));
        let union =
            |query| SetOperation { operator: SetOperator::Union, all: true, right: nested(query), place };
        let body = QueryBody::SetOperations(Box::new(nested(self.query)), others.map(union).collect());
        let query = Query { with: Vec::new(), body, order_by: Vec::new(), limit: None, offset: None, place };
        Ok(Self { query, ..self })
    }
}
