//! What a remote client may do.

use std::sync::Arc;

use async_trait::async_trait;
use nunatak_catalog::{
    self as catalog, Catalog, Change, CommitOutcome, Entry, NamespaceIdent, Object, Properties, Storage,
    TableIdent,
};
use nunatak_dialect::ast::Statement;
use nunatak_dialect::{Error, ErrorClass, Result};
use uuid::Uuid;

use crate::run::Run;
use crate::views::TemporaryView;

const MAX_TEMPORARY_VIEWS: usize = 256;
const MAX_TEMPORARY_BYTES: usize = 1 << 20;

const ONLY_READS: &str = "This token may only read.";
const USE_FULL_TOKEN: &str = "Use the server's NUNATAK_TOKEN to change anything.";

pub(crate) struct Rights {
    pub may_write: bool,
    /// Reaches nothing but the warehouse.
    pub warehouse: Storage,
}

impl Rights {
    pub fn check_temporary_views(views: &[Arc<TemporaryView>]) -> Result<()> {
        let bytes = views.iter().map(|view| view.bytes()).sum::<usize>();
        if views.len() <= MAX_TEMPORARY_VIEWS && bytes <= MAX_TEMPORARY_BYTES {
            return Ok(());
        }
        let size = MAX_TEMPORARY_BYTES >> 20;
        let message =
            format!("A connection may have {MAX_TEMPORARY_VIEWS} temporary views, with {size} MiB of text.");
        Err(Error::new(ErrorClass::LIMIT_EXCEEDED, message).with_hint("Drop some, or store them."))
    }
}

impl Run {
    pub fn rights(&self) -> Option<&Rights> {
        self.session.0.rights.as_deref()
    }

    /// Refuses a kind of statement that the session may not run.
    pub fn permit(&self, statement: &Statement) -> Result<()> {
        let only_reads = match statement {
            Statement::Query(_)
            | Statement::Describe(_)
            | Statement::Show(_)
            | Statement::Refresh(_)
            | Statement::Use(_)
            | Statement::Set { .. }
            | Statement::Reset(_) => true,
            Statement::Explain { statement, .. } => matches!(**statement, Statement::Query(_)),
            Statement::CreateView(create) => create.temporary,
            // A stored view of that name is kept by the catalog.
            Statement::DropView { if_exists: true, .. } => true,
            Statement::AlterView(name, _) | Statement::DropView { name, .. } => {
                self.temporary_view(&name.parts).is_some()
            }
            _ => false,
        };
        if only_reads { Ok(()) } else { self.require_right_to_write() }
    }

    pub fn require_right_to_write(&self) -> Result<()> {
        match self.rights() {
            Some(Rights { may_write: false, .. }) => {
                Err(Error::new(ErrorClass::READ_ONLY_CATALOG, ONLY_READS).with_hint(USE_FULL_TOKEN))
            }
            _ => Ok(()),
        }
    }

    /// Whether files of a registered table may be deleted. Its metadata can claim any folder in reach.
    pub fn may_delete_registered(&self, is_asked_for: bool) -> Result<bool> {
        if is_asked_for && self.rights().is_some() {
            let message = "A server's client can't have the files of a registered table deleted.";
            return Err(Error::new(ErrorClass::UNSAFE_DELETION, message)
                .with_hint("Run the statement with nunatak sql, on the catalog itself."));
        }
        Ok(is_asked_for)
    }
}

/// A catalog that takes no commit, not even a view's adoption.
#[derive(Debug)]
pub(super) struct ReadOnly(pub Arc<dyn Catalog>);

#[async_trait]
impl Catalog for ReadOnly {
    async fn commit(&self, _: Vec<Change>) -> catalog::Result<CommitOutcome> {
        Err(catalog::Error::new(catalog::ErrorKind::ReadOnly, ONLY_READS).with_hint(USE_FULL_TOKEN))
    }

    fn is_transactional(&self) -> bool {
        false
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn storage(&self) -> &Storage {
        self.0.storage()
    }

    fn new_location(&self, ident: &TableIdent, uuid: Uuid) -> String {
        self.0.new_location(ident, uuid)
    }

    async fn list_namespaces(&self, parent: Option<&NamespaceIdent>) -> catalog::Result<Vec<NamespaceIdent>> {
        self.0.list_namespaces(parent).await
    }

    async fn load_namespace(&self, namespace: &NamespaceIdent) -> catalog::Result<Option<Properties>> {
        self.0.load_namespace(namespace).await
    }

    async fn list(&self, namespace: &NamespaceIdent) -> catalog::Result<Vec<Entry>> {
        self.0.list(namespace).await
    }

    async fn entry(&self, ident: &TableIdent) -> catalog::Result<Option<Entry>> {
        self.0.entry(ident).await
    }

    async fn load(&self, ident: &TableIdent) -> catalog::Result<Option<Object>> {
        self.0.load(ident).await
    }

    async fn find_entry(&self, ident: &TableIdent) -> catalog::Result<Option<Entry>> {
        self.0.find_entry(ident).await
    }

    async fn find(&self, ident: &TableIdent) -> catalog::Result<Option<Object>> {
        self.0.find(ident).await
    }

    async fn views_mentioning(&self, names: &[String]) -> catalog::Result<Vec<Entry>> {
        self.0.views_mentioning(names).await
    }

    async fn all_views(&self) -> catalog::Result<Vec<Entry>> {
        self.0.all_views().await
    }
}
