//! `SHOW DEPENDENTS OF`.

use datafusion::common::ScalarValue;
use nunatak_catalog::{Change, Object, Table, View};
use nunatak_dialect::ast::{Path, SchemaMode};
use nunatak_dialect::names::{dotted, suggestion};
use nunatak_dialect::{Error, ErrorClass, Relation, Result, SqlType};
use nunatak_schema::{EditSchema, UpdateSchema};
use uuid::Uuid;

use super::fate::Outcome;
use super::tracker::Tracker;
use super::{Effect, Trial};
use crate::errors::Classify;
use crate::lookup::sql_name;
use crate::run::{Run, text, typed_rows};
use crate::tables::find_column;
use crate::types::field_named;
use crate::views::Definition;

impl Run {
    pub async fn dependents(&self, name: &Path) -> Result<Relation> {
        let (object, column) = self.object_and_column(name).await?;
        let trial = Trial::new(self);
        let mut tracker = Tracker::new(&trial.before);
        let subject = [sql_name(object.ident())];
        let mut found = Vec::new();
        if column.is_empty() {
            let views = tracker.candidates(&trial.before, std::slice::from_ref(object.ident())).await?;
            tracker.judge(&trial.before, &views, (0, Vec::new()), false)?;
            for (ident, fate) in
                tracker.views.iter().filter_map(|(ident, tracked)| Some((ident, tracked.latest.as_ref()?)))
            {
                let state = match fate.outcome {
                    Outcome::Sound(_) => "sound",
                    Outcome::Broken { .. } => "broken",
                    Outcome::Unknown(_) => "unchecked",
                };
                let path = tracker.graph.path(&sql_name(ident), &subject).filter(|path| !path.is_empty());
                found.extend(path.map(|path| (path[1..].to_vec(), sql_name(ident), state)));
            }
        } else {
            // What uses a column is what would notice if it went away.
            let removal = match &object {
                Object::Table(table) => self.without_column(table, column),
                Object::View(view) => self.without_view_column(view, column),
            };
            trial.after.commit(vec![removal.map_err(|error| error.at(name.place))?]).await?;
            tracker.step(0, &trial.after, trial.overlay.touched()).await?;
            let users = tracker
                .findings()
                .into_iter()
                .map(|(finding, _)| finding)
                .filter(|finding| finding.object != subject[0]);
            let users =
                users.filter(|finding| ![Effect::DiffersInSpark, Effect::Heals].contains(&finding.effect));
            found.extend(users.map(|finding| {
                (
                    finding.through,
                    finding.object,
                    if finding.effect == Effect::Unchecked { "unchecked" } else { "sound" },
                )
            }));
        }
        found.sort_by_key(|(through, view, _)| (through.len(), view.clone()));
        let row = |(through, view, state): (Vec<String>, String, &str)| {
            let through: Vec<_> = through.into_iter().map(text).collect();
            vec![
                text(view),
                ScalarValue::List(ScalarValue::new_list(&through, &SqlType::String.to_arrow(), true)),
                text(state),
            ]
        };
        let columns = [
            ("view", SqlType::String),
            ("through", SqlType::array(SqlType::String, true)),
            ("state", SqlType::String),
        ];
        typed_rows(&columns, found.into_iter().map(row).collect())
    }

    /// The longest start of the name that is a table or a view, and the rest.
    async fn object_and_column<'a>(&self, name: &'a Path) -> Result<(Object, &'a [String])> {
        for length in (1..=name.parts.len()).rev() {
            let (object, column) = name.parts.split_at(length);
            if let Some(object) =
                self.find(&self.ident_in(&self.state.namespace, object)?, self.context.case_sensitive).await?
            {
                return Ok((object, column));
            }
        }
        Err(self.not_found(&self.ident(name)?).await.at(name.place))
    }

    fn without_column(&self, table: &Table, column: &[String]) -> Result<Change> {
        let path = find_column(table.metadata().current_schema(), column, self.context.case_sensitive)?.path;
        // A view over a struct follows a renamed field by position, and so notices only a dropped one.
        let dropped = (path.len() > 1)
            .then(|| UpdateSchema::new().delete_column(&path).apply(table.metadata()).ok())
            .flatten();
        let renamed = || {
            UpdateSchema::new()
                .rename_column(&path, Uuid::new_v4().to_string())
                .apply(table.metadata())
                .classify()
        };
        let evolved = dropped.map_or_else(renamed, Ok)?;
        Ok(Change::UpdateTable {
            base: table.clone(),
            updates: evolved.updates().to_vec(),
            requirements: Vec::new(),
        })
    }

    fn without_view_column(&self, view: &View, column: &[String]) -> Result<Change> {
        let mut definition = Definition::stored(view)?.with_mode(SchemaMode::TypeEvolution);
        if let [_, _, ..] = column {
            return Err(Error::unsupported("the dependents of a view's nested field")
                .with_hint("Ask for those of its column."));
        }
        let Some(found) =
            field_named(&definition.columns, |field| &field.name, &column[0], self.context.case_sensitive)
                .cloned()
        else {
            let hint = suggestion(
                &column[0],
                "columns",
                &definition.columns.iter().map(|field| field.name.as_str()).collect::<Vec<_>>(),
            );
            return Err(Error::new(
                ErrorClass::UNRESOLVED_COLUMN,
                format!("The view has no column {}.", dotted(column)),
            )
            .with_optional_hint(hint));
        };
        for field in definition.columns.iter_mut().filter(|field| field.name == found.name) {
            field.name = Uuid::new_v4().to_string();
        }
        definition.replacing(view, None)
    }
}
