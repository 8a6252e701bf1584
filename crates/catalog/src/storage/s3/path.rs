//! Locations on S3.

use std::fmt;

use object_store::path::Path;

use crate::error::{Error, Result};

const SCHEMES: [&str; 3] = ["s3", "s3a", "s3n"];
const MAX_BUCKET_BYTES: usize = 255;
const MAX_KEY_BYTES: usize = 1024;

/// Whether a location starts with `s3://`, or with Hadoop's `s3a://` or `s3n://`, which mean the same.
pub fn is_s3(location: &str) -> bool {
    after_scheme(location).is_some()
}

fn after_scheme(location: &str) -> Option<&str> {
    let (scheme, rest) = location.split_once(':')?;
    rest.strip_prefix('/').filter(|_| SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme)))
}

/// A bucket and a key. It displays as the location's one spelling.
pub(in crate::storage) struct S3Path<'a> {
    pub bucket: &'a str,
    pub key: Path,
}

impl<'a> S3Path<'a> {
    /// `None` if the location is not on S3.
    pub fn parse(location: &'a str) -> Result<Option<Self>> {
        let Some(rest) = after_scheme(location) else { return Ok(None) };
        let rest = rest.strip_prefix('/').unwrap_or_default();
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.contains([':', '@']) {
            // The location is left out, as it may hold a secret.
            return Err(Error::invalid("An S3 location cannot hold keys or a port.").with_hint(
                "Write s3://bucket/key, and set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL.",
            ));
        }
        if !is_bucket_name(bucket) {
            return Err(Error::invalid(format!("The location {location} names no valid bucket."))
                .with_hint("Write s3://bucket/key. A bucket's name has letters, digits, `.`, `-` and `_`."));
        }
        let key = key.trim_end_matches('/');
        if key.len() > MAX_KEY_BYTES {
            let message = format!("The key of {location} is longer than S3's {MAX_KEY_BYTES} bytes.");
            return Err(Error::invalid(message).with_hint("Use a shorter path."));
        }
        match Path::parse(key) {
            Ok(parsed) if parsed.as_ref() == key => Ok(Some(Self { bucket, key: parsed })),
            _ => Err(Error::invalid(format!("Cannot use the location {location:?}."))
                .with_hint("Use a key with no `//`, no step `.` or `..`, and no control character.")),
        }
    }
}

fn is_bucket_name(name: &str) -> bool {
    name.len() <= MAX_BUCKET_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

impl fmt::Display for S3Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.key.is_root() { "" } else { "/" };
        write!(f, "s3://{}{slash}{}", self.bucket, self.key)
    }
}
