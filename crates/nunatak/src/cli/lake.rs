//! The arguments that every command shares. Their comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use nunatak::Options;

use super::args::size_in_bytes;

#[derive(Debug, Args)]
#[command(next_help_heading = "Warehouse and catalog", next_display_order = 100)]
pub struct Lake {
    /// Where tables are kept; made on first write
    #[arg(long, global = true, env = "NUNATAK_WAREHOUSE", value_name = "DIR", default_value = "./warehouse")]
    #[arg(value_hint = ValueHint::DirPath)]
    pub warehouse: PathBuf,
    /// The catalog, such as sqlite:lake.db [default: catalog.db in the warehouse]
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
    memory_limit: Option<usize>,
}

impl Lake {
    /// The library's options. An empty value, as from `NUNATAK_CATALOG=`, counts as none.
    pub fn options(&self) -> Options {
        let mut options = Options::new(&self.warehouse);
        if let Some(uri) = self.catalog.as_deref().filter(|uri| !uri.is_empty()) {
            options = options.catalog(uri);
        }
        if let Some(name) = self.catalog_name.as_deref().filter(|name| !name.is_empty()) {
            options = options.catalog_name(name);
        }
        if let Some(bytes) = self.memory_limit {
            options = options.memory_limit(bytes);
        }
        let aliases = self.catalog_alias.iter().map(|alias| alias.trim()).filter(|alias| !alias.is_empty());
        aliases.fold(options, |options, alias| options.catalog_alias(alias))
    }

    /// Whether the catalog is the warehouse's own, and there is no warehouse yet.
    pub fn is_absent(&self) -> bool {
        self.catalog.as_deref().is_none_or(str::is_empty) && matches!(self.warehouse.try_exists(), Ok(false))
    }
}
