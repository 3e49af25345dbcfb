//! A window maps a region of a drawing onto as many pixels as a model takes.

use anyhow::{Result, ensure};
use proctor_core::transcript::Region;

use crate::limits::PICTURE_EDGE;

pub struct Window {
    pub width: u16,
    pub height: u16,
    /// This is the affine matrix from the drawing's units to pixels, in PDF's and SVG's order.
    pub transform: [f64; 6],
}

impl Window {
    pub fn onto((width, height): (f32, f32), region: Region) -> Result<Self> {
        let (width, height) = (f64::from(width), f64::from(height));
        let across = width * (region.right - region.left);
        let down = height * (region.bottom - region.top);
        let scale = f64::from(PICTURE_EDGE) / across.max(down);
        ensure!(across.min(down) * scale >= 1.0, "its page has no area");
        let (left, top) = (width * region.left, height * region.top);
        Ok(Self {
            width: (across * scale).round() as u16,
            height: (down * scale).round() as u16,
            transform: [scale, 0.0, 0.0, scale, -left * scale, -top * scale],
        })
    }
}
