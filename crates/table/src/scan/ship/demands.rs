//! Packs a scan's filters. They travel as expressions, and are compiled again on arrival.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::collect_columns;
use datafusion_proto::protobuf::PhysicalExprNode;

use super::{columns, present, wire};
use crate::scan::column::{Column, project, schema_of};
use crate::scan::condition::Condition;
use crate::scan::metrics::count;
use crate::scan::prune::Filters;
use crate::scan::source::Demands;

type Encode<'a> = dyn Fn(&Arc<dyn PhysicalExpr>) -> Result<PhysicalExprNode> + 'a;
type Decode<'a> = dyn Fn(&PhysicalExprNode, &Schema) -> Result<Arc<dyn PhysicalExpr>> + 'a;

pub(super) fn pack(demands: &Demands, encode: &Encode<'_>) -> Result<wire::Demands> {
    let Filters { expressions, columns: table } = &*demands.filters;
    let used: BTreeSet<_> = expressions.iter().flat_map(collect_columns).map(|used| used.index()).collect();
    let used = table.iter().enumerate().filter(|(at, _)| used.contains(at));
    let condition = |condition: &Arc<Condition>| {
        Ok(wire::Condition {
            expression: Some(encode(&condition.expression)?),
            inputs: condition.inputs.iter().map(|at| *at as u64).collect(),
            is_promised: condition.is_promised(),
        })
    };
    Ok(wire::Demands {
        // These only prune. A condition, or a node above the scan, applies each to the rows.
        filters: expressions.iter().filter_map(|filter| encode(filter).ok()).collect(),
        table_width: table.len() as u64,
        filtered_columns: used.map(|(at, it)| Ok((at as u64, columns::pack(it)?))).collect::<Result<_>>()?,
        conditions: demands.conditions.iter().map(condition).collect::<Result<_>>()?,
    })
}

/// For a scan that reads the columns `scanned`.
pub(super) fn unpack(
    demands: &wire::Demands,
    scanned: &[Arc<Column>],
    decode: &Decode<'_>,
) -> Result<Demands> {
    // Every column keeps its position, since a lambda's variables are numbered on from the last.
    let unused = Column::reserved(0, "", DataType::Null)?;
    let column =
        |at| demands.filtered_columns.get(&at).map_or_else(|| Ok(Arc::clone(&unused)), columns::unpack);
    let table = (0..demands.table_width).map(column).collect::<Result<Vec<_>>>()?;
    let schema = schema_of(&table);
    let expressions = demands.filters.iter().map(|filter| decode(filter, &schema)).collect::<Result<_>>()?;

    let condition = |condition: &wire::Condition| {
        let inputs: Vec<_> = condition.inputs.iter().copied().map(count).collect();
        let used = project(scanned, Some(&inputs))?;
        let expression = decode(present(condition.expression.as_ref())?, &schema_of(&used))?;
        Ok(Arc::new(Condition::restored(expression, inputs, &used, condition.is_promised)))
    };
    let conditions = demands.conditions.iter().map(condition).collect::<Result<_>>()?;
    Ok(Demands::new(Filters { expressions, columns: table }, conditions))
}
