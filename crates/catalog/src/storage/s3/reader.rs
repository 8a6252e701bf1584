//! Reads an object from start to end, on a thread that may block.

use std::io::{self, Read};
use std::sync::{Arc, mpsc};

use bytes::{Buf, Bytes};
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::runtime::start;
use crate::storage::own_error;

/// A reader that only wants the start of a file fetches little. Each piece is twice the last.
const FIRST_PIECE_BYTES: u64 = 256 << 10;
const MAX_PIECE_BYTES: u64 = 8 << 20;

type Pending<T> = mpsc::Receiver<object_store::Result<T>>;

/// Holds one piece, and fetches the next meanwhile. All come from the same version of the object.
///
/// One long request would time out whenever its reader paused.
pub(in crate::storage) struct RangeReader {
    store: Arc<dyn ObjectStore>,
    object: ObjectMeta,
    piece: Bytes,
    next: Option<Pending<Bytes>>,
    requested: u64,
}

impl RangeReader {
    pub fn open(store: Arc<dyn ObjectStore>, key: object_store::path::Path) -> io::Result<Self> {
        let asked = Arc::clone(&store);
        let object = wait(&start(async move { asked.head(&key).await }))?;
        let mut reader = Self { store, object, piece: Bytes::new(), next: None, requested: 0 };
        reader.next = reader.request();
        Ok(reader)
    }

    fn request(&mut self) -> Option<Pending<Bytes>> {
        let length = (self.requested + FIRST_PIECE_BYTES).min(MAX_PIECE_BYTES);
        let range = self.requested..self.object.size.min(self.requested + length);
        if range.is_empty() {
            return None;
        }
        self.requested = range.end;
        let (store, key) = (Arc::clone(&self.store), self.object.location.clone());
        let options = GetOptions {
            range: Some(range.into()),
            if_match: self.object.e_tag.clone(),
            ..GetOptions::default()
        };
        Some(start(async move { store.get_opts(&key, options).await?.bytes().await }))
    }
}

impl Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(next) = self.next.as_ref().filter(|_| self.piece.is_empty()) {
            self.piece = wait(next)?;
            self.next = self.request();
        }
        (&mut self.piece).reader().read(buffer)
    }
}

fn wait<T>(pending: &Pending<T>) -> io::Result<T> {
    let outcome = pending.recv().map_err(|_| io::Error::other("the request to S3 was lost"))?;
    outcome.map_err(|error| own_error(&error).cloned().map_or_else(|| error.into(), io::Error::other))
}
