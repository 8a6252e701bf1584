//! `nunatak scheduler` and `nunatak executor`. The comments of their arguments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use nunatak::{Error, ErrorClass, Result};
use nunatak_cluster::{Address, ExecutorOptions, Port, run_executor, run_scheduler};

use super::args::Lake;
use super::{Exit, daemon};

pub const HELP: &str = "\
Environment:
  NUNATAK_TOKEN          The token that the scheduler, its executors and their clients share
  NUNATAK_CLUSTER_TOKEN  Takes its place, for when NUNATAK_TOKEN is a catalog's
  NUNATAK_LOG            How much to log: error, warn, info (the default) or debug

Example:
  export NUNATAK_TOKEN=$(openssl rand -hex 32)
  nunatak scheduler --listen 127.0.0.1:50050 &
  nunatak executor --scheduler 127.0.0.1:50050 &
  nunatak sql --cluster 127.0.0.1:50050";

#[derive(Debug, Args)]
pub struct Scheduler {
    /// Where executors and clients reach it; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50050")]
    listen: String,
    #[command(flatten)]
    access: Access,
}

#[derive(Debug, Args)]
pub struct Executor {
    /// The scheduler to work for
    #[arg(long, value_name = "ADDR")]
    scheduler: Address,
    /// Where other executors and clients fetch its rows; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: String,
    /// The name or IP address by which they reach this machine [default: that of --listen]
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,
    /// How many tasks to run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    slots: Option<u32>,
    /// Where to keep shuffle files [default: the system's temporary folder]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    work_dir: Option<PathBuf>,
    #[command(flatten)]
    access: Access,
}

#[derive(Debug, Args)]
struct Access {
    /// Demand no token; on loopback only
    #[arg(long)]
    no_auth: bool,
    /// Listen beyond loopback, although the cluster's traffic is not encrypted
    #[arg(long)]
    allow_unencrypted: bool,
}

pub fn token() -> Option<String> {
    daemon::secret("NUNATAK_CLUSTER_TOKEN").or_else(|| daemon::secret("NUNATAK_TOKEN"))
}

impl Access {
    fn port(&self, listen: &str) -> Result<Port> {
        let token = token().filter(|_| !self.no_auth);
        if self.no_auth {
            tracing::warn!("with --no-auth, any program on this machine may read what the executors can");
        } else if token.is_none() {
            return Err(Error::new(ErrorClass::INVALID_INPUT, "The cluster needs a token.")
                .with_hint("Set NUNATAK_TOKEN, or pass --no-auth to serve this machine alone."));
        }
        Ok(Port { listen: listen.to_owned(), token, allow_unencrypted: self.allow_unencrypted })
    }
}

impl Scheduler {
    pub fn run(&self) -> Exit {
        daemon::run(async |stop| run_scheduler(self.access.port(&self.listen)?, stop).await)
    }
}

impl Executor {
    pub fn run(&self, lake: &Lake) -> Exit {
        daemon::run(async |stop| run_executor(self.options(lake)?, stop).await)
    }

    fn options(&self, lake: &Lake) -> Result<ExecutorOptions> {
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        Ok(ExecutorOptions {
            scheduler: self.scheduler.clone(),
            port: self.access.port(&self.listen)?,
            advertise: self.advertise.clone(),
            slots: self.slots.unwrap_or_else(cores),
            memory_limit: lake.memory_limit,
            work_folder: self.work_dir.clone().unwrap_or_else(std::env::temp_dir),
        })
    }
}
