//! From a name in a statement to an entry of the catalog.

use nunatak_catalog::{Entry, NamespaceIdent, Object, ObjectKind, Table, TableIdent, View};
use nunatak_dialect::ast::Path;
use nunatak_dialect::names::{dotted, nearest, same_name};
use nunatak_dialect::{Error, ErrorClass, Result};

use crate::errors::Classify;
use crate::inspect::is_information_schema;
use crate::run::Run;

/// The name as SQL, with its namespace.
pub(crate) fn sql_name(ident: &TableIdent) -> String {
    dotted(ident.namespace.iter().chain([&ident.name]))
}

pub(crate) fn namespace_ident(levels: &[String]) -> Result<NamespaceIdent> {
    NamespaceIdent::from_vec(levels.to_vec()).map_err(|_| {
        Error::new(ErrorClass::SCHEMA_NOT_FOUND, "The name has no namespace, and there is no current one.")
            .with_hint("Put the namespace before the name.")
    })
}

impl Run {
    pub fn is_our_catalog(&self, name: &str) -> bool {
        let aliases = self.session.0.catalog_aliases.iter().map(String::as_str);
        aliases.chain([self.catalog().name()]).any(|ours| same_name(ours, name, false))
    }

    /// The levels of a namespace, without the catalog's name if it was written first.
    pub fn levels<'a>(&self, parts: &'a [String]) -> &'a [String] {
        match parts {
            [first, rest @ ..] if !rest.is_empty() && self.is_our_catalog(first) => rest,
            all => all,
        }
    }

    /// The name as it was written, in `current` if it has no namespace.
    pub fn ident_in(&self, current: &[String], parts: &[String]) -> Result<TableIdent> {
        let (name, namespace) = parts.split_last().ok_or_else(|| Error::internal("a name has no parts"))?;
        let namespace = if namespace.is_empty() { current } else { self.levels(namespace) };
        Ok(TableIdent::new(namespace_ident(namespace)?, name.clone()))
    }

    pub fn ident(&self, name: &Path) -> Result<TableIdent> {
        self.ident_in(&self.state.namespace, &name.parts)
    }

    pub async fn find(&self, ident: &TableIdent, case_sensitive: bool) -> Result<Option<Object>> {
        if case_sensitive { self.catalog().load(ident).await } else { self.catalog().find(ident).await }
            .classify()
    }

    /// Reads no metadata, so it works on an object whose files are lost.
    pub async fn find_entry(&self, ident: &TableIdent) -> Result<Option<Entry>> {
        if self.context.case_sensitive {
            self.catalog().entry(ident).await
        } else {
            self.catalog().find_entry(ident).await
        }
        .classify()
    }

    pub async fn object(&self, name: &Path) -> Result<Object> {
        let ident = self.ident(name)?;
        match self.find(&ident, self.context.case_sensitive).await? {
            Some(object) => Ok(object),
            None => Err(self.not_found(&ident).await.at(name.place)),
        }
    }

    /// The table that `command` works on.
    pub async fn table(&self, name: &Path, command: &str) -> Result<Table> {
        let not_a_table = || {
            wrong_kind(ErrorClass::EXPECT_TABLE_NOT_VIEW, &name.to_string(), ObjectKind::View, command)
                .at(name.place)
        };
        if self.temporary_view(&name.parts).is_some() {
            return Err(not_a_table());
        }
        self.object(name).await?.into_table().ok_or_else(not_a_table)
    }

    /// The stored view that `command` works on.
    pub async fn view(&self, name: &Path, command: &str) -> Result<View> {
        let not_a_view = || {
            wrong_kind(ErrorClass::EXPECT_VIEW_NOT_TABLE, &name.to_string(), ObjectKind::Table, command)
                .at(name.place)
        };
        self.object(name).await?.into_view().ok_or_else(not_a_view)
    }

    pub async fn find_namespace(&self, levels: &[String]) -> Result<Option<NamespaceIdent>> {
        let ident = namespace_ident(levels)?;
        if self.context.case_sensitive {
            return Ok(self.catalog().load_namespace(&ident).await.classify()?.map(|_| ident));
        }
        self.catalog().find_namespace(&ident).await.classify()
    }

    pub async fn namespace(&self, levels: &[String]) -> Result<NamespaceIdent> {
        match self.find_namespace(levels).await? {
            Some(found) => Ok(found),
            None => {
                let error = Error::new(
                    ErrorClass::SCHEMA_NOT_FOUND,
                    format!("There is no namespace {}.", dotted(levels)),
                );
                let near = self.nearest_namespace(levels).await.map(|near| format!("Did you mean {near}?"));
                Err(error.with_hint(
                    near.unwrap_or_else(|| format!("Create it with CREATE NAMESPACE {}.", dotted(levels))),
                ))
            }
        }
    }

    /// The name for a new table or view: its namespace exists, and is spelled as the catalog has it.
    pub async fn new_ident(&self, name: &Path) -> Result<TableIdent> {
        let ident = self.ident(name)?;
        if is_information_schema(&ident.namespace) {
            return Err(self.not_found(&ident).await.at(name.place));
        }
        Ok(TableIdent::new(
            self.namespace(&ident.namespace).await.map_err(|error| error.at(name.place))?,
            ident.name,
        ))
    }

    async fn nearest_namespace(&self, levels: &[String]) -> Option<String> {
        let names: Vec<_> =
            self.all_namespaces().await.ok()?.iter().map(|namespace| dotted(namespace.iter())).collect();
        nearest(&dotted(levels), names.iter().map(String::as_str)).map(str::to_owned)
    }

    pub async fn not_found(&self, ident: &TableIdent) -> Error {
        if is_information_schema(&ident.namespace) {
            return Error::new(ErrorClass::READ_ONLY_CATALOG, "information_schema can only be read.")
                .with_hint("Use another namespace.");
        }
        let error = Error::new(
            ErrorClass::TABLE_OR_VIEW_NOT_FOUND,
            format!("There is no table or view {}.", sql_name(ident)),
        );
        let near = self.nearest_object(ident).await.map(|near| format!("Did you mean {near}?"));
        error.with_hint(
            near.unwrap_or_else(|| "SHOW TABLES, SHOW VIEWS and SHOW NAMESPACES list what there is.".into()),
        )
    }

    /// A like name in the same namespace, or else the same name in another.
    async fn nearest_object(&self, ident: &TableIdent) -> Option<String> {
        if let Ok(Some(namespace)) = self.catalog().find_namespace(&ident.namespace).await {
            let entries = self.catalog().list(&namespace).await.ok()?;
            if let Some(name) = nearest(&ident.name, entries.iter().map(|entry| entry.ident.name.as_str())) {
                return Some(sql_name(&TableIdent::new(namespace, name.to_owned())));
            }
        }
        for namespace in self.all_namespaces().await.ok()?.into_iter().take(100) {
            if let Ok(Some(entry)) =
                self.catalog().entry(&TableIdent::new(namespace, ident.name.clone())).await
            {
                return Some(sql_name(&entry.ident));
            }
        }
        None
    }

    /// Every namespace, each before those inside it.
    pub async fn all_namespaces(&self) -> Result<Vec<NamespaceIdent>> {
        let mut found = self.catalog().list_namespaces(None).await.classify()?;
        let mut visited = 0;
        while let Some(parent) = found.get(visited) {
            let children = self.catalog().list_namespaces(Some(parent)).await.classify()?;
            found.extend(children);
            visited += 1;
        }
        Ok(found)
    }
}

pub(crate) fn wrong_kind(class: ErrorClass, name: &str, is: ObjectKind, command: &str) -> Error {
    let (is, wanted) = if is == ObjectKind::View { ("view", "table") } else { ("table", "view") };
    let other_command = command.replace(&wanted.to_uppercase(), &is.to_uppercase());
    let has_twin = other_command != command && (command.starts_with("DROP") || command.starts_with("ALTER"));
    Error::new(class, format!("{name} is a {is}, and {command} needs a {wanted}.")).with_hint(if has_twin {
        format!("Use {other_command}.")
    } else {
        format!("Name a {wanted}.")
    })
}

pub(crate) fn already_exists(entry: &Entry) -> Error {
    let kind = if entry.kind == ObjectKind::View { "view" } else { "table" };
    Error::new(
        ErrorClass::TABLE_OR_VIEW_ALREADY_EXISTS,
        format!("The {kind} {} exists already.", sql_name(&entry.ident)),
    )
    .with_hint("Choose another name, or drop it first.")
}
