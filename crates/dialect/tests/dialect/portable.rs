//! A plan that has travelled as bytes gives the same answer, or the same error.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::InterleaveExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning, collect, collect_partitioned};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use futures::future::BoxFuture;
use nunatak_dialect::{
    Error, ErrorClass, Executor, FunctionCodec, Joins, Relation, Result, answer_subqueries, decode_plan,
    encode_plan, function_names, portable_functions,
};
use serde_json::{Value, json};

use crate::recorded::{answer_json, cases_folder, difference, read_cases};
use crate::replay::{Script, run_all, spark_cases};

type Plan = Arc<dyn ExecutionPlan>;

const KEY: &str = "job-1";

/// How a query is planned.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Planning {
    Usual,
    /// Without the logical optimizer, so that a call on constants is still in the plan.
    Unfolded,
    /// With an exchange wherever one can go, and joins that merge.
    Spread,
}

impl Planning {
    async fn plan(self, relation: Relation) -> Result<Plan> {
        let mut config = SessionConfig::new().with_target_partitions(3);
        match self {
            Self::Usual => {}
            Self::Unfolded => config.options_mut().optimizer.max_passes = 0,
            Self::Spread => config = config.with_batch_size(2),
        }
        let joins = if self == Self::Spread { Joins::Spilling } else { Joins::InMemory };
        Ok(Executor::new(config, Arc::default()).plan(relation, joins).await?)
    }
}

/// The plan as another process has it, where no function is known by name.
fn sent(plan: Plan) -> Result<Plan, DataFusionError> {
    let context = TaskContext::default();
    decode_plan(&encode_plan(plan, &FunctionCodec, &context)?, &FunctionCodec, &context)
}

/// Runs what lies below each shuffle by itself, so that the rest knows nothing about its rows, as on a cluster.
fn in_stages(plan: Plan) -> BoxFuture<'static, Result<Plan, DataFusionError>> {
    Box::pin(async move {
        if plan.exists(|node| Ok(node.is::<InterleaveExec>()))? {
            return Ok(plan);
        }
        let mut children = Vec::new();
        for child in plan.children() {
            children.push(in_stages(Arc::clone(child)).await?);
        }
        let plan = replace_children_if_necessary(plan, children)?;
        match plan.downcast_ref::<RepartitionExec>().map(RepartitionExec::partitioning) {
            Some(Partitioning::Hash(..)) => {
                let partitions = collect_partitioned(sent(Arc::clone(&plan))?, Arc::default()).await?;
                Ok(MemorySourceConfig::try_new_exec(&partitions, plan.schema(), None)? as Plan)
            }
            _ => Ok(plan),
        }
    })
}

/// An error comes back as text.
async fn run_elsewhere(plan: Plan) -> Result<Vec<RecordBatch>, DataFusionError> {
    let run = async { collect(sent(in_stages(portable_functions(plan)?).await?)?, Arc::default()).await };
    run.await.map_err(|error| {
        let text = format!("Task failed: {:?}", DataFusionError::Execution(Error::from(error).to_wire(KEY)));
        Error::from_wire(&text, KEY).unwrap().into()
    })
}

#[derive(Debug, PartialEq)]
enum Outcome {
    SameRows,
    SameError,
    Refused(String),
    /// There is no plan, or no query.
    Skipped,
    Differs(String),
}

async fn compare(sql: &str, script: &mut Script, planning: Planning) -> Outcome {
    let Ok(Some(relation)) = script.bind(sql) else { return Outcome::Skipped };
    let (columns, zone) = (relation.fields(), &script.context.zone);
    let (Ok(stays), Ok(travels)) = (planning.plan(relation.clone()).await, planning.plan(relation).await)
    else {
        return Outcome::Skipped;
    };
    let answer = |rows: Result<Vec<RecordBatch>, DataFusionError>| answer_json(&columns, &rows?, zone);
    let here = answer(collect(stays, Arc::default()).await);
    let there = answer(async { run_elsewhere(answer_subqueries(travels, run_elsewhere).await?).await }.await);
    match (here, there) {
        (_, Err(error)) if error.message().ends_with("can't be sent to another process") => {
            Outcome::Refused(error.message().to_owned())
        }
        (Err(here), Err(there)) if format!("{here:?}") == format!("{there:?}") => Outcome::SameError,
        (Err(here), there) => Outcome::Differs(format!("{sql}\n  want {here}\n  got  {there:?}")),
        (Ok(mut step), there) => {
            step["sql"] = sql.into();
            difference(&step, &there).map_or(Outcome::SameRows, Outcome::Differs)
        }
    }
}

