//! Decoding, scaling and encoding. This runs only in the confined child.

use std::io::Cursor;

use anyhow::{Result, anyhow, bail, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};
use proctor_core::transcript::Region;

use super::{pdf, size, svg, tiff};
use crate::limits::{PICTURE_EDGE, PNG_BYTES};

const JPEG_QUALITY: u8 = 85;
const NO_PAGES: &str = "it is one image, and only PDF, PostScript and TIFF have pages";

pub fn convert(file: Vec<u8>, page: u32, region: Region) -> Result<Vec<u8>> {
    let format = image::guess_format(&file).ok();
    let image = if tiff::is_tiff(&file) {
        fit(tiff::decode(file, page)?, region)
    } else if let Some(format) = format.filter(ImageFormat::reading_enabled) {
        ensure!(page == 1, NO_PAGES);
        fit(decode(&file, format)?, region)
    } else if pdf::is_pdf(&file) {
        pdf::draw(file, page, region)?.into()
    } else if let Some(source) = svg::source(&file) {
        ensure!(page == 1, NO_PAGES);
        svg::draw(&source, region)?.into()
    } else {
        bail!("its content is not PNG, JPEG, GIF, WebP, TIFF, BMP, PPM, SVG, PDF or PostScript")
    };
    encode(on_white(image))
}

fn decode(file: &[u8], format: ImageFormat) -> Result<DynamicImage> {
    let damaged = |error| anyhow!("it cannot be read as {}: {error}", format.to_mime_type());
    let reader = ImageReader::with_format(Cursor::new(file), format);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    size::check(decoder.dimensions())?;
    let orientation = decoder.orientation();
    let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    if let Ok(orientation) = orientation {
        image.apply_orientation(orientation);
    }
    Ok(image)
}

/// The region keeps the file's own pixels, unless it has more than a model takes.
fn fit(mut image: DynamicImage, region: Region) -> DynamicImage {
    if region != Region::WHOLE {
        let (x, width) = pixels(region.left, region.right, image.width());
        let (y, height) = pixels(region.top, region.bottom, image.height());
        image = image.crop_imm(x, y, width, height);
    }
    if image.width().max(image.height()) > PICTURE_EDGE {
        image = image.resize(PICTURE_EDGE, PICTURE_EDGE, FilterType::CatmullRom);
    }
    image
}

/// Returns the first pixel between two fractions of a side, and how many there are: at least one.
fn pixels(from: f64, to: f64, side: u32) -> (u32, u32) {
    let [start, end] = [from, to].map(|fraction| (fraction * f64::from(side)).round() as u32);
    let start = start.min(side - 1);
    (start, end.saturating_sub(start).max(1))
}

/// Plots are often black on nothing, which a provider may show to its model as black on black.
fn on_white(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let image = image.into_rgba8();
    let mut flat = RgbImage::new(image.width(), image.height());
    for (flat, pixel) in flat.chunks_exact_mut(3).zip(image.chunks_exact(4)) {
        for channel in 0..3 {
            let ink = u16::from(255 - pixel[channel]) * u16::from(pixel[3]) / 255;
            flat[channel] = 255 - ink as u8;
        }
    }
    flat
}

fn encode(image: RgbImage) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    image.write_to(&mut Cursor::new(&mut file), ImageFormat::Png)?;
    if file.len() > PNG_BYTES {
        file.clear();
        image.write_with_encoder(JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY))?;
    }
    Ok(file)
}
