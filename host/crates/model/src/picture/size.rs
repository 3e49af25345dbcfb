//! A picture's size is checked before its pixels are decoded.

use anyhow::{Result, ensure};

use crate::limits::PICTURE_PIXELS;

pub fn check((width, height): (u32, u32)) -> Result<()> {
    ensure!(
        (1..=PICTURE_PIXELS).contains(&(u64::from(width) * u64::from(height))),
        "it has {width} × {height} pixels, and the limit is {} million",
        PICTURE_PIXELS / 1_000_000
    );
    Ok(())
}
