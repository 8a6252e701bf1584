//! `CREATE VIEW`.

use nunatak_catalog::{Object, ObjectKind, Properties};
use nunatak_dialect::ast::{CreateMode, CreateView, Ident, SchemaMode, ViewQuery};
use nunatak_dialect::names::quoted;
use nunatak_dialect::{Error, ErrorClass, Field, Result, bind_query};

use super::rebind::without_default;
use super::{Definition, TemporaryView, is_reserved_property};
use crate::analysis::Analysis;
use crate::impact::check_guard_properties;
use crate::lookup::{already_exists, sql_name, wrong_kind};
use crate::namespaces::unless_taken;
use crate::run::Run;
use crate::types::require_distinct_names;

/// What a statement says about a view's columns and query.
pub(super) struct Draft<'a> {
    /// The name under which a cycle would meet the view.
    pub label: String,
    pub query: &'a ViewQuery,
    pub columns: &'a [(Ident, Option<String>)],
    pub mode: SchemaMode,
    pub temporary: bool,
}

impl Run {
    pub async fn create_view(&self, create: &CreateView) -> Result<()> {
        if create.temporary {
            return self.create_temporary_view(create).await;
        }
        let mode = self.state.settings.mode_to_store(create.schema_mode)?;
        refuse_reserved(create.properties.iter().map(|(key, _)| key))?;
        let properties: Properties = create.properties.iter().cloned().collect();
        check_guard_properties(&properties)?;
        let ident = self.new_ident(&create.name).await?;
        let existing = self.find_entry(&ident).await?;
        // Only a replacement can close a cycle.
        let replaced = existing.as_ref().filter(|_| create.mode == CreateMode::OrReplace);
        let label = replaced.map(|entry| sql_name(&entry.ident)).unwrap_or_default();
        let (definition, analysis) = self.define(Draft {
            label,
            query: &create.query,
            columns: &create.columns,
            mode,
            temporary: false,
        })?;
        self.adopt(&analysis).await;

        let entry = match existing {
            Some(entry) => entry,
            None => match (
                self.commit(vec![definition.created_as(
                    ident.clone(),
                    properties.clone(),
                    self.catalog(),
                )?])
                .await,
                create.mode,
            ) {
                (Err(error), CreateMode::OrReplace)
                    if error.class() == ErrorClass::TABLE_OR_VIEW_ALREADY_EXISTS =>
                {
                    self.find_entry(&ident).await?.ok_or(error)?
                }
                (outcome, mode) => return unless_taken(outcome, mode == CreateMode::IfNotExists),
            },
        };
        match create.mode {
            CreateMode::IfNotExists => Ok(()),
            CreateMode::New => Err(already_exists(&entry).at(create.name.place)),
            CreateMode::OrReplace => {
                let Some(view) = self.find(&entry.ident, true).await?.and_then(Object::into_view) else {
                    let error = wrong_kind(
                        ErrorClass::EXPECT_VIEW_NOT_TABLE,
                        &sql_name(&entry.ident),
                        ObjectKind::Table,
                        "CREATE OR REPLACE VIEW",
                    );
                    return Err(error.at(create.name.place));
                };
                self.change_view(view, |view| definition.replacing(view, Some(properties.clone()))).await
            }
        }
    }

    async fn create_temporary_view(&self, create: &CreateView) -> Result<()> {
        let name = &create.name;
        if name.parts.len() > 1 {
            let error = Error::new(
                ErrorClass::TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS,
                "A temporary view belongs to no namespace.",
            );
            return Err(error.with_hint(format!("Name it {}.", quoted(name.last()))).at(name.place));
        }
        let existing = self.temporary_view(&name.parts);
        if existing.is_some() && create.mode != CreateMode::OrReplace {
            let error = Error::new(
                ErrorClass::TEMP_TABLE_OR_VIEW_ALREADY_EXISTS,
                format!("The temporary view {name} exists already."),
            );
            return Err(error.with_hint("Choose another name, or add OR REPLACE.").at(name.place));
        }
        let label = existing.map(|view| view.label()).unwrap_or_default();
        let draft = Draft {
            label,
            query: &create.query,
            columns: &create.columns,
            mode: SchemaMode::Binding,
            temporary: true,
        };
        let comment =
            create.properties.iter().find(|(key, _)| key == "comment").map(|(_, comment)| comment.clone());
        self.define_temporary_view(name.last(), draft, comment).await
    }

