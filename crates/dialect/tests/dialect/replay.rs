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

async fn run(sql: &str, context: &mut Context, views: &mut Views, executor: &Executor) -> Result<Value> {
    match parse_statement(sql)? {
        Statement::Query(query) => {
            let relation = bind_query(&query, context, views)?;
            let columns = relation.fields();
            let batches = collect(
                executor.plan(relation, nunatak_dialect::Joins::InMemory).await?,
                executor.task_context(),
            )
            .await?;
            return answer_json(&columns, &batches, &context.zone);
        }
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
        _ => panic!("{sql} needs a catalog"),
    }
    Ok(Value::Null)
}

#[test]
fn recorded() {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_stack_size(64 << 20).enable_all().build().unwrap();
    let wanted = std::env::var("CASES").unwrap_or_default();
    let files = std::fs::read_dir(cases_folder().join("spark")).unwrap().map(|entry| entry.unwrap().path());
    let cases = files
        .filter(|file| file.file_name().unwrap().to_string_lossy().contains(&wanted))
        .flat_map(|file| read_cases(&file));
    let replay = |case: Value| async move {
        let (mut context, mut views, executor) =
            (Context::default(), Views::default(), Executor::new(Default::default(), Arc::default()));
        let mut differences = Vec::new();
        for step in case["steps"].as_array().unwrap() {
            let answer = run(step["sql"].as_str().unwrap(), &mut context, &mut views, &executor).await;
            differences.extend(difference(step, &answer).map(|text| format!("{}: {text}", case["id"])));
        }
        differences
    };
    let tasks: Vec<_> = cases.map(|case| (case["id"].to_string(), runtime.spawn(replay(case)))).collect();
    assert!(!tasks.is_empty(), "no file of cases matches");
    let outcome = |(id, task): (String, tokio::task::JoinHandle<Vec<String>>)| {
        runtime.block_on(task).unwrap_or_else(|panic| vec![format!("{id}: {panic}")])
    };
    let differences: Vec<String> = tasks.into_iter().flat_map(outcome).collect();
    assert!(differences.is_empty(), "{}\n\n{} steps differ", differences.join("\n"), differences.len());
}
