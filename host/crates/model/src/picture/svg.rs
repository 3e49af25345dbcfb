//! This draws an SVG, with fonts that are in the program and with nothing that the file links to.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use image::RgbaImage;
use proctor_core::text;
use proctor_core::transcript::Region;
use resvg::tiny_skia::{Color, Pixmap, Transform};
use resvg::usvg::fontdb::{Database, Source};
use resvg::usvg::{self, ImageHrefResolver, Options, Tree};

use super::window::Window;

/// Returns the file's text, if it is an SVG, whether plain or in gzip.
pub fn source(file: &[u8]) -> Option<String> {
    let unpacked = usvg::decompress_svgz(file).ok();
    let source = text::decode_lossy(unpacked.as_deref().unwrap_or(file));
    let source = source.trim_start();
    (source.starts_with('<') && source.contains("<svg")).then(|| source.to_owned())
}

pub fn draw(source: &str, region: Region) -> Result<RgbaImage> {
    let options = Options {
        fontdb: Arc::new(fonts()),
        image_href_resolver: ImageHrefResolver {
            resolve_string: Box::new(|_, _| None),
            ..ImageHrefResolver::default()
        },
        ..Options::default()
    };
    let tree = Tree::from_str(source, &options);
    let tree = tree.map_err(|error| anyhow!("it cannot be read as SVG: {error}"))?;
    ensure!(
        tree.root().has_children(),
        "it is an SVG that draws nothing; a file or URL that it links to is not read, and no script is run"
    );
    let window = Window::onto((tree.size().width(), tree.size().height()), region)?;
    let (width, height) = (window.width.into(), window.height.into());
    let mut pixmap = Pixmap::new(width, height).context("it has no area")?;
    pixmap.fill(Color::WHITE);
    let [a, b, c, d, e, f] = window.transform.map(|number| number as f32);
    let transform = Transform::from_row(a, b, c, d, e, f);
    resvg::render(&tree, transform, &mut pixmap.as_mut());
    RgbaImage::from_raw(width, height, pixmap.take()).context("it cannot be drawn")
}

/// DejaVu is matplotlib's own font, and has the Greek and the mathematics that labels use.
fn fonts() -> Database {
    let mut fonts = Database::new();
    let faces = [
        dejavu::sans::regular(),
        dejavu::sans::bold(),
        dejavu::sans_mono::regular(),
    ];
    for face in faces {
        fonts.load_font_source(Source::Binary(Arc::new(face)));
    }
    // Any family that is missing falls back to the serif one.
    fonts.set_serif_family("DejaVu Sans");
    fonts.set_monospace_family("DejaVu Sans Mono");
    fonts
}
