//! The threads on which statements run.
//!
//! They are ours, not the caller's, so that a query uses every core and has the stack for the
//! deepest SQL that we accept, whatever runtime the caller has.

use std::any::Any;
use std::sync::LazyLock;

use nunatak_dialect::{Error, ErrorClass, Result};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

/// Only address space, until a deep statement touches it.
pub(crate) const STACK_BYTES: usize = 256 << 20;

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().thread_name("nunatak").thread_stack_size(STACK_BYTES).enable_all().build()
});

pub(crate) fn spawn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<JoinHandle<T>> {
    match &*RUNTIME {
        Ok(runtime) => Ok(runtime.spawn(work)),
        Err(error) => Err(Error::new(ErrorClass::OUT_OF_MEMORY, format!("Cannot start threads: {error}"))),
    }
}

/// Runs the work to its end, even if the caller stops waiting.
pub(crate) async fn run<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    spawn(work)?.await.map_err(|error| error.try_into_panic().map_or_else(Error::internal, panicked))?
}

pub(crate) fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    Error::internal(format!("The statement crashed: {}", text.unwrap_or("no message")))
}

/// Runs code that waits with [`wait`], such as the binder.
pub(crate) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}

/// Waits for a future, inside [`blocking`].
pub(crate) fn wait<T>(future: impl Future<Output = T>) -> T {
    Handle::current().block_on(future)
}
