//! Cuts files into chunks of whole records, which can be decoded in any order.

use std::sync::Arc;

use memchr::memchr_iter;

use super::compression::decompress;
use super::source::Counted;
use super::text::Text;
use crate::error::Fault;
use crate::limits::record_too_large;
use crate::reader::Job;
use crate::{Control, Error, ErrorKind, Format, MAX_RECORD_BYTES, Result, csv, json};

/// How much of a CSV file its layout is judged by, unless that is fewer than [`HEAD_LINES`] lines.
const HEAD_BYTES: usize = 64 << 10;
const HEAD_LINES: u64 = 8;
/// Room for the line end after a record of the largest size.
const LARGEST_WINDOW: usize = MAX_RECORD_BYTES + 3;

/// What a decoder must know to begin at a chunk's first byte.
#[derive(Clone, Debug)]
pub(crate) enum Syntax {
    Csv(Arc<csv::Layout>),
    Json(json::Place),
}

/// Whole records of one file. Every file has at least one chunk.
pub(crate) struct Chunk {
    pub file: usize,
    pub syntax: Syntax,
    pub is_last: bool,
    pub first_line: u64,
    pub lines: u64,
    bytes: Vec<u8>,
}

impl Chunk {
    pub fn text(&self) -> Result<&str> {
        simdutf8::basic::from_utf8(&self.bytes).map_err(Error::internal)
    }

    /// Gives a fault its file and line.
    pub fn locate(&self, fault: Fault, job: &Job) -> Error {
        let before = self.bytes.get(..fault.offset).unwrap_or(&self.bytes);
        fault.error.at(job.name(self.file), self.first_line + count_lines(before))
    }
}

/// How much of each file to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    FirstChunk,
    Everything,
}

/// The chunks of all files, in order. It ends after its first error.
pub(crate) struct Chunks {
    job: Arc<Job>,
    control: Control,
    chunk_bytes: usize,
    extent: Extent,
    file: usize,
    open: Option<OpenFile>,
}

impl Chunks {
    pub fn new(job: &Arc<Job>, control: &Control, chunk_bytes: usize, extent: Extent) -> Self {
        Self { job: Arc::clone(job), control: control.clone(), chunk_bytes, extent, file: 0, open: None }
    }

    fn cut(&mut self, stored: Option<Counted>) -> Result<Chunk> {
        let locate = |error: Error, line| match error.kind() {
            ErrorKind::Cancelled => error,
            _ => error.at(self.job.name(self.file), line),
        };
        if let Some(stored) = stored {
            let text = decompress(stored).and_then(|bytes| Text::new(bytes, self.job.options.encoding));
            self.open = Some(OpenFile::new(text.map_err(|error| locate(error, 1))?));
        }
        let open = self.open.as_mut().ok_or_else(|| Error::internal("no file is open"))?;
        open.cut(&self.job, self.file, self.chunk_bytes).map_err(|error| locate(error, open.line))
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        let source = self.job.files.get(self.file)?;
        let stored = self.open.is_none().then(|| Counted::open(source.as_ref(), &self.control));
        let chunk = stored.transpose().and_then(|stored| self.cut(stored));
        match &chunk {
            Ok(chunk) if !chunk.is_last && self.extent == Extent::Everything => {}
            Ok(_) => (self.file, self.open) = (self.file + 1, None),
            Err(_) => (self.file, self.open) = (self.job.files.len(), None),
        }
        Some(chunk)
    }
}

struct OpenFile {
    text: Text,
    pending: Vec<u8>,
    /// The line that `pending` begins with, or after an error the line that it is about.
    line: u64,
    /// `None` until the head of the file is read.
    syntax: Option<Syntax>,
}

impl OpenFile {
    fn new(text: Text) -> Self {
        Self { text, pending: Vec::new(), line: 1, syntax: None }
    }

    fn fill(&mut self, length: usize) -> Result<()> {
        self.text.fill(&mut self.pending, length).inspect_err(|_| self.line += count_lines(&self.pending))
    }

    /// Removes the first bytes of what is pending.
    fn take(&mut self, length: usize, room: usize) -> Vec<u8> {
        let mut rest = Vec::with_capacity(room);
        rest.extend_from_slice(&self.pending[length..]);
        self.pending.truncate(length);
        self.line += count_lines(&self.pending);
        std::mem::replace(&mut self.pending, rest)
    }

    fn read_head(&mut self, job: &Job) -> Result<Syntax> {
        if job.options.format == Format::Json {
            return Ok(Syntax::Json(json::Place::Outside));
        }
        let lines = HEAD_LINES.saturating_add(job.options.csv.skip_rows as u64);
        let mut length = HEAD_BYTES;
        loop {
            self.fill(length)?;
            let (is_whole, is_full) = (self.text.is_finished(), length >= LARGEST_WINDOW);
            if is_whole || is_full || count_lines(&self.pending) >= lines {
                let head = simdutf8::basic::from_utf8(&self.pending).map_err(Error::internal)?;
                match csv::Layout::find(head, is_whole, job) {
                    Ok(Some((layout, start))) => {
                        self.take(start, 0);
                        return Ok(Syntax::Csv(Arc::new(layout)));
                    }
                    Ok(None) if is_full => return Err(record_too_large()),
                    Ok(None) => {}
                    Err(fault) => {
                        self.line += count_lines(self.pending.get(..fault.offset).unwrap_or_default());
                        return Err(fault.error);
                    }
                }
            }
            length = (length * 4).min(LARGEST_WINDOW);
        }
    }

    fn cut(&mut self, job: &Job, file: usize, chunk_bytes: usize) -> Result<Chunk> {
        let syntax = match self.syntax.take() {
            Some(syntax) => syntax,
            None => self.read_head(job)?,
        };
        let mut length = chunk_bytes;
        loop {
            self.fill(length)?;
            let first_line = self.line;
            if self.text.is_finished() && self.pending.len() <= length {
                let bytes = self.take(self.pending.len(), 0);
                return Ok(Chunk {
                    file,
                    syntax,
                    is_last: true,
                    first_line,
                    lines: self.line - first_line,
                    bytes,
                });
            }
            let window = self.pending.get(..length).unwrap_or(&self.pending);
            let boundary = match &syntax {
                Syntax::Csv(layout) => layout.dialect.last_boundary(window).map(|end| (end, syntax.clone())),
                Syntax::Json(place) => {
                    json::last_boundary(window, *place).map(|(end, place)| (end, Syntax::Json(place)))
                }
            };
            if let Some((end, next)) = boundary {
                self.syntax = Some(next);
                let bytes = self.take(end, chunk_bytes + chunk_bytes / 64);
                return Ok(Chunk {
                    file,
                    syntax,
                    is_last: false,
                    first_line,
                    lines: self.line - first_line,
                    bytes,
                });
            }
            if length >= LARGEST_WINDOW {
                let blank = window.len() - window.trim_ascii_start().len();
                self.line += count_lines(&window[..blank]);
                return Err(record_too_large());
            }
            length = (length * 2).min(LARGEST_WINDOW);
        }
    }
}

/// Counts line ends of all three kinds.
pub(crate) fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n')).count();
    (memchr_iter(b'\n', text).count() + lone_returns) as u64
}
