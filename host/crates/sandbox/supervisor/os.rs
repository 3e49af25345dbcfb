//! Several of the supervisor's roles share these helpers for paths and arguments.

use std::path::Path;
use std::{fs, io};

pub fn to_text(text: std::ffi::OsString) -> String {
    text.to_string_lossy().into_owned()
}

/// This makes `place` a symlink to `source`, instead of whatever the image has there.
pub fn link(source: &Path, place: &Path) -> io::Result<()> {
    match fs::symlink_metadata(place) {
        Ok(old) if old.is_dir() => fs::remove_dir_all(place)?,
        Ok(_) => fs::remove_file(place)?,
        Err(_) => {}
    }
    std::os::unix::fs::symlink(source, place)
}
