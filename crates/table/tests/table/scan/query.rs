//! Runs SQL on a table provider, and collects the rows and the scan's metrics.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use datafusion::arrow::compute::{is_null, nullif};
use datafusion::arrow::datatypes::{DataType, FieldRef, Int64Type};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::catalog::TableProvider;
use datafusion::common::{ScalarValue, exec_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, create_udf, lit,
};
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{SessionConfig, SessionContext};

use super::tasks::run_in_tasks;

#[derive(Debug)]
pub struct Answer {
    /// Sorted, each with its values joined by `|`.
    pub rows: Vec<String>,
    metrics: HashMap<String, usize>,
}

impl Answer {
    /// With the metrics of the plans that gave it.
    pub fn new(rows: Vec<String>, plans: &[Arc<dyn ExecutionPlan>]) -> Self {
        let (mut metrics, mut pending) = (HashMap::new(), Vec::from_iter(plans));
        while let Some(node) = pending.pop() {
            pending.extend(node.children());
            for metric in node.metrics().unwrap_or_default().iter() {
                *metrics.entry(metric.value().name().to_owned()).or_default() +=
                    metric.value().as_usize() % (1 << 48);
            }
        }
        Self { rows, metrics }
    }

    /// Checks the rows, which are given in any order and parted by `; `.
    #[track_caller]
    pub fn is(&self, expected: &str) -> &Self {
        let mut expected: Vec<_> = expected.split("; ").filter(|row| !row.is_empty()).collect();
        expected.sort_unstable();
        assert_eq!(self.rows, expected);
        self
    }

    #[track_caller]
    pub fn with(&self, metric: &str, expected: usize) -> &Self {
        assert_eq!(self.metric(metric), expected, "{metric} in {:?}", self.metrics);
        self
    }

    pub fn metric(&self, name: &str) -> usize {
        self.metrics.get(name).copied().unwrap_or(0)
    }
}

/// On one core, so that dynamic filters see the files in order.
pub fn session() -> SessionContext {
    session_with(SessionConfig::new().with_target_partitions(1))
}

pub fn session_with(config: SessionConfig) -> SessionContext {
    let session = SessionContext::new_with_config(config);
    session.register_udf(struct_field());
    let divide = |args: &[ColumnarValue]| {
        let values = ColumnarValue::values_to_arrays(args)?;
        let quotients: Int64Array = values[0]
            .as_primitive::<Int64Type>()
            .try_unary(|value| 100i64.checked_div(value).ok_or_else(|| exec_datafusion_err!("zero")))?;
        Ok(ColumnarValue::Array(Arc::new(quotients)))
    };
    let divide = create_udf(
        "hundred_over",
        vec![DataType::Int64],
        DataType::Int64,
        Volatility::Immutable,
        Arc::new(divide),
    );
    session.register_udf(divide);
    session
}

pub async fn plan(
    session: &SessionContext,
    table: impl TableProvider,
    sql: &str,
) -> Result<Arc<dyn ExecutionPlan>> {
    session.deregister_table("t")?;
    session.register_table("t", Arc::new(table))?;
    session.sql(sql).await?.create_physical_plan().await
}

pub async fn run(session: &SessionContext, table: impl TableProvider, sql: &str) -> Result<Answer> {
    let plan = plan(session, table, sql).await?;
    let rows = rows_of(&collect(Arc::clone(&plan), session.task_ctx()).await?);
    Ok(Answer::new(rows, &[plan]))
}

/// The answer from `pruned`, once it is shown to be that from `unpruned`, and that of both on a cluster.
pub async fn agreeing<T: TableProvider + Clone>(pruned: T, unpruned: T, sql: &str) -> Answer {
    let mut shipped = Vec::new();
    for (table, partitions) in [(&pruned, 3), (&unpruned, 1)] {
        let answer = run_in_tasks(table.clone(), sql, partitions).await;
        shipped.push(answer.unwrap_or_else(|error| panic!("{sql}: {error}")).rows);
    }
    let session = session();
    let pruned = run(&session, pruned, sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    let unpruned = run(&session, unpruned, sql).await.unwrap();
    assert_eq!(pruned.rows, unpruned.rows, "pruning changed the answer to {sql}");
    for rows in shipped {
        assert_eq!(rows, pruned.rows, "shipping changed the answer to {sql}");
    }
    unpruned.with("files_pruned", 0).with("row_groups_pruned", 0).with("page_rows_pruned", 0);
    pruned
}

pub fn rows_of(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::new().with_null("null");
    let mut rows = Vec::new();
    for batch in batches {
        let format = |column| ArrayFormatter::try_new(column, &options).unwrap();
        let columns: Vec<_> = batch.columns().iter().map(ArrayRef::as_ref).map(format).collect();
        let row =
            |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows.sort();
    rows
}

/// Has the contract of the SQL layer's function, which lives in a crate above this one.
#[derive(Debug, PartialEq, Eq, Hash)]
struct StructField(Signature);

fn struct_field() -> ScalarUDF {
    StructField(Signature::any(2, Volatility::Immutable)).into()
}

fn position(literal: &ScalarValue) -> usize {
    literal.to_string().parse().unwrap()
}

impl ScalarUDFImpl for StructField {
    fn name(&self) -> &str {
        "struct_field"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Err(exec_datafusion_err!("the type depends on the position"))
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let DataType::Struct(fields) = args.arg_fields[0].data_type() else { panic!("not a struct") };
        Ok(Arc::clone(&fields[position(args.scalar_arguments[1].unwrap())]))
    }

    /// DataFusion's own parser makes the position an `Int64`.
    fn simplify(&self, args: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(match &args[1] {
            Expr::Literal(ScalarValue::Int64(Some(at)), _) => {
                ExprSimplifyResult::Simplified(struct_field().call(vec![args[0].clone(), lit(*at as i32)]))
            }
            _ => ExprSimplifyResult::Original(args),
        })
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let ColumnarValue::Scalar(at) = &args.args[1] else { panic!("not a literal") };
        let parent = args.args[0].to_array(args.number_rows)?;
        Ok(ColumnarValue::Array(nullif(parent.as_struct().column(position(at)), &is_null(&parent)?)?))
    }
}
