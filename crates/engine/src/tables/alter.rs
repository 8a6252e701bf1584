//! `ALTER TABLE`, as calls on the builder that library users get.

use iceberg::spec::{FormatVersion, NestedField, Schema};
use nunatak_catalog::Table;
use nunatak_dialect::ast::{ColumnChange, ColumnDefinition, Path, Position, TableChange};
use nunatak_dialect::names::{dotted, same_name};
use nunatak_dialect::{Context, Error, ErrorClass, Field, Result, SqlType};
use nunatak_schema::{EditSchema, Type, UpdateSchema, can_promote};

use super::columns::{Found, find, find_path, lineage};
use super::defaults::{default_value, defined_column};
use super::evolve::upgrade_hint;
use crate::impact::Renaming;
use crate::lookup::sql_name;
use crate::run::Run;
use crate::types::{require_distinct_names, sql_field, stored_type};

impl Run {
    pub async fn alter_table(&mut self, name: &Path, change: &TableChange) -> Result<()> {
        let table = self.table(name, "ALTER TABLE").await?;
        match change {
            TableChange::Properties(change) => self.change_table_properties(&table, change).await,
            TableChange::Partitioning(change) => self.change_partitioning(&table, change).await,
            TableChange::Ref(change) => self.change_ref(&table, change).await,
            TableChange::RenameTo { to, cascade: false } => self.rename(table.entry(), to).await.map(drop),
            TableChange::RenameTo { to, .. } => {
                self.rename_with_views(Renaming::Object { from: &table.entry(), to }).await
            }
            TableChange::RenameColumn { column, to, cascade: true } => {
                self.rename_with_views(Renaming::Column { table: name, column, to }).await
            }
            TableChange::UndropColumn { column, name } => {
                self.undrop_column(&table, column, name.as_ref()).await
            }
            _ => self.change_columns(&table, change).await,
        }
    }

    pub async fn change_columns(&mut self, table: &Table, change: &TableChange) -> Result<()> {
        let context = self.context.clone();
        let statement = Alter { table, schema: table.metadata().current_schema(), context: &context };
        self.evolve(table, table, |current| statement.changes(change, current)).await.map(drop)
    }
}

/// Names are resolved in the schema that the statement saw, whatever wins a race with it.
struct Alter<'a> {
    table: &'a Table,
    schema: &'a Schema,
    context: &'a Context,
}

