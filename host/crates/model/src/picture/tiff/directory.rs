//! A directory holds the tags of one page of a TIFF. Here they can be changed as well as read.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use tiff::decoder::{Decoder, Limits};
use tiff::tags::Tag;

/// These are the field types of TIFF's and BigTIFF's widest whole numbers.
const LONG: u64 = 4;
const LONG8: u64 = 16;

pub struct Directory {
    pub file: Vec<u8>,
    /// This is the directory's place in the file.
    offset: usize,
    is_big_endian: bool,
    /// An offset or a count has this many bytes: 4, or 8 in BigTIFF.
    word: usize,
}

impl Directory {
    /// The page becomes the file's first.
    pub fn of_page(file: Vec<u8>, page: u32) -> Result<Self> {
        let offset = find_page(&file, page)?;
        let mut directory = Self {
            offset: offset.try_into()?,
            is_big_endian: file.starts_with(b"MM"),
            word: if file[2..4].contains(&b'+') { 8 } else { 4 },
            file,
        };
        let word = directory.word;
        let pointer = directory.encode(offset, word);
        directory.file[word..2 * word].copy_from_slice(&pointer);
        Ok(directory)
    }

    /// The process's own limit on memory bounds the decoder.
    pub fn decoder(&self) -> Result<Decoder<Cursor<&[u8]>>> {
        Ok(Decoder::new(Cursor::new(&self.file[..]))?.with_limits(Limits::unlimited()))
    }

    /// The list is empty if the page lacks the tag.
    pub fn numbers(&self, tag: Tag) -> Result<Vec<u64>> {
        Ok((self.decoder()?.find_tag_unsigned_vec(tag)?).unwrap_or_default())
    }

    pub fn number(&self, tag: Tag) -> Result<Option<u64>> {
        Ok(self.numbers(tag)?.first().copied())
    }

    /// This replaces the values of a tag that the page has.
    pub fn set(&mut self, tag: Tag, numbers: &[u64]) -> Result<()> {
        let (entry, word) = (self.entry(tag)?, self.word);
        let mut value = Vec::from_iter(numbers.iter().flat_map(|&one| self.encode(one, word)));
        if numbers.len() != 1 {
            let offset = self.encode(self.file.len() as u64, word);
            self.file.extend(std::mem::replace(&mut value, offset));
        }
        let kind = self.encode(if word == 4 { LONG } else { LONG8 }, 2);
        let field = [kind, self.encode(numbers.len() as u64, word), value].concat();
        let place = self.file.get_mut(entry + 2..entry + 2 + field.len());
        place.context("it is cut short")?.copy_from_slice(&field);
        Ok(())
    }

    /// Only a tag that the decoder found is looked for, so the search ends within the directory.
    fn entry(&self, tag: Tag) -> Result<usize> {
        let first = self.offset + if self.word == 4 { 2 } else { 8 };
        let code = self.encode(tag.to_u16().into(), 2);
        let mut entries = (first..self.file.len()).step_by(4 + 2 * self.word);
        let entry = entries.find(|&entry| self.file[entry..].starts_with(&code));
        entry.with_context(|| format!("it lacks the tag {tag:?}"))
    }

    fn encode(&self, number: u64, bytes: usize) -> Vec<u8> {
        match self.is_big_endian {
            true => number.to_be_bytes()[8 - bytes..].to_vec(),
            false => number.to_le_bytes()[..bytes].to_vec(),
        }
    }
}

/// Returns the offset of the page's directory.
fn find_page(file: &[u8], page: u32) -> Result<u64> {
    let mut decoder = Decoder::new(Cursor::new(file))?;
    let mut pages = 1;
    while pages != page {
        ensure!(
            decoder.more_images(),
            "it has no page {page}: its pages are 1 to {pages}"
        );
        decoder.next_image()?;
        pages += 1;
    }
    Ok(decoder.ifd_pointer().context("it has no page")?.0)
}