/// Each statement of the cases, with how it fared.
fn outcomes(cases: Vec<Value>, planning: Planning) -> Vec<(String, Outcome)> {
    let outcomes = run_all(cases, move |case| async move {
        let (mut script, mut outcomes) = (Script::default(), Vec::new());
        for step in case["steps"].as_array().unwrap() {
            let sql = step["sql"].as_str().unwrap();
            outcomes.push((sql.to_owned(), compare(sql, &mut script, planning).await));
        }
        outcomes
    });
    let differences: Vec<_> = outcomes
        .iter()
        .filter_map(|(_, outcome)| if let Outcome::Differs(text) = outcome { Some(&**text) } else { None })
        .collect();
    assert!(
        differences.is_empty(),
        "{}\n\n{} differ ({planning:?})",
        differences.join("\n"),
        differences.len()
    );
    outcomes
}

fn case(statements: &[&str]) -> Value {
    json!({"id": statements[0], "steps": statements.iter().map(|sql| json!({"sql": sql})).collect::<Vec<_>>()})
}

fn recorded_outcomes(planning: Planning) -> Vec<(String, Outcome)> {
    let cases = [spark_cases(), read_cases(&cases_folder().join("dialect.jsonl")), vec![case(RARE_CALLS)]];
    let outcomes = outcomes(cases.concat(), planning);
    let expected = ["a recursive query", "keeps nulls and has a FILTER"];
    let is_surprise = |(_, outcome): &&(String, Outcome)| matches!(outcome, Outcome::Refused(reason) if !expected.iter().any(|known| reason.contains(known)));
    assert_eq!(outcomes.iter().filter(is_surprise).collect::<Vec<_>>(), Vec::<&(String, Outcome)>::new());
    outcomes
}

/// Functions that no recorded case gets an answer from.
const RARE_CALLS: &[&str] = &[
    "SELECT length(uuid()), random() < 1, curdate() IS NULL FROM range(3)",
    "SELECT timediff(HOUR, timestamp_seconds(0), timestamp_seconds(id * 3600)) FROM range(3)",
    "SELECT try_make_timestamp_ltz(2024, id, 1, 0, 0, 0), try_make_timestamp_ntz(2024, id, 1, 0, 0, 0) FROM range(3)",
];

#[test]
fn recorded_queries_travel() {
    recorded_outcomes(Planning::Usual);
}

#[test]
fn every_function_travels() {
    let mut missing: BTreeSet<_> = function_names().into_iter().collect();
    // The binder always refuses it.
    missing.remove("approx_count_distinct");
    for (sql, outcome) in recorded_outcomes(Planning::Unfolded) {
        let sql = sql.to_lowercase();
        for before in sql.split_inclusive('(').filter_map(|part| part.strip_suffix('(')) {
            let name = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            if outcome == Outcome::SameRows {
                missing.remove(name);
            }
        }
    }
    assert!(missing.is_empty() || std::env::var("CASES").is_ok(), "no case calls {missing:?}");
}

