//! Seeded random histories of updates, some of which lose a race.

use std::collections::HashSet;

use iceberg::spec::{self, TableMetadata};
use nunatak_schema::{
    DefaultValue, EditSchema, NewColumn, Type, UpdateSchema, can_promote, check_evolution, describe_changes,
};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::case::commit;
use crate::support::{orders, update};

fn random_type(rng: &mut StdRng, depth: u32) -> Type {
    let primitives = [Type::INT, Type::LONG, Type::FLOAT, Type::DOUBLE, Type::DATE, Type::TIMESTAMP];
    match rng.random_range(0..if depth == 0 { 1 } else { 6 }) {
        0..3 => primitives.choose(rng).unwrap().clone(),
        3 => Type::list(random_type(rng, depth - 1)),
        4 => Type::map(Type::STRING, random_type(rng, depth - 1)),
        _ => Type::structure(["x", "y"].map(|name| NewColumn::optional(name, random_type(rng, depth - 1)))),
    }
}

fn random_update(rng: &mut StdRng, table: &TableMetadata) -> UpdateSchema {
    let mut names: Vec<_> = table.current_schema().field_id_to_name_map().values().cloned().collect();
    names.push("a".to_owned());
    names.sort();
    (0..rng.random_range(1..=3)).fold(update(), |update, _| {
        let (name, other) = (names.choose(rng).unwrap(), names.choose(rng).unwrap());
        let new_name = *["a", "b", "c", "d", "x", "y"].choose(rng).unwrap();
        let default = [7.into(), DefaultValue::EmptyStruct].choose(rng).unwrap().clone();
        let column = NewColumn::optional(new_name, random_type(rng, 2));
        match rng.random_range(0..11) {
            0 => update.add(column),
            1 => update.add(column.with_default(default).with_required(rng.random())),
            2 => update.add(column.with_parent(name)),
            3 => update.rename_column(name, new_name),
            4 => update.update_column(name, random_type(rng, 0)),
            5 => update.update_column_default(name, default),
            6 => update.make_column_optional(name),
            7 => update.delete_column(name),
            8 => update.move_after(name, other),
            9 => update.update_column_doc(name, other),
            _ => update.set_identifier_fields([name]),
        }
    })
}

/// Every file that `old` could read, `new` can read too.
fn assert_readable(old: &TableMetadata, new: &TableMetadata) {
    for (id, field) in new.current_schema().field_id_to_fields() {
        for default in [&field.initial_default, &field.write_default].into_iter().flatten() {
            let value = DefaultValue::from_literal(default, &field.field_type);
            assert!(value.is_some(), "{field} has the default {default:?}");
            if let (spec::Literal::Struct(values), spec::Type::Struct(inner)) = (default, &*field.field_type)
            {
                assert_eq!(values.fields().len(), inner.fields().len());
            }
        }
        let Some(before) = old.current_schema().field_by_id(*id) else {
            assert!(*id > old.last_column_id(), "{field} reuses an id");
            assert!(!field.required || field.initial_default.is_some() || field.name == "key", "{field}");
            continue;
        };
        assert!(before.required || !field.required);
        assert_eq!(before.initial_default.is_some(), field.initial_default.is_some());
        match (before.field_type.as_primitive_type(), field.field_type.as_primitive_type()) {
            (Some(from), Some(to)) => assert!(can_promote(from, to, new.format_version())),
            (from, to) => assert_eq!(from, to),
        }
    }
}

#[test]
fn every_accepted_update_commits_and_keeps_old_data_readable() {
    let (mut commits, mut refusals) = (0, HashSet::new());
    for seed in 0..30 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut versions = vec![orders()];
        for _ in 0..80 {
            let current = versions.last().unwrap();
            let original = &versions[versions.len().saturating_sub(rng.random_range(1..=3))];
            let evolved = match random_update(&mut rng, original).rebase(original, current) {
                Ok(evolved) => evolved,
                Err(error) => {
                    refusals.insert(error.kind());
                    continue;
                }
            };
            let next = commit(current, &evolved).unwrap();
            assert_eq!(next.current_schema(), evolved.schema(), "seed {seed}");
            assert_eq!(next.last_column_id(), evolved.last_column_id(), "seed {seed}");
            let differences = describe_changes(current.current_schema(), next.current_schema());
            assert_eq!(differences.is_empty(), evolved.is_noop(), "seed {seed}");
            assert_readable(current, &next);
            assert_eq!(check_evolution(current, &next), Ok([].into()), "seed {seed}");
            versions.push(next);
            commits += 1;
        }
    }
    assert!(commits > 300 && refusals.len() > 8, "{commits} commits, refusals {refusals:?}");
}
