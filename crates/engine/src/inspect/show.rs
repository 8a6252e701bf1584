//! `SHOW`.

use nunatak_catalog::ObjectKind;
use nunatak_dialect::ast::{Listing, Path, Show};
use nunatak_dialect::names::dotted;
use nunatak_dialect::{Relation, Result, SqlType, function_names};

use super::{properties_of, user_properties};
use crate::errors::Classify;
use crate::lookup::sql_name;
use crate::run::{Run, text, text_rows, typed_rows};

impl Run {
    pub async fn show(&self, show: &Show) -> Result<Relation> {
        match show {
            Show::Tables(listing) => self.show_objects(listing, ObjectKind::Table).await,
            Show::Views(listing) => self.show_objects(listing, ObjectKind::View).await,
            Show::Functions(listing) => {
                names("function", function_names().into_iter().map(str::to_owned), listing)
            }
            Show::Namespaces(listing) => {
                let parent = match listing
                    .namespace
                    .as_ref()
                    .filter(|name| name.parts.len() > 1 || !self.is_our_catalog(name.last()))
                {
                    Some(name) => Some(
                        self.namespace(self.levels(&name.parts))
                            .await
                            .map_err(|error| error.at(name.place))?,
                    ),
                    None => None,
                };
                let found = self.catalog().list_namespaces(parent.as_ref()).await.classify()?;
                names("namespace", found.iter().map(|namespace| dotted(namespace.iter())), listing)
            }
            Show::Columns(name) => text_rows(
                &["col_name"],
                self.stored_columns_of(name).await?.into_iter().map(|field| vec![Some(field.name)]).collect(),
            ),
            Show::Properties(name, key) => self.show_properties(name, key.as_deref()).await,
            Show::Create(name) => {
                text_rows(&["createtab_stmt"], vec![vec![Some(self.create_statement(name).await?)]])
            }
            Show::Dependents(name) => self.dependents(name).await,
            Show::SchemaHistory(name) => self.schema_history(name).await,
            Show::CurrentNamespace => text_rows(
                &["catalog", "namespace"],
                vec![vec![Some(self.catalog().name().to_owned()), Some(dotted(&self.state.namespace))]],
            ),
        }
    }

    async fn show_objects(&self, listing: &Listing, kind: ObjectKind) -> Result<Relation> {
        let levels =
            listing.namespace.as_ref().map_or(&self.state.namespace[..], |name| self.levels(&name.parts));
        let mut found: Vec<(String, String)> = Vec::new();
        if super::is_information_schema(levels) {
            found.extend(
                super::information_schema::TABLES
                    .iter()
                    .filter(|_| kind == ObjectKind::Table)
                    .map(|name| (dotted(levels), (*name).to_owned())),
            );
        } else {
            let namespace = self
                .namespace(levels)
                .await
                .map_err(|error| error.at(listing.namespace.as_ref().map(|name| name.place)))?;
            let entries = self
                .catalog()
                .list(&namespace)
                .await
                .classify()?
                .into_iter()
                .filter(|entry| entry.kind == kind);
            found.extend(entries.map(|entry| (dotted(namespace.iter()), entry.ident.name)));
        }
        found.sort();
        found.extend(
            self.state
                .temporary_views
                .iter()
                .filter(|_| kind == ObjectKind::View)
                .map(|view| (String::new(), view.name.clone())),
        );
        let rows = found.into_iter().filter(|(_, name)| matches(name, listing));
        let rows = rows
            .map(|(namespace, name)| vec![text(&namespace), text(name), namespace.is_empty().into()])
            .collect();
        let name = if kind == ObjectKind::View { "viewName" } else { "tableName" };
        typed_rows(
            &[("namespace", SqlType::String), (name, SqlType::String), ("isTemporary", SqlType::Boolean)],
            rows,
        )
    }

    async fn show_properties(&self, name: &Path, key: Option<&str>) -> Result<Relation> {
        if self.temporary_view(&name.parts).is_some() {
            return text_rows(&["key", "value"], Vec::new());
        }
        let object = self.object(name).await?;
        let mut properties = user_properties(&object);
        if let Some(key) = key {
            let listed = properties.iter().find(|(known, _)| known == key).map(|(_, value)| value);
            let absent = || format!("Table {} does not have property: {key}", sql_name(object.ident()));
            properties = vec![(
                key.to_owned(),
                listed.or(properties_of(&object).get(key)).cloned().unwrap_or_else(absent),
            )];
        }
        text_rows(
            &["key", "value"],
            properties.into_iter().map(|(key, value)| vec![Some(key), Some(value)]).collect(),
        )
    }
}

fn names(column: &str, all: impl Iterator<Item = String>, listing: &Listing) -> Result<Relation> {
    let mut names: Vec<_> = all.filter(|name| matches(name, listing)).collect();
    names.sort();
    text_rows(&[column], names.into_iter().map(|name| vec![Some(name)]).collect())
}

/// Spark's patterns for listings: `*` is any text, `|` separates alternatives, and case is ignored.
fn matches(name: &str, listing: &Listing) -> bool {
    let name = name.to_lowercase();
    let fits = |alternative: &str| {
        let mut pieces: Vec<_> = alternative.split('*').collect();
        let Some(mut rest) = name.strip_prefix(pieces.remove(0)) else { return false };
        let Some(last) = pieces.pop() else { return rest.is_empty() };
        pieces.iter().all(|piece| rest.split_once(piece).map(|(_, after)| rest = after).is_some())
            && rest.ends_with(last)
    };
    listing.pattern.as_ref().is_none_or(|pattern| pattern.trim().to_lowercase().split('|').any(fits))
}
