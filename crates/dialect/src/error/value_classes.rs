//! The conditions that casts, arithmetic and date functions raise.

use super::error_classes;

error_classes! {
    CAST_INVALID_INPUT = ("CAST_INVALID_INPUT", "22018");
}
