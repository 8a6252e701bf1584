//! The changes of an update, and the builder methods that list them.

use std::sync::Arc;

use iceberg::spec::Schema;

use crate::{ColumnPath, DefaultValue, NewColumn, Type};

/// Where a column moves to, among the fields of its struct.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Position {
    /// Before all the others.
    First,
    /// Just before this column.
    Before(ColumnPath),
    /// Just after this column.
    After(ColumnPath),
}

/// A dropped column to bring back with [`EditSchema::restore`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RestoredColumn {
    pub(crate) name: ColumnPath,
    pub(crate) new_name: Option<String>,
    pub(crate) recent_schemas: Vec<i32>,
}

impl RestoredColumn {
    /// The column that was last dropped under `name`, to be called `new_name` if there is one.
    pub fn new(name: impl Into<ColumnPath>, new_name: Option<&str>) -> Self {
        Self { name: name.into(), new_name: new_name.map(str::to_owned), recent_schemas: Vec::new() }
    }

    /// Gives the ids of the schemas that were last current, latest first.
    ///
    /// The other schemas are taken to have come in the order of their ids. That is so unless a change was
    /// undone, since a schema that comes back keeps its id. The table's metadata log has the true order.
    #[must_use]
    pub fn with_recent_schemas(self, ids: impl IntoIterator<Item = i32>) -> Self {
        Self { recent_schemas: ids.into_iter().collect(), ..self }
    }
}

/// One step of an update. The methods of [`EditSchema`] make these, and say what each does.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum SchemaChange {
    /// Adds a column.
    Add(NewColumn),
    /// Gives a column a new name.
    Rename(ColumnPath, String),
    /// Widens a column.
    UpdateType(ColumnPath, Type),
    /// Sets or clears a column's comment.
    UpdateDoc(ColumnPath, Option<String>),
    /// Sets or clears a column's default.
    UpdateDefault(ColumnPath, Option<DefaultValue>),
    /// Forbids nulls.
    Require(ColumnPath),
    /// Forbids nulls, in a column where the caller found none.
    RequireVerified(ColumnPath),
    /// Allows nulls.
    MakeOptional(ColumnPath),
    /// Deletes a column.
    Delete(ColumnPath),
    /// Brings a dropped column back.
    Restore(RestoredColumn),
    /// Moves a column.
    Move(ColumnPath, Position),
    /// Makes the table able to hold rows of another schema.
    UnionByName(Arc<Schema>),
    /// Replaces the identifier fields.
    SetIdentifierFields(Vec<ColumnPath>),
    /// Sets whether case matters in the names that follow.
    CaseSensitive(bool),
    /// Allows changes that existing rows may violate.
    AllowIncompatibleChanges,
}

/// The builder methods of [`UpdateSchema`](crate::UpdateSchema). A type that wraps an update gets them all
/// by implementing [`with_change`](Self::with_change).
///
/// No method fails: the changes are judged together when the update is applied. Names mean the columns of
/// the schema that the update starts from, even after a rename. A column added by the update can be
/// changed and moved by it too, but not renamed, deleted or added into.
pub trait EditSchema: Sized {
    /// Appends a change.
    #[must_use]
    fn with_change(self, change: SchemaChange) -> Self;

    /// Adds a column at the end of its struct, under fresh field ids. Its default, which needs format 3, is
    /// what the existing rows read.
    #[must_use]
    fn add(self, column: NewColumn) -> Self {
        self.with_change(SchemaChange::Add(column))
    }

    /// Adds an optional column. Name a nested one by its parts: `["address", "zip"]`.
    #[must_use]
    fn add_column(self, name: impl Into<ColumnPath>, data_type: impl Into<Type>) -> Self {
        self.add(NewColumn::optional(name, data_type))
    }

    /// Adds a required column. Existing rows need a value, so follow it with
    /// [`update_column_default`](Self::update_column_default).
    #[must_use]
    fn add_required_column(self, name: impl Into<ColumnPath>, data_type: impl Into<Type>) -> Self {
        self.add(NewColumn::required(name, data_type))
    }

    /// Renames a column within its struct. `new_name` is one name, even if it holds a dot.
    #[must_use]
    fn rename_column(self, name: impl Into<ColumnPath>, new_name: impl Into<String>) -> Self {
        self.with_change(SchemaChange::Rename(name.into(), new_name.into()))
    }

    /// Widens a column and its defaults, as [`can_promote`](crate::can_promote) allows.
    #[must_use]
    fn update_column(self, name: impl Into<ColumnPath>, data_type: impl Into<Type>) -> Self {
        self.with_change(SchemaChange::UpdateType(name.into(), data_type.into()))
    }

    /// Sets a column's type, comment and default, as three changes in that order.
    #[must_use]
    fn update_column_with(
        self,
        name: impl Into<ColumnPath>,
        data_type: impl Into<Type>,
        doc: impl Into<String>,
        default: impl Into<DefaultValue>,
    ) -> Self {
        let name = name.into();
        self.update_column(&name, data_type)
            .update_column_doc(&name, doc)
            .update_column_default(name, default)
    }

    /// Sets a column's comment.
    #[must_use]
    fn update_column_doc(self, name: impl Into<ColumnPath>, doc: impl Into<String>) -> Self {
        self.with_change(SchemaChange::UpdateDoc(name.into(), Some(doc.into())))
    }

