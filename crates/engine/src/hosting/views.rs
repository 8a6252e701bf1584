//! Views as other engines load and write them.

use std::sync::Arc;

use iceberg::spec::ViewMetadata;
use nunatak_catalog::{Change, CommitOutcome, Object, Properties, TableIdent, View};
use nunatak_dialect::ast::SchemaMode;
use nunatak_dialect::{ErrorClass, Result};

use super::Host;
use crate::errors::Classify;
use crate::impact::check_guard_properties;
use crate::run::Run;
use crate::views::{Definition, settle_foreign};

/// With these, the stored schema may be out of date, and a reader that goes by position would misread the view.
const PASSING_FAULTS: [ErrorClass; 2] = [ErrorClass::CATALOG_UNAVAILABLE, ErrorClass::STORAGE_FAILURE];

const MAX_ATTEMPTS: usize = 10;

impl Host {
    /// A view with the schema that a reference adopts now, and the metadata file that the catalog holds for it.
    ///
    /// A view that is broken, or that we can't analyse, comes as it is stored, so that it can be mended.
    pub async fn view(&self, ident: &TableIdent, may_store: bool) -> Result<Option<(View, String)>> {
        let (run, mut attempt) = (self.start()?, 0);
        loop {
            attempt += 1;
            let Some(stored) = run.find(ident, true).await?.and_then(Object::into_view) else {
                return Ok(None);
            };
            let location = stored.metadata_location().to_owned();
            let Some(metadata) = adoption(&run, &stored)? else { return Ok(Some((stored, location))) };
            // A client that replaces the view names schemas by their ids, so it should see those that are stored.
            if may_store {
                let change = Change::ReplaceView { base: stored.clone(), metadata: Arc::clone(&metadata) };
                match run.catalog().commit(vec![change]).await {
                    Ok(CommitOutcome::Committed(mut results)) => {
                        let view = results.pop().and_then(Object::into_view);
                        return Ok(view.map(|view| (view.clone(), view.metadata_location().to_owned())));
                    }
                    Ok(CommitOutcome::Conflict(_)) if attempt < MAX_ATTEMPTS => continue,
                    _ => {}
                }
            }
            return Ok(Some((stored.next_version(&metadata).classify()?, location)));
        }
    }

    /// What to store for a view that another engine made `next`, in a request that set the properties `set`.
    pub fn settle_view(
        ident: &TableIdent,
        base: Option<&View>,
        next: &ViewMetadata,
        set: &Properties,
    ) -> Result<Arc<ViewMetadata>> {
        check_guard_properties(set)?;
        settle_foreign(base, View::first_version(ident.clone(), next).classify()?, set)
    }
}

fn adoption(run: &Run, view: &View) -> Result<Option<Arc<ViewMetadata>>> {
    let mode = Definition::stored(view).map(|definition| definition.mode);
    if !matches!(mode, Ok(SchemaMode::Evolution | SchemaMode::TypeEvolution)) {
        return Ok(None);
    }
    match run.analyze(|names| names.stored_view(view)) {
        Ok((_, analysis)) => {
            let own = analysis.adoptions.iter().find(|(adopter, _)| adopter.ident() == view.ident());
            own.map(|(view, adopted)| adopted.as_adopted_by(view)).transpose()
        }
        Err(error) if PASSING_FAULTS.contains(&error.class()) => Err(error),
        Err(_) => Ok(None),
    }
}
