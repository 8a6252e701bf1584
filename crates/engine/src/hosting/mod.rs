//! What a server needs of the engine: a catalog that other engines change, judged as our own statements are.

mod connection;
mod describe;
mod ingest;
mod rights;
mod tables;
mod views;

use std::sync::{Arc, LazyLock};

use nunatak_catalog::{Catalog, Change, CommitOutcome, Object, Properties, Storage, Table, TableIdent};
use nunatak_dialect::{Error, Result};
use nunatak_table::PurgeOptions;
use tokio::runtime::{Builder, Runtime};
use uuid::Uuid;

pub use self::connection::Connection;
pub use self::describe::Description;
pub(crate) use self::ingest::INCOMING;
pub use self::ingest::{Ingestion, IngestionMode};
pub(crate) use self::rights::Rights;
use crate::errors::Classify;
use crate::impact::{Guarded, check_guard_properties};
use crate::memory::Budget;
use crate::options::Options;
use crate::run::Run;
use crate::session::Session;

/// Hears of each commit on a [`Host`], from whatever protocol.
pub trait Witness: Send + Sync {
    /// `results` are the tables and views that the changes created or replaced, in order.
    fn committed(&self, changes: &[Change], results: &[Object]);

    /// The guard let a change through that harms a view.
    fn warned(&self, message: &str);

    /// The guard refused a change.
    fn refused(&self, message: &str);
}

/// A warehouse that is served to others. Its methods must be called inside [`run`].
#[derive(Debug, Clone)]
pub struct Host {
    session: Session,
    warehouse: String,
    only_warehouse: Storage,
    memory: Arc<Budget>,
}

/// Apart from the threads of statements, which a query can keep busy. The guard needs as deep a stack as they do.
static SERVING: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .thread_name("nunatak-server")
        .thread_stack_size(crate::runtime::STACK_BYTES)
        .enable_all()
        .build()
});

/// Runs the work on a server's threads, to its end even if the caller stops waiting.
pub async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    SERVING.as_ref().map_err(Error::internal)?.spawn(work).await.map_err(Error::internal)
}

impl Host {
    /// Opens the warehouse. No file outside it is in reach, but for the folders that the options list.
    pub async fn open(mut options: Options, witness: Arc<dyn Witness>) -> Result<Self> {
        options.confined_to.get_or_insert_default();
        let memory = Arc::new(Budget::new(options.memory_limit));
        let session = Session::open_witnessed(options, Some(witness)).await?;
        let warehouse = session
            .0
            .catalog
            .new_location(&TableIdent::from_strs(["a", "b"]).map_err(Error::internal)?, Uuid::nil());
        let warehouse = warehouse.rsplitn(3, '/').last().unwrap_or_default().to_owned();
        let only_warehouse = Storage::local().confined(std::slice::from_ref(&warehouse), &[]).classify()?;
        Ok(Self { session, warehouse, only_warehouse, memory })
    }

    /// The warehouse's absolute location.
    pub fn warehouse(&self) -> &str {
        &self.warehouse
    }

    /// For reading. Commit through [`commit`](Self::commit).
    pub fn catalog(&self) -> &dyn Catalog {
        &*self.session.0.catalog
    }

    /// Commits under the guard.
    pub async fn commit(&self, changes: Vec<Change>) -> nunatak_catalog::Result<CommitOutcome> {
        let unstartable =
            |error: Error| nunatak_catalog::Error::new(nunatak_catalog::ErrorKind::Database, error.message());
        self.guard().map_err(unstartable)?.commit(changes).await
    }

    /// Drops a table under the guard, and deletes those of its files that are inside its location.
    pub async fn purge(&self, table: &Table) -> Result<()> {
        // A client may choose a table's location, and has no other way to ask for its files to go.
        let mut options = PurgeOptions::default();
        options.allow_registered = true;
        nunatak_table::purge(&self.guard()?, table, &options).await.classify().map(drop)
    }

    /// Refuses a location that is not inside the warehouse, even one in a folder that statements may load from.
    pub fn check_in_warehouse(&self, location: &str) -> nunatak_catalog::Result<()> {
        self.only_warehouse.check_change(location)?;
        self.catalog().storage().check_reach(location)
    }

    /// Refuses the properties of a namespace or a view if a typo in them would leave the guard open.
    pub fn check_properties(properties: &Properties) -> Result<()> {
        check_guard_properties(properties)
    }

    fn guard(&self) -> Result<Guarded> {
        Ok(Guarded::for_other_engines(self.start()?.on(Arc::clone(&self.session.0.catalog))))
    }

    fn start(&self) -> Result<Run> {
        Run::new(self.session.clone(), Arc::default())
    }
}
