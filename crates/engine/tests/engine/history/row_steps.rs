//! Steps that change the rows.

use rand::prelude::*;

use super::Step;
use super::filter::Filter;
use super::generate::{Writer, path_where};
use super::model::{KEY, Model, Path, Value};

fn column_list(model: &Model, writer: &Writer) -> String {
    writer
        .given(model.schema.children())
        .iter()
        .map(|field| field.name.as_str())
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn insert(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let writer = Writer::omitting_some(model, random);
    let (sql, rows): (Vec<_>, Vec<_>) =
        (0..random.random_range(1..=5)).map(|_| writer.row(model, random)).unzip();
    model.rows.extend(rows);
    let values = sql.iter().map(|row| format!("({})", row.join(", "))).collect::<Vec<_>>().join(", ");
    let columns = column_list(model, &writer);
    Some(Step::new(if random.random_bool(0.5) {
        format!("INSERT INTO t ({columns}) VALUES {values}")
    } else {
        format!("INSERT INTO t BY NAME SELECT * FROM VALUES {values} AS new ({columns})")
    }))
}

pub fn delete(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let filter = Filter::random(model, random);
    model.rows.retain(|row| !filter.keeps(row));
    Some(Step::new(format!("DELETE FROM t WHERE {}", filter.sql)))
}

/// Sets a column, or a field of a struct that is never null, in the chosen rows. Gives the clause that does so.
fn assign(model: &mut Model, random: &mut StdRng, is_chosen: impl Fn(&Value) -> bool) -> Option<String> {
    let always_there = |path: &Path| path.is_single() && path.parent().0.iter().all(|parent| parent.required);
    let path = path_where(model, random, always_there)?;
    let (sql, value) = if path.0.len() == 1 && path.field().can_be_omitted() && random.random_bool(0.2) {
        ("DEFAULT".into(), path.field().default_value())
    } else {
        Writer::default().value(path.field(), random)
    };
    for row in model.rows.iter_mut().filter(|row| is_chosen(row)) {
        row.visit(&path.0, &mut |old| *old = value.clone());
    }
    Some(format!("SET {} = {sql}", path.dotted()))
}

pub fn update(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let filter = Filter::random(model, random);
    let assignment = assign(model, random, |row| filter.keeps(row))?;
    Some(Step::new(format!("UPDATE t {assignment} WHERE {}", filter.sql)))
}

/// Of the rows whose key the source holds, deletes some and updates the rest, and inserts one row.
pub fn merge(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    let key = |row: &Value| row.child(KEY).scalar().unwrap();
    let mut keys: Vec<_> = model.rows.choose_multiple(random, 4).map(key).collect();
    let filter = Filter::random(model, random);
    let deleted: Vec<_> =
        model.rows.iter().filter(|row| filter.keeps(row)).map(key).filter(|key| keys.contains(key)).collect();
    let assignment = assign(model, random, |row| keys.contains(&key(row)))?;
    model.rows.retain(|row| !deleted.contains(&key(row)));

    let writer = Writer::omitting_some(model, random);
    let (values, row) = writer.row(model, random);
    keys.push(key(&row));
    model.rows.push(row);
    Some(Step::new(format!(
        "MERGE INTO t USING (SELECT explode(array({})) AS wanted) AS source ON key = wanted \
         WHEN MATCHED AND {} THEN DELETE WHEN MATCHED THEN UPDATE {assignment} \
         WHEN NOT MATCHED THEN INSERT ({}) VALUES ({})",
        keys.iter().map(i64::to_string).collect::<Vec<_>>().join(", "),
        filter.sql,
        column_list(model, &writer),
        values.join(", "),
    )))
}
