//! Carries the past schemas through a commit as text.
//!
//! They never change, and in a table that evolves every week they are most of the metadata. Writing, merging and
//! checking them again would make each change slower than the last.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use iceberg::spec::SchemaRef;
use serde::Deserialize;
use serde_json::value::RawValue;

/// Schemas that were taken out of a document, each with its id.
pub(super) struct Carried<'a>(Vec<(i32, &'a str)>);

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    schemas: &'a RawValue,
}

#[derive(Deserialize)]
struct Identity {
    #[serde(rename = "schema-id")]
    id: i32,
}

/// The ids of the schemas that two versions share and that neither has as its current one.
pub(super) fn past_ids<'a>(
    base: impl Iterator<Item = &'a SchemaRef>,
    in_new: impl Fn(i32) -> Option<&'a SchemaRef>,
    current_ids: [i32; 2],
) -> HashSet<i32> {
    let shared = base.filter(|schema| in_new(schema.schema_id()).is_some_and(|it| Arc::ptr_eq(it, schema)));
    shared.map(|schema| schema.schema_id()).filter(|id| !current_ids.contains(id)).collect()
}

impl<'a> Carried<'a> {
    /// These schemas, and the document without them. `None` unless there are some, and it has each just once.
    pub fn take(document: &'a [u8], ids: &HashSet<i32>) -> Option<(Self, Vec<u8>)> {
        if ids.is_empty() {
            return None;
        }
        let mut carried = Vec::new();
        let rest = edit_schemas(document, |schemas| {
            carried.extend(schemas.extract_if(.., |(id, _)| ids.contains(id)))
        })?;
        (carried.len() == ids.len()).then_some((Self(carried), rest))
    }

    pub fn put_into(self, document: &'a [u8]) -> Option<Bytes> {
        let whole = edit_schemas(document, |schemas| {
            schemas.extend(self.0);
            schemas.sort_by_key(|(id, _)| *id);
        });
        whole.map(Bytes::from)
    }
}

fn edit_schemas<'a>(document: &'a [u8], edit: impl FnOnce(&mut Vec<(i32, &'a str)>)) -> Option<Vec<u8>> {
    let array = serde_json::from_slice::<Document>(document).ok()?.schemas.get();
    let with_id =
        |schema: &'a RawValue| Some((serde_json::from_str::<Identity>(schema.get()).ok()?.id, schema.get()));
    let schemas = serde_json::from_str::<Vec<&RawValue>>(array).ok()?.into_iter().map(with_id);
    let mut schemas = schemas.collect::<Option<_>>()?;
    edit(&mut schemas);
    let schemas = schemas.iter().map(|(_, text)| *text).collect::<Vec<_>>().join(",");
    let (before, rest) = document.split_at_checked(document.element_offset(array.as_bytes().first()?)?)?;
    Some([before, b"[", schemas.as_bytes(), b"]", rest.get(array.len()..)?].concat())
}
