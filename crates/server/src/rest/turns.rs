//! Committing among other writers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use nunatak_catalog::{Change, Object, TableIdent};
use tokio::sync::OwnedMutexGuard;

use super::App;
use super::failure::{Failure, Reply, landed};

const MAX_ATTEMPTS: u32 = 50;

/// Lets this server's commits to one object take turns. It only spares them from losing to each other.
#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<TableIdent, Weak<tokio::sync::Mutex<()>>>>);

impl Turns {
    pub async fn wait(&self, ident: &TableIdent) -> OwnedMutexGuard<()> {
        let queue = {
            let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = queues.get(ident).and_then(Weak::upgrade).unwrap_or_default();
            queues.insert(ident.clone(), Arc::downgrade(&queue));
            queue
        };
        queue.lock_owned().await
    }
}

pub(super) fn overtaken() -> Failure {
    Failure::conflict("Other writers kept coming first. Nothing was changed, so try again.")
}

/// Counts the attempts at a commit that is built anew each time that it loses a race.
#[derive(Default)]
pub(super) struct Attempts(u32);

impl Attempts {
    /// Waits a random while, so that the writers who lost don't meet again.
    pub async fn lost(&mut self) -> Reply<()> {
        self.0 += 1;
        if self.0 == MAX_ATTEMPTS {
            return Err(overtaken());
        }
        tokio::time::sleep(Duration::from_millis(rand::random_range(0..=2 * u64::from(self.0)))).await;
        Ok(())
    }
}

impl App {
    /// Commits changes that rest on no version, and so need no second try.
    pub(super) async fn commit(&self, changes: Vec<Change>) -> Reply<Vec<Object>> {
        landed(self.host.commit(changes).await?)?.ok_or_else(overtaken)
    }
}
