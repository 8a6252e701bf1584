//! The properties `write.{delete,update,merge}.{mode,isolation-level}`.

use nunatak_catalog::Properties;

use super::RowOperation;
use crate::Result;
use crate::write::invalid_property;

pub(super) struct Settings {
    pub(super) merges_on_read: bool,
    pub(super) is_serializable: bool,
}

impl Settings {
    pub(super) fn new(properties: &Properties, operation: RowOperation) -> Result<Self> {
        let operation = match operation {
            RowOperation::Delete => "delete",
            RowOperation::Update => "update",
            RowOperation::Merge => "merge",
        };
        let is_default = |setting: &str, default: &str, other: &str| {
            let key = format!("write.{operation}.{setting}");
            match properties.get(&key).map(|value| value.trim()) {
                None => Ok(true),
                Some(value) if value.eq_ignore_ascii_case(default) => Ok(true),
                Some(value) if value.eq_ignore_ascii_case(other) => Ok(false),
                Some(value) => Err(invalid_property(&key, value, &format!("{default} or {other}"))),
            }
        };
        Ok(Self {
            merges_on_read: !is_default("mode", "copy-on-write", "merge-on-read")?,
            is_serializable: is_default("isolation-level", "serializable", "snapshot")?,
        })
    }
}

/// Refuses values with which no row could be changed.
pub(crate) fn check_properties(properties: &Properties) -> Result<()> {
    let operations = [RowOperation::Delete, RowOperation::Update, RowOperation::Merge];
    operations.into_iter().try_for_each(|operation| Settings::new(properties, operation).map(drop))
}
