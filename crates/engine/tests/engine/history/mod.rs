//! Random histories of changes and writes, each compared after every step with a model in memory.
//!
//! A failure prints the history as a script. `HISTORY_SEEDS=100..200` tries other seeds.
//! A new kind of step is a function that changes the model and gives the SQL that does the same.

mod checks;
mod filter;
mod generate;
mod layout_steps;
mod model;
mod row_steps;
mod scalar;
mod schema_steps;

use rand::prelude::*;

use self::model::{Model, Path};
use crate::lake::Lake;
use crate::seeds;

const STEPS: usize = 24;

/// Gives `None`, and leaves the model alone, if the table offers nothing to do it to.
type Kind = fn(&mut Model, &mut StdRng) -> Option<Step>;

/// Kinds of step, with how often each is drawn.
const EVOLUTION: [(Kind, u32); 10] = [
    (row_steps::insert, 8),
    (schema_steps::add, 3),
    (schema_steps::rename, 1),
    (schema_steps::swap_names, 2),
    (schema_steps::drop_and_add_again, 3),
    (schema_steps::widen, 3),
    (schema_steps::reorder, 1),
    (schema_steps::change_default, 2),
    (schema_steps::change_nullability, 2),
    (layout_steps::upgrade, 2),
];
const REWRITES: [(Kind, u32); 7] = [
    (row_steps::insert, 3),
    (row_steps::delete, 2),
    (row_steps::update, 3),
    (row_steps::merge, 3),
    (layout_steps::repartition, 4),
    (layout_steps::change_write_mode, 1),
    (layout_steps::compact, 1),
];

pub struct Step {
    statements: Vec<String>,
    /// The condition under which they must fail.
    refusal: Option<&'static str>,
}

impl Step {
    fn new(sql: String) -> Self {
        Self { statements: vec![sql], refusal: None }
    }

    fn alter(clause: String) -> Self {
        Self::new(format!("ALTER TABLE t {clause}"))
    }

    fn then(mut self, next: Self) -> Self {
        self.statements.extend(next.statements);
        self
    }

    fn refused(self, condition: &'static str) -> Self {
        Self { refusal: Some(condition), ..self }
    }

    fn run(self, lake: &Lake, script: &mut String) -> Result<(), String> {
        for sql in self.statements {
            *script += &format!("{sql};\n");
            match (lake.answer(&sql), self.refusal) {
                (Ok(_), None) => {}
                (Err(error), Some(condition)) if error.class().condition() == condition => {}
                (outcome, refusal) => {
                    return Err(format!("want {}, got {outcome:?}", refusal.unwrap_or("success")));
                }
            }
        }
        Ok(())
    }
}

fn create(model: &mut Model, random: &mut StdRng) -> Step {
    for name in ["a", "b", "c"] {
        let field = generate::field(model, random, name.into(), 0);
        model.fields_mut(&Path(Vec::new())).push(field);
    }
    let columns =
        model.schema.children().iter().map(|field| format!("{} {}", field.name, field.declaration()));
    let table = Step::new(format!(
        "CREATE TABLE t ({}) TBLPROPERTIES ('format-version' = '{}', 'write.parquet.row-group-limit' = '2')",
        columns.collect::<Vec<_>>().join(", "),
        model.format
    ));
    let view = Step::new("CREATE VIEW everything WITH SCHEMA EVOLUTION AS SELECT * FROM t".into());
    table.then(view).then(layout_steps::change_write_mode(model, random).unwrap())
}

fn history(seed: u64, kinds: &[(Kind, u32)], script: &mut String) -> Result<(), String> {
    let (lake, random) = (Lake::new(), &mut StdRng::seed_from_u64(seed));
    let model = &mut Model::new(if seed.is_multiple_of(3) { 2 } else { 3 });
    create(model, random).run(&lake, script)?;
    for _ in 0..STEPS {
        let draw = || kinds.choose_weighted(random, |(_, weight)| *weight).unwrap().0(model, random);
        std::iter::repeat_with(draw).flatten().next().unwrap().run(&lake, script)?;
        checks::check(&lake, model, random)?;
    }
    Ok(())
}

fn assert_histories_agree(kinds: &[(Kind, u32)]) {
    let failure = |seed| {
        let mut script = String::new();
        history(seed, kinds, &mut script)
            .err()
            .map(|difference| format!("-- seed {seed}\n{script}{difference}"))
    };
    let failures: Vec<_> = seeds("HISTORY_SEEDS", 0..4).filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn schema_changes_and_inserts() {
    assert_histories_agree(&EVOLUTION);
}

#[test]
fn with_partitions_row_changes_and_compaction() {
    assert_histories_agree(&[&EVOLUTION[..], &REWRITES].concat());
}
