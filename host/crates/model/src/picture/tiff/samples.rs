//! Samples are the numbers in a page of a TIFF, before they are given any meaning.

use anyhow::{Context, Result, bail, ensure};
use tiff::decoder::DecodingResult;
use tiff::tags::Tag;

use super::compression::decompress;
use super::directory::Directory;

// These are values of the tags SampleFormat, PhotometricInterpretation and PlanarConfiguration.
const UNSIGNED: u64 = 1;
const SIGNED: u64 = 2;
const FLOAT: u64 = 3;
const COMPLEX_SIGNED: u64 = 5;
const COMPLEX_FLOAT: u64 = 6;
const BLACK_IS_ZERO: u64 = 1;
const PLANAR: u64 = 2;

pub struct Samples {
    pub width: usize,
    pub height: usize,
    pub bands: usize,
    pub bits: u32,
    format: u64,
    is_planar: bool,
    /// A sample that the decoder cannot read whole is read as this many bits, or as two parts.
    parts: usize,
    /// A row of one plane has this many items of `data`.
    row_length: usize,
    /// A plane has this many rows in `data`, which may be more than the page's height.
    plane_rows: usize,
    data: DecodingResult,
}

impl Samples {
    pub fn read(mut directory: Directory) -> Result<Self> {
        let (width, height) = directory.decoder()?.dimensions()?;
        let bits = directory.number(Tag::BitsPerSample)?.unwrap_or(1);
        ensure!(bits <= 128, "a sample has {bits} bits");
        let format = directory.number(Tag::SampleFormat)?.unwrap_or(UNSIGNED);
        let bands = directory.number(Tag::SamplesPerPixel)?.unwrap_or(1) as usize;
        let is_planar = directory.number(Tag::PlanarConfiguration)? == Some(PLANAR);

        decompress(&mut directory)?;
        let plane_rows = fill_last_tiles(&mut directory, height)?;
        let parts = split_samples(&mut directory, bits, format)?;
        directory.set(Tag::PhotometricInterpretation, &[BLACK_IS_ZERO])?;
        let mut data = DecodingResult::U8(Vec::new());
        directory.decoder()?.read_image_to_buffer(&mut data)?;

        let items = width as usize * parts * if is_planar { 1 } else { bands };
        let is_packed = parts as u64 == bits;
        Ok(Self {
            width: width as usize,
            height: height as usize,
            bands,
            bits: bits as u32,
            format,
            is_planar,
            parts,
            row_length: if is_packed { items.div_ceil(8) } else { items },
            plane_rows,
            data,
        })
    }

    /// This is the value of full brightness, by the convention of the sample's type.
    pub fn full_scale(&self) -> f64 {
        match self.format {
            UNSIGNED => f64::from(self.bits).exp2() - 1.0,
            SIGNED => f64::from(self.bits - 1).exp2() - 1.0,
            _ => 1.0,
        }
    }

    /// Returns a row with its bands interleaved. A complex number gives its magnitude.
    pub fn row(&self, y: usize) -> Vec<f64> {
        if !self.is_planar {
            return self.stored_row(y, self.width * self.bands);
        }
        let mut row = vec![0.0; self.width * self.bands];
        for band in 0..self.bands {
            let plane = self.stored_row(band * self.plane_rows + y, self.width);
            for (x, value) in plane.into_iter().enumerate() {
                row[x * self.bands + band] = value;
            }
        }
        row
    }

    fn stored_row(&self, index: usize, count: usize) -> Vec<f64> {
        let row = index * self.row_length..(index + 1) * self.row_length;
        macro_rules! widen {
            ($items:expr) => {
                Vec::from_iter($items[row].iter().map(|&item| item as f64))
            };
        }
        let items = match &self.data {
            DecodingResult::U8(bytes) if self.parts == self.bits as usize => {
                return unpack(&bytes[row], self.parts, count);
            }
            DecodingResult::U8(items) => widen!(items),
            DecodingResult::U16(items) => widen!(items),
            DecodingResult::U32(items) => widen!(items),
            DecodingResult::U64(items) => widen!(items),
            DecodingResult::I8(items) => widen!(items),
            DecodingResult::I16(items) => widen!(items),
            DecodingResult::I32(items) => widen!(items),
            DecodingResult::I64(items) => widen!(items),
            DecodingResult::F16(items) => items[row].iter().map(|item| item.to_f64()).collect(),
            DecodingResult::F32(items) => widen!(items),
            DecodingResult::F64(items) => items[row].to_vec(),
        };
        match self.parts {
            1 => items,
            _ => Vec::from_iter(items.chunks_exact(2).map(|pair| pair[0].hypot(pair[1]))),
        }
    }
}

/// The samples follow one another with no padding, each with its highest bit first.
fn unpack(bytes: &[u8], bits: usize, count: usize) -> Vec<f64> {
    let bit = |index: usize| f64::from((bytes[index / 8] >> (7 - index % 8)) & 1);
    let sample = |first: usize| (first..first + bits).fold(0.0, |sum, at| 2.0 * sum + bit(at));
    (0..count).map(|index| sample(index * bits)).collect()
}

/// This describes each sample as several narrower ones where need be, and returns how many.
fn split_samples(directory: &mut Directory, bits: u64, format: u64) -> Result<usize> {
    let (parts, part_format) = match (format, bits) {
        (COMPLEX_SIGNED, 32..) => (2, Some(SIGNED)),
        (COMPLEX_FLOAT, 32..) => (2, Some(FLOAT)),
        (_, 1 | 8 | 16 | 32 | 64) => return Ok(1),
        (UNSIGNED, _) => (bits, None),
        _ => bail!("its samples have {bits} bits, and the unknown format {format}"),
    };
    let mut changes = vec![(Tag::BitsPerSample, bits / parts)];
    changes.extend(part_format.map(|format| (Tag::SampleFormat, format)));
    for tag in [Tag::ImageWidth, Tag::TileWidth] {
        let widened = directory.number(tag)?.map(|width| width * parts);
        changes.extend(widened.map(|width| (tag, width)));
    }
    for (tag, value) in changes {
        directory.set(tag, &[value])?;
    }
    Ok(parts as usize)
}

/// The decoder panics on a last row of tiles that is part full, in any plane but the first.
/// So this makes the page a whole number of tiles high, and returns that height.
fn fill_last_tiles(directory: &mut Directory, height: u32) -> Result<usize> {
    let tile = directory.number(Tag::TileLength)?.unwrap_or(1);
    let rows = u64::from(height).checked_next_multiple_of(tile);
    let rows = rows.context("its tiles have no height")?;
    directory.set(Tag::ImageLength, &[rows])?;
    Ok(rows as usize)
}
