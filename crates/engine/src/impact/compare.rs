//! From a view's fate before and after a change to what the change did to it.

use nunatak_catalog::View;
use nunatak_dialect::names::{dotted, quoted, same_name};
use nunatak_dialect::{Error, ErrorClass, Field, Hazard};

use super::fate::{Fate, Outcome, Sound};
use super::{Effect, Finding};
use crate::views::{Definition, column_differences, same_columns};

type Verdict = (Effect, String, Option<String>);

/// `before` is `None` for a new view. A view that was defined anew is judged only on whether it resolves.
pub(super) fn compare(name: &str, before: Option<&Fate>, after: &Fate) -> Option<Finding> {
    let is_redefined = before.is_none_or(|before| is_redefined(before.view.as_ref(), after.view.as_ref()));
    let was = before.map(|before| &before.outcome);
    let mut verdicts: Vec<Verdict> = match (was, &after.outcome) {
        (Some(Outcome::Broken { .. }), Outcome::Broken { .. }) => Vec::new(),
        (_, Outcome::Broken { error, culprit }) => {
            vec![(Effect::Breaks, error.message().to_owned(), mending(error, culprit, after))]
        }
        // It could be analysed before, so it is the change that stands in the way.
        (Some(Outcome::Sound(_)), Outcome::Unknown(error))
            if !is_redefined && error.class() == ErrorClass::TABLE_OR_VIEW_NOT_FOUND =>
        {
            vec![(Effect::Breaks, error.message().to_owned(), error.hint().map(str::to_owned))]
        }
        (_, Outcome::Unknown(error)) => vec![unchecked(error)],
        (Some(Outcome::Broken { .. }), Outcome::Sound(_)) => {
            vec![(Effect::Heals, format!("The view {name} resolves again."), None)]
        }
        (Some(Outcome::Unknown(error)), Outcome::Sound(_)) if !is_redefined => vec![unchecked(error)],
        (Some(Outcome::Sound(old)), Outcome::Sound(new)) if !is_redefined => differences(name, old, new),
        (_, Outcome::Sound(_)) => Vec::new(),
    };
    verdicts.sort_by_key(|(effect, ..)| *effect);
    verdicts.dedup_by_key(|(effect, ..)| *effect);
    let mut verdicts = verdicts.into_iter();
    let (effect, message, fix) = verdicts.next()?;
    let mut finding = Finding::new(name.to_owned(), effect, message, fix);
    for (effect, message, _) in verdicts {
        finding.also.push(effect);
        finding.message += &format!(" {message}");
    }
    finding.before = before.map(columns).unwrap_or_default();
    finding.after = if effect == Effect::Breaks { Vec::new() } else { columns(after) };
    Some(finding)
}

/// What it gives, or else what it stores.
fn columns(fate: &Fate) -> Vec<Field> {
    match &fate.outcome {
        Outcome::Sound(sound) => sound.columns.clone(),
        _ => fate.view.as_ref().and_then(|view| Definition::columns_of(view).ok()).unwrap_or_default(),
    }
}

/// Adopting a schema, or following a rename, is no new definition.
pub(super) fn is_redefined(before: Option<&View>, after: Option<&View>) -> bool {
    let (Some(before), Some(after)) = (before.map(View::metadata), after.map(View::metadata)) else {
        return false;
    };
    let mut newer = after.versions().filter(|version| before.version_by_id(version.version_id()).is_none());
    let is_deliberate =
        |operation: Option<&String>| !matches!(operation.map(String::as_str), Some("adopt" | "cascade"));
    before.uuid() != after.uuid() || newer.any(|version| is_deliberate(version.summary().get("operation")))
}

fn unchecked(error: &Error) -> Verdict {
    let message = format!("nunatak can't tell what happens to this view. {}", error.message());
    (Effect::Unchecked, message, Some("Check it in the engine that reads it.".into()))
}

