//! A filter decides which of the agent's changes reach the verifier's container.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use proctor_sandbox::Listing;
use proctor_sandbox::protocol::FileInfo;

use super::withheld::WithheldReason;

/// A folder that both containers have is a change only if its owner or its mode is.
pub struct Change<'a> {
    pub path: &'a Path,
    /// The verifier's container has this at the path.
    pub was: Option<&'a FileInfo>,
    /// The agent left this there.
    pub now: Option<&'a FileInfo>,
    /// These are the texts of `was` and `now`, if the filter reads them and they can be read.
    pub texts: Option<[String; 2]>,
}

impl Change<'_> {
    pub fn name(&self) -> &str {
        name_of(self.path)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(self.path)
    }

    pub fn leaves_a_folder(&self) -> bool {
        self.now.is_some_and(FileInfo::is_folder)
    }
}

pub trait Filter: Send + Sync {
    /// This hears of each folder of the verifier's container, before any change in it is judged.
    fn learn(&mut self, _folder: &Path, _listing: &Listing) {}

    /// Says whether a path is left out without a word.
    fn skips(&self, _path: &Path) -> bool {
        false
    }

    fn reads(&self, _path: &Path) -> bool {
        false
    }

    fn withholds(&self, change: &Change<'_>) -> Option<WithheldReason>;
}

pub struct Everything;

impl Filter for Everything {
    fn withholds(&self, _: &Change<'_>) -> Option<WithheldReason> {
        None
    }
}

/// This is as much of the name as is text, which is all that a rule can match.
pub fn name_of(path: &Path) -> &str {
    let name = path.file_name().unwrap_or_default().as_bytes();
    name.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

pub fn target_of(link: &FileInfo) -> &Path {
    OsStr::from_bytes(&link.link).as_ref()
}
