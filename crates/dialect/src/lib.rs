//! Spark SQL on DataFusion: parser, binder, types, casts and functions.
// `inventory::submit!` names an operating system that this compiler does not know.
#![allow(unexpected_cfgs)]

#[macro_use]
mod kernel;

mod access;
mod assign;
pub mod ast;
mod bind;
pub mod cast;
mod coercion;
mod context;
mod error;
mod execute;
mod functions;
mod limits;
mod literal;
pub mod names;
mod ops;
mod parse;
mod plan;
mod portable;
mod relation;
mod text;
mod typed;
mod types;
mod zone;

#[doc(hidden)]
pub use access::lists::{spanned, sum_at_all_depths};
pub use assign::{Mismatch, Strictness, bind_insert, cast_exactly, conform, fixed_values};
pub use bind::{
    AsOf, Offered, Rename, Resolver, RowEffects, bind_filter, bind_query, bind_row_change, evaluate,
    evaluate_constant, follow_rename, offered_by_insert, offered_by_merge,
};
pub use context::Context;
pub use error::{Error, ErrorClass, Place, Result};
pub use execute::{Executor, Joins};
pub use functions::{function_names, function_reference};
pub use limits::{MAX_STATEMENT_BYTES, limit_built_values, statement_too_long};
pub use parse::{
    ScriptStatement, Splitter, parse_expression, parse_path, parse_query, parse_schema, parse_statement,
};
pub use plan::lineage::{Hazard, Lineage, Scanned};
#[doc(hidden)]
pub use portable::{FunctionCodec, answer_subqueries, decode_plan, encode_plan, portable_functions};
pub use relation::Relation;
pub use text::{display_value, joined, write_json};
pub use typed::Typed;
pub use types::{Field, IntervalUnit, MAX_DECIMAL_PRECISION, Provenance, SqlType};
pub use zone::Zone;
