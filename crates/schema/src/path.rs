//! Names of columns.

use std::fmt;

/// The name of a column or of a field nested in one.
///
/// A string is a dotted name, as in Iceberg Java. A list is exact, so its parts may hold dots. A list's
/// element is called `element`, and a map's parts `key` and `value`. Before a struct's field, `element` and
/// `value` may be left out.
///
/// ```
/// use nunatak_schema::ColumnPath;
///
/// assert_eq!(ColumnPath::from("address.zip").to_string(), "address.zip");
/// assert_eq!(ColumnPath::from(["address", "zip"]).to_string(), "address.zip");
/// assert_eq!(ColumnPath::from(["address.zip"]).to_string(), "`address.zip`");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ColumnPath {
    /// Names joined with dots. `a.b` is field `b` of struct `a`, or else a column called `a.b`.
    Dotted(String),
    /// One name for each level.
    Parts(Vec<String>),
}

impl ColumnPath {
    /// The name as Iceberg writes it in table properties: joined with dots, and never quoted.
    pub fn dotted(&self) -> String {
        match self {
            Self::Dotted(name) => name.clone(),
            Self::Parts(parts) => parts.join("."),
        }
    }

    /// The path of a field of this column. A dotted name counts as one part.
    pub(crate) fn child(&self, name: &str) -> Self {
        let mut parts = match self {
            Self::Dotted(name) => vec![name.clone()],
            Self::Parts(parts) => parts.clone(),
        };
        parts.push(name.to_owned());
        Self::Parts(parts)
    }

    /// The path of the table itself, which the top-level columns are children of.
    pub(crate) const ROOT: Self = Self::Parts(Vec::new());
}

impl fmt::Display for ColumnPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = match self {
            Self::Dotted(name) => return f.write_str(name),
            Self::Parts(parts) => parts,
        };
        for (position, part) in parts.iter().enumerate() {
            if position > 0 {
                f.write_str(".")?;
            }
            if part.is_empty() || part.contains(['.', '`', ' ']) {
                write!(f, "`{}`", part.replace('`', "``"))?;
            } else {
                f.write_str(part)?;
            }
        }
        Ok(())
    }
}

impl From<&str> for ColumnPath {
    fn from(name: &str) -> Self {
        Self::Dotted(name.to_owned())
    }
}

impl From<String> for ColumnPath {
    fn from(name: String) -> Self {
        Self::Dotted(name)
    }
}

impl From<&String> for ColumnPath {
    fn from(name: &String) -> Self {
        Self::Dotted(name.clone())
    }
}

impl From<&ColumnPath> for ColumnPath {
    fn from(path: &ColumnPath) -> Self {
        path.clone()
    }
}

impl<S: AsRef<str>> From<&[S]> for ColumnPath {
    fn from(parts: &[S]) -> Self {
        Self::Parts(parts.iter().map(|part| part.as_ref().to_owned()).collect())
    }
}

impl<S: AsRef<str>> From<Vec<S>> for ColumnPath {
    fn from(parts: Vec<S>) -> Self {
        parts.as_slice().into()
    }
}

impl<S: AsRef<str>> From<&Vec<S>> for ColumnPath {
    fn from(parts: &Vec<S>) -> Self {
        parts.as_slice().into()
    }
}

impl<S: AsRef<str>, const N: usize> From<[S; N]> for ColumnPath {
    fn from(parts: [S; N]) -> Self {
        parts.as_slice().into()
    }
}
