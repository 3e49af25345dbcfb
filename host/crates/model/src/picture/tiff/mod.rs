//! This turns a page of a TIFF into a picture, whatever its colour model, sample type or range.
//!
//! The `tiff` crate decodes only some colour models, depths and compressions. So the page's
//! directory is rewritten to describe plain bands that it does decode, and their meaning is
//! applied here.

mod colour;
mod compression;
mod directory;
mod range;
mod samples;

use anyhow::{Context, Result};
use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};
use tiff::tags::Tag;

use colour::Colouring;
use directory::Directory;
use samples::Samples;

/// TIFF and BigTIFF each come in two byte orders.
const MARKS: [&[u8]; 4] = [b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"];

pub fn is_tiff(file: &[u8]) -> bool {
    MARKS.iter().any(|mark| file.starts_with(mark))
}

pub fn decode(file: Vec<u8>, page: u32) -> Result<DynamicImage> {
    decode_page(file, page).context("it cannot be read as image/tiff")
}

fn decode_page(file: Vec<u8>, page: u32) -> Result<DynamicImage> {
    let directory = Directory::of_page(file, page)?;
    let (width, height) = directory.decoder()?.dimensions()?;
    super::size::check((width, height))?;
    let colouring = Colouring::of(&directory)?;
    let orientation = directory.number(Tag::Orientation)?;

    let pixels = colouring.apply(&Samples::read(directory)?)?;
    let image = RgbImage::from_raw(width, height, pixels).context("pixels are missing")?;
    let mut image = DynamicImage::from(image);
    let orientation = orientation.and_then(|code| Orientation::from_exif(code.try_into().ok()?));
    image.apply_orientation(orientation.unwrap_or(Orientation::NoTransforms));
    Ok(image)
}
