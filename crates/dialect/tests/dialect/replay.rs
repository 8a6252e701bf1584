//! Replays the answers that Spark gave to queries that need no table. `CASES=dates` picks files by name.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::physical_plan::collect;
use nunatak_dialect::ast::Statement;
use nunatak_dialect::{
    AsOf, Context, Error, ErrorClass, Executor, Relation, Resolver, Result, Zone, bind_query, parse_statement,
};
use serde_json::Value;

use crate::recorded::{answer_json, cases_folder, difference, read_cases};

#[derive(Default)]
struct Views(HashMap<String, Relation>);

impl Resolver for Views {
    fn relation(&mut self, name: &[String], _: Option<AsOf>) -> Result<Relation> {
        let view = self
            .0
            .get(&name.join("."))
            .ok_or_else(|| Error::new(ErrorClass::TABLE_OR_VIEW_NOT_FOUND, name.join(".")))?;
        Ok(view.instance()?.qualified(name.to_vec()))
    }

    fn current_namespace(&self) -> Vec<String> {
        vec!["nunatak".into(), "default".into()]
    }
}

/// What the statements of one case have set up.
#[derive(Default)]
pub struct Script {
    pub context: Context,
    views: Views,
}

impl Script {
    /// Binds a query, or carries out another statement.
    pub fn bind(&mut self, sql: &str) -> Result<Option<Relation>> {
        let Self { context, views } = self;
        match parse_statement(sql)? {
            Statement::Query(query) => return bind_query(&query, context, views).map(Some),
            Statement::CreateView(view) => {
                let relation = bind_query(&view.query.query, context, views)?;
                views.0.insert(view.name.last().to_owned(), relation);
            }
            Statement::Set { key: Some(key), value: Some(value) } => match key.as_str() {
                "spark.sql.ansi.enabled" => context.ansi = value == "true",
                "spark.sql.caseSensitive" => context.case_sensitive = value == "true",
                "spark.sql.session.timeZone" => context.zone = Zone::parse(&value)?,
                other => panic!("no setting {other}"),
            },
            _ => return Err(Error::internal(format!("{sql} needs a catalog"))),
        }
        Ok(None)
    }
}

pub fn spark_cases() -> Vec<Value> {
    let wanted = std::env::var("CASES").unwrap_or_default();
    let files = std::fs::read_dir(cases_folder().join("spark")).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = files
        .filter(|file| file.file_name().unwrap().to_string_lossy().contains(&wanted))
        .flat_map(|file| read_cases(&file))
        .collect();
    assert!(!cases.is_empty(), "no file of cases matches");
    cases
}

/// Runs the cases side by side, and joins what they give.
pub fn run_all<T: Send + 'static, Run: Future<Output = Vec<T>> + Send + 'static>(
    cases: Vec<Value>,
    run: impl Fn(Value) -> Run,
) -> Vec<T> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_stack_size(64 << 20).enable_all().build().unwrap();
    let tasks: Vec<_> =
        cases.into_iter().map(|case| (case["id"].to_string(), runtime.spawn(run(case)))).collect();
    let outcome = |(id, task): (String, tokio::task::JoinHandle<Vec<T>>)| {
        runtime.block_on(task).unwrap_or_else(|panic| panic!("{id}: {panic}"))
    };
    tasks.into_iter().flat_map(outcome).collect()
}

async fn run(sql: &str, script: &mut Script, executor: &Executor) -> Result<Value> {
    let Some(relation) = script.bind(sql)? else { return Ok(Value::Null) };
    let columns = relation.fields();
    let plan = executor.plan(relation, nunatak_dialect::Joins::InMemory).await?;
    answer_json(&columns, &collect(plan, executor.task_context()).await?, &script.context.zone)
}

#[test]
fn recorded() {
    let differences = run_all(spark_cases(), |case| async move {
        let (mut script, executor) = (Script::default(), Executor::new(Default::default(), Arc::default()));
        let mut differences = Vec::new();
        for step in case["steps"].as_array().unwrap() {
            let answer = run(step["sql"].as_str().unwrap(), &mut script, &executor).await;
            differences.extend(difference(step, &answer).map(|text| format!("{}: {text}", case["id"])));
        }
        differences
    });
    assert!(differences.is_empty(), "{}\n\n{} steps differ", differences.join("\n"), differences.len());
}