/// The binder works out the cast of a literal, so the recorded cases send few casts.
#[test]
fn casts_of_rows_travel() {
    let samples = [
        ("true", "BOOLEAN"),
        ("300", "TINYINT"),
        ("3000000000", "INT"),
        ("1.5E10", "FLOAT"),
        ("12.345", "DECIMAL(3,1)"),
        ("' 12 '", "STRING"),
        ("'2024-03-31 02:30:00'", "BIGINT"),
        ("x'31'", "BINARY"),
        ("DATE'2024-02-29'", "DATE"),
        ("TIMESTAMP'2024-01-01 00:30:00'", "TIMESTAMP"),
        ("TIMESTAMP_NTZ'2024-06-01 12:00:00'", "TIMESTAMP_NTZ"),
        ("INTERVAL '1-2' YEAR TO MONTH", "INTERVAL YEAR"),
        ("INTERVAL '1 02:03' DAY TO MINUTE", "INTERVAL HOUR TO SECOND"),
        ("array('1', 'x')", "ARRAY<INT>"),
        ("map(1, named_struct('a', 2.5))", "MAP<STRING, STRUCT<b: INT>>"),
    ];
    let casts = |(cast, is_ansi)| {
        let mut statements = vec![
            format!("SET spark.sql.ansi.enabled = {is_ansi}"),
            "SET spark.sql.session.timeZone = Europe/Oslo".into(),
        ];
        for (value, _) in samples {
            let query = |(_, to)| format!("SELECT {cast}(if(id = 0, {value}, NULL) AS {to}) FROM range(2)");
            statements.extend(samples.map(query));
        }
        case(&statements.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let outcomes =
        outcomes([("cast", true), ("cast", false), ("try_cast", true)].map(casts).into(), Planning::Usual);
    let count = |wanted: Outcome| outcomes.iter().filter(|(_, outcome)| *outcome == wanted).count();
    let (rows, errors) = (count(Outcome::SameRows), count(Outcome::SameError));
    assert!(rows > 150 && errors > 10, "{rows} answers and {errors} errors");
    assert_eq!(rows + errors + count(Outcome::Skipped), outcomes.len());
}

const ROWS: &str = "CREATE TEMPORARY VIEW t AS SELECT id, int(id % 3) AS k, nullif(id % 4, 1) AS v, \
                    concat('a text of some length ', id % 5) AS s FROM range(24)";

#[test]
fn what_protobuf_drops_is_kept() {
    let long_sum = format!("SELECT id{} FROM t", " + v".repeat(300));
    let long_chain = (0..30)
        .fold("t".to_owned(), |from, _| format!("(SELECT id + 1 AS id FROM {from} ORDER BY -id LIMIT 9)"));
    let long_chain = format!("SELECT * FROM {long_chain}");
    let queries = [
        &long_sum,
        &long_chain,
        "SELECT count(*) FROM range(20000)",
        "SELECT 1 FROM range(3)",
        "SELECT id, count(*) FROM range(50, 0, -1) GROUP BY id ORDER BY id DESC",
        "SELECT id, row_number() OVER (PARTITION BY id ORDER BY id) FROM range(9)",
        "SELECT id, sum(v) FILTER (WHERE k = 1) OVER (ORDER BY id), count(*) FILTER (WHERE k = 1) OVER () FROM t",
        "SELECT id, max(s) FILTER (WHERE v > 0) OVER (ORDER BY id ROWS 2 PRECEDING) FROM t",
        "SELECT id, first(v) IGNORE NULLS OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING), \
         last(v, true) OVER (ORDER BY id), nth_value(v, 2) IGNORE NULLS OVER (ORDER BY id) FROM t",
        // The optimizer reverses the second of each pair.
        "SELECT id, lag(v) OVER (ORDER BY id), lag(v, 2) OVER (ORDER BY id DESC) FROM t",
        "SELECT id, lead(v) OVER (ORDER BY id), nth_value(v, 2) OVER (ORDER BY id DESC ROWS 3 PRECEDING) FROM t",
        "SELECT id, lag(v) IGNORE NULLS OVER (ORDER BY id), min(v) OVER (ORDER BY id DESC) FROM t",
        // These lean on a constant, and on equal columns, from below a shuffle.
        "SELECT id, rank() OVER (PARTITION BY k, s ORDER BY v), sum(v) OVER (PARTITION BY k, s) FROM t WHERE k = 1",
        "SELECT a.id, count(*) OVER (PARTITION BY a.k, b.k, a.s) FROM t a JOIN t b ON a.k = b.k",
        "SELECT a.id, b.k FROM t a LEFT JOIN t b ON a.id = b.v AND b.k = 2 ORDER BY b.k, a.id",
        "SELECT a.id, b.id FROM t a FULL JOIN t b ON a.v <=> b.v AND a.id < b.id",
        "SELECT id FROM t WHERE id NOT IN (SELECT v FROM t WHERE k = 0 AND v > 0)",
        "SELECT id FROM t WHERE id NOT IN (SELECT v FROM t)",
        "SELECT id FROM t WHERE k IN (1, 2) AND k NOT IN (id, 7)",
        "SELECT id, (SELECT max(s) FROM t), (SELECT array(v) FROM t WHERE id < 0) FROM t WHERE v > (SELECT avg(v) FROM t)",
        "SELECT k, sum(v + (SELECT min(id) + 1 FROM t)) FROM t GROUP BY k",
        "SELECT k, s, count(DISTINCT v), sum(DISTINCT v) FILTER (WHERE id > 3), grouping_id() FROM t GROUP BY CUBE (k, s)",
        "SELECT k, listagg(s, ';') WITHIN GROUP (ORDER BY id DESC), percentile(v, array(0.1, 0.5)) FROM t GROUP BY k",
        "SELECT id FROM t ORDER BY s DESC, id LIMIT 4 OFFSET 3",
        "SELECT id, x FROM t LATERAL VIEW OUTER explode(filter(array(v, k), e -> e > 1 AND e IN (2, id))) AS x",
        "SELECT transform(array(v, k), (e, i) -> aggregate(array(id, e), 0L, (a, b) -> a + b + i + k)) FROM t",
        "SELECT string(if(k = 0, -0.0D, double('NaN'))), if(k = 0, map(s, array(1)), map('a text of some length', NULL)), \
         if(k = 0, NULL, named_struct('a', INTERVAL '1' YEAR, 'b', array(INTERVAL '1' DAY))), if(k = 0, x'00', NULL) FROM t",
    ];
    for planning in [Planning::Usual, Planning::Spread] {
        let cases = queries.iter().map(|sql| case(&[ROWS, sql])).collect();
        for (sql, outcome) in outcomes(cases, planning).into_iter().filter(|(sql, _)| sql != ROWS) {
            assert_eq!(outcome, Outcome::SameRows, "{sql}");
        }
    }
}

#[test]
fn errors_keep_their_class_hint_and_place() {
    let queries = [
        "SELECT id,\n  10 / k FROM t",
        "SELECT int(s) FROM t WHERE id = 3",
        "SELECT k, sum(9223372036854775807L - id) FROM t GROUP BY k",
        "SELECT transform_keys(map(1, id, 2, v), (a, b) -> 0) FROM t",
        "SELECT (SELECT id FROM t)",
    ];
    let cases = queries.iter().map(|sql| case(&[ROWS, sql])).collect();
    for (sql, outcome) in outcomes(cases, Planning::Usual).into_iter().filter(|(sql, _)| sql != ROWS) {
        assert_eq!(outcome, Outcome::SameError, "{sql}");
    }
}

#[test]
fn what_cannot_be_kept_is_refused() {
    let deep = format!("SELECT {}id{} FROM t", "struct(".repeat(40), ")".repeat(40));
    let far = "SELECT * FROM (SELECT * FROM (SELECT * FROM t OFFSET 2000000000) OFFSET 2000000000) OFFSET 2000000000";
    for (sql, reason) in [
        (
            "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r",
            "recursive",
        ),
        ("SELECT first(v) FILTER (WHERE k = 1) OVER (ORDER BY id) FROM t", "FILTER"),
        (&deep, "deeply"),
        (far, "OFFSET"),
    ] {
        let (_, outcome) = outcomes(vec![case(&[ROWS, sql])], Planning::Usual).pop().unwrap();
        assert!(matches!(&outcome, Outcome::Refused(text) if text.contains(reason)), "{sql}: {outcome:?}");
    }
}

#[test]
fn a_function_is_never_taken_for_its_namesake() {
    let (state, codec, mut bytes) = (SessionContext::new().state(), FunctionCodec, Vec::new());
    assert!(codec.try_encode_udf(&state.scalar_functions()["abs"], &mut bytes).is_err());
    assert!(codec.try_encode_udaf(&state.aggregate_functions()["sum"], &mut bytes).is_err());
    assert!(codec.try_encode_udwf(&state.window_functions()["lag"], &mut bytes).is_err());
    assert!(bytes.is_empty());
    assert!(codec.try_decode_udf("abs", &[]).is_err());
    assert!(codec.try_decode_udaf("count", &[]).is_err());
    assert!(codec.try_decode_udwf("lag", &[]).is_err());
    assert!(codec.try_decode_higher_order_function("transform", &[]).is_err());
}

#[test]
fn a_value_in_a_message_does_not_pass_for_an_error() {
    let lookalike = Error::new(ErrorClass::INTERNAL_ERROR, "a value").to_wire("another key");
    let error =
        Error::new(ErrorClass::CAST_INVALID_INPUT, format!("'{lookalike}' \"é\\\n;")).with_hint("a; b");
    let text = format!("cannot read {lookalike}: {:?}", error.to_wire(KEY));
    assert_eq!(Error::from_wire(&text, KEY).unwrap().to_string(), error.to_string());
    assert!(Error::from_wire(&lookalike, KEY).is_none());
    assert!(Error::from_wire(&text[..text.len() - 9], KEY).is_none());
}

/// The comparisons above show nothing unless the plans hold what could be lost.
#[tokio::test]
async fn the_plans_hold_calls_and_reversed_windows() {
    let reversed = "SELECT lag(id) OVER (ORDER BY id), lag(id, 2) OVER (ORDER BY id DESC) FROM range(3)";
    for (planning, sql, part) in [
        (Planning::Unfolded, "SELECT upper('a')", "name: \"upper\", args"),
        (Planning::Usual, "SELECT int(if(id = 0, '1', NULL)) FROM range(2)", "name: \"cast\", args"),
        (Planning::Usual, reversed, "is_reversed: true"),
    ] {
        let plan = planning.plan(Script::default().bind(sql).unwrap().unwrap()).await.unwrap();
        assert!(format!("{:?}", sent(plan).unwrap()).contains(part), "{sql}");
    }
}

#[tokio::test]
async fn a_known_subquery_leaves_the_schema_as_it_was() {
    let relation = Script::default().bind("SELECT (SELECT max(id) FROM range(4)) FROM range(2)").unwrap();
    let plan = Planning::Usual.plan(relation.unwrap()).await.unwrap();
    assert!(sent(Arc::clone(&plan)).is_err());
    let rest = answer_subqueries(Arc::clone(&plan), run_elsewhere).await.unwrap();
    assert_eq!(sent(rest).unwrap().schema(), plan.schema());
}

#[tokio::test]
async fn a_window_heeds_its_filter() {
    let calls = ["count(*)", "sum(id)", "min(id)", "max(id > 0)", "collect_list(id)", "first(id, true)"].map(
        |call| format!("{call} FILTER (WHERE nullif(id, 2) % 3 <> 1) OVER (ORDER BY id ROWS 1 PRECEDING)"),
    );
    let mut script = Script::default();
    let relation =
        script.bind(&format!("SELECT {} FROM range(4) ORDER BY id", calls.join(", "))).unwrap().unwrap();
    let columns = relation.fields();
    let rows = run_elsewhere(Planning::Usual.plan(relation).await.unwrap()).await.unwrap();
    assert_eq!(
        answer_json(&columns, &rows, &script.context.zone).unwrap()["rows"],
        json!([
            [1, 0, 0, false, [0], 0],
            [1, 0, 0, false, [0], 0],
            [0, null, null, null, [], null],
            [1, 3, 3, true, [3], 3],
        ])
    );
}
