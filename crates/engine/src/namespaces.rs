//! Creating, changing and dropping namespaces.

use nunatak_catalog::{Change, Properties};
use nunatak_dialect::ast::{Path, PropertyChange};
use nunatak_dialect::{Error, ErrorClass, Result};

use crate::errors::Classify;
use crate::impact::check_guard_properties;
use crate::inspect::is_information_schema;
use crate::lookup::namespace_ident;
use crate::run::Run;

/// What a change sets, and what it removes.
pub(crate) fn split_change(change: &PropertyChange) -> (Properties, Vec<String>) {
    match change {
        PropertyChange::Set(set) => (set.iter().cloned().collect(), Vec::new()),
        PropertyChange::Unset(remove) => (Properties::new(), remove.clone()),
    }
}

/// Turns the error for a name that is taken into success, for `IF NOT EXISTS` when it loses a race.
pub(crate) fn unless_taken(outcome: Result<()>, forgiven: bool) -> Result<()> {
    let is_taken = |error: &Error| {
        [ErrorClass::SCHEMA_ALREADY_EXISTS, ErrorClass::TABLE_OR_VIEW_ALREADY_EXISTS].contains(&error.class())
    };
    outcome.or_else(|error| if forgiven && is_taken(&error) { Ok(()) } else { Err(error) })
}

impl Run {
    pub async fn create_namespace(
        &self,
        name: &Path,
        if_not_exists: bool,
        properties: &[(String, String)],
    ) -> Result<()> {
        check_guard_properties(&properties.iter().cloned().collect())?;
        let levels = self.levels(&name.parts);
        if is_information_schema(levels) || self.find_namespace(levels).await?.is_some() {
            let error = Error::new(
                ErrorClass::SCHEMA_ALREADY_EXISTS,
                format!("The namespace {name} exists already."),
            );
            return unless_taken(
                Err(error.with_hint("Choose another name, or add IF NOT EXISTS.").at(name.place)),
                if_not_exists,
            );
        }
        // A parent keeps the spelling that it has.
        let mut levels = levels.to_vec();
        for depth in 1..levels.len() {
            if let Some(parent) = self.find_namespace(&levels[..depth]).await? {
                levels.splice(..depth, parent.inner());
            }
        }
        let create = Change::CreateNamespace {
            namespace: namespace_ident(&levels)?,
            properties: properties.iter().cloned().collect(),
        };
        unless_taken(self.commit(vec![create]).await, if_not_exists)
    }

    pub async fn alter_namespace(&self, name: &Path, change: &PropertyChange) -> Result<()> {
        let namespace =
            self.namespace(self.levels(&name.parts)).await.map_err(|error| error.at(name.place))?;
        let (set, remove) = split_change(change);
        check_guard_properties(&set)?;
        self.commit(vec![Change::UpdateNamespace { namespace, set, remove }]).await
    }

    pub async fn drop_namespace(&self, name: &Path, if_exists: bool, cascade: bool) -> Result<()> {
        let namespace = match self.namespace(self.levels(&name.parts)).await {
            Err(error) if if_exists && error.class() == ErrorClass::SCHEMA_NOT_FOUND => return Ok(()),
            found => found.map_err(|error| error.at(name.place))?,
        };
        let mut changes = Vec::new();
        if cascade {
            for inner in
                self.all_namespaces().await?.into_iter().rev().filter(|inner| inner.starts_with(&namespace))
            {
                let entries = self.catalog().list(&inner).await.classify()?;
                changes.extend(
                    entries.into_iter().map(|entry| Change::Drop { ident: entry.ident, kind: entry.kind }),
                );
                changes.push(Change::DropNamespace { namespace: inner });
            }
        } else {
            changes.push(Change::DropNamespace { namespace });
        }
        self.commit(changes).await.map_err(|error| match error.class() {
            ErrorClass::SCHEMA_NOT_EMPTY => {
                error.with_hint(format!("DROP NAMESPACE {name} CASCADE drops what it holds too."))
            }
            _ => error,
        })
    }

    pub async fn use_namespace(&self, name: &Path) -> Result<()> {
        let levels = match self.namespace(self.levels(&name.parts)).await {
            Err(_) if name.parts.len() == 1 && self.is_our_catalog(name.last()) => {
                vec![nunatak_catalog::DEFAULT_NAMESPACE.into()]
            }
            Err(_) if is_information_schema(self.levels(&name.parts)) => self.levels(&name.parts).to_vec(),
            found => found.map_err(|error| error.at(name.place))?.inner(),
        };
        self.session.state().namespace = levels;
        Ok(())
    }
}
