//! Keeps a view's properties true when another engine writes it, which keeps those that it doesn't know.

use std::sync::Arc;

use iceberg::spec::ViewMetadata;
use nunatak_catalog::{Properties, View, update_view_properties};
use nunatak_dialect::Result;
use nunatak_dialect::ast::SchemaMode;

use super::definition::{DESCRIBING_COLUMNS, Definition, MODE, QUERY_HASH, is_as_we_wrote_it};
use crate::errors::Classify;

/// The metadata to store for `next`, which a request that set the properties `set` made of `base`.
pub(crate) fn settle_foreign(
    base: Option<&View>,
    mut next: View,
    set: &Properties,
) -> Result<Arc<ViewMetadata>> {
    let version = next.metadata().current_version();
    let is_same_version =
        base.is_some_and(|base| base.metadata().current_version_id() == version.version_id());
    let is_ours = version.summary().get("engine-name").is_some_and(|name| name == "nunatak");
    if !(is_same_version || is_ours && is_as_we_wrote_it(&next)) {
        let stale = DESCRIBING_COLUMNS.into_iter().chain([QUERY_HASH]).filter(|key| !set.contains_key(*key));
        let stale: Vec<_> = stale.map(String::from).collect();
        let metadata = update_view_properties(next.metadata(), Properties::new(), &stale).classify()?;
        next = next.next_version(&metadata).classify()?;
    }
    let definition = match Definition::stored(&next) {
        Ok(definition) => definition,
        Err(error) if set.contains_key(MODE) => {
            return Err(error.with_hint("The modes are BINDING, COMPENSATION, TYPE EVOLUTION and EVOLUTION."));
        }
        Err(_) => return Ok(Arc::clone(next.metadata())),
    };
    // A mode that is set as a property takes effect as `ALTER VIEW … WITH SCHEMA` does.
    let old_mode =
        base.filter(|_| is_same_version).and_then(|base| Definition::stored(base).ok()).map(|it| it.mode);
    let (old_mode, mode) = (old_mode.unwrap_or(definition.mode), definition.mode);
    if old_mode == mode && !(mode == SchemaMode::Evolution && definition.has_column_list) {
        return Ok(Arc::clone(next.metadata()));
    }
    let sources = definition.sources.clone();
    let mut settled = Definition { mode: old_mode, ..definition }.with_mode(mode);
    settled.sources = sources.or(settled.sources);
    settled.with_mode_stored(&next)
}
