//! A snapshot's live files, with their partitions in one type that covers all the table's specs.

use std::collections::BTreeMap;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use iceberg::spec::{ManifestEntry, ManifestFile, PrimitiveType, Struct, TableMetadata, Transform, Type};
use nunatak_catalog::Storage;

use super::columns::struct_type;
use crate::scan::{list_manifests, partition_value_type, read_manifest};
use crate::{Error, ErrorKind, Result};

const MANIFESTS_AT_ONCE: usize = 8;

pub(super) struct Listing {
    /// `None` if the table has no partition field to show.
    pub partition_type: Option<Type>,
    pub files: Vec<ListedFile>,
}

pub(super) struct ListedFile {
    pub entry: ManifestEntry,
    pub spec_id: i32,
    pub partition: Struct,
}

/// By partition field id: the latest name, and the type.
type PartitionFields<'a> = BTreeMap<i32, (&'a str, PrimitiveType)>;

impl Listing {
    pub async fn read(storage: &Storage, metadata: &TableMetadata, snapshot_id: Option<i64>) -> Result<Self> {
        let snapshot = match snapshot_id {
            None => metadata.current_snapshot(),
            Some(id) => Some(metadata.snapshot_by_id(id).ok_or_else(|| {
                Error::new(ErrorKind::InvalidValue, format!("The table has no snapshot {id}."))
                    .with_hint("It may have expired. Choose one that the table still lists.")
            })?),
        };
        let manifests = match snapshot {
            Some(snapshot) => list_manifests(storage, snapshot).await?,
            None => Vec::new(),
        };
        let fields = partition_fields(metadata);
        let reads: Vec<_> = manifests
            .iter()
            .map(|manifest| live_files(storage, metadata, manifest, &fields).boxed())
            .collect();
        let files = stream::iter(reads).buffered(MANIFESTS_AT_ONCE).boxed().try_concat().await?;
        let types = fields.values().map(|(name, kind)| (*name, kind.clone().into()));
        Ok(Self { partition_type: (!fields.is_empty()).then(|| struct_type(types)), files })
    }
}

/// Leaves out the fields whose source is dropped, or whose transform is unknown.
fn partition_fields(metadata: &TableMetadata) -> PartitionFields<'_> {
    let mut specs: Vec<_> = metadata.partition_specs_iter().collect();
    specs.sort_by_key(|spec| spec.spec_id());
    let mut fields = PartitionFields::new();
    for field in specs.into_iter().flat_map(|spec| spec.fields()) {
        if metadata.current_schema().field_by_id(field.source_id).is_some()
            && let Some(kind) = partition_value_type(metadata, field.source_id, field.transform)
        {
            // Format 1 drops a field by making it void, and older files keep values of the former type.
            let former = fields.remove(&field.field_id).filter(|_| field.transform == Transform::Void);
            fields.insert(field.field_id, (&field.name, former.map_or(kind, |(_, kind)| kind)));
        }
    }
    fields
}

async fn live_files(
    storage: &Storage,
    metadata: &TableMetadata,
    manifest: &ManifestFile,
    fields: &PartitionFields<'_>,
) -> Result<Vec<ListedFile>> {
    let spec_id = manifest.partition_spec_id;
    let spec = metadata.partition_spec_by_id(spec_id).ok_or_else(|| {
        let location = &manifest.manifest_path;
        let message =
            format!("The manifest {location} uses the partition spec {spec_id}, which the table lacks.");
        Error::new(ErrorKind::CorruptFile, message)
    })?;
    let positions: Vec<_> =
        fields.keys().map(|id| spec.fields().iter().position(|field| field.field_id == *id)).collect();
    let entries = read_manifest(storage, metadata, manifest).await?;
    let listed = |entry: ManifestEntry| {
        let values = entry.data_file.partition().fields();
        let partition = positions.iter().map(|at| values.get((*at)?)?.clone()).collect();
        ListedFile { entry, spec_id, partition }
    };
    Ok(entries.into_iter().filter(ManifestEntry::is_alive).map(listed).collect())
}
