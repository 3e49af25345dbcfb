//! The run's vision model.

use crate::Error;
use crate::bindings::host;
pub use crate::bindings::host::types::Figure;

/// Takes a copy of an image in the workspace, or of a PDF's page (from 1).
pub fn load(path: &str, page: impl Into<Option<u32>>) -> Result<Figure, Error> {
    Ok(host::vision::load(path, page.into())?)
}

pub fn ask(question: &str, figures: &[Figure]) -> Result<String, Error> {
    Ok(host::vision::ask(question, figures)?)
}
