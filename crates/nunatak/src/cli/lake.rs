//! The arguments that every command shares. Their comments are the text of `--help`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueHint};
use nunatak::Options;
use nunatak_cluster::{Address, Cluster};

use super::args::size_in_bytes;
use super::cluster;

const DEFAULT_WAREHOUSE: &str = "./warehouse";

#[derive(Args)]
#[command(next_help_heading = "Warehouse and catalog", next_display_order = 100)]
pub struct Lake {
    /// Where tables are kept: a folder, made on first write, or s3://BUCKET/PATH; with a REST catalog, which of its warehouses
    #[arg(long, global = true, env = "NUNATAK_WAREHOUSE", value_name = "DIR", default_value = DEFAULT_WAREHOUSE)]
    #[arg(value_hint = ValueHint::DirPath)]
    pub warehouse: PathBuf,
    /// The catalog: sqlite:FILE, postgres://HOST/DATABASE, or the http(s):// address of a REST catalog [default: catalog.db in the warehouse]
    // The address may hold a password, which the help must not show.
    #[arg(long, global = true, env = "NUNATAK_CATALOG", value_name = "URI", hide_env_values = true)]
    catalog: Option<String>,
    /// The catalog's name, in SQL and in its own tables [default: nunatak]
    #[arg(long, global = true, env = "NUNATAK_CATALOG_NAME", value_name = "NAME")]
    catalog_name: Option<String>,
    /// A name by which other engines' views call this catalog; repeat it, or use commas
    #[arg(long, global = true, env = "NUNATAK_CATALOG_ALIASES", value_name = "NAME", value_delimiter = ',')]
    catalog_alias: Vec<String>,
    /// Memory for sorts, joins and aggregates before they spill to disk, such as 512M or 4G [default: half of the machine's]
    #[arg(long, global = true, env = "NUNATAK_MEMORY_LIMIT", value_name = "SIZE", value_parser = size_in_bytes)]
    pub memory_limit: Option<usize>,
    /// Run queries on the cluster of the scheduler at this HOST:PORT
    #[arg(long, global = true, env = "NUNATAK_CLUSTER", value_name = "ADDR", value_parser = cluster_address)]
    cluster: Option<OptionalAddress>,
}

impl Lake {
    pub fn has_cluster(&self) -> bool {
        matches!(self.cluster, Some(Some(_)))
    }

    /// The library's options. An empty value, as from `NUNATAK_CATALOG=`, counts as none.
    pub fn options(&self) -> Options {
        let mut options = Options::new(&self.warehouse);
        if let Some(uri) = self.catalog() {
            options = with_credentials(options.catalog(uri));
        }
        if self.warehouse.as_os_str() != DEFAULT_WAREHOUSE {
            options = options.catalog_warehouse(self.warehouse.to_string_lossy());
        }
        if let Some(name) = self.catalog_name.as_deref().filter(|name| !name.is_empty()) {
            options = options.catalog_name(name);
        }
        if let Some(bytes) = self.memory_limit {
            options = options.memory_limit(bytes);
        }
        if let Some(Some(scheduler)) = self.cluster.clone() {
            options = options.backend(Arc::new(Cluster::new(scheduler, cluster::token().as_deref())));
        }
        let aliases = self.catalog_alias.iter().map(|alias| alias.trim()).filter(|alias| !alias.is_empty());
        aliases.fold(options, |options, alias| options.catalog_alias(alias))
    }

    /// Whether the catalog is the warehouse's own, and there is no warehouse yet.
    pub fn is_absent(&self) -> bool {
        let is_folder = !self.warehouse.to_string_lossy().contains("://");
        self.catalog().is_none() && is_folder && matches!(self.warehouse.try_exists(), Ok(false))
    }

    /// What to call it in a greeting: the warehouse, or a REST catalog's server.
    pub fn label(&self) -> String {
        let server = self.catalog().and_then(|uri| {
            let (scheme, rest) = uri.split_once("://")?;
            let host = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
            scheme.to_ascii_lowercase().starts_with("http").then(|| format!("{scheme}://{host}"))
        });
        server.unwrap_or_else(|| self.warehouse.to_string_lossy().into_owned())
    }

    fn catalog(&self) -> Option<&str> {
        self.catalog.as_deref().filter(|uri| !uri.is_empty())
    }
}

/// Leaves out the catalog's address, which may hold a password.
impl std::fmt::Debug for Lake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Lake").field(&self.label()).finish()
    }
}

/// The alias keeps `clap` from taking the value itself for optional.
type OptionalAddress = Option<Address>;

fn cluster_address(text: &str) -> Result<OptionalAddress, String> {
    Some(text).filter(|text| !text.is_empty()).map(str::parse).transpose()
}

/// Secrets have no flags, since other users can see a command's arguments.
fn with_credentials(options: Options) -> Options {
    let variable = |name: &str| {
        std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()).filter(|it| !it.is_empty())
    };
    match (variable("NUNATAK_OAUTH_CLIENT_ID"), variable("NUNATAK_OAUTH_CLIENT_SECRET")) {
        (None, None) => variable("NUNATAK_TOKEN").into_iter().fold(options, Options::catalog_token),
        (id, secret) => options.catalog_oauth(
            id.unwrap_or_default(),
            secret.unwrap_or_default(),
            variable("NUNATAK_OAUTH_URL"),
            variable("NUNATAK_OAUTH_SCOPE"),
        ),
    }
}
