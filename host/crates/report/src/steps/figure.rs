//! The blobs that are pictures.

use std::fs::File;
use std::io::Read;

use anyhow::Result;
use image::ImageFormat;
use proctor_core::digest::Digest;
use proctor_core::transcript::Blobs;

use crate::limits::FIGURE_BYTES;

/// A figure is a PNG or a JPEG, by its content. It is never SVG, which can hold a script.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Figure {
    digest: Digest,
    format: ImageFormat,
}

impl Figure {
    pub fn find(blobs: &Blobs, digest: Digest) -> Option<Self> {
        let mut file = File::open(blobs.path(digest)).ok()?;
        let mut head = [0; 8];
        file.read_exact(&mut head).ok()?;
        let format = image::guess_format(&head).ok()?;
        let is_shown = matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
            && file.metadata().ok()?.len() <= FIGURE_BYTES;
        is_shown.then_some(Self { digest, format })
    }

    pub fn named(blobs: &Blobs, file_name: &str) -> Option<Self> {
        let (digest, _) = file_name.strip_prefix("figure-")?.split_once('.')?;
        Self::find(blobs, digest.parse().ok()?).filter(|figure| figure.file_name() == file_name)
    }

    pub fn file_name(&self) -> String {
        format!("figure-{}.{}", self.digest, self.format.extensions_str()[0])
    }

    pub fn media_type(&self) -> &'static str {
        self.format.to_mime_type()
    }

    pub fn bytes(&self, blobs: &Blobs) -> Result<Vec<u8>> {
        blobs.get(self.digest)
    }
}
