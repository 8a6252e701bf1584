//! `ALTER VIEW … REFRESH`.

use nunatak_catalog::View;
use nunatak_dialect::{Error, ErrorClass, Field, Result};

use super::Definition;
use super::rebind::without_default;
use crate::lookup::sql_name;
use crate::run::Run;
use crate::types::require_distinct_names;

impl Run {
    /// Takes the query's present output as the view's schema. The mode, the namespace and the settings stay.
    pub(super) async fn refresh_view(&self, view: View) -> Result<()> {
        let refreshed = |view: &View| {
            let (name, mut definition) = (sql_name(view.ident()), Definition::of(view, self)?);
            let (output, _) =
                self.analyze(|names| names.defining(name.clone()).bind_view(&name, &definition, &[]))?;
            let mut outputs: Vec<Field> = output.fields().into_iter().map(without_default).collect();
            if definition.has_column_list {
                let by_position =
                    || (outputs.len() == definition.columns.len()).then(|| (0..outputs.len()).collect());
                let Some(positions) = definition
                    .source_positions(&outputs, definition.case_sensitive)
                    .ok()
                    .or_else(by_position)
                else {
                    let message = format!(
                        "The view {name} lists {} columns, but its query now gives {}.",
                        definition.columns.len(),
                        outputs.len()
                    );
                    return Err(Error::new(ErrorClass::INCOMPATIBLE_VIEW_SCHEMA_CHANGE, message)
                        .with_hint("Define it anew with CREATE OR REPLACE VIEW."));
                };
                outputs = positions.into_iter().map(|position| outputs[position].clone()).collect();
                for (column, output) in definition.columns.iter_mut().zip(&outputs) {
                    (column.ty, column.nullable) = (output.ty.clone(), output.nullable);
                }
            } else {
                require_distinct_names(&outputs, definition.case_sensitive, false)
                    .map_err(|error| error.within(format!("View {name}")))?;
                definition.columns.clone_from(&outputs);
            }
            definition.sources = Some(outputs.into_iter().map(|output| output.name).collect());
            definition.replacing(view, None)
        };
        self.change_view(view, refreshed).await
    }
}
