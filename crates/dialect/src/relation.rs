//! A bound query: a plan, and the columns that SQL sees in it.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_empty_array};
use datafusion::arrow::datatypes::{self as arrow, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::{ScalarValue, TableReference};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};

use crate::error::Result;
use crate::plan;
use crate::typed::Typed;
use crate::types::Field;

/// A table, a view or a query, ready to run or to be used in another query.
#[derive(Debug, Clone)]
pub struct Relation {
    pub(crate) plan: LogicalPlan,
    pub(crate) columns: Vec<Column>,
}

#[derive(Debug, Clone)]
pub(crate) struct Column {
    pub field: Field,
    /// Its name in the plan. Two columns with one id are the same column, listed twice.
    pub id: String,
    /// What may be written before its name; any tail of this will do.
    pub qualifier: Arc<[String]>,
    /// Reached only through its qualifier, like the keys of a `USING` join.
    pub hidden: bool,
    /// Named after its expression, for lack of an alias.
    pub unnamed: bool,
}

impl Column {
    pub fn new(field: Field) -> Self {
        Self { id: plan::fresh(&field.name), field, qualifier: Arc::new([]), hidden: false, unnamed: false }
    }

    pub fn value(&self) -> Typed {
        Typed::new(plan::column(&self.id), self.field.ty.clone(), self.field.nullable)
    }
}

impl Relation {
    /// All rows of a table whose columns are `fields`. `label` names it in plans.
    pub fn scan(label: &str, table: Arc<dyn TableProvider>, fields: Vec<Field>) -> Result<Self> {
        let scan = LogicalPlanBuilder::scan(TableReference::bare(label), provider_as_source(table), None)?
            .build()?;
        let stored = scan.schema().columns().into_iter().map(Expr::Column);
        Self::computed(scan, fields.into_iter().zip(stored).collect())
    }

    /// Rows that are known already. Each value has the Arrow type of its field.
    pub fn from_rows(fields: Vec<Field>, rows: Vec<Vec<ScalarValue>>) -> Result<Self> {
        let column = |(n, field): (usize, &Field)| -> Result<ArrayRef> {
            if rows.is_empty() {
                return Ok(new_empty_array(&field.ty.to_arrow()));
            }
            Ok(ScalarValue::iter_to_array(rows.iter().map(|row| row[n].clone()))?)
        };
        let arrays = fields.iter().enumerate().map(column).collect::<Result<_>>()?;
        let stored = fields
            .iter()
            .enumerate()
            .map(|(n, field)| arrow::Field::new(format!("col{}", n + 1), field.ty.to_arrow(), true));
        let schema = Arc::new(Schema::new(stored.collect::<Vec<_>>()));
        let row_count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&schema), arrays, &row_count)?;
        Self::scan("values", Arc::new(MemTable::try_new(schema, vec![vec![batch]])?), fields)
    }

    pub(crate) fn one_row() -> Self {
        Self { plan: plan::one_row(), columns: Vec::new() }
    }

    pub(crate) fn computed(input: LogicalPlan, columns: Vec<(Field, Expr)>) -> Result<Self> {
        let (columns, exprs): (Vec<_>, Vec<_>) =
            columns.into_iter().map(|(field, expr)| (Column::new(field), expr)).unzip();
        let plan = plan::project(input, columns.iter().map(|column| column.id.clone()).zip(exprs))?;
        Ok(Self { plan, columns })
    }

    /// The columns.
    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| column.field.clone()).collect()
    }

    /// An expression for each column, to build a [`select`](Self::select) from.
    pub fn values(&self) -> Vec<Typed> {
        self.columns.iter().map(Column::value).collect()
    }

    /// The first column that is named after its expression because it has no alias.
    pub fn unnamed_column(&self) -> Option<&str> {
        self.columns.iter().find(|column| column.unnamed).map(|column| column.field.name.as_str())
    }

    /// New columns, each computed from [`values`](Self::values).
    pub fn select(self, columns: Vec<(Field, Typed)>) -> Result<Self> {
        Self::computed(self.plan, columns.into_iter().map(|(field, value)| (field, value.expr)).collect())
    }

    /// The rows for which all these conditions on [`values`](Self::values) hold.
    pub fn filter(self, conditions: Vec<Expr>) -> Result<Self> {
        Ok(Self { plan: plan::filter(self.plan, conditions)?, columns: self.columns })
    }

    /// The same relation, whose columns can be written after any tail of this name.
    #[must_use]
    pub fn qualified(mut self, name: Vec<String>) -> Self {
        let qualifier: Arc<[String]> = name.into();
        self.columns.retain(|column| !column.hidden);
        for column in &mut self.columns {
            column.qualifier = Arc::clone(&qualifier);
        }
        self
    }

    /// A copy that can stand in one query beside the original.
    pub fn instance(&self) -> Result<Self> {
        let mut ids = HashMap::new();
        let mut columns = self.columns.clone();
        let mut exprs = Vec::new();
        for column in &mut columns {
            let id = ids.entry(column.id.clone()).or_insert_with(|| plan::fresh(&column.id)).clone();
            exprs.push((id.clone(), plan::column(&std::mem::replace(&mut column.id, id))));
        }
        Ok(Self { plan: plan::project(self.plan.clone(), exprs)?, columns })
    }

    /// The plan, with exactly one output for each column, in order.
    pub(crate) fn into_plan(self) -> Result<LogicalPlan> {
        let columns = self.fields().into_iter().zip(self.values()).collect();
        Ok(self.select(columns)?.plan)
    }
}
