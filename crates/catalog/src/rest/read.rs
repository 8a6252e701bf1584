//! Listing and loading.

use std::collections::{BTreeSet, HashSet};
use std::sync::{MutexGuard, PoisonError};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use iceberg::{NamespaceIdent, TableIdent};
use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use super::RestCatalog;
use super::reply::Reply;
use super::routes::{Route, collection, with_query};
use crate::catalog::{Properties, empty_if_dropped};
use crate::error::{Error, ErrorKind, Result};
use crate::mentions::{CONCURRENT_READS, sorted};
use crate::object::{Entry, Object, ObjectKind};
use crate::rules::no_such_namespace;

const MAX_PAGES: usize = 10_000;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Page {
    next_page_token: Option<String>,
    namespaces: Option<Vec<Vec<String>>>,
    identifiers: Option<Vec<Named>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// The answer to a load, a create or a commit.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Version<'a> {
    metadata_location: Option<String>,
    #[serde(borrow)]
    pub(super) metadata: &'a RawValue,
}

impl RestCatalog {
    pub(super) async fn children(&self, parent: Option<&NamespaceIdent>) -> Result<Vec<NamespaceIdent>> {
        let mut url = self.routes.fixed("namespaces").url;
        if let Some(parent) = parent {
            url = with_query(url, "parent", &self.routes.joined(parent)?);
        }
        let action = "list namespaces";
        let first = self.http.get(&url).await?;
        if let Some(parent) = parent.filter(|_| first.is_missing()) {
            return Err(no_such_namespace(parent));
        }
        let found = self.pages(&url, first, action).await?.into_iter().filter_map(|page| page.namespaces);
        // A server that ignores `parent` must not send a walk round in circles.
        let above = parent.map_or(&[][..], |parent| &parent[..]);
        let children = found.flatten().filter(|levels| levels.starts_with(above));
        let children =
            children.filter_map(|levels| NamespaceIdent::from_strs(levels.get(..=above.len())?).ok());
        Ok(BTreeSet::from_iter(children).into_iter().collect())
    }

    pub(super) async fn properties(&self, namespace: &NamespaceIdent) -> Result<Option<Properties>> {
        #[derive(Deserialize)]
        struct Found {
            properties: Option<Properties>,
        }
        let reply = self.http.get(&self.routes.namespace(namespace, "")?.url).await?;
        if reply.is_missing() {
            return Ok(None);
        }
        let found: Found = reply.parsed(&format!("load the namespace {namespace}"))?;
        Ok(Some(found.properties.unwrap_or_default()))
    }

    pub(super) async fn entries(&self, namespace: &NamespaceIdent, kind: ObjectKind) -> Result<Vec<Entry>> {
        let route = self.routes.objects(namespace, kind)?;
        let Some(first) = self.get_if_offered(&route, kind).await? else { return Ok(Vec::new()) };
        if first.is_missing() {
            return Err(no_such_namespace(namespace));
        }
        let action = format!("list the {} of {namespace}", collection(kind));
        let pages = self.pages(&route.url, first, &action).await?;
        let names = pages.into_iter().filter_map(|page| page.identifiers).flatten();
        let idents: Vec<_> = names.map(|it| TableIdent::new(namespace.clone(), it.name)).collect();
        if kind == ObjectKind::View {
            self.likely_views().extend(idents.iter().cloned());
        }
        Ok(idents.into_iter().map(|ident| Entry::new(ident, kind, None)).collect())
    }

    /// Walks the namespaces level by level, several at once.
    pub(super) async fn views(&self) -> Result<Vec<Entry>> {
        let (mut views, mut level) = (Vec::new(), self.children(None).await?);
        while !level.is_empty() {
            let visit = |namespace: NamespaceIdent| async move {
                let views = empty_if_dropped(self.entries(&namespace, ObjectKind::View).await)?;
                Ok::<_, Error>((views, empty_if_dropped(self.children(Some(&namespace)).await)?))
            };
            let visits = futures::stream::iter(std::mem::take(&mut level)).map(visit);
            for (found, children) in visits.buffered(CONCURRENT_READS).try_collect::<Vec<_>>().await? {
                views.extend(found);
                level.extend(children);
            }
        }
        Ok(sorted(views))
    }

    /// The answer to loading whichever kind has the name. It may be a failure.
    pub(super) async fn fetch(&self, ident: &TableIdent) -> Result<Option<(ObjectKind, Reply)>> {
        let mut kinds = [ObjectKind::Table, ObjectKind::View];
        if self.likely_views().contains(ident) {
            kinds.reverse();
        }
        for kind in kinds {
            match self.get_if_offered(&self.routes.object(ident, kind)?, kind).await? {
                Some(reply) if !reply.is_missing() => return Ok(Some((kind, reply))),
                _ => {}
            }
        }
        Ok(None)
    }

    pub(super) async fn pointer(&self, ident: &TableIdent) -> Result<Option<Entry>> {
        let Some((kind, reply)) = self.fetch(ident).await? else { return Ok(None) };
        let location = if reply.is_missing_file() {
            None
        } else {
            reply.parsed::<Version>(&format!("load {ident}"))?.metadata_location
        };
        Ok(Some(Entry::new(ident.clone(), kind, location)))
    }

    pub(super) fn object(&self, ident: &TableIdent, kind: ObjectKind, reply: &Reply) -> Result<Object> {
        let version: Version = reply.parsed(&format!("load {ident}"))?;
        let location = version.metadata_location.ok_or_else(|| {
            Error::new(ErrorKind::Database, format!("The catalog names no metadata file for {ident}."))
        })?;
        // A copy, so that the rest of the answer, which may hold storage keys, is not kept.
        let text = Bytes::copy_from_slice(version.metadata.get().as_bytes());
        Object::parse(&self.storage, ident.clone(), kind, &location, text)
    }

    /// `None` if the route is one for views, and the server has none.
    ///
    /// A server that lists no endpoints is tried, since views that went unseen would go unguarded.
    async fn get_if_offered(&self, route: &Route, kind: ObjectKind) -> Result<Option<Reply>> {
        let is_offered =
            if kind == ObjectKind::View { self.routes.offers(&Method::GET, route) } else { Some(true) };
        if is_offered == Some(false) {
            return Ok(None);
        }
        let reply = self.http.get(&route.url).await?;
        let is_unknown_route = is_offered.is_none() && matches!(reply.status, 400 | 404..=406 | 501);
        Ok((!is_unknown_route).then_some(reply))
    }

    /// The first request asks for no paging, as a listing in one piece can skip nothing. Some servers page anyway.
    async fn pages(&self, url: &Url, mut reply: Reply, action: &str) -> Result<Vec<Page>> {
        let (mut pages, mut tokens) = (Vec::new(), HashSet::new());
        loop {
            let mut page: Page = reply.parsed(action)?;
            let token = page.next_page_token.take().filter(|token| !token.is_empty());
            pages.push(page);
            let Some(token) = token else { return Ok(pages) };
            if pages.len() == MAX_PAGES || !tokens.insert(token.clone()) {
                let message =
                    format!("The catalog could not {action}: its pages repeat, or number over {MAX_PAGES}.");
                return Err(Error::new(ErrorKind::Database, message));
            }
            reply = self.http.get(&with_query(url.clone(), "pageToken", &token)).await?;
        }
    }

    fn likely_views(&self) -> MutexGuard<'_, HashSet<TableIdent>> {
        self.likely_views.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
