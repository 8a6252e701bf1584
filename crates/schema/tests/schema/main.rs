//! Tests of `nunatak-schema`.
#![cfg(test)]

mod audit;
mod builder;
mod case;
mod corpus;
mod defaults;
mod diff;
mod history;
mod layout;
mod new_table;
mod properties;
mod rebase;
mod restore;
mod support;
