//! What reading a view would give, in one state of the catalog.

use nunatak_catalog::{Object, TableIdent, View};
use nunatak_dialect::{Error, ErrorClass, Field, Lineage, Result};

use crate::analysis::Analysis;
use crate::lookup::sql_name;
use crate::resolve::Names;
use crate::run::Run;
use crate::runtime::{blocking, wait};

#[derive(Clone)]
pub(super) struct Fate {
    /// `None` if its metadata can't be read.
    pub view: Option<View>,
    pub outcome: Outcome,
}

#[derive(Clone)]
pub(super) enum Outcome {
    Sound(Sound),
    /// `culprit` is the innermost broken view.
    Broken {
        error: Error,
        culprit: String,
    },
    /// Another engine may read it, but we can't tell.
    Unknown(Error),
}

#[derive(Clone)]
pub(super) struct Sound {
    pub columns: Vec<Field>,
    pub lineage: Lineage,
    /// Whether the query's outputs are no longer in the stored columns' order.
    pub shifted: bool,
}

/// Errors that say what we lack, not what the view does.
const BEYOND_US: [ErrorClass; 13] = [
    ErrorClass::PARSE_SYNTAX_ERROR,
    ErrorClass::UNRESOLVED_ROUTINE,
    ErrorClass::UNRESOLVABLE_TABLE_VALUED_FUNCTION,
    ErrorClass::UNSUPPORTED_FEATURE,
    ErrorClass::UNSUPPORTED_DATATYPE,
    ErrorClass::UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY,
    ErrorClass::LIMIT_EXCEEDED,
    ErrorClass::INVALID_TABLE_PROPERTY,
    ErrorClass::CORRUPT_FILE,
    ErrorClass::PATH_NOT_FOUND,
    ErrorClass::PATH_NOT_ALLOWED,
    ErrorClass::STORAGE_FAILURE,
    ErrorClass::INTERNAL_ERROR,
];

impl Run {
    /// Binds these views, each once, and stores nothing. A name that is no view has no fate.
    pub(super) fn fates(&self, views: &[TableIdent]) -> Result<(Vec<Option<Fate>>, Analysis)> {
        let mut analysis = Analysis::for_impact();
        let fates =
            blocking(|| views.iter().map(|ident| self.fate(ident, &mut analysis)).collect::<Result<_>>())?;
        Ok((fates, analysis))
    }

    fn fate(&self, ident: &TableIdent, analysis: &mut Analysis) -> Result<Option<Fate>> {
        self.activity.check()?;
        let view = match wait(self.find(ident, true)) {
            Ok(Some(Object::View(view))) => view,
            Ok(_) => return Ok(None),
            Err(error) if BEYOND_US.contains(&error.class()) => {
                return Ok(Some(Fate { view: None, outcome: Outcome::Unknown(error) }));
            }
            Err(error) => return Err(error),
        };
        let name = sql_name(ident);
        let bound = Names::new(self, analysis).stored_view(&view);
        let blame = std::mem::take(&mut analysis.blame);
        let outcome = match bound {
            Ok(relation) => {
                let lineage = relation.lineage(&analysis.scanned)?;
                Outcome::Sound(Sound {
                    columns: relation.fields(),
                    lineage,
                    shifted: analysis.shifted.contains(&name),
                })
            }
            Err(error)
                if [ErrorClass::QUERY_CANCELLED, ErrorClass::CATALOG_UNAVAILABLE]
                    .contains(&error.class()) =>
            {
                return Err(error);
            }
            Err(error) if blame.is_elsewhere || BEYOND_US.contains(&error.class()) => Outcome::Unknown(error),
            Err(error) => Outcome::Broken { error, culprit: blame.view.unwrap_or(name) },
        };
        Ok(Some(Fate { view: Some(view), outcome }))
    }
}
