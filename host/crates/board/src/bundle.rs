//! A bundle is unpacked, checked and packed again, on the disk, so that equal files have one digest.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use proctor_attempt::bridge::agent_files;
use proctor_core::digest::Digest;
use proctor_core::limits::BLOB_BYTES;
use proctor_core::text;
use proctor_sandbox::Space;
use walkdir::{DirEntry, WalkDir};

use super::DataFolder;
use super::problem::Problem;
use crate::limits::{BUNDLE_EXPANSION, SMALL_UPLOAD_BYTES};

/// This file starts a bundle.
const PROGRAM: &str = "run";
/// macOS keeps the attributes of `NAME` in a file `._NAME`, which starts with these bytes.
const APPLE_DOUBLE: &[u8] = b"\0\x05\x16\x07";

/// Writes the bundle to `place`, packed as any agent's files are.
pub fn repack(
    archive: impl Read,
    place: &Path,
    data: &DataFolder,
    upload_bytes: u64,
) -> Result<Digest, Problem> {
    let scratch = tempfile::tempdir_in(data.scratch())?;
    let folder = scratch.path().join("files");
    let allowed = BLOB_BYTES.min(BUNDLE_EXPANSION * upload_bytes);
    // The files and their new archive are on the disk together.
    let room = Space::of(scratch.path()).map(|space| space.free.saturating_sub(space.reserve) / 2);
    let most_bytes = room.map_or(allowed, |room| allowed.min(room.max(SMALL_UPLOAD_BYTES)));
    let too_large = || match most_bytes < allowed {
        true => Problem::no_room(),
        false => Problem::refused(anyhow!(
            "the bundle unpacks to more than {}",
            text::size(allowed)
        )),
    };
    let mut archive = archive.take(most_bytes + 1);
    let unpacked = agent_files::unpack(&mut archive, &folder);
    // A file may have holes or several names, so the archive's own size is no bound.
    if archive.limit() == 0 || size(&folder)? > most_bytes {
        return Err(too_large());
    }
    let unsound = |error: anyhow::Error| error.context("the bundle is not a sound tar archive");
    unpacked.map_err(unsound).map_err(Problem::refused)?;

    remove_finder_files(&folder)?;
    let top = top_of(folder)?;
    check_program(&top.join(PROGRAM)).map_err(Problem::refused)?;
    let packed = File::create(place)?;
    agent_files::pack_into(&top, BufWriter::new(&packed)).map_err(|error| {
        match error.root_cause().is::<io::Error>() {
            true => error.into(),
            false => Problem::refused(error),
        }
    })?;
    // It has an entry for each folder, which the upload may have left out.
    if packed.metadata()?.len() > most_bytes {
        return Err(too_large());
    }
    packed.sync_all()?;
    Ok(Digest::of_file(place)?)
}

fn size(folder: &Path) -> io::Result<u64> {
    let entries = WalkDir::new(folder).into_iter();
    let files = entries
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(|file| Ok(file.metadata()?.len())).sum()
}

/// A Mac adds these to whatever it packs, beside the top folder too.
fn remove_finder_files(folder: &Path) -> io::Result<()> {
    for entry in WalkDir::new(folder).contents_first(true) {
        let entry = entry?;
        if entry.file_type().is_dir() && entry.file_name() == "__MACOSX" {
            fs::remove_dir_all(entry.path())?;
        } else if entry.file_type().is_file() && is_finder_file(&entry)? {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn is_finder_file(file: &DirEntry) -> io::Result<bool> {
    let name = file.file_name().as_encoded_bytes();
    Ok(name == b".DS_Store"
        || (name.starts_with(b"._") && head(file.path())?.starts_with(APPLE_DOUBLE)))
}

/// Reads as much as the kernel does of a script's first line.
fn head(file: &Path) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    File::open(file)?.take(256).read_to_end(&mut head)?;
    Ok(head)
}

/// `tar -cf bundle.tar my-agent` puts everything in one folder, and a longer path in several.
fn top_of(mut folder: PathBuf) -> io::Result<PathBuf> {
    loop {
        let entries = fs::read_dir(&folder)?.take(2);
        match &entries.collect::<io::Result<Vec<_>>>()?[..] {
            [only] if only.file_type()?.is_dir() => folder = only.path(),
            _ => return Ok(folder),
        }
    }
}

/// A link is not followed, since it could lead to the host's own files.
fn check_program(path: &Path) -> Result<()> {
    let file = fs::symlink_metadata(path).ok();
    let file = file.filter(|file| !file.is_dir() && file.permissions().mode() & 0o100 != 0);
    let file = file.ok_or_else(|| {
        anyhow!("a bundle needs an executable file `{PROGRAM}` at its top; `chmod +x` makes it so")
    })?;
    if file.is_file() {
        let head = head(path)?;
        let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        ensure!(
            !(line.starts_with(b"\xef\xbb\xbf#!")
                || line.starts_with(b"#!") && line.ends_with(b"\r")),
            "`{PROGRAM}` has Windows line endings or a byte order mark, so Linux cannot start it; \
             save it as plain UTF-8 with LF"
        );
    }
    Ok(())
}
