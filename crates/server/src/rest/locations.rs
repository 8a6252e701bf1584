//! Keeps what clients name inside the warehouse.
//!
//! The storage refuses anything else in any case. This also stops a table that would lead other engines there.

use nunatak_catalog::Properties;
use nunatak_table::FOLDER_PROPERTIES;

use super::App;
use super::failure::{Failure, Reply};

impl App {
    pub(super) fn check_location(&self, location: &str) -> Reply<()> {
        self.host.check_in_warehouse(location).map_err(Failure::of_clients_file)
    }

    pub(super) fn check_folders(&self, location: &str, properties: &Properties) -> Reply<()> {
        self.check_location(location)?;
        self.check_folder_properties(properties)
    }

    pub(super) fn check_folder_properties(&self, properties: &Properties) -> Reply<()> {
        let mut folders = FOLDER_PROPERTIES.iter().filter_map(|key| properties.get(*key));
        folders.try_for_each(|folder| self.check_location(folder))
    }
}
