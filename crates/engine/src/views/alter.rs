//! `ALTER VIEW` and `DROP VIEW`.

use std::sync::Arc;

use nunatak_catalog::{Change, ObjectKind, View, update_view_properties};
use nunatak_dialect::ast::{Path, ViewChange};
use nunatak_dialect::{Error, ErrorClass, Result};

use super::create::{Draft, refuse_reserved};
use super::{Definition, TemporaryView};
use crate::errors::Classify;
use crate::impact::{Renaming, check_guard_properties};
use crate::lookup::sql_name;
use crate::namespaces::split_change;
use crate::run::Run;

impl Run {
    pub async fn alter_view(&mut self, name: &Path, change: &ViewChange) -> Result<()> {
        if let ViewChange::SchemaMode(mode) = change {
            self.state.settings.mode_to_store(Some(*mode))?;
        }
        if let Some(view) = self.temporary_view(&name.parts) {
            return self.alter_temporary_view(&view, change).await.map_err(|error| error.at(name.place));
        }
        let view = self.view(name, "ALTER VIEW").await?;
        match change {
            ViewChange::SchemaMode(mode) => {
                self.change_view(view, |view| Definition::stored(view)?.with_mode(*mode).mode_stored_in(view))
                    .await
            }
            ViewChange::Query(query) => {
                let mode = Definition::stored(&view)?.mode;
                let (definition, analysis) = self.define(Draft {
                    label: sql_name(view.ident()),
                    query,
                    columns: &[],
                    mode,
                    temporary: false,
                })?;
                self.adopt(&analysis).await;
                self.change_view(view, |view| {
                    definition.clone().with_mode(Definition::stored(view)?.mode).replacing(view, None)
                })
                .await
            }
            ViewChange::Properties(change) => {
                let (set, remove) = split_change(change);
                refuse_reserved(set.keys().chain(&remove))?;
                check_guard_properties(&set)?;
                let update = |view: &View| {
                    let metadata =
                        update_view_properties(view.metadata(), set.clone(), &remove).classify()?;
                    Ok(Change::ReplaceView { base: view.clone(), metadata: Arc::new(metadata) })
                };
                self.change_view(view, update).await
            }
            ViewChange::Refresh => self.refresh_view(view).await,
            ViewChange::RenameTo { to, cascade } => {
                self.reference(name).await?;
                match cascade {
                    true => self.rename_with_views(Renaming::Object { from: &view.entry(), to }).await,
                    false => self.rename(view.entry(), to).await.map(drop),
                }
            }
        }
    }

    async fn alter_temporary_view(&self, view: &TemporaryView, change: &ViewChange) -> Result<()> {
        match change {
            ViewChange::SchemaMode(_) => {
                let error = Error::new(
                    ErrorClass::TEMPORARY_VIEW_WITH_SCHEMA_BINDING_MODE,
                    "A temporary view has no schema mode.",
                );
                Err(error.with_hint("Make it a stored view with CREATE VIEW."))
            }
            ViewChange::Query(query) => {
                let draft = Draft {
                    label: view.label(),
                    query,
                    columns: &[],
                    mode: view.definition.mode,
                    temporary: true,
                };
                self.define_temporary_view(&view.name, draft, view.comment.clone()).await
            }
            ViewChange::Properties(_) => Err(Error::unsupported("properties on a temporary view")),
            ViewChange::Refresh | ViewChange::RenameTo { cascade: true, .. } => {
                Err(Error::unsupported("REFRESH or CASCADE on a temporary view"))
            }
            ViewChange::RenameTo { to, .. } if to.parts.len() > 1 => Err(Error::new(
                ErrorClass::TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS,
                "A temporary view belongs to no namespace.",
            )),
            ViewChange::RenameTo { to, .. } if self.temporary_view(&to.parts).is_some() => Err(Error::new(
                ErrorClass::TABLE_OR_VIEW_ALREADY_EXISTS,
                format!("The temporary view {to} exists already."),
            )),
            ViewChange::RenameTo { to, .. } => self.replace_temporary_view(
                &view.name,
                Some(TemporaryView { name: to.last().to_owned(), ..view.clone() }),
            ),
        }
    }

    pub async fn drop_view(&self, name: &Path, if_exists: bool) -> Result<()> {
        match self.temporary_view(&name.parts) {
            Some(view) => self.replace_temporary_view(&view.name, None),
            None => self.drop_object(name, ObjectKind::View, if_exists).await,
        }
    }
}
