//! `BEGIN … COMMIT` around schema statements. They run on an overlay, whose net effect is one commit.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use futures::FutureExt;
use futures::future::BoxFuture;
use nunatak_catalog::{Catalog, CommitOutcome, Overlay};
use nunatak_dialect::ast::{Statement, TableChange};
use nunatak_dialect::{Error, ErrorClass, Result};

use crate::errors::{Classify, committed};
use crate::impact::same_shape;
use crate::run::Run;
use crate::session::State;

/// How often a transaction is run again because rows were committed to its tables meanwhile.
const MAX_ATTEMPTS: usize = 100;

pub(crate) struct Transaction {
    /// The catalog as the transaction first saw it.
    seen: Arc<Overlay>,
    pub overlay: Arc<Overlay>,
    start: State,
    statements: Mutex<Vec<Statement>>,
    has_failed: AtomicBool,
}

impl Transaction {
    fn new(catalog: &Arc<dyn Catalog>, start: State) -> Self {
        let seen = Arc::new(Overlay::new(Arc::clone(catalog)));
        let overlay = Arc::new(Overlay::new(Arc::clone(&seen) as _));
        Self { seen, overlay, start, statements: Mutex::default(), has_failed: false.into() }
    }

    pub fn fail(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }
}

fn misplaced(message: &str, hint: &str) -> Error {
    Error::new(ErrorClass::INVALID_TRANSACTION_STATE, message).with_hint(hint)
}

impl Run {
    /// Refuses what can't be part of the open transaction, if there is one, and notes the rest.
    pub fn admit(&self, statement: &Statement) -> Result<()> {
        let Some(open) = &self.state.transaction else { return Ok(()) };
        let touches_files = match statement {
            Statement::Commit | Statement::Rollback => return Ok(()),
            Statement::Begin => {
                return Err(misplaced(
                    "A transaction is open already.",
                    "End it with COMMIT or ROLLBACK first.",
                ));
            }
            _ if open.has_failed.load(Ordering::Relaxed) => {
                return Err(misplaced(
                    "An earlier statement of this transaction failed.",
                    "End it with ROLLBACK.",
                ));
            }
            Statement::Query(_)
            | Statement::CopyTo(_)
            | Statement::Explain { .. }
            | Statement::Describe(_)
            | Statement::Show(_) => {
                return Ok(());
            }
            Statement::CreateTable(create) => create.query.is_some(),
            Statement::DropTable { purge, .. } => *purge,
            Statement::AlterTable(_, change) => matches!(change, TableChange::Ref(_)),
            other => matches!(
                other,
                Statement::Insert(_)
                    | Statement::RowChange(_)
                    | Statement::CopyInto(_)
                    | Statement::Truncate(_)
                    | Statement::Call { .. }
            ),
        };
        if touches_files {
            return Err(misplaced(
                "A transaction holds only statements that change schemas, not rows or snapshots.",
                "Run this one before BEGIN or after COMMIT.",
            ));
        }
        open.statements.lock().unwrap_or_else(PoisonError::into_inner).push(statement.clone());
        Ok(())
    }

    pub fn begin(&self) {
        self.session.state().transaction =
            Some(Arc::new(Transaction::new(&self.session.0.catalog, self.state.clone())));
    }

    pub fn end_transaction(&self) -> Result<Arc<Transaction>> {
        self.session
            .state()
            .transaction
            .take()
            .ok_or_else(|| misplaced("No transaction is open.", "Start one with BEGIN."))
    }

    // Boxed, since it runs statements and is one.
    pub fn commit_transaction(&self) -> BoxFuture<'_, Result<()>> {
        async move {
            let first = self.end_transaction()?;
            if first.has_failed.load(Ordering::Relaxed) {
                return Err(misplaced(
                    "A statement of this transaction failed, so none of it was committed.",
                    "Mend that statement, and run the transaction again.",
                ));
            }
            let outside = Run::new(self.session.clone(), Arc::clone(&self.activity))?;
            let mut latest = Arc::clone(&first);
            for attempt in 1.. {
                self.activity.check()?;
                let outcome = outside.catalog().commit(latest.overlay.changes()).await.classify()?;
                if attempt == MAX_ATTEMPTS || !matches!(outcome, CommitOutcome::Conflict(_)) {
                    return committed(outcome);
                }
                match self.replay(&first).await? {
                    Some(again) => latest = again,
                    None => return committed(outcome),
                }
            }
            Ok(())
        }
        .boxed()
    }

    /// Runs the statements again on the present catalog, if nothing that they change has another shape by now.
    async fn replay(&self, first: &Transaction) -> Result<Option<Arc<Transaction>>> {
        let again = Arc::new(Transaction::new(&self.session.0.catalog, first.start.clone()));
        for ident in first.overlay.touched() {
            let (then, now) =
                (first.seen.load(&ident).await.classify()?, again.seen.load(&ident).await.classify()?);
            if !same_shape(then.as_ref(), now.as_ref()) {
                return Ok(None);
            }
        }
        let session = self.session.fork(Arc::clone(&again.overlay) as _, first.start.clone(), None);
        let statements = first.statements.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for statement in &statements {
            Run::new(session.clone(), Arc::clone(&self.activity))?.dispatch(statement).await?;
        }
        Ok(Some(again))
    }
}
