//! The rows of a statement, from when it runs until they are fetched or given up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow_flight::FlightData;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use nunatak_dialect::{Error, ErrorClass, Result};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::clients::Caller;
use super::output::Messages;
use super::{Slot, locked, new_handle};
use crate::auth::Access;

/// The schema and one batch, so that a small result is complete, and gives up its slot, before it is fetched.
const MESSAGES_AHEAD: usize = 2;
/// For each token.
const MAX_UNFETCHED: usize = 256;

#[derive(Default, Clone)]
pub(super) struct Results(Arc<Mutex<HashMap<Bytes, Open>>>);

/// Dropping it cancels the query.
struct Open {
    access: Access,
    since: Instant,
    disconnected: CancellationToken,
    unfetched: Option<Messages>,
    _cancel: DropGuard,
}

/// Closes a result when its reader goes.
struct Reading(Results, Bytes);

impl Drop for Reading {
    fn drop(&mut self) {
        locked(&self.0.0).remove(&self.1);
    }
}

impl Results {
    /// Gives the result's handle. A reader may pause for as long as `patience`.
    pub fn open(&self, caller: Caller, slot: Slot, messages: Messages, patience: Duration) -> Bytes {
        let ((sender, mut receiver), (end, ending)) = (mpsc::channel(MESSAGES_AHEAD), oneshot::channel());
        let (cancel, handle) = (caller.ended.child_token(), new_handle());
        // The outcome comes apart from the rows, so that a full channel can't make a part look like the whole.
        let ending = stream::once(ending).filter_map(|outcome| {
            std::future::ready(outcome.unwrap_or_else(|crash| Err(Error::internal(crash))).err().map(Err))
        });
        let open = Open {
            access: caller.access,
            since: Instant::now(),
            disconnected: caller.disconnected.clone(),
            unfetched: Some(
                stream::poll_fn(move |task| receiver.poll_recv(task)).map(Ok).chain(ending).boxed(),
            ),
            _cancel: cancel.clone().drop_guard(),
        };
        let all = &mut *locked(&self.0);
        let waiting = || all.iter().filter(|(_, it)| it.access == open.access && it.unfetched.is_some());
        if waiting().count() >= MAX_UNFETCHED
            && let Some(oldest) = waiting().min_by_key(|(_, it)| it.since).map(|(handle, _)| handle.clone())
        {
            all.remove(&oldest);
        }
        all.insert(handle.clone(), open);
        tokio::spawn(async move {
            let outcome = cancel.run_until_cancelled(forward(messages, sender, patience)).await;
            drop((slot, caller));
            // If this fails, nobody is left to tell.
            let _ =
                end.send(outcome.unwrap_or_else(|| Err(cancelled("The statement was cancelled.".into()))));
        });
        handle
    }

    pub fn fetch(&self, handle: &Bytes, access: Access) -> Result<Messages> {
        let messages = locked(&self.0)
            .get_mut(handle)
            .filter(|open| open.access == access)
            .and_then(|open| open.unfetched.take());
        let messages = messages.ok_or_else(gone)?;
        let reading = Reading(self.clone(), handle.clone());
        Ok(messages
            .inspect(move |_| {
                let _held = &reading;
            })
            .boxed())
    }

    pub fn cancel(&self, handle: &Bytes, access: Access) -> Result<()> {
        let all = &mut *locked(&self.0);
        all.get(handle).filter(|open| open.access == access).ok_or_else(gone)?;
        all.remove(handle);
        Ok(())
    }

    pub fn drop_abandoned(&self, age: Duration) {
        self.drop_waiting(|open| open.since.elapsed() >= age || open.disconnected.is_cancelled());
    }

    pub fn drop_unfetched(&self, access: Access, age: Duration) {
        self.drop_waiting(|open| open.access == access && open.since.elapsed() >= age);
    }

    fn drop_waiting(&self, test: impl Fn(&Open) -> bool) {
        locked(&self.0).retain(|_, open| !(open.unfetched.is_some() && test(open)));
    }
}

async fn forward(mut messages: Messages, sender: mpsc::Sender<FlightData>, patience: Duration) -> Result<()> {
    while let Some(message) = messages.try_next().await? {
        sender.send_timeout(message, patience).await.map_err(|_| {
            cancelled(format!(
                "The statement was cancelled, as no rows were read for {} seconds.",
                patience.as_secs()
            ))
        })?;
    }
    Ok(())
}

fn cancelled(message: String) -> Error {
    Error::new(ErrorClass::QUERY_CANCELLED, message)
}

fn gone() -> Error {
    Error::new(
        ErrorClass::OPERATION_NOT_FOUND,
        "The result was fetched already, or cancelled, or not fetched in time.",
    )
    .with_hint("Run the query again. A statement that changes something has done so.")
}
