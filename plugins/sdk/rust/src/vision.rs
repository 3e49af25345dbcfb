//! The run's vision model.

use crate::Error;
use crate::bindings::host;
pub use crate::bindings::host::types::Figure;
pub use crate::bindings::host::vision::Region;

/// Takes a copy of an image in the workspace, or of a page (from 1) of a PDF, PostScript or TIFF.
pub fn load(path: &str, page: impl Into<Option<u32>>) -> Result<Figure, Error> {
    Ok(host::vision::load(path, page.into())?)
}

/// Takes only a region, and so keeps the detail that scaling a large figure would lose.
pub fn load_region(
    path: &str,
    page: impl Into<Option<u32>>,
    region: Region,
) -> Result<Figure, Error> {
    Ok(host::vision::load_region(path, page.into(), region)?)
}

impl From<[f64; 4]> for Region {
    fn from([left, top, right, bottom]: [f64; 4]) -> Self {
        Self {
            left,
            top,
            right,
            bottom,
        }
    }
}

pub fn ask(question: &str, figures: &[Figure]) -> Result<String, Error> {
    Ok(host::vision::ask(question, figures)?)
}
