//! What the layout of the JDBC catalog can store: its column widths, and namespaces as dotted text.

use iceberg::{NamespaceIdent, TableIdent};

use crate::catalog::Properties;
use crate::error::{Error, ErrorKind, Result};

const MAX_NAME_CHARS: usize = 255;
const MAX_VALUE_CHARS: usize = 1000;

/// The property whose row says that a namespace exists. It is hidden from users.
pub(crate) const EXISTS: &str = "exists";

/// The text that a namespace is stored as, or `None` if it would be mistaken for another.
pub(crate) fn stored_form(namespace: &NamespaceIdent) -> Option<String> {
    (!namespace.is_empty() && namespace.iter().all(|level| !level.contains('.'))).then(|| namespace.join("."))
}

/// The text to store for a namespace.
pub(crate) fn checked_namespace(namespace: &NamespaceIdent) -> Result<String> {
    if let Some(level) = namespace.iter().find(|level| level.contains('.')) {
        let message =
            format!("The namespace name `{level}` contains a dot, which the catalog keeps for nesting.");
        return Err(Error::new(ErrorKind::InvalidName, message).with_hint("Use `_` in place of the dot."));
    }
    let text = namespace.join(".");
    check_name("A namespace's name", &text)?;
    namespace.iter().try_for_each(|level| check_name("A namespace's name", level))?;
    Ok(text)
}

pub(crate) fn check_ident(ident: &TableIdent) -> Result<()> {
    checked_namespace(&ident.namespace)?;
    check_name("The name of a table or a view", &ident.name)
}

pub(crate) fn check_catalog_name(name: &str) -> Result<()> {
    check_name("The catalog's name", name)
}

pub(crate) fn check_metadata_location(location: &str) -> Result<()> {
    check_text(ErrorKind::InvalidInput, "The location of a metadata file", location, MAX_VALUE_CHARS)
        .map_err(|error| error.with_hint("Use a warehouse with a shorter path."))
}

pub(crate) fn check_properties(properties: &Properties) -> Result<()> {
    for (key, value) in properties {
        if key == EXISTS {
            return Err(Error::invalid(format!("The namespace property `{EXISTS}` is reserved.")));
        }
        check_text(ErrorKind::InvalidInput, "The key of a namespace property", key, MAX_NAME_CHARS)?;
        check_text(
            ErrorKind::InvalidInput,
            &format!("The namespace property `{key}`"),
            value,
            MAX_VALUE_CHARS,
        )?;
    }
    Ok(())
}

fn check_name(what: &str, name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Error::new(ErrorKind::InvalidName, format!("{what} cannot be empty.")));
    }
    check_text(ErrorKind::InvalidName, what, name, MAX_NAME_CHARS)
}

// SQLite ignores the widths, but the catalog must stay movable to a database that does not.
fn check_text(kind: ErrorKind, what: &str, text: &str, limit: usize) -> Result<()> {
    let length = text.chars().count();
    if length > limit {
        let start: String = text.chars().take(40).collect();
        let message = format!("{what} may have {limit} characters, and `{start}…` has {length}.");
        return Err(Error::new(kind, message));
    }
    if text.contains('\0') {
        return Err(Error::new(kind, format!("{what} cannot contain a NUL character.")));
    }
    Ok(())
}
