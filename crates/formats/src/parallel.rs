//! Runs a job over a sequence on several threads, and keeps the order.

use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::{Error, Result};

/// Where one result will arrive, or `None` for the end.
type Place<T> = Receiver<Result<Option<T>>>;

/// The results of [`map`]. It ends after its first error, and dropping it stops the threads.
pub(crate) struct Ordered<T> {
    queue: Option<Receiver<Place<T>>>,
    failure: Option<Error>,
}

/// Threads take turns to draw from `inputs`, so each works on what it has just read into its own cache.
pub(crate) fn map<Input, Output: Send + 'static>(
    inputs: impl Iterator<Item = Result<Input>> + Send + 'static,
    threads: usize,
    job: impl Fn(Input) -> Result<Output> + Send + Sync + 'static,
) -> Ordered<Output> {
    let (places, queue) = sync_channel(threads.saturating_mul(2));
    let shared = Arc::new((Mutex::new((inputs, places)), job));
    for _ in 0..threads {
        let shared = Arc::clone(&shared);
        let work = move || {
            let (turn, job) = &*shared;
            while let Ok(mut turn) = turn.lock() {
                // The place is taken first, so that a panic in the input is seen as a missing result.
                let (answer, place) = sync_channel(1);
                if turn.1.send(place).is_err() {
                    return;
                }
                let input = turn.0.next();
                drop(turn);
                let is_last = input.is_none();
                if answer.send(input.map(|input| input.and_then(job)).transpose()).is_err() || is_last {
                    return;
                }
            }
        };
        if let Err(cause) = thread::Builder::new().name("nunatak-read".into()).spawn(work) {
            return Ordered { queue: None, failure: Some(Error::internal(cause)) };
        }
    }
    Ordered { queue: Some(queue), failure: None }
}

impl<T> Iterator for Ordered<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let Some(queue) = &self.queue else {
            return self.failure.take().map(Err);
        };
        let result = queue.recv().and_then(|place| place.recv());
        let result = result.unwrap_or_else(|_| Err(Error::internal("a reading thread stopped"))).transpose();
        if !matches!(result, Some(Ok(_))) {
            self.queue = None;
        }
        result
    }
}
