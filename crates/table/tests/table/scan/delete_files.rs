//! Writes delete files from the specification, without this crate's code.

use std::fs::OpenOptions;
use std::io::Write;

use datafusion::arrow::datatypes::{DataType, Field};
use iceberg::spec::{DataContentType, DataFileBuilder, DataFileFormat, Literal};
use roaring::RoaringTreemap;
use serde_json::{Value, json};

use super::fixture::{Table, batch, with_id, write_parquet};

pub const FILE_PATH_ID: i32 = 2_147_483_546;

impl Table {
    /// Takes the numbers of data files, and positions in them.
    pub fn position_file(&self, name: &str, rows: &[(usize, i64)]) -> DataFileBuilder {
        let fields = vec![
            with_id(Field::new("file_path", DataType::Utf8, false), FILE_PATH_ID),
            with_id(Field::new("pos", DataType::Int64, false), FILE_PATH_ID - 1),
        ];
        let values = rows.iter().map(|(file, pos)| json!({"file_path": self.data_files[*file], "pos": pos}));
        write_parquet(&self.location(name), &batch(fields, &values.collect()), 1000, 1000);
        let mut file = self.describe(&self.location(name), rows.len());
        file.content(DataContentType::PositionDeletes);
        file
    }

    /// Adds a blob to the file `name`. A scan has no use for Puffin's footer, so there is none.
    pub fn vector(
        &self,
        name: &str,
        data_file: usize,
        positions: impl IntoIterator<Item = u64>,
    ) -> DataFileBuilder {
        let mut positions: RoaringTreemap = positions.into_iter().collect();
        positions.optimize();
        let mut body = vec![0xD1, 0xD3, 0x39, 0x64];
        positions.serialize_into(&mut body).unwrap();
        let blob =
            [&(body.len() as u32).to_be_bytes(), &body[..], &crc32fast::hash(&body).to_be_bytes()].concat();

        let mut output = OpenOptions::new().create(true).append(true).open(self.location(name)).unwrap();
        output.write_all(b"PFA1").unwrap();
        let offset = output.metadata().unwrap().len();
        output.write_all(&blob).unwrap();
        let mut file = self.describe(&self.location(name), positions.len() as usize);
        file.content(DataContentType::PositionDeletes).file_format(DataFileFormat::Puffin);
        file.referenced_data_file(Some(self.data_files[data_file].clone()));
        file.content_offset(Some(offset as i64)).content_size_in_bytes(Some(blob.len() as i64));
        file
    }

    /// Whole rows of the current schema, of which the fields `ids` are compared.
    pub fn equality_file(&self, name: &str, ids: &[i32], rows: Value) -> DataFileBuilder {
        let batch = self.batch(&rows);
        write_parquet(&self.location(name), &batch, 2, 2);
        let mut file = self.describe(&self.location(name), batch.num_rows());
        file.content(DataContentType::EqualityDeletes).equality_ids(Some(ids.to_vec()));
        file
    }
}

pub fn within(partition: Literal, mut file: DataFileBuilder) -> DataFileBuilder {
    file.partition([Some(partition)].into_iter().collect());
    file
}

pub fn ids(range: std::ops::Range<i64>) -> Value {
    range.map(|id| json!({"id": id})).collect()
}
