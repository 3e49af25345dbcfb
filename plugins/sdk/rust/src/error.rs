use std::fmt;

use crate::bindings::host::types;

/// Why a call to the host failed. The text is written for you, or your model, to act on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The run's policy forbids this. The text names the setting that would allow it.
    Denied(String),
    /// The request is malformed or too large.
    Invalid(String),
    NotFound(String),
    /// A budget is used up. There is still time to write the report.
    Exhausted(String),
    /// The model's context window cannot hold this request.
    ContextFull(String),
    /// Anything else, such as a full disk or a file that cannot be opened.
    Failed(String),
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (kind, text) = match self {
            Self::Denied(text) => ("denied", text),
            Self::Invalid(text) => ("invalid", text),
            Self::NotFound(text) => ("not-found", text),
            Self::Exhausted(text) => ("exhausted", text),
            Self::ContextFull(text) => ("context-full", text),
            Self::Failed(text) => ("failed", text),
        };
        write!(formatter, "{kind}: {text}")
    }
}

impl std::error::Error for Error {}

impl From<types::Error> for Error {
    fn from(error: types::Error) -> Self {
        match error {
            types::Error::Denied(text) => Self::Denied(text),
            types::Error::Invalid(text) => Self::Invalid(text),
            types::Error::NotFound(text) => Self::NotFound(text),
            types::Error::Exhausted(text) => Self::Exhausted(text),
            types::Error::ContextFull(text) => Self::ContextFull(text),
            types::Error::Failed(text) => Self::Failed(text),
        }
    }
}