impl Alter<'_> {
    /// `IF EXISTS` and `IF NOT EXISTS` look at `current`, the schema that the changes will be applied to.
    fn changes(&self, change: &TableChange, current: &Schema) -> Result<UpdateSchema> {
        let mut update = UpdateSchema::new().case_sensitive(self.context.case_sensitive);
        let exists = |schema, path: &Path| find(schema, &path.parts, self.context.case_sensitive).is_ok();
        match change {
            TableChange::AddColumns { if_not_exists, columns } => {
                let paths: Vec<_> = columns
                    .iter()
                    .map(|column| Field::new(column.path.to_string(), SqlType::Null, true))
                    .collect();
                require_distinct_names(&paths, self.context.case_sensitive, false)?;
                for column in
                    columns.iter().filter(|column| !(*if_not_exists && exists(current, &column.path)))
                {
                    update = self.add(update, column)?;
                }
            }
            TableChange::DropColumns { if_exists, columns } => {
                for column in columns
                    .iter()
                    .filter(|column| !*if_exists || (exists(self.schema, column) && exists(current, column)))
                {
                    update = update.delete_column(self.find(column)?.path);
                }
            }
            TableChange::RenameColumn { column, to, .. } => {
                let Found { field, path } = self.find(column)?;
                let renamed = [&path[..path.len() - 1], std::slice::from_ref(&to.text)].concat();
                if let Some(taken) = find(self.schema, &renamed, self.context.case_sensitive)
                    .ok()
                    .filter(|taken| taken.field.id != field.id)
                {
                    let error = Error::new(
                        ErrorClass::FIELD_ALREADY_EXISTS,
                        format!("The table has a column {} already.", dotted(taken.path)),
                    );
                    return Err(error
                        .with_hint("Choose another name, or rename or drop that column first.")
                        .at(to.place));
                }
                update = update.rename_column(path, &to.text);
            }
            TableChange::AlterColumns(changes) => {
                for (column, change) in changes {
                    update = self.alter_column(update, column, change, changes)?;
                }
            }
            TableChange::SetIdentifierFields(columns) => {
                update = update.set_identifier_fields(
                    columns.iter().map(|column| Ok(self.find(column)?.path)).collect::<Result<Vec<_>>>()?,
                );
            }
            TableChange::DropIdentifierFields(columns) => {
                update = update.set_identifier_fields(self.identifiers_without(columns)?)
            }
            TableChange::Properties(_)
            | TableChange::RenameTo { .. }
            | TableChange::UndropColumn { .. }
            | TableChange::Partitioning(_)
            | TableChange::Ref(_) => {}
        }
        Ok(update)
    }

    fn find(&self, column: &Path) -> Result<Found> {
        find_path(self.schema, column, self.context.case_sensitive)
    }

    fn add(&self, update: UpdateSchema, definition: &ColumnDefinition) -> Result<UpdateSchema> {
        let mut column = defined_column(definition, self.context)?;
        let mut parent = Vec::new();
        if !definition.path.parent().is_empty() {
            let Found { field, path } =
                find(self.schema, definition.path.parent(), self.context.case_sensitive)
                    .map_err(|error| error.at(definition.path.place))?;
            parent = path;
            // A field that is added to a list or a map of structs goes into those structs.
            parent.extend(
                super::columns::children(&field.field_type)
                    .last()
                    .filter(|_| !field.field_type.is_struct())
                    .map(|inner| inner.name.clone()),
            );
            column = column.with_parent(&parent);
        }
        parent.push(definition.field.name.clone());
        Ok(moved(update.add(column), parent, definition.position.as_ref()))
    }

    fn alter_column(
        &self,
        update: UpdateSchema,
        column: &Path,
        change: &ColumnChange,
        all: &[(Path, ColumnChange)],
    ) -> Result<UpdateSchema> {
        let Found { field, path } = self.find(column)?;
        Ok(match change {
            // A uuid is a STRING in SQL, and restating a column's type changes nothing.
            ColumnChange::Type(ty) if ty.as_nullable() == sql_field(&field)?.ty.as_nullable() => update,
            ColumnChange::Type(ty) => update.update_column(
                path,
                self.widened(&field, ty, column).map_err(|error| error.at(column.place))?,
            ),
            ColumnChange::Comment(comment) => update.update_column_doc(path, comment),
            ColumnChange::Nullable(true) => update.make_column_optional(path),
            ColumnChange::Nullable(false) => update.require_verified_column(path),
            ColumnChange::Move(position) => moved(update, path, Some(position)),
            ColumnChange::Default(None) => update.clear_column_default(path),
            ColumnChange::Default(Some(expr)) => {
                // The default is for the column as the rest of the statement leaves it.
                let mut target = sql_field(&field)?;
                let is_this = |other: &Path| {
                    other.parts.len() == column.parts.len()
                        && other
                            .parts
                            .iter()
                            .zip(&column.parts)
                            .all(|(a, b)| same_name(a, b, self.context.case_sensitive))
                };
                for (_, change) in all.iter().filter(|(other, _)| is_this(other)) {
                    match change {
                        ColumnChange::Type(ty) => target.ty = ty.clone(),
                        ColumnChange::Nullable(nullable) => target.nullable = *nullable,
                        _ => {}
                    }
                }
                match default_value(expr, &target, self.context)? {
                    Some(default) => update.update_column_default(path, default),
                    None => update.clear_column_default(path),
                }
            }
        })
    }

    /// The schema layer decides what widens. This words its refusal in SQL's types.
    fn widened(&self, field: &NestedField, to: &SqlType, column: &Path) -> Result<Type> {
        let (from, stored) = (sql_field(field)?.ty, stored_type(to)?);
        let widens_on = |version| match (field.field_type.as_primitive_type(), &stored) {
            (Some(old), Type::Primitive(new)) => {
                can_promote(old, new, version) && !matches!(to, SqlType::TinyInt | SqlType::SmallInt)
            }
            _ => false,
        };
        let hint = match (&from, to) {
            _ if widens_on(self.table.metadata().format_version()) => return Ok(stored),
            _ if widens_on(FormatVersion::V3) => upgrade_hint(&sql_name(self.table.ident())),
            (SqlType::Date, SqlType::Timestamp) => "A DATE can widen to TIMESTAMP_NTZ, which has no time zone.".into(),
            _ if from.is_nested() && to.is_nested() => "Change the nested fields one by one.".into(),
            _ => "A type can only widen. Add a column of the new type, fill it from this one, then drop this one.".into(),
        };
        let message = format!(
            "The column {column} of {} can't change from {} to {}.",
            sql_name(self.table.ident()),
            from.sql(),
            to.sql()
        );
        Err(Error::new(ErrorClass::NOT_SUPPORTED_CHANGE_COLUMN, message).with_hint(hint))
    }

    fn identifiers_without(&self, dropped: &[Path]) -> Result<Vec<Vec<String>>> {
        let mut ids: Vec<_> = self.schema.identifier_field_ids().collect();
        for column in dropped {
            let Found { field, path } = self.find(column)?;
            if !self.schema.identifier_field_ids().any(|id| id == field.id) {
                let error = Error::new(
                    ErrorClass::INVALID_IDENTIFIER_FIELD,
                    format!("{} is not an identifier field.", dotted(path)),
                );
                return Err(error
                    .with_hint("DESCRIBE EXTENDED lists the identifier fields.")
                    .at(column.place));
            }
            ids.retain(|id| *id != field.id);
        }
        let path = |id| {
            Some(
                lineage(self.schema.as_struct().fields(), id)?
                    .iter()
                    .map(|field| field.name.clone())
                    .collect(),
            )
        };
        Ok(ids.into_iter().filter_map(path).collect())
    }
}

fn moved(update: UpdateSchema, path: Vec<String>, position: Option<&Position>) -> UpdateSchema {
    match position {
        None => update,
        Some(Position::First) => update.move_first(path),
        Some(Position::After(sibling)) => {
            let reference = [&path[..path.len() - 1], std::slice::from_ref(&sibling.text)].concat();
            update.move_after(path, reference)
        }
    }
}
