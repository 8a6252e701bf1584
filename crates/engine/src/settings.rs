//! What `SET` and `RESET` change.

use std::collections::BTreeMap;

use nunatak_dialect::ast::SchemaMode;
use nunatak_dialect::names::{nearest, quoted};
use nunatak_dialect::{Context, Error, ErrorClass, Result, Zone};

pub(crate) const ANSI: &str = "spark.sql.ansi.enabled";
pub(crate) const CASE_SENSITIVE: &str = "spark.sql.caseSensitive";
pub(crate) const TIME_ZONE: &str = "spark.sql.session.timeZone";
const DEFAULT_BINDING: &str = "spark.sql.defaultViewSchemaBinding";
const BINDING_MODE: &str = "spark.sql.legacy.viewSchemaBindingMode";
const COMPENSATION: &str = "spark.sql.legacy.viewSchemaCompensation";
const PRUNING: &str = "nunatak.pruning.enabled";

const DELETE_REGISTERED: &str = "nunatak.deleteRegisteredFiles";
const OVERWRITE_MODE: &str = "spark.sql.sources.partitionOverwriteMode";

const DEFAULTS: [(&str, &str); 9] = [
    (DELETE_REGISTERED, "false"),
    (PRUNING, "true"),
    (ANSI, "true"),
    (CASE_SENSITIVE, "false"),
    (DEFAULT_BINDING, "COMPENSATION"),
    (BINDING_MODE, "true"),
    (COMPENSATION, "true"),
    (TIME_ZONE, "UTC"),
    (OVERWRITE_MODE, "STATIC"),
];

/// Holds only values that were checked.
#[derive(Debug, Clone, Default)]
pub(crate) struct Settings(BTreeMap<&'static str, String>);

impl Settings {
    pub fn all(&self) -> Vec<(&'static str, &str)> {
        DEFAULTS.iter().map(|(key, _)| (*key, self.value(key))).collect()
    }

    /// The setting's proper name, and its value.
    pub fn get(&self, key: &str) -> Result<(&'static str, &str)> {
        let key = known(key)?;
        Ok((key, self.value(key)))
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let key = known(key)?;
        let one_of = |choices: [&str; 2]| {
            choices
                .iter()
                .find(|choice| choice.eq_ignore_ascii_case(value.trim()))
                .map(|choice| (*choice).to_owned())
                .ok_or_else(|| {
                    let error =
                        Error::new(ErrorClass::INVALID_CONF_VALUE, format!("{key} can't be '{value}'."));
                    error.with_hint(format!("Set it to {} or {}.", choices[0], choices[1]))
                })
        };
        let value = match key {
            TIME_ZONE => Zone::parse(value).map(|_| value.to_owned()).map_err(|cause| {
                Error::new(ErrorClass::INVALID_CONF_VALUE_TIME_ZONE, cause.message())
                    .with_optional_hint(cause.hint().map(Into::into))
            })?,
            OVERWRITE_MODE => one_of(["STATIC", "DYNAMIC"])?,
            DEFAULT_BINDING => one_of(["COMPENSATION", "DISABLED"])?,
            _ => one_of(["true", "false"])?,
        };
        self.0.insert(key, value);
        Ok(())
    }

    pub fn reset(&mut self, key: Option<&str>) -> Result<()> {
        match key {
            Some(key) => drop(self.0.remove(known(key)?)),
            None => self.0.clear(),
        }
        Ok(())
    }

    fn value(&self, key: &str) -> &str {
        let default = || DEFAULTS.iter().find(|(known, _)| *known == key).map_or("", |(_, value)| value);
        self.0.get(key).map_or_else(default, String::as_str)
    }

    fn is_on(&self, key: &str) -> bool {
        self.value(key) == "true"
    }

    /// The settings of a statement that starts now.
    pub fn context(&self) -> Result<Context> {
        let zone = Zone::parse(self.value(TIME_ZONE))?;
        Ok(Context {
            ansi: self.is_on(ANSI),
            case_sensitive: self.is_on(CASE_SENSITIVE),
            zone,
            ..Context::default()
        })
    }

    pub fn pruning(&self) -> bool {
        self.is_on(PRUNING)
    }

    pub fn overwrites_dynamically(&self) -> bool {
        self.value(OVERWRITE_MODE) == "DYNAMIC"
    }

    pub fn deletes_registered_files(&self) -> bool {
        self.is_on(DELETE_REGISTERED)
    }

    fn modes_disabled(&self) -> bool {
        self.value(DEFAULT_BINDING) == "DISABLED"
    }

    /// The mode that every view takes while modes are turned off.
    pub fn forced_mode(&self) -> Option<SchemaMode> {
        (self.modes_disabled() || !self.is_on(BINDING_MODE)).then(|| self.plain_mode())
    }

    fn plain_mode(&self) -> SchemaMode {
        if self.is_on(COMPENSATION) && !self.modes_disabled() {
            SchemaMode::Compensation
        } else {
            SchemaMode::Binding
        }
    }

    /// The mode to store for a view whose statement has this `WITH SCHEMA` clause.
    pub fn mode_to_store(&self, clause: Option<SchemaMode>) -> Result<SchemaMode> {
        match (clause, self.forced_mode()) {
            (Some(mode), None) => Ok(mode),
            (None, None) => Ok(self.plain_mode()),
            (None, Some(_)) => Ok(SchemaMode::Binding),
            (Some(_), Some(_)) => {
                let cause = if self.modes_disabled() { DEFAULT_BINDING } else { BINDING_MODE };
                let error = Error::new(
                    ErrorClass::FEATURE_NOT_ENABLED,
                    format!("WITH SCHEMA is turned off by {cause}."),
                );
                Err(error.with_hint(format!("Run RESET {cause}.")))
            }
        }
    }
}

fn known(key: &str) -> Result<&'static str> {
    let keys = || DEFAULTS.iter().map(|(key, _)| *key);
    keys().find(|known| known.eq_ignore_ascii_case(key)).ok_or_else(|| {
        let hint = nearest(key, keys())
            .map_or_else(|| "SET alone lists the settings.".into(), |key| format!("Did you mean {key}?"));
        Error::new(ErrorClass::SQL_CONF_NOT_FOUND, format!("nunatak has no setting {}.", quoted(key)))
            .with_hint(hint)
    })
}
