//! Decoding, scaling and encoding. This runs only in the confined child.

use std::io::Cursor;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hayro::hayro_interpret::InterpreterSettings;
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage, RgbaImage};

use crate::limits::{PICTURE_EDGE, PICTURE_PIXELS, PNG_BYTES};

/// A PDF's header may come after this much of something else.
const PDF_HEADER_WITHIN: usize = 1024;
const JPEG_QUALITY: u8 = 85;

pub fn convert(file: Vec<u8>, page: u32) -> Result<Vec<u8>> {
    let start = &file[..file.len().min(PDF_HEADER_WITHIN)];
    let format = image::guess_format(&file).ok();
    let image = match format.filter(ImageFormat::reading_enabled) {
        Some(format) => {
            ensure!(page == 1, "it is an image, and only a PDF has pages");
            decode(&file, format)?
        }
        None if start.windows(5).any(|bytes| bytes == b"%PDF-") => render(file, page)?,
        None => bail!("its content is not PNG, JPEG, GIF, WebP, TIFF, BMP, PPM or PDF"),
    };
    encode(on_white(image))
}

fn decode(file: &[u8], format: ImageFormat) -> Result<DynamicImage> {
    let damaged = |error| anyhow!("it cannot be read as {}: {error}", format.to_mime_type());
    let reader = ImageReader::with_format(Cursor::new(file), format);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    ensure!(
        (1..=PICTURE_PIXELS).contains(&(u64::from(width) * u64::from(height))),
        "it has {width} × {height} pixels, and the limit is {} million",
        PICTURE_PIXELS / 1_000_000
    );
    let orientation = decoder.orientation();
    let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    if width.max(height) > PICTURE_EDGE {
        image = image.resize(PICTURE_EDGE, PICTURE_EDGE, FilterType::CatmullRom);
    }
    if let Ok(orientation) = orientation {
        image.apply_orientation(orientation);
    }
    Ok(image)
}

fn render(file: Vec<u8>, number: u32) -> Result<DynamicImage> {
    let pdf = Pdf::new(file).map_err(|error| match error {
        LoadPdfError::Decryption(_) => anyhow!("it is a PDF that needs a password"),
        LoadPdfError::Invalid => anyhow!("it is a damaged PDF"),
    })?;
    let pages = pdf.pages();
    let page = (number as usize).checked_sub(1).and_then(|i| pages.get(i));
    let page = page.with_context(|| {
        let count = pages.len();
        format!("it has no page {number}: its pages are 1 to {count}")
    })?;
    let (width, height) = page.render_dimensions();
    let scale = PICTURE_EDGE as f32 / width.max(height);
    ensure!(width.min(height) * scale >= 1.0, "its page has no area");
    let pixmap = hayro::render(
        page,
        &RenderCache::new(),
        &InterpreterSettings::default(),
        &RenderSettings::default(),
        &PixmapSettings {
            x_scale: scale,
            y_scale: scale,
            bg_color: WHITE,
        },
    );
    let (width, height) = (pixmap.width().into(), pixmap.height().into());
    let image = RgbaImage::from_raw(width, height, pixmap.data_as_u8_slice().to_vec());
    Ok(image.context("its page cannot be drawn")?.into())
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
