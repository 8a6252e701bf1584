//! Rows that wait on disk for the rest of their partition.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;

use crate::{Error, ErrorKind, Result};

/// A temporary file without a name, which the system removes however the process ends.
#[derive(Clone)]
pub(super) struct SpillFile(Arc<Mutex<File>>);

/// One batch in a [`SpillFile`].
pub(super) struct Spilled {
    file: SpillFile,
    offset: u64,
    length: usize,
}

impl SpillFile {
    pub(super) fn create() -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(tempfile::tempfile().map_err(failed)?))))
    }

    pub(super) fn append(&self, batch: &RecordBatch) -> Result<Spilled> {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(batch)?;
        let bytes = writer.into_inner()?;
        let mut file = self.lock();
        let offset = file.seek(SeekFrom::End(0)).map_err(failed)?;
        file.write_all(&bytes).map_err(failed)?;
        Ok(Spilled { file: self.clone(), offset, length: bytes.len() })
    }

    fn lock(&self) -> MutexGuard<'_, File> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Spilled {
    pub(super) fn read(&self) -> Result<RecordBatch> {
        let mut bytes = vec![0; self.length];
        {
            let mut file = self.file.lock();
            file.seek(SeekFrom::Start(self.offset))
                .and_then(|_| file.read_exact(&mut bytes))
                .map_err(failed)?;
        }
        let batch = StreamReader::try_new(bytes.as_slice(), None)?.next().transpose()?;
        batch.ok_or_else(|| Error::new(ErrorKind::Internal, "A spilled batch is empty."))
    }
}

fn failed(error: std::io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::new(ErrorKind::Storage, format!("Cannot spill rows to {}: {error}", folder.display()))
        .with_hint("Make room there, or set TMPDIR to another folder.")
}
