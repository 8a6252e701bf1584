//! Prepared statements. Only the text is kept, so each run binds it to the catalog as it is then.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use nunatak_dialect::{Error, ErrorClass, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{locked, new_handle};

/// For each session.
const MAX_PREPARED: usize = 1_000;

#[derive(Default)]
pub(super) struct PreparedStatements(Mutex<HashMap<Bytes, Prepared>>);

struct Prepared {
    sql: Arc<str>,
    _room: OwnedSemaphorePermit,
    parameters: Option<(RecordBatch, OwnedSemaphorePermit)>,
}

impl PreparedStatements {
    /// `room` has a permit for each byte that may still be kept.
    pub fn add(&self, sql: &str, room: &Arc<Semaphore>) -> Result<Bytes> {
        let all = &mut *locked(&self.0);
        if all.len() >= MAX_PREPARED {
            return Err(too_many(format!("The connection has {MAX_PREPARED} prepared statements already.")));
        }
        let handle = new_handle();
        all.insert(
            handle.clone(),
            Prepared { sql: sql.into(), _room: take(room, sql.len())?, parameters: None },
        );
        Ok(handle)
    }

    /// The text, and the parameters that were bound last.
    pub fn get(&self, handle: &Bytes) -> Result<(Arc<str>, Option<RecordBatch>)> {
        self.with(handle, |it| {
            Ok((Arc::clone(&it.sql), it.parameters.as_ref().map(|(values, _)| values.clone())))
        })
    }

    pub fn unbind(&self, handle: &Bytes) -> Result<()> {
        self.with(handle, |prepared| {
            prepared.parameters = None;
            Ok(())
        })
    }

    pub fn bind(
        &self,
        handle: &Bytes,
        values: RecordBatch,
        bytes: usize,
        room: &Arc<Semaphore>,
    ) -> Result<()> {
        self.with(handle, |prepared| {
            prepared.parameters = Some((values, take(room, bytes)?));
            Ok(())
        })
    }

    pub fn close(&self, handle: &Bytes) {
        locked(&self.0).remove(handle);
    }

    fn with<T>(&self, handle: &Bytes, work: impl FnOnce(&mut Prepared) -> Result<T>) -> Result<T> {
        work(locked(&self.0).get_mut(handle).ok_or_else(|| {
            let message = "The prepared statement was closed, or belongs to another connection.";
            Error::new(ErrorClass::OPERATION_NOT_FOUND, message).with_hint("Prepare it again.")
        })?)
    }
}

fn take(room: &Arc<Semaphore>, bytes: usize) -> Result<OwnedSemaphorePermit> {
    Arc::clone(room).try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX)).map_err(|_| {
        too_many(format!(
            "This token's prepared statements would hold more than {} MiB.",
            super::PREPARED_BYTES >> 20
        ))
    })
}

fn too_many(message: String) -> Error {
    Error::new(ErrorClass::LIMIT_EXCEEDED, message)
        .with_hint("Close the statements or cursors that you have done with.")
}
