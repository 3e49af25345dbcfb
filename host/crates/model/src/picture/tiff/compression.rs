//! Some compressions are undone before the decoder sees a page.
//!
//! It lacks LZMA, takes Zstandard from a C library, and fails on many tiles in LZW.

use std::io::Read;

use anyhow::{Context, Result};
use lzma_rust2::XzReader;
use ruzstd::decoding::StreamingDecoder;
use tiff::decoder::ChunkType;
use tiff::tags::Tag;
use weezl::{BitOrder, LzwStatus};

use super::directory::Directory;

// These are values of the tag Compression.
const UNCOMPRESSED: u64 = 1;
const LZW: u64 = 5;
const LZMA: u64 = 34_925;
const ZSTD: u64 = 50_000;

/// Each strip or tile is appended to the file as it was before compression.
pub fn decompress(directory: &mut Directory) -> Result<()> {
    let Some(method @ (LZW | LZMA | ZSTD)) = directory.number(Tag::Compression)? else {
        return Ok(());
    };
    let tags = match directory.decoder()?.get_chunk_type() {
        ChunkType::Strip => [Tag::StripOffsets, Tag::StripByteCounts],
        ChunkType::Tile => [Tag::TileOffsets, Tag::TileByteCounts],
    };
    let (mut offsets, mut lengths) = (directory.numbers(tags[0])?, directory.numbers(tags[1])?);
    for (offset, length) in offsets.iter_mut().zip(&mut lengths) {
        let rest = directory.file.get(*offset as usize..);
        let packed = rest.and_then(|rest| rest.get(..*length as usize));
        let (packed, mut chunk) = (packed.context("it is cut short")?, Vec::new());
        match method {
            LZW => read_lzw(packed, &mut chunk)?,
            LZMA => _ = XzReader::new(packed, false).read_to_end(&mut chunk)?,
            _ => _ = StreamingDecoder::new(packed)?.read_to_end(&mut chunk)?,
        }
        (*offset, *length) = (directory.file.len() as u64, chunk.len() as u64);
        directory.file.extend(chunk);
    }
    directory.set(tags[0], &offsets)?;
    directory.set(tags[1], &lengths)?;
    directory.set(Tag::Compression, &[UNCOMPRESSED])
}

/// The library's own loops stop at `NoProgress`, which it also reports when it has made some.
fn read_lzw(mut packed: &[u8], chunk: &mut Vec<u8>) -> Result<()> {
    let mut decoder = weezl::decode::Decoder::with_tiff_size_switch(BitOrder::Msb, 8);
    let mut buffer = [0; 8192];
    loop {
        let step = decoder.decode_bytes(packed, &mut buffer);
        packed = &packed[step.consumed_in..];
        chunk.extend_from_slice(&buffer[..step.consumed_out]);
        if matches!(step.status?, LzwStatus::Done) || step.consumed_in + step.consumed_out == 0 {
            return Ok(());
        }
    }
}
