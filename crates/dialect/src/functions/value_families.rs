//! The value functions.

use super::Family;

pub(super) const FAMILIES: &[Family] = &[];
