//! Deletes many files, several at a time, since each takes a round trip on S3.

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use nunatak_catalog::{Result, Storage};

const DELETES_AT_ONCE: usize = 16;

/// The outcome for each location, in order.
pub(super) fn delete_each(storage: &Storage, locations: Vec<String>) -> BoxStream<'_, Result<()>> {
    let delete = move |location: String| async move { storage.delete(&location).await };
    stream::iter(locations).map(delete).buffered(DELETES_AT_ONCE).boxed()
}
