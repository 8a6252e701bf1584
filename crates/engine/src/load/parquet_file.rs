//! One Parquet file of a load.

use std::cell::RefCell;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_record_batch;
use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::execution::SessionStateBuilder;
use datafusion::object_store::ObjectStoreExt;
use datafusion::parquet::basic::LogicalType;
use datafusion::parquet::file::FOOTER_SIZE;
use datafusion::parquet::file::metadata::{FooterTail, ParquetMetaDataReader};
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use nunatak_catalog::Storage;
use nunatak_dialect::names::same_name;
use nunatak_dialect::{Error, Field, Result, SqlType};
use nunatak_table::{LoadedFile, ParquetFiles, SourceFile};

use super::file_types::mapped;
use super::fit::Fitter;
use crate::errors::Classify;
use crate::resolve::outside_fields;
use crate::types::require_distinct_names;

pub(super) struct Opened {
    pub source: SourceFile,
    pub rows: ParquetFiles,
    /// The stored columns, with no spaces around their names. What the file gives no type is [`SqlType::Null`].
    fields: Vec<Field>,
}

impl Opened {
    pub async fn open(storage: &Storage, source: SourceFile) -> Result<Self> {
        let location = &source.state.location;
        let rows = ParquetFiles::open(storage.clone(), location).await.classify()?;
        // A scan reads a leaf that has no type as INT, which must not become a column's type.
        let untyped =
            RefCell::new(untyped_leaves(storage, &source.state).await.unwrap_or_default().into_iter());
        let leaf = |ty: &SqlType| match (untyped.borrow_mut().next(), ty) {
            (Some(true), SqlType::Int) => SqlType::Null,
            _ => ty.clone(),
        };
        let fields = outside_fields(&rows).and_then(|fields| {
            let own = |field: &Field| Field::new(field.name.trim(), mapped(&field.ty, &leaf), true);
            let fields: Vec<_> = fields.iter().map(own).collect();
            require_distinct_names(&fields, false, true).map(|()| fields)
        });
        let fields = fields.map_err(|error| error.within(format!("File {location}")))?;
        Ok(Self { source, rows, fields })
    }

    pub fn stored_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !self.is_replaced(field))
    }

    /// A folder's value replaces a stored column of its name, as when the files are read in place.
    fn is_replaced(&self, field: &Field) -> bool {
        self.source.folder_values.iter().any(|(key, _)| same_name(key.trim(), &field.name, false))
    }

    /// The batch in the table's columns.
    pub async fn fitted(&self, batch: &RecordBatch, fitter: &Fitter) -> Result<RecordBatch> {
        let location = &self.source.state.location;
        match self.fit(batch, fitter) {
            Ok(rows) => Ok(rows),
            Err(error) => Err(match self.first_misfit(fitter).await {
                Some((row, error)) => error.within(format!("File {location}, row {row}")),
                None => error.within(format!("File {location}")),
            }),
        }
    }

    fn fit(&self, batch: &RecordBatch, fitter: &Fitter) -> Result<RecordBatch> {
        let stored = self.fields.iter().cloned().zip(batch.columns().iter().cloned());
        let mut columns: Vec<(Field, ArrayRef)> =
            stored.filter(|(field, _)| !self.is_replaced(field)).collect();
        for (key, value) in &self.source.folder_values {
            let values = ScalarValue::Utf8View(value.clone()).to_array_of_size(batch.num_rows())?;
            columns.push((Field::new(key.trim(), SqlType::String, true), values));
        }
        fitter.rows(&self.source.state.location, &columns, batch.num_rows())
    }

    /// The first row that fails, counted from 1. A load reads pieces in any order, so this reads the file again.
    async fn first_misfit(&self, fitter: &Fitter) -> Option<(usize, Error)> {
        let session =
            SessionStateBuilder::new().with_config(SessionConfig::new().with_target_partitions(1)).build();
        let plan = self.rows.scan(&session, None, &[], None).await.ok()?;
        let (mut batches, mut before) = (execute_stream(plan, session.task_ctx()).ok()?, 0);
        loop {
            let batch = batches.next().await?.ok()?;
            if self.fit(&batch, fitter).is_err() {
                // A slice would still hold the items of the other rows' lists.
                let up_to = |last: u32| {
                    self.fit(&take_record_batch(&batch, &UInt32Array::from_iter_values(0..=last))?, fitter)
                };
                let rows: Vec<u32> = (0..).take(batch.num_rows()).collect();
                let row = rows.partition_point(|last| up_to(*last).is_ok());
                return Some((before + row + 1, up_to(*rows.get(row)?).err()?));
            }
            before += batch.num_rows();
        }
    }
}

/// For each leaf in order, whether it has Parquet's type for a column of nulls alone.
async fn untyped_leaves(storage: &Storage, file: &LoadedFile) -> Option<Vec<bool>> {
    let (store, path) = storage.resolve(&file.location).ok()?;
    let end = file.size.checked_sub(FOOTER_SIZE as u64)?;
    let tail = store.get_range(&path, end..file.size).await.ok()?;
    let length = FooterTail::try_new(tail.first_chunk()?).ok()?.metadata_length();
    let footer = store.get_range(&path, end.checked_sub(length as u64)?..end).await.ok()?;
    let schema = ParquetMetaDataReader::decode_schema(&footer).ok()?;
    Some(schema.columns().iter().map(|leaf| leaf.logical_type_ref() == Some(&LogicalType::Unknown)).collect())
}
