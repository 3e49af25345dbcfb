//! A colouring turns a page's samples into sRGB on white.

use anyhow::{Result, bail, ensure};
use tiff::tags::Tag;

use super::directory::Directory;
use super::range::{Range, is_measured};
use super::samples::Samples;

/// GDAL names the value that stands for no data in this tag.
const NO_DATA: Tag = Tag::Unknown(42_113);
// These are values of the tags ExtraSamples and Compression.
const UNSPECIFIED: u64 = 0;
const PREMULTIPLIED: u64 = 1;
const JPEG: u64 = 7;

enum Model {
    WhiteIsZero,
    BlackIsZero,
    Rgb,
    /// The table has all the reds, then the greens and then the blues, from 0 to 1.
    Palette(Vec<f64>),
    Cmyk,
    YCbCr,
    /// CIELab's a and b are signed, where ICC's are counted from half their range.
    Lab {
        is_signed: bool,
    },
}

pub struct Colouring {
    model: Model,
    /// This is what the first band after the colour's holds, if the page says.
    extra: Option<u64>,
    missing: f64,
}

impl Colouring {
    pub fn of(directory: &Directory) -> Result<Self> {
        let extra = directory.number(Tag::ExtraSamples)?;
        let bands = directory.number(Tag::SamplesPerPixel)?.unwrap_or(1);
        let model = match directory.number(Tag::PhotometricInterpretation)? {
            Some(0) => Model::WhiteIsZero,
            // The first three bands of many are shown as a false-colour composite.
            Some(1) if bands >= 3 && extra.is_none_or(|extra| extra == UNSPECIFIED) => Model::Rgb,
            Some(1 | 4) => Model::BlackIsZero,
            Some(2) => Model::Rgb,
            Some(3) => Model::Palette(palette(directory)?),
            Some(5) => Model::Cmyk,
            Some(6) => ycbcr(directory)?,
            Some(8) => Model::Lab { is_signed: true },
            Some(9) => Model::Lab { is_signed: false },
            _ => bail!("its colour model is not grey, RGB, a palette, CMYK, YCbCr or Lab"),
        };
        let missing = directory.decoder()?.get_tag_ascii_string(NO_DATA).ok();
        let missing = missing.and_then(|text| text.trim().parse().ok());
        Ok(Self {
            model,
            extra,
            missing: missing.unwrap_or(f64::NAN),
        })
    }

    /// Returns three bytes for each pixel. One with no measurement is white.
    pub fn apply(&self, samples: &Samples) -> Result<Vec<u8>> {
        let bands = self.model.bands();
        ensure!(samples.bands >= bands, "it lacks a band of its colours");
        let range = match self.model {
            Model::WhiteIsZero | Model::BlackIsZero | Model::Rgb => {
                Range::fitting(samples, 0..bands, self.missing)
            }
            _ => Range::nominal(samples),
        };
        // Some programs write RGBA without saying what the fourth band is.
        let has_alpha = samples.bands > bands && self.extra != Some(UNSPECIFIED);
        let alpha = has_alpha.then(|| Range::up_to_largest(samples, bands));
        let alpha = alpha.flatten();

        let mut pixels = Vec::with_capacity(3 * samples.width * samples.height);
        for y in 0..samples.height {
            for pixel in samples.row(y).chunks_exact(samples.bands) {
                let opacity = alpha.map_or(1.0, |alpha| alpha.place(pixel[bands]));
                pixels.extend_from_slice(&self.on_white(pixel, range, opacity));
            }
        }
        Ok(pixels)
    }

    fn on_white(&self, pixel: &[f64], range: Range, opacity: f64) -> [u8; 3] {
        if !is_measured(pixel[0], self.missing) {
            return [255; 3];
        }
        let weight = match self.extra {
            Some(PREMULTIPLIED) => 1.0,
            _ => opacity,
        };
        let byte = |level: f64| (255.0 * (level * weight + 1.0 - opacity) + 0.5) as u8;
        let [red, green, blue] = self.model.rgb(pixel, range);
        [byte(red), byte(green), byte(blue)]
    }
}

impl Model {
    fn bands(&self) -> usize {
        match self {
            Self::WhiteIsZero | Self::BlackIsZero | Self::Palette(_) => 1,
            Self::Rgb | Self::YCbCr | Self::Lab { .. } => 3,
            Self::Cmyk => 4,
        }
    }

    fn rgb(&self, pixel: &[f64], range: Range) -> [f64; 3] {
        let level = |band: usize| range.place(pixel[band]);
        match self {
            Self::WhiteIsZero => [1.0 - level(0); 3],
            Self::BlackIsZero => [level(0); 3],
            Self::Rgb => [level(0), level(1), level(2)],
            Self::Palette(table) => {
                let colours = table.len() / 3;
                let index = (pixel[0] as usize).min(colours - 1);
                [0, 1, 2].map(|band| table[band * colours + index])
            }
            Self::Cmyk => [0, 1, 2].map(|ink| (1.0 - level(ink)) * (1.0 - level(3))),
            Self::YCbCr => {
                let (luma, blue, red) = (level(0), level(1) - 0.502, level(2) - 0.502);
                let green = luma - 0.344_136 * blue - 0.714_136 * red;
                [luma + 1.402 * red, green, luma + 1.772 * blue]
            }
            Self::Lab { is_signed } => {
                let [a, b] = [1, 2].map(|band| match (is_signed, 255.0 * level(band)) {
                    (true, byte) if byte < 127.5 => byte,
                    (true, byte) => byte - 256.0,
                    (false, byte) => byte - 128.0,
                });
                lab_to_srgb(100.0 * level(0), a, b)
            }
        }
    }
}

fn palette(directory: &Directory) -> Result<Vec<f64>> {
    let table = directory.numbers(Tag::ColorMap)?;
    ensure!(table.len() >= 3, "it lacks its palette");
    // A palette should have 16 bits, and some programs write 8.
    let is_narrow = table.iter().all(|&level| level < 256);
    let full = if is_narrow { 255.0 } else { 65_535.0 };
    Ok(table.iter().map(|&level| level as f64 / full).collect())
}

fn ycbcr(directory: &Directory) -> Result<Model> {
    ensure!(
        directory.number(Tag::Compression)? == Some(JPEG)
            || directory.numbers(Tag::ChromaSubsampling)? == [1, 1],
        "it has subsampled YCbCr that is not JPEG; save it as RGB"
    );
    Ok(Model::YCbCr)
}

/// The white point is D50, and the matrix includes Bradford's adaptation from it.
fn lab_to_srgb(lightness: f64, a: f64, b: f64) -> [f64; 3] {
    const FROM_XYZ: [[f64; 3]; 3] = [
        [3.1339, -1.6169, -0.4906],
        [-0.9788, 1.9161, 0.0335],
        [0.0719, -0.2290, 1.4052],
    ];
    let cube = |root: f64| match root > 6.0 / 29.0 {
        true => root.powi(3),
        false => (root - 4.0 / 29.0) * 108.0 / 841.0,
    };
    let root = (lightness + 16.0) / 116.0;
    let (x, y) = (0.9642 * cube(root + a / 500.0), cube(root));
    let z = 0.8251 * cube(root - b / 200.0);
    FROM_XYZ.map(|row| match row[0] * x + row[1] * y + row[2] * z {
        linear if linear > 0.003_130_8 => 1.055 * linear.powf(1.0 / 2.4) - 0.055,
        linear => 12.92 * linear,
    })
}
