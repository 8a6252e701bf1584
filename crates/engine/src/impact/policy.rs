//! The properties `nunatak.guard` and `nunatak.guard.fail-on`.

use std::collections::HashMap;

use nunatak_catalog::{Catalog, NamespaceIdent, Properties, TableIdent, View};
use nunatak_dialect::{Error, ErrorClass, Result};

use super::Effect;
use crate::errors::Classify;

const LEVEL: &str = "nunatak.guard";
const FAIL_ON: &str = "nunatak.guard.fail-on";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Level {
    Off,
    Warn,
    Enforce,
}

pub(super) struct Policy {
    pub level: Level,
    pub fail_on: Vec<Effect>,
}

fn level(text: &str) -> Result<Level> {
    match text.trim().to_lowercase().as_str() {
        "off" => Ok(Level::Off),
        "warn" => Ok(Level::Warn),
        "enforce" => Ok(Level::Enforce),
        _ => Err(Error::new(ErrorClass::INVALID_TABLE_PROPERTY, format!("{LEVEL} can't be '{text}'."))
            .with_hint("Set it to off, warn or enforce.")),
    }
}

fn effects(text: &str) -> Result<Vec<Effect>> {
    let invalid = |cause: Error| {
        Error::new(ErrorClass::INVALID_TABLE_PROPERTY, cause.message())
            .with_optional_hint(cause.hint().map(Into::into))
    };
    text.split(',').map(|name| name.parse().map_err(invalid)).collect()
}

/// Refuses a guard that a typo would leave open.
pub(crate) fn check_guard_properties(properties: &Properties) -> Result<()> {
    for (key, value) in properties.iter().filter(|(key, _)| key.to_lowercase().starts_with(LEVEL)) {
        match key.as_str() {
            LEVEL => drop(level(value)?),
            FAIL_ON => drop(effects(value)?),
            _ => {
                return Err(Error::new(
                    ErrorClass::INVALID_TABLE_PROPERTY,
                    format!("There is no property {key}."),
                )
                .with_hint(format!("Use {LEVEL} or {FAIL_ON}.")));
            }
        }
    }
    Ok(())
}

pub(super) struct Policies<'a> {
    catalog: &'a dyn Catalog,
    namespaces: HashMap<NamespaceIdent, Properties>,
}

impl<'a> Policies<'a> {
    pub fn new(catalog: &'a dyn Catalog) -> Self {
        Self { catalog, namespaces: HashMap::new() }
    }

    /// Each property is the view's own, or else that of the nearest namespace that has it.
    pub async fn of(&mut self, ident: &TableIdent, view: Option<&View>) -> Result<Policy> {
        let namespaces: Vec<_> =
            std::iter::successors(Some(ident.namespace.clone()), NamespaceIdent::parent).collect();
        for namespace in &namespaces {
            if !self.namespaces.contains_key(namespace) {
                let properties = self.catalog.load_namespace(namespace).await.classify()?;
                self.namespaces.insert(namespace.clone(), properties.unwrap_or_default());
            }
        }
        let layers = || {
            view.map(|view| view.metadata().properties())
                .into_iter()
                .chain(namespaces.iter().filter_map(|name| self.namespaces.get(name)))
        };
        let value = |key| layers().find_map(|properties| properties.get(key));
        // Another engine can store any value. One that we can't read must not open the guard.
        Ok(Policy {
            level: value(LEVEL).map_or(Level::Warn, |text| level(text).unwrap_or(Level::Enforce)),
            fail_on: value(FAIL_ON)
                .and_then(|text| effects(text).ok())
                .unwrap_or_else(|| Effect::FAIL_BY_DEFAULT.to_vec()),
        })
    }
}
