//! Looks for a label in a file that cannot be edited as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;
use regex::bytes::Regex;

use super::label;
use crate::limits::{CAPSULE_BYTES, SEARCH_CHUNK_BYTES};

const GZIP: &[u8] = b"\x1f\x8b";
/// These formats may pack their strings. Each is known by the bytes at an offset.
const PACKED: [(usize, &[u8]); 23] = [
    (0, GZIP),
    (0, b"PK"), // zip, xlsx, npz
    (0, b"BZh"),
    (0, b"\xfd7zXZ"),
    (0, b"\x5d\0\0"), // LZMA
    (0, b"7z\xbc\xaf"),
    (0, b"Rar!"),
    (0, b"\x28\xb5\x2f\xfd"), // Zstandard
    (0, b"\x04\x22\x4d\x18"), // LZ4
    (0, b"\x78\x01"),         // zlib, at each of its levels
    (0, b"\x78\x5e"),
    (0, b"\x78\x9c"),
    (0, b"\x78\xda"),
    (0, b"PAR1"),
    (0, b"ARROW1"),
    (0, b"ORC"),
    (0, b"Obj\x01"), // Avro
    (0, b"\x89HDF"),
    (0, b"MATLAB"),
    (0, b"$FL"),               // SPSS
    (0, b"\x0b\x0e\x0a\x0c"),  // R's qs
    (12, b"\xc2\xea\x81\x60"), // SAS
    (257, b"ustar"),
];

#[derive(Debug, PartialEq)]
pub enum Found {
    Yes,
    No,
    Perhaps,
}

/// Finds the label in any case, and as part of a word too: a string's length may be stored beside
/// it as a letter.
pub fn search(path: &Path, label: &str) -> Result<Found> {
    // Other letters are spelled differently in each encoding.
    let label = match label.is_ascii() {
        true => label,
        false => label::longest_word(label),
    };
    // UTF-16 and NumPy's UTF-32 put zeros between the letters.
    let letters: Vec<_> = label.bytes().map(|byte| format!(r"\x{byte:02x}")).collect();
    let pattern = Regex::new(&format!("(?i-u){}", letters.join(r"\x00{0,3}")))?;
    let scan_file = || {
        let mut start = Vec::new();
        File::open(path)?.take(2).read_to_end(&mut start)?;
        let (file, overlap) = (File::open(path)?, 4 * label.len());
        match start == GZIP {
            true => scan(MultiGzDecoder::new(file), &pattern, overlap).or(Ok(Found::Perhaps)),
            false => scan(file, &pattern, overlap),
        }
    };
    scan_file().with_context(|| format!("cannot read {}", path.display()))
}

fn scan(mut bytes: impl Read, pattern: &Regex, overlap: usize) -> io::Result<Found> {
    let mut window = Vec::new();
    for chunk in 0..CAPSULE_BYTES / SEARCH_CHUNK_BYTES {
        let mut next = bytes.by_ref().take(SEARCH_CHUNK_BYTES);
        if next.read_to_end(&mut window)? == 0 {
            return Ok(Found::No);
        }
        if pattern.is_match(&window) {
            return Ok(Found::Yes);
        }
        let starts = |&(at, mark): &(usize, &[u8])| window.get(at..at + mark.len()) == Some(mark);
        if chunk == 0 && PACKED.iter().any(starts) {
            break;
        }
        window.drain(..window.len().saturating_sub(overlap));
    }
    Ok(Found::Perhaps)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        let mut encoder = flate2::read::GzEncoder::new(bytes, flate2::Compression::best());
        encoder.read_to_end(&mut packed).unwrap();
        packed
    }

    #[test]
    fn a_label_is_found_or_ruled_out_only_in_what_can_be_read() {
        let across_chunks = [&vec![1; SEARCH_CHUNK_BYTES as usize - 2][..], b"lasso"].concat();
        let other = gzip(b"X\n\0\0\0\x05Ridge");
        for (bytes, found) in [
            (b"\0\x41LASSOq".to_vec(), Found::Yes),
            (b"L\0a\0s\0s\0o\0".to_vec(), Found::Yes),
            (across_chunks, Found::Yes),
            (gzip(&b"X\n\0\0\0\x05Lasso".repeat(9)), Found::Yes),
            (b"\0Ridge".to_vec(), Found::No),
            (other.clone(), Found::No),
            (other[..other.len() / 2].to_vec(), Found::Perhaps),
            (b"PK\x03\x04\0".to_vec(), Found::Perhaps),
            (gzip(b"BZh9\0"), Found::Perhaps),
        ] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(file.path(), &bytes).unwrap();
            let start = &bytes[..5];
            assert_eq!(search(file.path(), "lasso").unwrap(), found, "{start:?}");
        }
    }
}
