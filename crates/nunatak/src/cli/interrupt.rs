//! Ctrl-C. It is watched on a thread of its own, since the main one may be blocked on a pipe.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nunatak::Session;
use tokio::runtime::Runtime;

use super::Exit;

const CANCEL_AGAIN_AFTER: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
enum State {
    #[default]
    Idle,
    Running(Session),
    Cancelling(Session),
}

/// Knows whether a statement is running, and cancels it on Ctrl-C.
#[derive(Clone, Default)]
pub struct Interrupts(Arc<Mutex<State>>);

impl Interrupts {
    /// Outside the shell, a Ctrl-C that finds nothing to cancel ends the process.
    pub fn watch(runtime: &Runtime, in_shell: bool) -> io::Result<Self> {
        let _context = runtime.enter();
        #[cfg(unix)]
        let mut presses = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
        #[cfg(windows)]
        let mut presses = tokio::signal::windows::ctrl_c()?;

        let interrupts = Self::default();
        let watcher = interrupts.clone();
        runtime.spawn(async move {
            while presses.recv().await.is_some() {
                let mut state = watcher.state();
                if let State::Running(session) = &*state {
                    *state = State::Cancelling(session.clone());
                    tokio::spawn(watcher.clone().cancel());
                } else if !in_shell {
                    std::process::exit(Exit::Interrupted as i32);
                }
            }
        });
        Ok(interrupts)
    }

    pub fn statement_begins(&self, session: &Session) {
        *self.state() = State::Running(session.clone());
    }

    /// Whether Ctrl-C was pressed during the running statement.
    pub fn pressed(&self) -> bool {
        matches!(*self.state(), State::Cancelling(_))
    }

    /// Says whether Ctrl-C was pressed during the statement.
    pub fn statement_ends(&self) -> bool {
        matches!(std::mem::take(&mut *self.state()), State::Cancelling(_))
    }

    /// Cancels until the statement ends, since the first request may come before the engine has it.
    async fn cancel(self) {
        loop {
            match &*self.state() {
                State::Cancelling(session) => session.cancel(),
                State::Idle | State::Running(_) => return,
            }
            tokio::time::sleep(CANCEL_AGAIN_AFTER).await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