    /// Removes a column's comment.
    #[must_use]
    fn clear_column_doc(self, name: impl Into<ColumnPath>) -> Self {
        self.with_change(SchemaChange::UpdateDoc(name.into(), None))
    }

    /// Sets the value that later writes store when they omit the column. Existing rows stay as they are,
    /// except that they read this value in a required column that this update added without a default.
    #[must_use]
    fn update_column_default(self, name: impl Into<ColumnPath>, default: impl Into<DefaultValue>) -> Self {
        self.with_change(SchemaChange::UpdateDefault(name.into(), Some(default.into())))
    }

    /// Removes the default for later writes. Existing rows stay as they are.
    #[must_use]
    fn clear_column_default(self, name: impl Into<ColumnPath>) -> Self {
        self.with_change(SchemaChange::UpdateDefault(name.into(), None))
    }

    /// Forbids nulls in a column. This needs an earlier
    /// [`allow_incompatible_changes`](Self::allow_incompatible_changes), unless the update added the column
    /// with a default.
    #[must_use]
    fn require_column(self, name: impl Into<ColumnPath>) -> Self {
        self.with_change(SchemaChange::Require(name.into()))
    }

    /// Forbids nulls in a column, on the caller's word that the table's data holds none.
    ///
    /// That word covers only the data of the metadata that the update is applied to. So the commit requires
    /// the main branch to be unchanged, and [`rebase`](crate::UpdateSchema::rebase) refuses if it moved.
    #[must_use]
    fn require_verified_column(self, name: impl Into<ColumnPath>) -> Self {
        self.with_change(SchemaChange::RequireVerified(name.into()))
    }

    /// Allows nulls in a column.
    #[must_use]
    fn make_column_optional(self, name: impl Into<ColumnPath>) -> Self {
        self.with_change(SchemaChange::MakeOptional(name.into()))
    }

    /// Deletes a column. Its name is free at once, and no other column ever gets its field id.
    #[must_use]
    fn delete_column(self, name: impl Into<ColumnPath>) -> Self {
        self.with_change(SchemaChange::Delete(name.into()))
    }

    /// Brings back the column that was last dropped under a name, and with it its old values.
    ///
    /// It comes at the end of its struct, which must still exist, as optional, and otherwise as it last was:
    /// with its field id, type, comment, defaults and fields. If no column was dropped under the name, one
    /// that had it earlier will do. The same update may move it and set its comment, but no more.
    #[must_use]
    fn restore_column(self, name: impl Into<ColumnPath>, new_name: Option<&str>) -> Self {
        self.restore(RestoredColumn::new(name, new_name))
    }

    /// Like [`restore_column`](Self::restore_column), with all its options.
    #[must_use]
    fn restore(self, column: RestoredColumn) -> Self {
        self.with_change(SchemaChange::Restore(column))
    }

    /// Moves a column to the start of its struct. Moves run in order, after all additions.
    #[must_use]
    fn move_first(self, name: impl Into<ColumnPath>) -> Self {
        self.with_change(SchemaChange::Move(name.into(), Position::First))
    }

    /// Moves a column to just before another of the same struct.
    #[must_use]
    fn move_before(self, name: impl Into<ColumnPath>, reference: impl Into<ColumnPath>) -> Self {
        self.with_change(SchemaChange::Move(name.into(), Position::Before(reference.into())))
    }

    /// Moves a column to just after another of the same struct.
    #[must_use]
    fn move_after(self, name: impl Into<ColumnPath>, reference: impl Into<ColumnPath>) -> Self {
        self.with_change(SchemaChange::Move(name.into(), Position::After(reference.into())))
    }

    /// Makes the table able to hold rows of `schema`, whose ids are ignored.
    ///
    /// Missing columns are added as optional, with their defaults. The others are made optional and widened
    /// where `schema` needs it, and take its comments and write defaults where it has them.
    #[must_use]
    fn union_by_name(self, schema: impl Into<Arc<Schema>>) -> Self {
        self.with_change(SchemaChange::UnionByName(schema.into()))
    }

    /// Replaces the fields that identify a row. Unlike other changes, this one uses the names that columns
    /// have after the renames so far, and may name columns that the update adds later.
    #[must_use]
    fn set_identifier_fields<Name: Into<ColumnPath>>(self, names: impl IntoIterator<Item = Name>) -> Self {
        self.with_change(SchemaChange::SetIdentifierFields(names.into_iter().map(Into::into).collect()))
    }

    /// Removes the identifier fields.
    #[must_use]
    fn clear_identifier_fields(self) -> Self {
        self.with_change(SchemaChange::SetIdentifierFields(Vec::new()))
    }

    /// Sets whether case matters in the names that follow; at first it does. An update that ends with it
    /// off may not leave two names that differ only in case.
    #[must_use]
    fn case_sensitive(self, case_sensitive: bool) -> Self {
        self.with_change(SchemaChange::CaseSensitive(case_sensitive))
    }

    /// Allows requiring an optional column, and adding a required one with no default. Reads fail if
    /// existing rows turn out to have no value there.
    #[must_use]
    fn allow_incompatible_changes(self) -> Self {
        self.with_change(SchemaChange::AllowIncompatibleChanges)
    }
}
