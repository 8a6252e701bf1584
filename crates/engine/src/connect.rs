//! From a session's options to its catalog.

use std::sync::Arc;

use nunatak_catalog::{Catalog, SqlCatalog, SqlCatalogOptions};
use nunatak_dialect::{Error, ErrorClass, Result};

use crate::errors::Classify;
use crate::options::Options;

pub(crate) async fn open_catalog(options: Options) -> Result<Arc<dyn Catalog>> {
    let Some(warehouse) = options.warehouse.to_str() else {
        let message = format!("The warehouse's path, {}, is not UTF-8.", options.warehouse.display());
        return Err(Error::new(ErrorClass::INVALID_NAME, message)
            .with_hint("Iceberg stores paths as text: rename the folder."));
    };
    let mut catalog = SqlCatalogOptions::new(warehouse);
    (catalog.uri, catalog.name) = (options.catalog, options.catalog_name);
    catalog.confined_to = options.confined_to;
    Ok(Arc::new(SqlCatalog::open(catalog).await.classify()?))
}
