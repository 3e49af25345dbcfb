//! A provider bills a PDF by its pages, so a confined child process counts them.

use anyhow::{Result, anyhow};
use hayro::hayro_syntax::Pdf;
use proctor_core::child::{self, ChildLimits};
use proctor_core::limits::KIB;
use proctor_core::text;

use crate::limits::{DECODE_MEMORY_BYTES, DECODE_TIME};

/// The inner error is the file's doing. The outer one is the host's.
pub async fn count_pages(pdf: &[u8]) -> Result<Result<u32, String>> {
    let limits = ChildLimits {
        time: DECODE_TIME,
        memory_bytes: DECODE_MEMORY_BYTES,
        output_bytes: KIB,
    };
    Ok(match child::run(&["pages"], pdf, limits).await? {
        Ok(count) => {
            (count.try_into().map(u32::from_le_bytes)).map_err(|_| "it is a damaged PDF".into())
        }
        Err(cause) => Err(text::one_line(&cause, 300)),
    })
}

/// This is the child's side of `count_pages`: `proctor internal pages`.
pub fn serve_page_count() -> Result<()> {
    child::serve(|file| {
        let pdf = Pdf::new(file).map_err(|_| anyhow!("it is a damaged PDF"))?;
        Ok(u32::try_from(pdf.pages().len())?.to_le_bytes().into())
    })
}
