//! Table properties, and the format version that is set like one.

use iceberg::TableUpdate;
use iceberg::spec::{FormatVersion, TableProperties};
use nunatak_catalog::Table;
use nunatak_dialect::ast::PropertyChange;
use nunatak_dialect::{Error, ErrorClass, Result};
use nunatak_table::{TableChange, check_write_properties, commit_table};

use crate::errors::{Classify, Refusal};
use crate::namespaces::split_change;
use crate::run::Run;

pub(super) const FORMAT_VERSION: &str = "format-version";

pub(super) fn format_version(text: &str) -> Result<FormatVersion> {
    match text.trim() {
        "1" => Ok(FormatVersion::V1),
        "2" => Ok(FormatVersion::V2),
        "3" => Ok(FormatVersion::V3),
        _ => Err(invalid(format!("There is no format version '{text}'.")).with_hint("Use 1, 2 or 3.")),
    }
}

pub(super) fn refuse_downgrade(present: FormatVersion, wanted: FormatVersion) -> Result<()> {
    if wanted >= present {
        return Ok(());
    }
    let error = invalid(format!("A table can't go back from format {} to {}.", present as u8, wanted as u8));
    Err(error.with_hint("Copy it with CREATE TABLE … TBLPROPERTIES (…) AS SELECT."))
}

fn invalid(message: String) -> Error {
    Error::new(ErrorClass::INVALID_TABLE_PROPERTY, message)
}

impl Run {
    pub(super) async fn change_table_properties(&self, table: &Table, change: &PropertyChange) -> Result<()> {
        let (mut set, remove) = split_change(change);
        let version = set.remove(FORMAT_VERSION).map(|text| format_version(&text)).transpose()?;
        if let Some(key) =
            set.keys().chain(&remove).find(|key| TableProperties::RESERVED_PROPERTIES.contains(&key.as_str()))
        {
            return Err(
                invalid(format!("The property {key} is kept by Iceberg itself.")).with_hint("Leave it out.")
            );
        }
        check_write_properties(&set).classify()?;
        let (set, remove) = (&set, &remove);
        let attempt = |current: Table| async move {
            let mut updates = Vec::new();
            if let Some(wanted) = version.filter(|wanted| *wanted != current.metadata().format_version()) {
                refuse_downgrade(current.metadata().format_version(), wanted)?;
                updates.push(TableUpdate::UpgradeFormatVersion { format_version: wanted });
            }
            updates.extend((!set.is_empty()).then(|| TableUpdate::SetProperties { updates: set.clone() }));
            updates.extend(
                (!remove.is_empty()).then(|| TableUpdate::RemoveProperties { removals: remove.clone() }),
            );
            self.activity.check()?;
            Ok::<_, Refusal>(TableChange::new(updates, Vec::new()))
        };
        commit_table(self.catalog(), table, attempt).await.classify().map(drop)
    }
}
