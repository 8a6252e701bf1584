//! The threads that talk to S3.
//!
//! A connection lives on the runtime that opened it, and callers share connections. So they are all opened here,
//! where no query keeps them waiting and no caller's runtime can end under them.

use std::io;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};

use crate::error::{Error, ErrorKind, Result};

/// How long a clean-up may hold its caller up. It then goes on for as long as the process does.
pub(super) const CLEAN_UP_WAIT: Duration = Duration::from_secs(10);

static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().thread_name("nunatak-s3").enable_all().build());

pub(super) fn handle() -> Result<&'static Handle> {
    let runtime = RUNTIME.as_ref();
    runtime
        .map(Runtime::handle)
        .map_err(|error| Error::new(ErrorKind::Storage, format!("cannot start threads: {error}")))
}

/// Starts work whose outcome a thread can wait for. If the work cannot run, the channel closes.
pub(super) fn start<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> mpsc::Receiver<T> {
    let (sender, outcome) = mpsc::channel();
    if let Ok(handle) = handle() {
        handle.spawn(async move { drop(sender.send(work.await)) });
    }
    outcome
}

/// Runs a clean-up from a destructor. It blocks, so that it is over before the process exits.
pub(in crate::storage) fn clean_up(work: impl Future<Output = ()> + Send + 'static) {
    let done = start(work);
    let wait = move || done.recv_timeout(CLEAN_UP_WAIT).unwrap_or_default();
    match Handle::try_current().map(|caller| caller.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
        _ => wait(),
    }
}
