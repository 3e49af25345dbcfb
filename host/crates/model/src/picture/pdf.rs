//! This draws a page of a PDF.

use anyhow::{Context, Result, anyhow};
use hayro::hayro_interpret::InterpreterSettings;
use hayro::hayro_interpret::util::TransformExt;
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use hayro::kurbo::Affine;
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::vello_cpu::{Pixmap, RasterizerSettings, RenderContext, Resources, TargetInit};
use hayro::{RenderCache, RenderSettings};
use image::RgbaImage;
use proctor_core::transcript::Region;

use super::window::Window;

/// A PDF's header may come after this much of something else.
const HEADER_WITHIN: usize = 1024;

pub fn is_pdf(file: &[u8]) -> bool {
    let start = &file[..file.len().min(HEADER_WITHIN)];
    start.windows(5).any(|bytes| bytes == b"%PDF-")
}

pub fn draw(file: Vec<u8>, number: u32, region: Region) -> Result<RgbaImage> {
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
    let window = Window::onto(page.render_dimensions(), region)?;
    let pixels = rasterize(page, &window).data_as_u8_slice().to_vec();
    RgbaImage::from_raw(window.width.into(), window.height.into(), pixels)
        .context("its page cannot be drawn")
}

fn rasterize<'a>(page: &'a Page<'a>, window: &Window) -> Pixmap {
    let mut context = RenderContext::new(window.width, window.height);
    hayro::render_into(
        page,
        &RenderCache::new(),
        &InterpreterSettings::default(),
        &RenderSettings::default(),
        &mut context,
        Affine::new(window.transform) * page.initial_transform(true).to_kurbo(),
    );
    context.flush();
    let mut pixmap = Pixmap::new(window.width, window.height);
    let settings = RasterizerSettings {
        target_init: TargetInit::Clear(WHITE),
        ..Default::default()
    };
    context.render_with(&mut pixmap, &mut Resources::default(), settings);
    pixmap
}
