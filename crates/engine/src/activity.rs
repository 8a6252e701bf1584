//! Watching and cancelling a running statement.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use datafusion::physical_plan::ExecutionPlan;
use nunatak_dialect::{Error, ErrorClass, Relation, Result};
use tokio::sync::watch;

use crate::load::FilesInPlace;

/// How far a statement has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Rows read from tables and files so far.
    pub rows_read: u64,
    /// About how many rows will be read, if that is known.
    pub rows_to_read: Option<u64>,
    /// Bytes read so far, in the present pass over the files of a load.
    pub bytes_read: u64,
    /// How many bytes that pass will read, while there is one.
    pub bytes_to_read: Option<u64>,
    /// Rows handed to the writer so far.
    pub rows_written: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Activity {
    cancelled: watch::Sender<bool>,
    scans: Mutex<Vec<Arc<dyn ExecutionPlan>>>,
    rows_written: AtomicU64,
    pass: Mutex<Option<Pass>>,
    /// What the guard, and work that is tried several times, have to say.
    notices: Mutex<Vec<String>>,
    pub files: FilesInPlace,
    /// The rows that a client sends to be ingested.
    pub incoming: OnceLock<Relation>,
}

/// A reading of files that no plan makes.
struct Pass {
    bytes: u64,
    bytes_read: Box<dyn Fn() -> u64 + Send>,
}

impl std::fmt::Debug for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} bytes", (self.bytes_read)(), self.bytes)
    }
}

impl Activity {
    pub fn cancel(&self) {
        self.cancelled.send_replace(true);
    }

    pub fn check(&self) -> Result<()> {
        if *self.cancelled.borrow() { Err(cancelled()) } else { Ok(()) }
    }

    /// Drops the work if the statement is cancelled. A commit must never run under this.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut signal = self.cancelled.subscribe();
        tokio::select! {
            biased;
            _ = signal.wait_for(|cancelled| *cancelled) => Err(cancelled()),
            outcome = work => outcome,
        }
    }

    pub fn watch(&self, plan: &Arc<dyn ExecutionPlan>) {
        let (mut scans, mut pending) = (Vec::new(), vec![plan]);
        while let Some(node) = pending.pop() {
            match &node.children()[..] {
                [] => scans.push(Arc::clone(node)),
                children => pending.extend(children),
            }
        }
        *self.scans.lock().unwrap_or_else(PoisonError::into_inner) = scans;
        *self.pass.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn watch_bytes(&self, bytes: u64, bytes_read: impl Fn() -> u64 + Send + 'static) {
        let pass = Pass { bytes, bytes_read: Box::new(bytes_read) };
        *self.pass.lock().unwrap_or_else(PoisonError::into_inner) = Some(pass);
        self.rows_written.store(0, Ordering::Relaxed);
    }

    pub fn notify(&self, notices: Vec<String>) {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner).extend(notices);
    }

    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn wrote(&self, rows: usize) {
        self.rows_written.fetch_add(rows as u64, Ordering::Relaxed);
    }

    pub fn progress(&self) -> Progress {
        let scans: Vec<_> = self.scans.lock().unwrap_or_else(PoisonError::into_inner).clone();
        // A table's scan counts the rows before its filters too.
        let counted =
            |scan: &Arc<dyn ExecutionPlan>, name| Some(scan.metrics()?.sum_by_name(name)?.as_usize());
        let read = |scan| counted(scan, "rows_scanned").or_else(|| scan.metrics()?.output_rows());
        let read = scans.iter().filter_map(read).sum::<usize>();
        let totals = scans.iter().map(|scan| counted(scan, "rows_planned"));
        let pass = self.pass.lock().unwrap_or_else(PoisonError::into_inner);
        Progress {
            bytes_read: pass.as_ref().map_or(0, |pass| (pass.bytes_read)()),
            bytes_to_read: pass.as_ref().map(|pass| pass.bytes),
            rows_read: read as u64,
            rows_to_read: totals.sum::<Option<usize>>().filter(|total| *total > 0).map(|total| total as u64),
            rows_written: self.rows_written.load(Ordering::Relaxed),
        }
    }
}

fn cancelled() -> Error {
    Error::new(ErrorClass::QUERY_CANCELLED, "The statement was cancelled.")
}

/// Cancels a statement when the last one who could use its answer is gone.
#[derive(Debug)]
pub(crate) struct CancelOnDrop(pub Arc<Activity>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
