//! Names of folders and of metadata files.

use iceberg::TableIdent;
use uuid::Uuid;

use crate::catalog::Properties;
use crate::error::{Error, Result};

const MAX_READABLE_CHARS: usize = 48;
const GZIP_SUFFIX: &str = ".gz.metadata.json";

/// A folder for a new table or view. The UUID makes it unique; the names only help a person find it.
pub(crate) fn object_folder(warehouse: &str, ident: &TableIdent, uuid: Uuid) -> String {
    let namespace = readable(&ident.namespace.join("_"));
    format!("{}/{namespace}/{}-{uuid}", warehouse.trim_end_matches('/'), readable(&ident.name))
}

/// A name cut down to characters that every file system, object store and URI parser leaves alone.
fn readable(name: &str) -> String {
    let safe = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    let text: String = safe.take(MAX_READABLE_CHARS).collect();
    if text.is_empty() { "_".to_owned() } else { text }
}

/// The folder for the metadata files and manifests of a table or a view at `location`.
pub fn metadata_folder(location: &str, properties: &Properties) -> String {
    match properties.get("write.metadata.path") {
        Some(path) => path.trim_end_matches('/').to_owned(),
        None => format!("{}/metadata", location.trim_end_matches('/')),
    }
}

/// A fresh name for the metadata file after `previous`, numbered as Iceberg's Java library does.
pub(crate) fn metadata_file(
    location: &str,
    properties: &Properties,
    previous: Option<&str>,
) -> Result<String> {
    const CODEC: &str = "write.metadata.compression-codec";
    let suffix = match properties.get(CODEC).map(|codec| codec.to_ascii_lowercase()).as_deref() {
        None | Some("none") => ".metadata.json",
        Some("gzip") => GZIP_SUFFIX,
        Some(other) => {
            return Err(Error::invalid(format!("The property {CODEC} cannot be '{other}'."))
                .with_hint("Use 'none' or 'gzip'."));
        }
    };
    let version = previous.and_then(version_of).map_or(0, |version| version.saturating_add(1));
    Ok(format!("{}/{version:05}-{}{suffix}", metadata_folder(location, properties), Uuid::new_v4()))
}

fn version_of(metadata_file: &str) -> Option<u32> {
    let name = metadata_file.rsplit('/').next()?;
    name.trim_start_matches('v').split(['-', '.']).next()?.parse().ok()
}

pub(crate) fn is_gzipped(metadata_file: &str) -> bool {
    metadata_file.ends_with(GZIP_SUFFIX)
}
