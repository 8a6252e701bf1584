//! From a session's options to its catalog.

use std::sync::Arc;

use nunatak_catalog::{Catalog, RestCatalog, RestCatalogOptions, SqlCatalog, SqlCatalogOptions};
use nunatak_dialect::{Error, ErrorClass, Result};

use crate::errors::Classify;
use crate::options::Options;

pub(crate) async fn open_catalog(options: Options) -> Result<Arc<dyn Catalog>> {
    if let Some(uri) = options.catalog.clone().filter(|uri| RestCatalog::accepts(uri)) {
        return open_rest_catalog(uri, options).await;
    }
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

async fn open_rest_catalog(uri: String, options: Options) -> Result<Arc<dyn Catalog>> {
    if options.confined_to.is_some() {
        let message =
            "A server needs a catalog that it can commit to atomically, and a REST catalog is not one.";
        return Err(Error::new(ErrorClass::UNSUPPORTED_FEATURE, message)
            .with_hint("Use a catalog in SQLite or PostgreSQL."));
    }
    let mut catalog = RestCatalogOptions::new(uri);
    (catalog.name, catalog.warehouse) = (options.catalog_name, options.catalog_warehouse);
    catalog.credentials = options.catalog_credentials;
    Ok(Arc::new(RestCatalog::open(catalog).await.classify()?))
}
