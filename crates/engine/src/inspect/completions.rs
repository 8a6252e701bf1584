//! Names for a shell or an editor to offer.

use std::collections::BTreeSet;

use nunatak_dialect::names::{dotted, quoted_if_needed};
use nunatak_dialect::{function_names, parse_path};

use crate::lookup::sql_name;
use crate::run::Run;

impl Run {
    /// What can't be read is left out: a completion never fails.
    pub async fn completions(&self, tables: &[String]) -> Vec<String> {
        let mut names: BTreeSet<String> = function_names().into_iter().map(str::to_owned).collect();
        names.extend(self.state.temporary_views.iter().map(|view| view.label()));
        for namespace in self.all_namespaces().await.unwrap_or_default() {
            names.insert(dotted(namespace.iter()));
            for entry in self.catalog().list(&namespace).await.unwrap_or_default() {
                names.extend(
                    (*namespace == self.state.namespace).then(|| quoted_if_needed(&entry.ident.name)),
                );
                names.insert(sql_name(&entry.ident));
            }
        }
        for table in tables.iter().filter_map(|table| parse_path(table).ok()) {
            let columns = self.stored_columns_of(&table).await.unwrap_or_default();
            names.extend(columns.iter().map(|column| quoted_if_needed(&column.name)));
        }
        names.into_iter().collect()
    }
}
