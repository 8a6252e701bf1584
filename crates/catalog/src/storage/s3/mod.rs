//! S3, and what `object_store` leaves out there: plain errors, and uploads that are aborted.

mod bucket;
mod fault;
mod path;
mod reader;
mod runtime;
mod settings;
mod upload;

pub(super) use self::path::S3Path;
pub use self::path::is_s3;
pub(super) use self::reader::RangeReader;
pub(super) use self::runtime::clean_up;
pub(super) use self::settings::Settings;
