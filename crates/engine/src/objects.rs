//! Renaming and dropping, which work alike for tables and views.

use nunatak_catalog::{Change, Entry, ObjectKind, TableIdent};
use nunatak_dialect::ast::Path;
use nunatak_dialect::{ErrorClass, Result};

use crate::lookup::{already_exists, sql_name, wrong_kind};
use crate::run::Run;

impl Run {
    /// As in Spark, a new name with no namespace stays in the old one's.
    pub async fn rename(&self, from: Entry, name: &Path) -> Result<TableIdent> {
        let to = match &name.parts[..] {
            [only] => TableIdent::new(from.ident.namespace.clone(), only.clone()),
            _ => self.new_ident(name).await?,
        };
        // A name may change its case.
        if let Some(taken) =
            self.find_entry(&to).await?.filter(|taken| taken.ident != from.ident || taken.ident == to)
        {
            return Err(already_exists(&taken).at(name.place));
        }
        self.commit(vec![Change::Rename { from: from.ident, to: to.clone(), kind: from.kind }])
            .await
            .map(|()| to)
    }

    /// Removes the name and keeps the files.
    pub async fn drop_object(&self, name: &Path, kind: ObjectKind, if_exists: bool) -> Result<()> {
        let ident = self.ident(name)?;
        let outcome = match self.find_entry(&ident).await? {
            Some(entry) if entry.kind == kind => {
                self.commit(vec![Change::Drop { ident: entry.ident, kind }]).await
            }
            Some(entry) => {
                let command = if kind == ObjectKind::View { "DROP VIEW" } else { "DROP TABLE" };
                Err(wrong_kind(
                    ErrorClass::WRONG_COMMAND_FOR_OBJECT_TYPE,
                    &sql_name(&entry.ident),
                    entry.kind,
                    command,
                ))
            }
            None if if_exists => Ok(()),
            None => Err(self.not_found(&ident).await),
        };
        match outcome {
            Err(error) if if_exists && error.class() == ErrorClass::TABLE_OR_VIEW_NOT_FOUND => Ok(()),
            outcome => outcome.map_err(|error| error.at(name.place)),
        }
    }
}
