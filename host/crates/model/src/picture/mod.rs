//! Pictures for a model. The files are hostile, so a confined child process decodes them.

mod convert;
mod pages;
mod pdf;
mod size;
mod svg;
mod tiff;
mod window;

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use base64::prelude::*;
use proctor_core::child::{self, ChildLimits};
use proctor_core::limits::processors;
use proctor_core::text;
use proctor_core::transcript::Region;
use tokio::sync::Semaphore;

pub use self::pages::{count_pages, serve_page_count};
use crate::limits::{DECODE_MEMORY_BYTES, DECODE_TIME, FIGURE_BYTES};

const PNG_MARK: &[u8] = b"\x89PNG";
const JPEG_MARK: &[u8] = b"\xff\xd8\xff";

/// A converted picture, ready to send.
#[derive(Clone, Debug)]
pub struct Picture {
    pub media_type: &'static str,
    pub base64: Arc<str>,
}

impl Picture {
    pub fn new(converted: &[u8]) -> Self {
        let is_png = converted.starts_with(PNG_MARK);
        Self {
            media_type: if is_png { "image/png" } else { "image/jpeg" },
            base64: BASE64_STANDARD.encode(converted).into(),
        }
    }
}

/// Each decoder may take a core and much memory, so only a few run at once.
pub static DECODERS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(processors().min(8)));

/// PostScript is a program, so it must be made into a PDF somewhere safe before `convert` takes it.
pub fn is_postscript(file: &[u8]) -> bool {
    // The others are EPS from printer drivers, and EPS with a binary header for its preview.
    let marks: [&[u8]; 3] = [b"%!", b"\x04%!", b"\xc5\xd0\xd3\xc6"];
    let start = file.trim_ascii_start();
    marks.iter().any(|mark| start.starts_with(mark))
}

/// Turns a region of an image, or of a page, into a PNG or JPEG that every provider takes.
///
/// The inner error is the file's doing. The outer one is the host's.
pub async fn convert(
    file: &[u8],
    page: Option<u32>,
    region: Region,
) -> Result<Result<Vec<u8>, String>> {
    let limits = ChildLimits {
        time: DECODE_TIME,
        memory_bytes: DECODE_MEMORY_BYTES,
        output_bytes: FIGURE_BYTES,
    };
    let page = page.unwrap_or(1).to_string();
    let region = serde_json::to_string(&region)?;
    let converted = child::run(&["picture", &page, &region], file, limits).await?;
    Ok(match converted {
        Ok(file) if file.starts_with(PNG_MARK) || file.starts_with(JPEG_MARK) => Ok(file),
        Ok(_) => Err("it could not be decoded".into()),
        Err(cause) => Err(text::one_line(&cause, 300)),
    })
}

/// The child's side of `convert`: `proctor internal picture PAGE REGION`.
pub fn serve(page: u32, region: &str) -> Result<()> {
    let region = serde_json::from_str(region)?;
    child::serve(|file| convert::convert(file, page, region))
}
