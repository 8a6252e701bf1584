//! Over random catalogs: the preview equals what then happens, and a cascaded rename keeps every view's rows.
//!
//! `IMPACT_SEEDS=100..200` tries other seeds.

use std::collections::BTreeSet;

use nunatak_engine::{Effect, Finding};

use super::check;
use super::generate::World;
use super::state::{Reading, State};
use crate::seeds;

const ROUNDS: usize = 4;

/// What a script did to a view on purpose.
#[derive(Clone, Copy, PartialEq)]
enum Intent {
    None,
    /// It altered this view.
    Altered,
    /// It gave another view a new query, which is free to compute other values from the same columns.
    OtherQuery,
}

/// How a view's finding disagrees with what happened to the view, if it does.
fn disagreement(
    finding: Option<&Finding>,
    before: Option<&Reading>,
    after: Option<&Reading>,
    intent: Intent,
) -> Option<&'static str> {
    let says = |effect| finding.is_some_and(|finding| finding.has_any(&[effect]));
    if says(Effect::Unchecked) {
        return Some("it can be analysed");
    }
    if says(Effect::Breaks) != (before.is_some() && after.is_none()) {
        return Some("`breaks` is wrong");
    }
    if says(Effect::Heals) != (before.is_none() && after.is_some()) {
        return Some("`heals` is wrong");
    }
    let (before, after) = before.zip(after).filter(|_| intent != Intent::Altered)?;
    if says(Effect::Adapts) != ((&before.names, &before.types) != (&after.names, &after.types)) {
        return Some("`adapts` is wrong");
    }
    if finding.is_some_and(|finding| !finding.after.iter().map(|field| &field.name).eq(&after.names)) {
        return Some("the columns after the script are wrong");
    }
    let has_other_rows = before.rows_shared_with(after) != after.rows_shared_with(before);
    (has_other_rows && intent == Intent::None && !says(Effect::ChangesResults)).then_some("its rows changed")
}

/// Previews a script, runs it, and gives the findings.
fn preview_and_run(world: &mut World, script: &[String], faults: &mut Vec<String>) -> Vec<Finding> {
    let findings = check(&world.lake, script);
    let history = format!("{};\n-- The script:\n{};", world.log.join(";\n"), script.join(";\n"));
    let mut done = Vec::new();
    for (number, statement) in (1..).zip(script) {
        let is_invalid =
            |finding: &Finding| finding.effect == Effect::Invalid && finding.statement == Some(number);
        let succeeded = world.run(statement);
        if succeeded == findings.iter().any(is_invalid) {
            faults.push(format!("{history}\n`invalid` is wrong for statement {number}"));
        }
        done.extend(succeeded.then_some(statement));
    }
    let before = world.look();
    for (name, view) in &world.state.views {
        let intent = if done.iter().any(|sql| sql.starts_with(&format!("ALTER VIEW {name} "))) {
            Intent::Altered
        } else if done.iter().any(|sql| sql.starts_with("ALTER VIEW") && sql.contains("SELECT")) {
            Intent::OtherQuery
        } else {
            Intent::None
        };
        let object = format!("default.{name}");
        let finding =
            findings.iter().find(|finding| finding.object == object && finding.effect != Effect::Invalid);
        let (old, new) = (before.views[name].reading.as_ref(), view.reading.as_ref());
        if let Some(fault) = disagreement(finding, old, new, intent) {
            let said = finding.map(|finding| (finding.effect, &finding.message));
            faults
                .push(format!("{history}\n{name}: {fault}\nsaid: {said:?}\nbefore: {old:?}\nafter: {new:?}"));
        }
    }
    findings
}

#[test]
fn the_preview_equals_what_then_happens() {
    let (mut faults, mut seen) = (Vec::new(), BTreeSet::new());
    for seed in seeds("IMPACT_SEEDS", 0..12) {
        let mut world = World::new(seed);
        for _ in 0..ROUNDS {
            world.replenish();
            let (script, columns) = (world.script(), world.state.tables.clone());
            seen.extend(
                preview_and_run(&mut world, &script, &mut faults).iter().map(|finding| finding.effect),
            );
            // Bringing back what the script dropped heals views.
            let mut undoing = Vec::new();
            for (table, now) in &world.state.tables {
                let leaves = columns.get(table).into_iter().flat_map(|then| &then.leaves);
                let gone = leaves.filter(|leaf| !now.leaves.contains(leaf));
                undoing.extend(gone.map(|leaf| format!("ALTER TABLE {table} UNDROP COLUMN {leaf}")));
            }
            if !undoing.is_empty() && script.iter().any(|sql| sql.contains(" DROP COLUMN")) {
                seen.extend(
                    preview_and_run(&mut world, &undoing, &mut faults).iter().map(|finding| finding.effect),
                );
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    for effect in [Effect::Breaks, Effect::ChangesResults, Effect::Adapts, Effect::Heals] {
        assert!(seen.contains(&effect), "no script had the effect {}", effect.name());
    }
}

/// The first view that a rename did not leave as it was.
fn harmed_view<'a>(before: &'a State, after: &State) -> Option<&'a String> {
    before.views.iter().find_map(|(name, view)| {
        let old = view.reading.as_ref()?;
        let may_follow = view.mode == "EVOLUTION" && view.sql.contains('*');
        let is_kept = |new: &Reading| new.rows == old.rows && (may_follow || new.names == old.names);
        (!after.views[name].reading.as_ref().is_some_and(is_kept)).then_some(name)
    })
}

#[test]
fn a_cascaded_rename_keeps_the_rows_of_every_view_or_changes_nothing() {
    let (mut faults, mut followed, mut refused) = (Vec::new(), 0, 0);
    for seed in seeds("IMPACT_SEEDS", 0..4) {
        let mut world = World::new(seed);
        world.replenish();
        for _ in 0..ROUNDS {
            let (rename, files) = (world.cascaded_rename(), world.lake.file_names());
            let succeeded = world.run(&rename);
            let before = world.look();
            let history = world.log.join(";\n");
            if succeeded {
                followed += 1;
                faults.extend(harmed_view(&before, &world.state).map(|name| {
                    format!(
                        "{history};\n{name}\nbefore: {:?}\nafter: {:?}",
                        before.views[name], world.state.views[name]
                    )
                }));
            } else {
                refused += 1;
                assert_eq!(
                    (before, files),
                    (world.state.clone(), world.lake.file_names()),
                    "{history};\n{rename}"
                );
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert!(followed > 2 * refused, "{followed} renames were followed, and {refused} refused");
}
