//! One bucket, as an object store.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use tokio::runtime::Handle;

use super::fault::Site;
use super::upload::Upload;

pub(super) struct Bucket {
    pub inner: AmazonS3,
    pub site: Arc<Site>,
    pub runtime: &'static Handle,
}

impl Bucket {
    fn explained<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| self.site.explain(error))
    }

    fn all_explained<T: 'static>(
        &self,
        items: BoxStream<'static, Result<T>>,
    ) -> BoxStream<'static, Result<T>> {
        let site = Arc::clone(&self.site);
        items.map_err(move |error| site.explain(error)).boxed()
    }
}

#[async_trait]
impl ObjectStore for Bucket {
    async fn put_opts(&self, key: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.explained(self.inner.put_opts(key, payload, options).await)
    }

    async fn put_multipart_opts(
        &self,
        key: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let upload = self.explained(self.inner.put_multipart_opts(key, options).await)?;
        Ok(Box::new(Upload::new(upload, Arc::clone(&self.site), self.runtime)))
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        let mut found = self.explained(self.inner.get_opts(key, options).await)?;
        if let GetResultPayload::Stream(body) = found.payload {
            found.payload = GetResultPayload::Stream(self.all_explained(body));
        }
        Ok(found)
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.all_explained(self.inner.delete_stream(keys))
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.all_explained(self.inner.list(prefix))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let mut found = self.explained(self.inner.list_with_delimiter(prefix).await)?;
        // Hadoop and consoles mark a folder with an empty object whose key ends in a slash.
        found.objects.retain(|object| Some(&object.location) != prefix);
        Ok(found)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.explained(self.inner.copy_opts(from, to, options).await)
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}", self.site.bucket)
    }
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bucket").field("site", &self.site).finish_non_exhaustive()
    }
}
