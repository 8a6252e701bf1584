//! An upload in parts. S3 keeps, and bills for, the parts of one that is neither completed nor aborted.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::{MultipartUpload, PutPayload, PutResult, Result, UploadPart};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::fault::Site;
use super::runtime::{CLEAN_UP_WAIT, clean_up};

/// Aborts when it is dropped before it is complete.
pub(super) struct Upload {
    /// `None` once it is complete.
    inner: Option<Box<dyn MultipartUpload>>,
    /// Has a receiver for each part that is on its way.
    sending: watch::Sender<()>,
    site: Arc<Site>,
    runtime: &'static Handle,
}

impl Upload {
    pub fn new(inner: Box<dyn MultipartUpload>, site: Arc<Site>, runtime: &'static Handle) -> Self {
        Self { inner: Some(inner), sending: watch::Sender::default(), site, runtime }
    }

    fn aborting(&mut self) -> Option<impl Future<Output = ()> + use<>> {
        let (mut inner, sending) = (self.inner.take()?, self.sending.clone());
        Some(async move {
            // A part that arrives after the abort would stay.
            let _ = tokio::time::timeout(CLEAN_UP_WAIT / 2, sending.closed()).await;
            let _ = inner.abort().await;
        })
    }
}

fn ended() -> object_store::Error {
    object_store::Error::Generic { store: "S3", source: "the upload has ended".into() }
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let part = self.inner.as_mut().map(|inner| inner.put_part(data));
        let (on_its_way, site) = (self.sending.subscribe(), Arc::clone(&self.site));
        let task = self.runtime.spawn(async move {
            let _on_its_way = on_its_way;
            part.ok_or_else(ended)?.await.map_err(|error| site.explain(error))
        });
        Box::pin(async move { task.await? })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let completed = self.inner.as_mut().ok_or_else(ended)?.complete().await;
        let completed = completed.map_err(|error| self.site.explain(error))?;
        self.inner = None;
        Ok(completed)
    }

    /// Never fails, since its error would hide the one that led to it.
    async fn abort(&mut self) -> Result<()> {
        if let Some(abort) = self.aborting() {
            let _ = self.runtime.spawn(abort).await;
        }
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(abort) = self.aborting() {
            clean_up(abort);
        }
    }
}

impl std::fmt::Debug for Upload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Upload").field("site", &self.site).finish_non_exhaustive()
    }
}