    pub(super) async fn define_temporary_view(
        &self,
        name: &str,
        draft: Draft<'_>,
        comment: Option<String>,
    ) -> Result<()> {
        let (definition, analysis) = self.define(draft)?;
        self.adopt(&analysis).await;
        let view = TemporaryView {
            name: name.to_owned(),
            definition,
            temporary_views: analysis.temporary_views,
            comment,
        };
        self.replace_temporary_view(name, Some(view))
    }

    /// Binds a view's query under the session's namespace and settings, which the view keeps.
    pub(super) fn define(&self, draft: Draft<'_>) -> Result<(Definition, Analysis)> {
        let place = draft.query.query.place;
        let (output, analysis) = self.analyze(|names| {
            let names = if draft.label.is_empty() { names } else { names.defining(draft.label) };
            bind_query(&draft.query.query, &self.context, names)
        })?;
        let outputs = output.fields();
        let columns = view_columns(&outputs, draft.columns)?;
        if !draft.temporary {
            if let Some(temporary) = analysis.temporary_views.first() {
                let message = format!("A stored view can't read the temporary view {}.", quoted(temporary));
                return Err(Error::new(ErrorClass::INVALID_TEMP_OBJ_REFERENCE, message)
                    .with_hint("Store that view too.")
                    .at(place));
            }
            if let Some(unnamed) = output.unnamed_column() {
                let message = format!("The column {} of a stored view needs a name.", quoted(unnamed));
                return Err(Error::new(ErrorClass::CREATE_PERMANENT_VIEW_WITHOUT_ALIAS, message)
                    .with_hint("Give it one with AS.")
                    .at(place));
            }
        }
        require_distinct_names(&columns, self.context.case_sensitive, false)
            .map_err(|error| error.at(place))?;
        let definition = Definition {
            foreign_catalog: None,
            sql: draft.query.text.clone(),
            namespace: self.state.namespace.clone(),
            mode: SchemaMode::Binding,
            columns,
            sources: Some(outputs.into_iter().map(|output| output.name).collect()),
            has_column_list: !draft.columns.is_empty(),
            ansi: self.context.ansi,
            case_sensitive: self.context.case_sensitive,
            zone: Some(self.context.zone.clone()),
        };
        Ok((definition.with_mode(draft.mode), analysis))
    }
}

fn view_columns(outputs: &[Field], listed: &[(Ident, Option<String>)]) -> Result<Vec<Field>> {
    let Some((first, _)) = listed.first() else {
        return Ok(outputs.iter().cloned().map(without_default).collect());
    };
    if listed.len() != outputs.len() {
        let class = if listed.len() < outputs.len() {
            ErrorClass::VIEW_TOO_MANY_DATA_COLUMNS
        } else {
            ErrorClass::VIEW_NOT_ENOUGH_DATA_COLUMNS
        };
        let error = Error::new(
            class,
            format!("The view lists {} columns, but its query gives {}.", listed.len(), outputs.len()),
        );
        return Err(error.with_hint("Give each column one name.").at(first.place));
    }
    let column = |(output, (name, comment)): (&Field, &(Ident, Option<String>))| {
        Field::new(&name.text, output.ty.clone(), output.nullable)
            .with_comment(comment.clone().or(output.comment.clone()))
    };
    Ok(outputs.iter().zip(listed).map(column).collect())
}

pub(super) fn refuse_reserved<'a>(mut keys: impl Iterator<Item = &'a String>) -> Result<()> {
    match keys.find(|key| is_reserved_property(key)) {
        None => Ok(()),
        Some(key) => Err(Error::new(
            ErrorClass::INVALID_TABLE_PROPERTY,
            format!("The property {key} is part of the view's definition."),
        )
        .with_hint("Change the view with ALTER VIEW … WITH SCHEMA, or ALTER VIEW … AS.")),
    }
}
