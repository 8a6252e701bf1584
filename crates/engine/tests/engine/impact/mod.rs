//! The preview, the guard, transactions, and renames that views follow.

mod concurrency;
mod generate;
mod preview;
mod properties;
mod silent;
mod state;

use nunatak_engine::Finding;

use crate::lake::{Lake, wait};

fn check(lake: &Lake, script: &[impl AsRef<str>]) -> Vec<Finding> {
    let script: Vec<_> = script.iter().map(|statement| statement.as_ref().to_owned()).collect();
    wait(lake.session.check(&script)).unwrap()
}
