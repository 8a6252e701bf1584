//! A line on standard error that shows how far a slow statement is.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle, TermLike};
use nunatak::Session;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::terminal::{self, Stream};

const QUIET_FOR: Duration = Duration::from_millis(500);
const REDRAW_AFTER: Duration = Duration::from_millis(100);
const BAR_WIDTH: u128 = 20;
const ECHO_MARGIN: u16 = 8;

/// Draws from half a second after its start until it is cleared or dropped.
pub struct ProgressLine {
    /// Taken when the line is cleared. The lock keeps a late redraw from following that.
    bar: Arc<Mutex<Option<ProgressBar>>>,
    painter: Option<JoinHandle<()>>,
}

impl ProgressLine {
    pub fn start(runtime: &Runtime, session: &Session) -> Self {
        if !Stream::stderr().takes_escapes {
            return Self { bar: Arc::default(), painter: None };
        }
        let style = ProgressStyle::with_template("{spinner} {wide_msg}");
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::term_like(Box::new(StderrLine)))
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        let bar = Arc::new(Mutex::new(Some(bar)));
        let painter = runtime.spawn(paint(Arc::clone(&bar), session.clone()));
        Self { bar, painter: Some(painter) }
    }

    /// Removes the line for good.
    pub fn clear(&self) {
        if let Some(painter) = &self.painter {
            painter.abort();
        }
        if let Some(bar) = self.bar.lock().unwrap_or_else(PoisonError::into_inner).take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.clear();
    }
}

async fn paint(bar: Arc<Mutex<Option<ProgressBar>>>, session: Session) {
    let started = Instant::now();
    tokio::time::sleep(QUIET_FOR).await;
    loop {
        match &*bar.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(bar) => {
                bar.set_message(describe(&session, started.elapsed()));
                bar.tick();
            }
            None => return,
        }
        tokio::time::sleep(REDRAW_AFTER).await;
    }
}

fn describe(session: &Session, elapsed: Duration) -> String {
    let progress = session.progress();
    let mut parts = vec![format!("{:.1} s", elapsed.as_secs_f64())];
    let (read, total) = match progress.bytes_to_read {
        Some(total) => (progress.bytes_read, total),
        None => (progress.rows_read, progress.rows_to_read.unwrap_or(0)),
    };
    if total > 0 {
        let share = |whole: u128| (u128::from(read.min(total)) * whole / u128::from(total)) as usize;
        let (done, left) = (share(BAR_WIDTH), BAR_WIDTH as usize - share(BAR_WIDTH));
        parts.push(format!("{}{} {}%", "█".repeat(done), "░".repeat(left), share(100)));
    }
    if progress.bytes_read > 0 {
        parts.push(format!("{} read", HumanBytes(progress.bytes_read)));
    }
    if progress.rows_read > 0 {
        parts.push(format!("{} read", terminal::count(progress.rows_read, "row")));
    }
    if progress.rows_written > 0 {
        parts.push(format!("{} written", HumanCount(progress.rows_written)));
    }
    parts.join(" · ")
}

/// One line of standard error, less a margin.
///
/// indicatif pads its line to the full width, so the `^C` that the terminal echoes would wrap and strand it.
#[derive(Debug)]
struct StderrLine;

impl TermLike for StderrLine {
    fn width(&self) -> u16 {
        let columns = terminal_size::terminal_size_of(io::stderr()).map_or(80, |(width, _)| width.0);
        columns.saturating_sub(ECHO_MARGIN).max(1)
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        self.write_str("\r")
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        io::stderr().write_all(text.as_bytes())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[K")
    }

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
}
