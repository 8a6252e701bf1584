//! A snapshot's summary, with the keys that Iceberg's Java library writes.

use std::collections::{HashMap, HashSet};

use iceberg::spec::{DataContentType, DataFile, DataFileFormat, ManifestStatus, Summary};

use super::merge::Planned;
use super::snapshot::Edit;
use crate::LOADED_FILES_KEY;
use crate::partition::PartitionKey;

const TOTALS: [&str; 6] =
    ["records", "files-size", "data-files", "delete-files", "position-deletes", "equality-deletes"];

/// `planned` has the snapshot's new entries, which tell what it adds and what it removes.
pub(super) fn summary(edit: &Edit<'_>, planned: &[Planned], parent: Option<&Summary>) -> Summary {
    let (mut added, mut removed, mut partitions) = (HashMap::new(), HashMap::new(), HashSet::new());
    for planned in planned {
        let Planned::New(kind, entries) = planned else { continue };
        for entry in entries {
            let counts = match entry.status {
                ManifestStatus::Added => &mut added,
                ManifestStatus::Deleted => &mut removed,
                ManifestStatus::Existing => continue,
            };
            for (what, amount) in amounts(&entry.data_file) {
                let count: &mut u64 = counts.entry(what).or_default();
                *count = count.saturating_add(amount);
            }
            partitions.insert((kind.spec_id, PartitionKey::of(entry.data_file.partition())));
        }
    }

    let mut numbers = vec![("changed-partition-count".to_owned(), partitions.len() as u64)];
    numbers.extend(added.iter().map(|(what, count)| (format!("added-{what}"), *count)));
    for (what, count) in &removed {
        let verb = if matches!(*what, "records" | "data-files") { "deleted" } else { "removed" };
        numbers.push((format!("{verb}-{what}"), *count));
    }
    for what in TOTALS {
        let key = format!("total-{what}");
        let of = |counts: &HashMap<&str, u64>| counts.get(what).copied().unwrap_or(0);
        // A total that the parent lacks stays unknown.
        let before =
            parent.map_or(Some(0_u64), |parent| parent.additional_properties.get(&key)?.parse().ok());
        let after = before.and_then(|total| total.checked_add(of(&added))?.checked_sub(of(&removed)));
        numbers.extend(after.map(|after| (key, after)));
    }
    let mut properties: HashMap<_, _> = numbers.into_iter().map(|(key, n)| (key, n.to_string())).collect();
    if edit.replaces_partitions {
        properties.insert("replace-partitions".to_owned(), "true".to_owned());
    }
    properties.extend(edit.loaded_files.clone().map(|location| (LOADED_FILES_KEY.to_owned(), location)));
    properties.insert("engine-name".to_owned(), "nunatak".to_owned());
    properties.insert("engine-version".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
    Summary { operation: edit.operation.clone(), additional_properties: properties }
}

/// What a file counts as.
fn amounts(file: &DataFile) -> Vec<(&'static str, u64)> {
    let rows = file.record_count();
    let size = file.content_size_in_bytes().map_or(file.file_size_in_bytes(), i64::unsigned_abs);
    let (kind, deletes) = match (file.content_type(), file.file_format()) {
        (DataContentType::Data, _) => {
            return vec![("files-size", size), ("data-files", 1), ("records", rows)];
        }
        (DataContentType::EqualityDeletes, _) => ("equality-delete-files", "equality-deletes"),
        (DataContentType::PositionDeletes, DataFileFormat::Puffin) => ("dvs", "position-deletes"),
        (DataContentType::PositionDeletes, _) => ("position-delete-files", "position-deletes"),
    };
    vec![("files-size", size), ("delete-files", 1), (kind, 1), (deletes, rows)]
}
