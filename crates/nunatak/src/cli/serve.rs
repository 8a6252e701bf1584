//! `nunatak serve`. The comments of its arguments are the text of `--help`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};
use nunatak::{Error, ErrorClass, Result};
use nunatak_server::{Server, ServerOptions, Tls, Tokens};

use super::args::{Lake, size_in_bytes};
use super::{Exit, cluster, daemon};

pub const HELP: &str = "\
Environment:
  NUNATAK_TOKEN            The bearer token that clients must send
  NUNATAK_READ_ONLY_TOKEN  A second one, which may only read
  NUNATAK_LOG              How much to log: error, warn, info (the default) or debug

Example:
  export NUNATAK_TOKEN=$(openssl rand -hex 32)
  nunatak serve --listen 127.0.0.1:8181 --flight 127.0.0.1:8182";

#[derive(Debug, Args)]
pub struct Serve {
    /// Where the Iceberg REST catalog listens; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8181")]
    listen: String,
    /// Also run SQL for ADBC and JDBC clients, over Arrow Flight SQL at this address
    #[arg(long, value_name = "ADDR")]
    flight: Option<String>,
    /// A folder or s3:// prefix, beside the warehouse, where clients' SQL may read and write files; repeat it for more
    #[arg(long, value_name = "DIR", requires = "flight", value_hint = ValueHint::DirPath)]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    allow_path: Vec<String>,
    /// How long an idle Flight SQL session keeps its settings and temporary views [default: 3600]
    #[arg(long, value_name = "SECONDS", requires = "flight", value_parser = clap::value_parser!(u32).range(1..))]
    session_timeout: Option<u32>,
    /// How many statements the Flight SQL clients of each token may run at once [default: 32]
    #[arg(long, value_name = "COUNT", requires = "flight", value_parser = clap::value_parser!(u16).range(1..))]
    max_statements: Option<u16>,
    /// Demand no token; on loopback only
    #[arg(long)]
    no_auth: bool,
    /// Speak TLS, with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key", value_hint = ValueHint::FilePath)]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in a PEM file
    #[arg(long, value_name = "FILE", requires = "tls_cert", value_hint = ValueHint::FilePath)]
    tls_key: Option<PathBuf>,
    /// The largest REST request or Flight SQL message [default: 16M]
    #[arg(long, value_name = "SIZE", value_parser = size_in_bytes)]
    max_body_size: Option<usize>,
    /// How long a REST request may take to arrive, and again to be answered; and a Flight SQL upload to go on [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    request_timeout: Option<u32>,
}

pub fn run(lake: &Lake, arguments: &Serve) -> Exit {
    daemon::run(async |stop| Server::bind(arguments.options(lake)?).await?.serve(stop).await)
}

impl Serve {
    fn options(&self, lake: &Lake) -> Result<ServerOptions> {
        let mut options = ServerOptions::new(lake.options(), &self.listen, self.tokens()?);
        if lake.has_cluster()
            && options.tokens.is_some()
            && cluster::token() == daemon::secret("NUNATAK_TOKEN")
        {
            tracing::warn!(
                "the server's token opens the cluster too, and so its files: set NUNATAK_CLUSTER_TOKEN"
            );
        }
        options.tls = self
            .tls_cert
            .clone()
            .zip(self.tls_key.clone())
            .map(|(certificate, key)| Tls { certificate, key });
        options.max_body_bytes = self.max_body_size.unwrap_or(options.max_body_bytes);
        if let Some(seconds) = self.request_timeout {
            options.request_timeout = Duration::from_secs(seconds.into());
        }
        if let Some(seconds) = self.session_timeout {
            options.session_timeout = Duration::from_secs(seconds.into());
        }
        options.flight.clone_from(&self.flight);
        options.max_statements = self.max_statements.map_or(options.max_statements, usize::from);
        options.lake = options.lake.confined(self.allow_path.clone());
        Ok(options)
    }

    fn tokens(&self) -> Result<Option<Tokens>> {
        if self.no_auth {
            tracing::warn!("with --no-auth, any program on this machine may change the warehouse");
            return Ok(None);
        }
        let Some(full) = daemon::secret("NUNATAK_TOKEN") else {
            return Err(Error::new(ErrorClass::INVALID_INPUT, "The server needs a token.")
                .with_hint("Set NUNATAK_TOKEN, or pass --no-auth to serve this machine alone."));
        };
        Tokens::new(&full, daemon::secret("NUNATAK_READ_ONLY_TOKEN").as_deref()).map(Some)
    }
}
