//! A file that appears whole, or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use tempfile::{Builder, TempPath};

const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    Gzip,
    Zstd,
}

enum Sink {
    Plain(File),
    Gzip(GzEncoder<File>),
    Zstd(zstd::Encoder<'static, File>),
}

pub(super) struct WholeFile {
    sink: Sink,
    /// Removed when this is dropped. Its name starts with a dot, so that no load takes it up.
    staged: TempPath,
    path: PathBuf,
}

fn is_database(path: &Path) -> bool {
    let mut start = [0; SQLITE_MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *SQLITE_MAGIC
}

/// By Iceberg's usual layout, so that the tables of other catalogs count too.
fn is_in_a_table(path: &Path) -> bool {
    let has_metadata = |table: &Path| {
        let mut files = fs::read_dir(table.join("metadata")).into_iter().flatten().flatten();
        files.any(|file| file.file_name().to_string_lossy().contains(".metadata.json"))
    };
    let folders =
        path.ancestors().skip(1).filter(|folder| folder.ends_with("data") || folder.ends_with("metadata"));
    folders.filter_map(Path::parent).any(has_metadata)
}

impl WholeFile {
    /// `path` is absolute, and leads through no link.
    pub fn create(path: &Path, compression: Compression) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is a folder, or no regular file"));
        }
        if old.is_some() && (is_database(path) || is_in_a_table(path)) {
            return Err(io::Error::other(
                "it is a catalog, or a file of a table or a view. Choose another path",
            ));
        }
        // Missing folders are made last, so that a failure leaves none.
        let folder = path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(path);
        let create = |staged: &Path| File::create_new(staged);
        let (file, staged) = Builder::new().prefix(".nunatak-").make_in(folder, create)?.into_parts();
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        let sink = match compression {
            Compression::None => Sink::Plain(file),
            Compression::Gzip => Sink::Gzip(GzEncoder::new(file, flate2::Compression::default())),
            Compression::Zstd => Sink::Zstd(zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?),
        };
        Ok(Self { sink, staged, path: path.to_owned() })
    }

    /// Puts the file in its place, in place of any that was there.
    pub fn finish(self) -> io::Result<()> {
        let file = match self.sink {
            Sink::Plain(file) => file,
            Sink::Gzip(encoder) => encoder.finish()?,
            Sink::Zstd(encoder) => encoder.finish()?,
        };
        file.sync_all()?;
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder)?;
        self.staged.persist(&self.path)?;
        File::open(folder)?.sync_all()
    }

    fn sink(&mut self) -> &mut dyn Write {
        match &mut self.sink {
            Sink::Plain(file) => file,
            Sink::Gzip(encoder) => encoder,
            Sink::Zstd(encoder) => encoder,
        }
    }
}

impl Write for WholeFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink().flush()
    }
}
