//! Where an exported file goes. It appears there whole, or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use nunatak_catalog::{FileWriter, Storage, is_s3};
use nunatak_dialect::{Error, ErrorClass};
use tempfile::{Builder, TempPath};

use crate::errors::Cause;
use crate::runtime::{blocking, wait};

const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";

pub(super) enum Destination {
    Local {
        file: File,
        /// Removed when this is dropped. Its name starts with a dot, so that no load takes it up.
        staged: TempPath,
        path: PathBuf,
    },
    S3(Box<FileWriter>),
}

impl Destination {
    /// `path` is as the user wrote it. The storage's errors are inside the `io::Error`, with their class.
    ///
    /// No file that `kept` reaches is replaced, since a table's files can be anywhere in a warehouse.
    pub async fn create(storage: &Storage, path: &str, kept: Option<&Storage>) -> io::Result<Self> {
        let is_relative = Path::new(path).is_relative() && !path.contains(":/");
        let path = if is_relative { std::path::absolute(path)? } else { path.into() };
        let location = path.to_string_lossy();
        storage.check_change(&location).map_err(classified)?;
        let real = storage.real_location(&location).map_err(classified)?;
        if kept.is_some_and(|kept| kept.check_reach(&real).is_ok())
            && storage.exists(&real).await.map_err(classified)?
        {
            let message =
                format!("{location} exists, and a server's client replaces no file in the warehouse.");
            let error = Error::new(ErrorClass::PATH_NOT_ALLOWED, message);
            return Err(io::Error::other(error.with_hint("Choose a new name, or a folder of --allow-path.")));
        }
        if is_s3(&real) { Self::on_s3(storage, &real).await } else { Self::local(storage, Path::new(&real)) }
    }

    async fn on_s3(storage: &Storage, location: &str) -> io::Result<Self> {
        for folder in metadata_folders(Path::new(location)) {
            if !storage.exists(location).await.map_err(classified)? {
                break;
            }
            let files = storage.list(&folder.to_string_lossy()).await.map_err(classified)?;
            if files.iter().any(|file| is_metadata_file(&file.location)) {
                return Err(precious());
            }
        }
        Ok(Self::S3(Box::new(storage.replacing_writer(location).await.map_err(classified)?)))
    }

    /// `path` is absolute, and leads through no link.
    fn local(storage: &Storage, path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is a folder, or no regular file"));
        }
        if old.is_some() && (is_database(path) || is_in_a_table(path)) {
            return Err(precious());
        }
        // Missing folders are made last, so that a failure leaves none, unless the rest are out of bounds.
        let folders = path.ancestors().skip(1);
        let within_reach =
            folders.take_while(|folder| storage.check_reach(&folder.to_string_lossy()).is_ok());
        let folders: Vec<_> = within_reach.collect();
        let folder = folders.iter().find(|folder| folder.exists()).or(folders.last()).unwrap_or(&path);
        if !folder.exists() {
            fs::create_dir_all(folder)?;
        }
        let create = |staged: &Path| File::create_new(staged);
        let (file, staged) = Builder::new().prefix(".nunatak-").make_in(folder, create)?.into_parts();
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        Ok(Self::Local { file, staged, path: path.to_owned() })
    }

    /// Puts the file in its place, in place of any that was there.
    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Local { file, staged, path } => {
                file.sync_all()?;
                let folder = path.parent().unwrap_or(&path);
                fs::create_dir_all(folder)?;
                staged.persist(&path)?;
                File::open(folder)?.sync_all()
            }
            Self::S3(writer) => blocking(|| wait(writer.finish())).map(drop).map_err(classified),
        }
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Local { file, .. } => file.write(bytes),
            Self::S3(writer) => {
                blocking(|| wait(writer.write(bytes.to_vec().into()))).map_err(classified)?;
                Ok(bytes.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn classified(error: nunatak_catalog::Error) -> io::Error {
    io::Error::other(error.classified())
}

fn precious() -> io::Error {
    io::Error::other("it is a catalog, or a file of a table or a view. Choose another path")
}

fn is_database(path: &Path) -> bool {
    let mut start = [0; SQLITE_MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *SQLITE_MAGIC
}

fn is_in_a_table(path: &Path) -> bool {
    let mut files = metadata_folders(path).into_iter().flat_map(fs::read_dir).flatten().flatten();
    files.any(|file| is_metadata_file(&file.file_name().to_string_lossy()))
}

/// Of the tables that the file could belong to by Iceberg's usual layout, so that other catalogs' count too.
fn metadata_folders(file: &Path) -> Vec<PathBuf> {
    let folders =
        file.ancestors().skip(1).filter(|folder| folder.ends_with("data") || folder.ends_with("metadata"));
    // Above a bucket named `data` there is only the scheme.
    let tables = folders.filter_map(Path::parent).filter(|table| *table != Path::new("s3:"));
    tables.map(|table| table.join("metadata")).collect()
}

fn is_metadata_file(name: &str) -> bool {
    name.contains(".metadata.json")
}
