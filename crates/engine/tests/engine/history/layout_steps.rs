//! Steps that change how rows are stored, and no answer.

use rand::prelude::*;

use super::Step;
use super::generate::path_where;
use super::model::Model;
use super::scalar::Scalar;

/// Partitions by a field, or stops doing so.
pub fn repartition(model: &mut Model, random: &mut StdRng) -> Option<Step> {
    if let Some((name, _, is_current)) =
        model.partitions.iter_mut().find(|(_, _, is_current)| *is_current && random.random_bool(0.4))
    {
        *is_current = false;
        return Some(Step::alter(format!("DROP PARTITION FIELD {name}")));
    }
    let is_unused = |id| model.partitions.iter().all(|(_, source, _)| *source != id);
    let path = path_where(model, random, |path| {
        path.is_single() && path.scalar().is_some() && is_unused(path.field().id)
    })?;
    let transforms: &[&str] = match path.scalar()? {
        Scalar::Boolean | Scalar::Float | Scalar::Double => &["_"],
        Scalar::Date => &["_", "bucket(3, _)", "months(_)", "days(_)"],
        Scalar::Timestamp => &["_", "bucket(3, _)", "years(_)", "days(_)", "hours(_)"],
        _ => &["_", "bucket(3, _)", "truncate(2, _)"],
    };
    let (transform, name) =
        (transforms.choose(random)?.replace('_', &path.dotted()), format!("p{}", model.next_number()));
    model.partitions.push((name.clone(), path.field().id, true));
    Some(Step::alter(format!("ADD PARTITION FIELD {transform} AS {name}")))
}

pub fn change_write_mode(_: &mut Model, random: &mut StdRng) -> Option<Step> {
    let mode = ["copy-on-write", "merge-on-read"].choose(random)?;
    let properties =
        ["delete", "update", "merge"].map(|command| format!("'write.{command}.mode' = '{mode}'"));
    Some(Step::alter(format!("SET TBLPROPERTIES ({})", properties.join(", "))))
}

pub fn compact(_: &mut Model, _: &mut StdRng) -> Option<Step> {
    Some(Step::new("CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))".into()))
}

pub fn upgrade(model: &mut Model, _: &mut StdRng) -> Option<Step> {
    (std::mem::replace(&mut model.format, 3) < 3)
        .then(|| Step::alter("SET TBLPROPERTIES ('format-version' = '3')".into()))
}
