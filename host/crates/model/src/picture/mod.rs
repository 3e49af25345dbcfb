//! Pictures for a model. The files are hostile, so a confined child process decodes them.

mod convert;

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use base64::prelude::*;
use proctor_core::child::{self, ChildLimits};
use proctor_core::limits::processors;
use proctor_core::text;
use tokio::sync::Semaphore;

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

/// Turns an image, or a PDF's page, into a PNG or JPEG that every provider takes.
///
/// The inner error is the file's doing. The outer one is the host's.
pub async fn convert(file: &[u8], page: Option<u32>) -> Result<Result<Vec<u8>, String>> {
    let limits = ChildLimits {
        time: DECODE_TIME,
        memory_bytes: DECODE_MEMORY_BYTES,
        output_bytes: FIGURE_BYTES,
    };
    let page = page.unwrap_or(1).to_string();
    Ok(match child::run(&["picture", &page], file, limits).await? {
        Ok(file) if file.starts_with(PNG_MARK) || file.starts_with(JPEG_MARK) => Ok(file),
        Ok(_) => Err("it could not be decoded".into()),
        Err(cause) => Err(text::one_line(&cause, 300)),
    })
}

/// The child's side of `convert`: `proctor internal picture PAGE`.
pub fn serve(page: u32) -> Result<()> {
    child::serve(|file| convert::convert(file, page))
}
