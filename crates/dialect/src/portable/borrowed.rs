//! The functions of DataFusion and `datafusion-spark` that our plans call.

use std::sync::Arc;

use datafusion::functions::{crypto, string};
use datafusion::functions_aggregate::{bool_and_or, count, first_last, min_max};
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion_spark::function::hash as spark;

use super::{Portable, refusal};
use crate::error::{Error, Result};

/// A function travels as its place in the list. It must equal the one there: the same name is not enough.
macro_rules! borrowed {
    ($kind:ty: $($function:path),* $(,)?) => {
        impl Portable for $kind {
            type Data = usize;

            fn to_data(&self) -> Result<usize> {
                let place = [$($function),*].iter().position(|listed: &fn() -> Arc<Self>| *listed() == *self);
                Ok(place.ok_or_else(|| refusal(format!("the function {}", self.name())))?)
            }

            fn from_data(place: usize) -> Result<Self> {
                let listed: &[fn() -> Arc<Self>] = &[$($function),*];
                let function = listed.get(place).ok_or_else(|| Error::internal("a function is not listed"))?;
                Ok(Arc::unwrap_or_clone(function()))
            }
        }
    };
}

borrowed!(ScalarUDF: crypto::md5, string::uuid, spark::crc32, spark::sha1, spark::sha2, spark::xxhash64);

borrowed! {
    AggregateUDF: bool_and_or::bool_and_udaf, bool_and_or::bool_or_udaf, count::count_udaf,
    first_last::first_value_udaf, min_max::max_udaf, min_max::min_udaf,
}

borrowed! {
    WindowUDF: cume_dist::cume_dist_udwf, lead_lag::lag_udwf, lead_lag::lead_udwf, nth_value::first_value_udwf,
    nth_value::last_value_udwf, nth_value::nth_value_udwf, ntile::ntile_udwf, rank::dense_rank_udwf,
    rank::percent_rank_udwf, rank::rank_udwf, row_number::row_number_udwf,
}
