//! What the files hold, compared with the table: the drift, and how to read each column.

mod numbers;
mod plan;
mod seen;
mod shape;
mod style;

pub(crate) use numbers::SPARE_SCALE;
pub use plan::Drift;
pub(crate) use plan::{Column, Fields, Form, Plan};
pub(crate) use seen::Seen;
pub(crate) use shape::{ROOT, Shape};
pub(crate) use style::{Style, settle_file};
