//! Finding the views that mention a name, in a catalog that has no index of their words.

use futures::{StreamExt, TryStreamExt};
use iceberg::TableIdent;

use crate::catalog::Catalog;
use crate::error::{ErrorKind, Result};
use crate::mentions::{CONCURRENT_READS, Wanted, Words, words_of};
use crate::object::{Entry, Object};

/// Every view with its words, which answers any number of searches. A view that cannot be understood has none.
#[derive(Debug)]
pub(crate) struct ViewWords(Vec<(Entry, Option<Words>)>);

impl ViewWords {
    pub(crate) async fn of(catalog: &impl Catalog) -> Result<Self> {
        Self::load(catalog.all_views().await?, |ident| async move { catalog.load(&ident).await }).await
    }

    /// Fails if the catalog does not answer, since a view that went unread could be a guarded one.
    pub(crate) async fn load<F: Future<Output = Result<Option<Object>>>>(
        views: Vec<Entry>,
        load: impl Fn(TableIdent) -> F,
    ) -> Result<Self> {
        let read = |entry: Entry| {
            let loading = load(entry.ident.clone());
            async move {
                match loading.await {
                    Ok(found) => Ok(found
                        .and_then(Object::into_view)
                        .map(|view| (view.entry(), Some(words_of(&view))))),
                    Err(error) if error.kind() == ErrorKind::Database => Err(error),
                    Err(_) => Ok(Some((entry, None))),
                }
            }
        };
        let reads: Vec<_> = views.into_iter().map(read).collect();
        let found: Vec<_> = futures::stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await?;
        Ok(Self(found.into_iter().flatten().collect()))
    }

    pub(crate) fn mentioning(&self, names: &[String]) -> Vec<Entry> {
        let wanted = Wanted::new(names);
        self.0
            .iter()
            .filter(|(_, words)| wanted.matches(words.as_ref()))
            .map(|(view, _)| view.clone())
            .collect()
    }
}
