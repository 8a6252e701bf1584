//! An update in progress: its changes, keyed by field id, beside the schema that they start from.
//!
//! Which fault is reported, when an update has several, follows Iceberg Java: first those of each change in
//! order (`edit`), then those of the whole (`finish`).

mod edit;
mod finish;
mod rebuild;
mod resolve;
mod restore;
mod union;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use iceberg::spec::{FormatVersion, NestedField, NestedFieldRef, TableMetadata};

use crate::default::Refusal;
use crate::fresh::Fresh;
use crate::index::{FieldId, Index};
use crate::{ColumnPath, DefaultValue, Result, SchemaChange};

/// What a change can set on a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attribute {
    Name,
    Type,
    Doc,
    Default,
    Nullability,
    Position,
    Existence,
}

/// A name, and the existing or dropped column that it meant.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binding {
    pub change: usize,
    pub name: ColumnPath,
    pub id: FieldId,
}

/// What an update took its changes to mean, so that two runs of it can be compared.
#[derive(Debug, Default)]
pub(crate) struct Trace {
    pub bindings: Vec<Binding>,
    /// Each attribute that a change set, even to the value that it had.
    pub writes: Vec<(usize, FieldId, Attribute)>,
    pub sets_identifier: Option<usize>,
    /// A change that rests on the caller's check of the data, and its column.
    pub verified: Option<(usize, ColumnPath)>,
}

impl Trace {
    /// The last change that set this attribute of the field, or any attribute if `None`.
    pub fn last_write(&self, id: FieldId, attribute: Option<Attribute>) -> Option<usize> {
        let mut writes = self.writes.iter().rev();
        writes.find(|write| write.1 == id && attribute.is_none_or(|a| a == write.2)).map(|write| write.0)
    }
}

/// The schema that an update's changes give.
pub(crate) struct Outcome {
    pub old: Index,
    pub new: Index,
    pub columns: Vec<NestedFieldRef>,
    pub identifier_ids: BTreeSet<FieldId>,
    pub trace: Trace,
}

/// A column that a change acts on, as the update has it so far.
#[derive(Clone)]
struct Target {
    field: NestedField,
    parent: Option<FieldId>,
    path: ColumnPath,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Initial,
    Write,
}

/// A default that does not fit its column. It fails the update unless a later change mends that.
struct UnfitDefault {
    value: DefaultValue,
    refusal: Refusal,
    change: usize,
}

struct Move {
    id: FieldId,
    path: ColumnPath,
    /// The sibling to move next to, and whether to go after it. `None` is the first place.
    anchor: Option<(FieldId, bool)>,
    change: usize,
}

/// An identifier field that is asked for. Without an id, it is looked up in the finished schema.
struct Identifier {
    name: ColumnPath,
    id: Option<FieldId>,
}

struct Draft {
    base: Index,
    version: FormatVersion,
    fresh: Fresh,
    /// The position of the change being applied.
    change: usize,
    case_sensitive: bool,
    allows_incompatible: bool,
    /// Changed and added columns. The type of a changed nested column is still its starting one.
    edits: BTreeMap<FieldId, Target>,
    added: HashMap<Option<FieldId>, Vec<FieldId>>,
    deleted: BTreeSet<FieldId>,
    /// Those of the added columns that were dropped before.
    restored: BTreeSet<FieldId>,
    moves: HashMap<Option<FieldId>, Vec<Move>>,
    unfit_defaults: BTreeMap<(FieldId, Slot), UnfitDefault>,
    identifiers: Vec<Identifier>,
    trace: Trace,
}

pub(crate) fn run(changes: &[SchemaChange], table: &TableMetadata) -> Result<Outcome> {
    let schema = table.current_schema();
    let base = Index::new(schema.as_struct().fields());
    let identifier_ids: BTreeSet<_> = schema.identifier_field_ids().collect();
    let identifiers = identifier_ids
        .into_iter()
        .filter_map(|id| Some(Identifier { name: base.get(id)?.path.clone(), id: Some(id) }))
        .collect();
    // Some writers leave last-column-id behind, and an id given twice would bring dropped data back.
    let last_id = table.schemas_iter().map(|s| s.highest_field_id()).fold(table.last_column_id(), i32::max);
    let mut draft = Draft {
        base,
        version: table.format_version(),
        fresh: Fresh::after(last_id),
        change: 0,
        case_sensitive: true,
        allows_incompatible: false,
        edits: BTreeMap::new(),
        added: HashMap::new(),
        deleted: BTreeSet::new(),
        restored: BTreeSet::new(),
        moves: HashMap::new(),
        unfit_defaults: BTreeMap::new(),
        identifiers,
        trace: Trace::default(),
    };
    for (position, change) in changes.iter().enumerate() {
        draft.change = position;
        draft.apply(change, table).map_err(|error| error.at(position))?;
    }
    draft.finish(schema.as_struct().fields())
}