fn mending(error: &Error, culprit: &str, fate: &Fate) -> Option<String> {
    let is_own = fate.view.as_ref().filter(|view| crate::lookup::sql_name(view.ident()) == culprit);
    let has_list =
        is_own.and_then(|view| Definition::stored(view).ok()).is_some_and(|view| view.has_column_list);
    let follows = format!("ALTER VIEW {culprit} WITH SCHEMA TYPE EVOLUTION");
    Some(match error.hint() {
        Some(hint) if hint.contains(&follows) => follows,
        _ if error.class() == ErrorClass::INCOMPATIBLE_VIEW_SCHEMA_CHANGE && !has_list => {
            format!("ALTER VIEW {culprit} REFRESH")
        }
        _ if error.class() == ErrorClass::TABLE_OR_VIEW_NOT_FOUND => format!("DROP VIEW {culprit}"),
        _ => format!("ALTER VIEW {culprit} AS …"),
    })
}

fn differences(name: &str, old: &Sound, new: &Sound) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    let redefine = Some(format!("ALTER VIEW {name} AS …"));
    let refilled = refilled_columns(old, new);
    if !refilled.is_empty() {
        let (subject, verb) = if refilled.len() == 1 { ("column", "comes") } else { ("columns", "come") };
        verdicts.push((
            Effect::ChangesResults,
            format!("Its {subject} {} now {verb} from other data.", refilled.join(", ")),
            redefine,
        ));
    } else if old.lineage.rows != new.lineage.rows {
        let message = "Other data now decides its rows: a table, or a column in a filter, join, grouping, DISTINCT or order, is not the same one.";
        verdicts.push((Effect::ChangesResults, message.into(), redefine));
    }
    if !same_columns(&old.columns, &new.columns) {
        let changes = column_differences(&old.columns, &new.columns);
        let changes =
            if changes.is_empty() { "a nested comment changes".to_owned() } else { changes.join("; ") };
        verdicts.push((Effect::Adapts, format!("Its columns follow: {changes}."), None));
    }
    let refresh = || Some(format!("ALTER VIEW {name} REFRESH"));
    for hazard in new.lineage.hazards.difference(&old.lineage.hazards) {
        verdicts.extend(match hazard {
            Hazard::RiskyCast(cast) => {
                let follows = cast.strip_prefix("View ").and_then(|rest| rest.split_once(", column "));
                let fix = follows.map(|(view, _)| format!("ALTER VIEW {view} WITH SCHEMA TYPE EVOLUTION"));
                Some((Effect::MayFail, format!("{cast}: this can fail or lose digits on some values."), fix))
            }
            Hazard::Rearranged(cast) => Some((
                Effect::DiffersInSpark,
                format!("{cast}: Spark goes by position, and would fail or swap the fields."),
                refresh(),
            )),
            Hazard::FilterOnDefault(column) => {
                let message = format!(
                    "It filters on {}, whose default old rows read, and Iceberg Java 1.10 loses such rows.",
                    quoted(column)
                );
                Some((
                    Effect::DiffersInSpark,
                    message,
                    Some("CALL system.rewrite_data_files(…) stores the default in every row.".into()),
                ))
            }
            _ => None,
        });
    }
    if new.shifted && !old.shifted {
        verdicts.push((
            Effect::DiffersInSpark,
            "Its query's columns have shifted, and Spark 3.5 binds them by position.".into(),
            refresh(),
        ));
    }
    verdicts
}

/// The columns and nested fields that kept their name but not their source.
fn refilled_columns(old: &Sound, new: &Sound) -> Vec<String> {
    let refilled = |(column, source): (&Field, &u64)| {
        let named =
            |exactly| new.columns.iter().position(|twin| same_name(&twin.name, &column.name, exactly));
        let twin = named(true).or_else(|| named(false))?;
        let inside = if *source == new.lineage.columns[twin] {
            column.ty.refilled_field(&new.columns[twin].ty)?
        } else {
            Vec::new()
        };
        Some(dotted([&column.name].into_iter().chain(&inside)))
    };
    old.columns.iter().zip(&old.lineage.columns).filter_map(refilled).collect()
}
