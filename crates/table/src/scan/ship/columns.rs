//! Packs a scan's columns, and the means of finding them in a file.
//!
//! Defaults travel as Arrow values, which keep a NaN and an empty struct as they are.

use std::sync::Arc;

use datafusion::error::Result;

use super::{present, wire};
use crate::scan::column::Column;
use crate::scan::file::Matching;

pub(super) fn pack(column: &Column) -> Result<wire::Column> {
    let Column { id, name, data_type, is_uuid, initial_default, children } = column;
    Ok(wire::Column {
        id: *id,
        name: name.clone(),
        data_type: Some(data_type.try_into()?),
        is_uuid: *is_uuid,
        initial_default: Some(initial_default.try_into()?),
        children: children.iter().map(|child| pack(child)).collect::<Result<_>>()?,
    })
}

pub(super) fn unpack(column: &wire::Column) -> Result<Arc<Column>> {
    Ok(Arc::new(Column {
        id: column.id,
        name: column.name.clone(),
        data_type: present(column.data_type.as_ref())?.try_into()?,
        is_uuid: column.is_uuid,
        initial_default: present(column.initial_default.as_ref())?.try_into()?,
        children: column.children.iter().map(unpack).collect::<Result<_>>()?,
    }))
}

pub(super) fn pack_matching(matching: &Matching) -> wire::Matching {
    match matching {
        Matching::ByName => wire::Matching { by_name: true, ..wire::Matching::default() },
        Matching::ById { name_mapping } => wire::Matching {
            by_name: false,
            has_name_mapping: name_mapping.is_some(),
            name_mapping: (name_mapping.iter().flatten())
                .map(|(id, names)| (*id, wire::Names { names: names.clone() }))
                .collect(),
        },
    }
}

pub(super) fn unpack_matching(matching: wire::Matching) -> Matching {
    if matching.by_name {
        return Matching::ByName;
    }
    let names = matching.name_mapping.into_iter().map(|(id, mapped)| (id, mapped.names));
    Matching::ById { name_mapping: matching.has_name_mapping.then(|| names.collect()) }
}
