//! What the commands that run until they are stopped have in common: logs, secrets and signals.

use std::io;

use futures::FutureExt;
use futures::future::BoxFuture;
use nunatak::Result;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::{Exit, report};

/// Runs the work with a future that is ready on Ctrl-C or SIGTERM. An error means that it could not start.
pub fn run(work: impl AsyncFnOnce(BoxFuture<'static, ()>) -> Result<()>) -> Exit {
    log_as_json();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let outcome = runtime.and_then(|runtime| runtime.block_on(async { Ok(work(stop_signal()?).await) }));
    match outcome {
        Ok(Ok(())) => Exit::Success,
        Ok(Err(error)) => {
            report::error(&error, None);
            Exit::WrongCall
        }
        Err(cause) => {
            report::problem(&format!("Can't start: {cause}."));
            Exit::Failure
        }
    }
}

/// An empty variable counts as none. The newline that ends a secret's file is no part of it.
pub fn secret(variable: &str) -> Option<String> {
    let value = std::env::var_os(variable)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// Libraries log no more than warnings, since their details can hold headers and so tokens.
fn log_as_json() {
    let level = std::env::var("NUNATAK_LOG").ok().filter(|level| !level.is_empty());
    let level = level.and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let filter = Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("nunatak", level);
    // This would quote a faulty line of the password file.
    let filter = filter.with_target("sqlx_postgres::options", LevelFilter::OFF);
    // Ballista reports a query's own failure, and a cancellation, as errors of the process.
    let filter =
        if level < LevelFilter::DEBUG { filter.with_target("ballista", LevelFilter::OFF) } else { filter };
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_writer(io::stderr);
    tracing_subscriber::registry()
        .with(lines.with_target(false).log_internal_errors(false))
        .with(filter)
        .init();
}

#[cfg(unix)]
fn stop_signal() -> io::Result<BoxFuture<'static, ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
    .boxed())
}

#[cfg(windows)]
fn stop_signal() -> io::Result<BoxFuture<'static, ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() }.boxed())
}
