//! The conditions that string, collection and aggregate functions raise.

use super::error_classes;

error_classes! {
    INVALID_ARRAY_INDEX = ("INVALID_ARRAY_INDEX", "22003");
}
