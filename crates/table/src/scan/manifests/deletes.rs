//! A snapshot's delete manifests, and the fields that equality deletes compare.

use datafusion::arrow::datatypes::DataType;
use futures::TryStreamExt;
use iceberg::spec::{ManifestFile, Transform};

use super::Snapshot;
use super::load::{Listed, Loaded};
use super::types::current_partition;
use crate::scan::column::{Column, FieldPath};
use crate::scan::deletes::{DeleteIndex, Deletes, Partition};
use crate::scan::file::FileHandle;
use crate::{Error, ErrorKind, Result};

impl Snapshot<'_> {
    pub(super) async fn delete_index(&self, listed: Vec<ManifestFile>) -> Result<DeleteIndex> {
        let mut index = DeleteIndex::default();
        let mut manifests = self.load_all(listed);
        while let Some(manifest) = manifests.try_next().await? {
            let is_global =
                manifest.header().partition_fields.iter().all(|(_, transform)| *transform == Transform::Void);
            for listed in manifest.live() {
                let partition = self.partition_of(&manifest, listed);
                index.add(self.storage, listed.file, listed.sequence_number, partition, is_global)?;
            }
        }
        Ok(index)
    }

    pub(super) fn deletes_of(
        &self,
        index: &mut DeleteIndex,
        manifest: &Loaded,
        listed: Listed<'_>,
    ) -> Result<Deletes> {
        if index.is_empty() {
            return Ok(Deletes::default());
        }
        let (location, partition) = (&listed.file.location, self.partition_of(manifest, listed));
        index.deletes_of(location, listed.sequence_number, partition, |id, file| self.key_field(id, file))
    }

    fn partition_of(&self, manifest: &Loaded, listed: Listed<'_>) -> Partition {
        Partition::new(manifest.spec_id, current_partition(self.metadata, manifest.header(), listed.file))
    }

    /// The field as the schema being read has it or, if it is dropped, as it last was.
    fn key_field(&self, id: i32, file: &FileHandle) -> Result<FieldPath> {
        let unsupported = |fault: &str| {
            let message =
                format!("The delete file {} compares the field with the id {id}, {fault}.", file.location);
            Error::new(ErrorKind::Unsupported, message).with_hint(
                "Rewrite the table's data files in the engine that wrote it, so that no delete files remain.",
            )
        };
        let fields = self.schema_with(id).into_iter().flat_map(|schema| schema.as_struct().fields());
        let columns = fields.map(|field| Column::from_iceberg(field)).collect::<Result<Vec<_>>>()?;
        let path =
            FieldPath::find(&columns, id).ok_or_else(|| unsupported("which is in no schema of the table"))?;
        let is_primitive = !path.field.data_type.is_nested() && path.field.data_type != DataType::Null;
        let alone = path.alone().filter(|_| is_primitive);
        alone.ok_or_else(|| unsupported("which is not a primitive outside all lists and maps"))
    }
}
