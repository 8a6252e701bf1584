//! Queries whose answers the model knows.

use rand::prelude::*;
use serde_json::{Value as Json, json};

use super::filter::Filter;
use super::generate::path_where;
use super::model::{KEY, Model, Value};
use crate::lake::Lake;

/// Says how the table differs from the model, if it does.
pub fn check(lake: &Lake, model: &Model, random: &mut StdRng) -> Result<(), String> {
    let queries = [filtered_scan(model, random), aggregates(model, random)];
    full_scan(lake, model, ["t", "everything"].choose(random).unwrap())?;
    for pruning in [false, true] {
        lake.run(&format!("SET nunatak.pruning.enabled = {pruning}"));
        for (sql, rows) in queries.iter().flatten() {
            compare(lake, sql, "rows", rows)
                .map_err(|difference| format!("pruning {pruning}: {difference}"))?;
        }
    }
    Ok(())
}

fn compare(lake: &Lake, sql: &str, part: &str, want: &Json) -> Result<Json, String> {
    let answer = lake.answer(sql).map_err(|error| format!("{sql}\n{error}"))?;
    if answer[part] == *want { Ok(answer) } else { Err(format!("{sql}\nwant {want}\ngot  {}", answer[part])) }
}

fn full_scan(lake: &Lake, model: &Model, source: &str) -> Result<(), String> {
    let fields = model.schema.children();
    let row = |row: &Value| fields.iter().map(|field| field.ty.json(row.child(field.id))).collect::<Json>();
    let sql = format!("SELECT * FROM {source} ORDER BY key");
    let got = &compare(lake, &sql, "rows", &model.rows.iter().map(row).collect())?["columns"];
    let want: Json =
        fields.iter().map(|field| json!({"name": field.name, "type": field.ty.name()})).collect();
    if *got == want { Ok(()) } else { Err(format!("{sql}\nwant {want}\ngot  {got}")) }
}

fn filtered_scan(model: &Model, random: &mut StdRng) -> Option<(String, Json)> {
    let (filter, shown) = (Filter::random(model, random), path_where(model, random, |_| true)?);
    let row = |row: &Value| json!([row.child(KEY).scalar(), shown.field().ty.json(shown.read(row))]);
    let sql = format!("SELECT key, {} FROM t WHERE {} ORDER BY key", shown.expression(), filter.sql);
    Some((sql, model.rows.iter().filter(|row| filter.keeps(row)).map(row).collect()))
}

/// Those that could be answered from statistics.
fn aggregates(model: &Model, random: &mut StdRng) -> Option<(String, Json)> {
    let path =
        path_where(model, random, |path| path.scalar().is_some()).filter(|_| random.random_bool(0.3))?;
    let (name, scalar) = (path.expression(), path.scalar()?);
    let values = || model.rows.iter().filter_map(|row| path.read(row).scalar());
    let [min, max] = [values().min(), values().max()].map(|value| value.map(|value| scalar.json(value)));
    let sql = format!("SELECT count(*), count({name}), min({name}), max({name}) FROM t");
    Some((sql, json!([[model.rows.len(), values().count(), min, max]])))
}
