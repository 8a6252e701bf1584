//! View metadata to and from JSON.

use bytes::Bytes;
use iceberg::spec::ViewMetadata;
use serde::Deserialize;
use serde_json::{Value, json};

use super::carried::{Carried, past_ids};
use super::{
    corrupt, items_mut, parse_object, require_keys, schema, sort_by_numbers, unsupported, unwritable,
};
use crate::error::{Error, Result};
use crate::fields::has_defaults;

pub(crate) fn parse_view(text: &[u8]) -> Result<ViewMetadata> {
    let mut document = parse_object(text)?;
    require_keys(&document, "view", &["view-uuid", "format-version", "location", "versions", "schemas"])?;
    let version = &document["format-version"];
    if version != 1 {
        return Err(unsupported(format!("its format version is {version}, and only 1 is supported")));
    }
    items_mut(&mut document, "schemas").try_for_each(schema::prepare_without_defaults)?;
    for version in items_mut(&mut document, "versions").filter_map(Value::as_object_mut) {
        version.entry("summary").or_insert(json!({}));
        // The specification lets a reader skip the kinds that it does not know.
        if let Some(Value::Array(representations)) = version.get_mut("representations") {
            representations.retain(|representation| representation["type"] == "sql");
        }
    }
    serde_json::from_value(document)
        .map_err(|error| corrupt(format!("it is not valid view metadata ({error})")))
}

/// The JSON of `new`. `base` is the version that it follows: the text that was read, and its parsed form.
pub(crate) fn write_view(base: Option<(&[u8], &ViewMetadata)>, new: &ViewMetadata) -> Result<Bytes> {
    super::write(base, new, render)
}

/// As [`write_view`], without merging or checking the past schemas. `None` unless the JSON is sure to parse to `new`.
pub(crate) fn write_view_quickly(text: &[u8], base: &ViewMetadata, new: &ViewMetadata) -> Option<Bytes> {
    let current_ids = [base, new].map(|view| view.current_version().schema_id());
    let past = past_ids(base.schemas_iter(), |id| new.schema_by_id(id), current_ids);
    let (carried, rest) = Carried::take(text, &past)?;
    let render_rest = |metadata: &ViewMetadata| {
        let mut document = render(metadata)?;
        if let Some(Value::Array(schemas)) = document.get_mut("schemas") {
            schemas.retain(|it| i32::deserialize(&it["schema-id"]).is_ok_and(|id| !past.contains(&id)));
        }
        Ok(document)
    };
    let written = super::write(Some((&rest, base)), new, render_rest).ok()?;
    let reads_back =
        parse_view(&written).ok()?.schemas_iter().all(|it| new.schema_by_id(it.schema_id()) == Some(it));
    carried.put_into(&written).filter(|_| reads_back)
}

fn render(metadata: &ViewMetadata) -> Result<Value> {
    if metadata.schemas_iter().any(|schema| has_defaults(schema)) {
        return Err(Error::invalid("A view's columns cannot have default values."));
    }
    let mut document = serde_json::to_value(metadata).map_err(unwritable)?;
    sort_by_numbers(&mut document, "schemas", &["schema-id"]);
    sort_by_numbers(&mut document, "versions", &["version-id"]);
    Ok(document)
}
