//! Comparing two versions of a view's columns.

use nunatak_dialect::names::quoted_if_needed;
use nunatak_dialect::{Field, SqlType};

/// Equality with comments too, at every depth.
pub(crate) fn same_columns(a: &[Field], b: &[Field]) -> bool {
    fn same_comments(a: &SqlType, b: &SqlType) -> bool {
        match (a, b) {
            (SqlType::Struct(a), SqlType::Struct(b)) => same_columns(a, b),
            (SqlType::Array { element: a, .. }, SqlType::Array { element: b, .. }) => same_comments(a, b),
            (SqlType::Map { key: a, value: x, .. }, SqlType::Map { key: b, value: y, .. }) => {
                same_comments(a, b) && same_comments(x, y)
            }
            _ => true,
        }
    }
    a == b && a.iter().zip(b).all(|(a, b)| a.comment == b.comment && same_comments(&a.ty, &b.ty))
}

/// A view's columns have no lasting ids, so they are compared by name.
pub(crate) fn column_differences(before: &[Field], after: &[Field]) -> Vec<String> {
    let find = |fields: &'_ [Field], name: &str| fields.iter().find(|field| field.name == name).cloned();
    let lost = before.iter().filter(|old| find(after, &old.name).is_none());
    let mut words: Vec<_> = lost.map(|old| format!("dropped {}", quoted_if_needed(&old.name))).collect();
    for new in after {
        let name = quoted_if_needed(&new.name);
        let Some(old) = find(before, &new.name) else {
            words.push(format!("added {name} {}", new.ty.sql()));
            continue;
        };
        words.extend(
            (old.ty != new.ty).then(|| format!("changed {name} from {} to {}", old.ty.sql(), new.ty.sql())),
        );
        words.extend(
            (old.nullable != new.nullable)
                .then(|| format!("made {name} {}", if new.nullable { "nullable" } else { "NOT NULL" })),
        );
        words.extend((old.comment != new.comment).then(|| format!("changed the comment of {name}")));
    }
    let kept = |fields: &[Field], others| {
        fields
            .iter()
            .filter_map(|field| find(others, &field.name))
            .map(|field| field.name)
            .collect::<Vec<_>>()
    };
    words.extend((kept(before, after) != kept(after, before)).then(|| "reordered the columns".to_owned()));
    words
}
