//! [`Storage`] behind the `iceberg` crate's storage traits.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use iceberg::io::{
    FileIO, FileIOBuilder, FileMetadata, FileRead, FileWrite, InputFile, OutputFile, StorageConfig,
    StorageFactory,
};
use iceberg::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::{FileWriter, Storage};

pub(super) fn over(storage: Storage) -> FileIO {
    FileIOBuilder::new(Arc::new(Adapter { storage })).build()
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Adapter {
    #[serde(skip, default = "Storage::local")]
    storage: Storage,
}

#[typetag::serde(name = "nunatak")]
impl StorageFactory for Adapter {
    fn build(&self, _config: &StorageConfig) -> Result<Arc<dyn iceberg::io::Storage>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
#[typetag::serde(name = "nunatak")]
impl iceberg::io::Storage for Adapter {
    async fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.storage.exists(path).await?)
    }

    async fn metadata(&self, path: &str) -> Result<FileMetadata> {
        Ok(FileMetadata { size: self.storage.size(path).await? })
    }

    async fn read(&self, path: &str) -> Result<Bytes> {
        Ok(self.storage.read(path).await?)
    }

    async fn reader(&self, path: &str) -> Result<Box<dyn FileRead>> {
        Ok(Box::new(Reader { storage: self.storage.clone(), location: path.to_owned() }))
    }

    async fn write(&self, path: &str, bytes: Bytes) -> Result<()> {
        Ok(self.storage.write(path, bytes).await?)
    }

    async fn writer(&self, path: &str) -> Result<Box<dyn FileWrite>> {
        Ok(Box::new(Writer(Some(self.storage.writer(path).await?))))
    }

    async fn delete(&self, path: &str) -> Result<()> {
        Ok(self.storage.delete(path).await?)
    }

    async fn delete_prefix(&self, path: &str) -> Result<()> {
        for file in self.storage.list(path).await? {
            self.storage.delete(&file.location).await?;
        }
        Ok(())
    }

    async fn delete_stream(&self, mut paths: BoxStream<'static, String>) -> Result<()> {
        while let Some(path) = paths.next().await {
            self.storage.delete(&path).await?;
        }
        Ok(())
    }

    fn new_input(&self, path: &str) -> Result<InputFile> {
        Ok(InputFile::new(Arc::new(self.clone()), path.to_owned()))
    }

    fn new_output(&self, path: &str) -> Result<OutputFile> {
        Ok(OutputFile::new(Arc::new(self.clone()), path.to_owned()))
    }
}

struct Reader {
    storage: Storage,
    location: String,
}

#[async_trait]
impl FileRead for Reader {
    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.storage.read_range(&self.location, range).await?)
    }
}

/// `None` once it is closed, or a write has failed.
struct Writer(Option<FileWriter>);

impl Writer {
    fn take(&mut self) -> Result<FileWriter> {
        self.0.take().ok_or_else(|| Error::new(ErrorKind::Unexpected, "The file is already closed"))
    }
}

#[async_trait]
impl FileWrite for Writer {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let mut writer = self.take()?;
        writer.write(bytes).await?;
        self.0 = Some(writer);
        Ok(())
    }

    async fn close(&mut self) -> Result<FileMetadata> {
        Ok(FileMetadata { size: self.take()?.finish().await? })
    }
}
