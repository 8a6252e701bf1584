//! What a commit changes, and how it ends.

use std::collections::HashSet;

use iceberg::spec::{TableMetadataRef, ViewMetadataRef};
use iceberg::{NamespaceIdent, TableIdent, TableRequirement, TableUpdate};

use crate::catalog::Properties;
use crate::error::{Error, ErrorKind, Result};
use crate::object::{Entry, Object, ObjectKind, Table, View};

/// One step of a [commit](crate::Catalog::commit).
///
/// A `base` that is no longer current is a [conflict](CommitOutcome::Conflict). A name that is taken, or a
/// namespace that is missing, is an error, since trying again would not help.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Change {
    /// Creates a namespace. Its parents exist by implication.
    CreateNamespace {
        /// The new name.
        namespace: NamespaceIdent,
        /// Its properties.
        properties: Properties,
    },
    /// Changes a namespace's properties.
    UpdateNamespace {
        /// The namespace.
        namespace: NamespaceIdent,
        /// Properties to add or overwrite.
        set: Properties,
        /// Properties to remove first.
        remove: Vec<String>,
    },
    /// Drops a namespace, which must be empty by this step.
    DropNamespace {
        /// The namespace.
        namespace: NamespaceIdent,
    },
    /// Creates a table.
    CreateTable {
        /// The new name.
        ident: TableIdent,
        /// Its first metadata, which may have snapshots.
        metadata: TableMetadataRef,
    },
    /// Adopts a table or a view by its metadata file, which is read and checked but not copied.
    Register {
        /// The new name.
        ident: TableIdent,
        /// What the file must describe.
        kind: ObjectKind,
        /// The metadata file.
        metadata_location: String,
    },
    /// Applies updates to a table.
    ///
    /// A failed requirement is a conflict. A catalog that holds the pointer also requires `base` to be current;
    /// one that speaks REST can only check the requirements, so they must cover all that the updates rely on.
    UpdateTable {
        /// The version that the updates were built from.
        base: Table,
        /// The updates, in order.
        updates: Vec<TableUpdate>,
        /// What must hold beforehand.
        requirements: Vec<TableRequirement>,
    },
    /// Swaps a table's whole metadata, for a later version of it or for another table's.
    ReplaceTable {
        /// The version to replace.
        base: Table,
        /// The new metadata.
        metadata: TableMetadataRef,
    },
    /// Creates a view.
    CreateView {
        /// The new name.
        ident: TableIdent,
        /// Its first metadata.
        metadata: ViewMetadataRef,
    },
    /// Swaps a view's metadata.
    ReplaceView {
        /// The version to replace.
        base: View,
        /// The new metadata.
        metadata: ViewMetadataRef,
    },
    /// Gives a table or a view another name, in any namespace. Its files stay where they are.
    Rename {
        /// The present name.
        from: TableIdent,
        /// The new name.
        to: TableIdent,
        /// What `from` must be.
        kind: ObjectKind,
    },
    /// Removes a name, whatever version it points at. The files stay.
    Drop {
        /// The name.
        ident: TableIdent,
        /// What it must be.
        kind: ObjectKind,
    },
    /// Changes nothing, and is a conflict unless the name still points where the entry says.
    AssertUnchanged(Entry),
    /// Changes nothing, and is a conflict unless the name is still free.
    AssertAbsent(TableIdent),
    /// Changes nothing, and is a conflict unless [`views_mentioning`](crate::Catalog::views_mentioning) still
    /// gives these views. Like any step, it sees the steps before it.
    AssertMentions {
        /// The names of objects, without namespaces.
        names: Vec<String>,
        /// The views that mention them, in any order.
        views: Vec<Entry>,
    },
}

impl Change {
    fn is_assertion(&self) -> bool {
        matches!(self, Self::AssertUnchanged(_) | Self::AssertAbsent(_) | Self::AssertMentions { .. })
    }
}

/// The leading assertions and the other changes, if those fit in one request of the REST protocol.
pub(crate) fn split_for_rest(changes: &[Change]) -> Result<(&[Change], &[Change])> {
    let (assertions, writes) = changes.split_at(changes.iter().take_while(|it| it.is_assertion()).count());
    let tables = writes.iter().filter_map(|change| match change {
        Change::UpdateTable { base, .. } => Some(base.ident()),
        _ => None,
    });
    let fits = writes.len() <= 1 || tables.collect::<HashSet<_>>().len() == writes.len();
    if fits { Ok((assertions, writes)) } else { Err(not_atomic()) }
}

pub(crate) fn not_atomic() -> Error {
    let message = "This needs one atomic commit of several changes, and the REST protocol has that only for \
                   updates of different tables.";
    Error::new(ErrorKind::Unsupported, message)
        .with_hint("Nothing was changed. Make the changes one at a time, without CASCADE or BEGIN.")
}

/// How a commit ended.
#[derive(Debug, Clone)]
#[must_use]
pub enum CommitOutcome {
    /// Every change is durable. Holds what was created, registered, updated or replaced, in order.
    Committed(Vec<Object>),
    /// Nothing was applied, because this table or view changed first. Reload and try again.
    Conflict(TableIdent),
    /// The commit may have landed. Delete nothing, and do not replay it blindly.
    Unknown(Error),
}
