//! The attempt itself: its budget and its transcript.

use std::fmt::Display;

use crate::bindings::host;
pub use crate::bindings::host::task::{Budget, remaining};

/// Adds a note to the transcript.
pub fn log(message: impl Display) {
    host::task::log(&message.to_string());
}
