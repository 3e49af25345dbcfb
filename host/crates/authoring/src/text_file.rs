//! A capsule's text files, which can all be searched, though only those in UTF-8 can be edited.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use proctor_core::text;

use crate::files;
use crate::limits::TEXT_FILE_BYTES;

pub struct TextFile {
    pub content: String,
    /// This is the byte-order mark, or is empty. It is None unless the file is in UTF-8.
    prefix: Option<String>,
}

impl TextFile {
    /// Returns None for a file that is binary or too large.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let context = || format!("cannot read {}", path.display());
        let size = fs::metadata(path).with_context(context)?.len();
        if size > TEXT_FILE_BYTES || files::is_figure(path) {
            return Ok(None);
        }
        Ok(Self::of(&fs::read(path).with_context(context)?))
    }

    /// Returns None also for a file that an edit would corrupt.
    pub fn read_editable(path: &Path) -> Result<Option<Self>> {
        Ok(Self::read(path)?.filter(Self::is_editable))
    }

    /// Returns None for binary data.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let content = text::decode_lossy(bytes);
        let prefix = bytes.strip_suffix(content.as_bytes());
        let prefix = prefix.and_then(|prefix| String::from_utf8(prefix.to_vec()).ok());
        (!content.contains('\0')).then_some(Self { content, prefix })
    }

    /// Says whether writing the content back would give the same bytes.
    pub fn is_editable(&self) -> bool {
        self.prefix.is_some()
    }

    /// Replaces the content, and keeps the byte-order mark.
    pub fn write(&self, path: &Path, content: &str) -> Result<()> {
        let context = || format!("cannot write {}", path.display());
        let prefix = self.prefix.as_deref().context("it is not in UTF-8");
        fs::write(path, [prefix.with_context(context)?, content].concat()).with_context(context)
    }
}
