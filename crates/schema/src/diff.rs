//! What changed between two versions of a schema.

use std::collections::{BTreeSet, HashMap};

use iceberg::spec::{NestedFieldRef, PrimitiveType, Schema, Type};

use crate::index::{FieldId, Index, Node};
use crate::promote::same_write_default;
use crate::{ColumnPath, DefaultValue};

/// One difference between two schemas. A `column` has its name in the newer schema, unless it was dropped.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Difference {
    /// A column was added. The fields inside it are not listed separately.
    Added {
        /// The column.
        column: ColumnPath,
        /// Its definition.
        field: NestedFieldRef,
    },
    /// A column was dropped. The fields inside it are not listed separately.
    Dropped {
        /// The column.
        column: ColumnPath,
        /// Its last definition.
        field: NestedFieldRef,
    },
    /// A column's own name changed.
    Renamed {
        /// The column.
        column: ColumnPath,
        /// Its name in the older schema.
        from: ColumnPath,
    },
    /// A column's primitive type changed. Only a rollback or a faulty writer makes it narrower.
    Widened {
        /// The column.
        column: ColumnPath,
        /// The old type.
        from: PrimitiveType,
        /// The new type.
        to: PrimitiveType,
    },
    /// A column's comment changed.
    Doc {
        /// The column.
        column: ColumnPath,
        /// The old comment.
        from: Option<String>,
        /// The new comment.
        to: Option<String>,
    },
    /// A column's default for writes changed, other than by widening.
    Default {
        /// The column.
        column: ColumnPath,
        /// The old default.
        from: Option<DefaultValue>,
        /// The new default.
        to: Option<DefaultValue>,
    },
    /// A column became required or optional.
    Nullability {
        /// The column.
        column: ColumnPath,
        /// Whether it is required in the newer schema.
        required: bool,
    },
    /// A column changed places. As few columns as possible are said to have moved.
    Moved {
        /// The column.
        column: ColumnPath,
        /// The column that it follows, or `None` if it is first.
        after: Option<ColumnPath>,
    },
    /// The identifier fields changed.
    IdentifierFields {
        /// The old ones, in schema order.
        from: Vec<ColumnPath>,
        /// The new ones, in schema order.
        to: Vec<ColumnPath>,
    },
}

/// Compares two schemas of one table by field id. Dropped columns come first, then the other differences in
/// the order of the newer schema, then the identifier fields.
///
/// ```
/// use iceberg::spec::FormatVersion;
/// use nunatak_schema::{Difference, NewColumn, Type, describe_changes, new_table_schema};
///
/// let old = new_table_schema(&[NewColumn::optional("total", Type::INT)], FormatVersion::V3)?;
/// let new = new_table_schema(&[NewColumn::optional("amount", Type::INT)], FormatVersion::V3)?;
/// assert_eq!(
///     describe_changes(&old, &new),
///     [Difference::Renamed { column: ["amount"].into(), from: ["total"].into() }]
/// );
/// # Ok::<(), nunatak_schema::Error>(())
/// ```
pub fn describe_changes(old: &Schema, new: &Schema) -> Vec<Difference> {
    let (before, after) = (Index::new(old.as_struct().fields()), Index::new(new.as_struct().fields()));
    let is_outermost_missing = |node: &Node, other: &Index| {
        other.get(node.field.id).is_none() && node.parent.is_none_or(|parent| other.get(parent).is_some())
    };
    let dropped = before.nodes().iter().filter(|node| is_outermost_missing(node, &after));
    let mut differences: Vec<_> = dropped
        .map(|node| Difference::Dropped { column: node.path.clone(), field: node.field.clone() })
        .collect();

    let moved = moved_fields(&before, &after);
    for node in after.nodes() {
        let (id, column) = (node.field.id, node.path.clone());
        if let Some(old) = before.get(id) {
            compare(old, node, &mut differences);
        }
        if is_outermost_missing(node, &before) {
            differences.push(Difference::Added { column, field: node.field.clone() });
        } else if moved.contains(&id) {
            let previous = after.children(node.parent).take_while(|sibling| sibling.field.id != id).last();
            differences
                .push(Difference::Moved { column, after: previous.map(|sibling| sibling.path.clone()) });
        }
    }

    let [old_ids, new_ids] = [old, new].map(|schema| schema.identifier_field_ids().collect::<BTreeSet<_>>());
    if old_ids != new_ids {
        let paths = |index: &Index, ids: &BTreeSet<FieldId>| {
            index.nodes().iter().filter(|node| ids.contains(&node.field.id)).map(|n| n.path.clone()).collect()
        };
        differences.push(Difference::IdentifierFields {
            from: paths(&before, &old_ids),
            to: paths(&after, &new_ids),
        });
    }
    differences
}

fn compare(old_node: &Node, new_node: &Node, differences: &mut Vec<Difference>) {
    let (old, new) = (&old_node.field, &new_node.field);
    let column = || new_node.path.clone();
    if old.name != new.name {
        differences.push(Difference::Renamed { column: column(), from: old_node.path.clone() });
    }
    if let (Type::Primitive(from), Type::Primitive(to)) = (&*old.field_type, &*new.field_type)
        && from != to
    {
        differences.push(Difference::Widened { column: column(), from: from.clone(), to: to.clone() });
    }
    if old.doc != new.doc {
        differences.push(Difference::Doc { column: column(), from: old.doc.clone(), to: new.doc.clone() });
    }
    if !same_write_default(old, new) {
        let [from, to] = [old, new]
            .map(|field| DefaultValue::from_literal(field.write_default.as_ref()?, &field.field_type));
        differences.push(Difference::Default { column: column(), from, to });
    }
    if old.required != new.required {
        differences.push(Difference::Nullability { column: column(), required: new.required });
    }
}

/// The fewest fields whose moves explain the new order of every struct.
pub(crate) fn moved_fields(before: &Index, after: &Index) -> BTreeSet<FieldId> {
    let old_ranks: HashMap<_, _> =
        before.nodes().iter().enumerate().map(|(rank, node)| (node.field.id, rank)).collect();
    let parents = std::iter::once(None).chain(after.nodes().iter().map(|node| Some(node.field.id)));
    let mut moved = BTreeSet::new();
    for parent in parents {
        let kept: Vec<_> = after
            .children(parent)
            .filter_map(|node| Some((node.field.id, *old_ranks.get(&node.field.id)?)))
            .collect();
        // The fields that stayed are a longest run, not necessarily adjacent, that is still in its old order.
        let mut lowest_ends: Vec<usize> = Vec::new();
        let mut run_lengths = Vec::with_capacity(kept.len());
        for (_, rank) in &kept {
            let shorter = lowest_ends.partition_point(|end| end < rank);
            match lowest_ends.get_mut(shorter) {
                Some(end) => *end = *rank,
                None => lowest_ends.push(*rank),
            }
            run_lengths.push(shorter + 1);
        }
        let mut wanted = lowest_ends.len();
        for ((id, _), length) in kept.iter().zip(run_lengths).rev() {
            if length == wanted {
                wanted -= 1;
            } else {
                moved.insert(*id);
            }
        }
    }
    moved
}
