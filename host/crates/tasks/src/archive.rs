//! Unpacks a capsule's `.tar.gz` in constant memory, trusting nothing in it.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use proctor_core::text;
use tar::{Archive, Entry, EntryType};

use crate::limits::{CAPSULE_ENTRIES, HEADER_BYTES};

/// A file or a folder takes at least this much on disk.
const BLOCK_BYTES: u64 = 4096;

/// The archive may be sound, and is worth keeping.
#[derive(Debug, thiserror::Error)]
#[error("there is room for only {}", text::size(*.0))]
pub struct NoRoom(pub u64);

/// Puts what is under the archive's one top folder, `top`, into the empty folder `into`.
///
/// Returns how many entries were left out: devices, FIFOs and links that lead outside.
pub fn unpack(compressed: impl Read, top: &str, into: &Path, room: u64) -> Result<u64> {
    let allowance = Cell::new(HEADER_BYTES);
    let mut archive = Archive::new(Rationed {
        stream: MultiGzDecoder::new(compressed),
        allowance: &allowance,
    });
    let mut tree = Tree {
        root: into,
        top,
        last_parent: PathBuf::new(),
        left_out: 0,
    };
    let mut used: u64 = 0;
    for (count, entry) in (1..).zip(archive.entries()?) {
        let mut entry = entry.context("it is not a sound .tar.gz")?;
        ensure!(
            count <= CAPSULE_ENTRIES,
            "it has more than {CAPSULE_ENTRIES} entries"
        );
        used = used.saturating_add(entry.size().max(BLOCK_BYTES));
        ensure!(used <= room, NoRoom(room));

        allowance.set(entry.size().saturating_add(1));
        let name = entry.path()?.into_owned();
        let place = || format!("at {:?}", text::clip(&name.to_string_lossy(), 200));
        tree.add(&name, &mut entry).with_context(place)?;
        io::copy(&mut entry, &mut io::sink()).with_context(place)?;
        allowance.set(HEADER_BYTES);
    }
    // The checksum comes at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context("it is not a sound .tar.gz")?;
    ensure!(
        fs::read_dir(into)?.next().is_some(),
        "it holds nothing under {top}/"
    );
    Ok(tree.left_out)
}

/// The `tar` crate reads a long name or an extended header into memory whatever its size, unless its stream fails first.
struct Rationed<'a, R> {
    stream: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance
            .set(left.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(count)
    }
}

/// Nothing is ever written through a link, and no folder is ever replaced.
struct Tree<'a> {
    root: &'a Path,
    top: &'a str,
    /// This path is known to be real folders all the way down.
    last_parent: PathBuf,
    left_out: u64,
}

impl Tree<'_> {
    fn add(&mut self, name: &Path, entry: &mut Entry<impl Read>) -> Result<()> {
        let kind = entry.header().entry_type();
        // macOS puts a `._` file beside each one that it packs.
        let is_metadata = name
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
        if kind.is_pax_global_extensions() || is_metadata || name == Path::new(".") {
            return Ok(());
        }
        let path = self.within(name)?;
        match kind {
            EntryType::Directory => self.make_folders(&path)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mode = if entry.header().mode()? & 0o111 == 0 {
                    0o644
                } else {
                    0o755
                };
                let mut file = File::options()
                    .write(true)
                    .create_new(true)
                    .mode(mode)
                    .open(self.vacate(&path)?)?;
                ensure!(
                    io::copy(entry, &mut file)? == entry.size(),
                    "it is cut short"
                );
            }
            EntryType::Link => {
                let original = self.within(&entry.link_name()?.unwrap_or_default())?;
                self.make_folders(original.parent().unwrap_or(&original))?;
                let source = self.root.join(&original);
                // A second name for a symlink would be read from another folder, and could lead outside.
                if !source.symlink_metadata()?.is_file() {
                    self.left_out += 1;
                } else if original != path {
                    fs::hard_link(source, self.vacate(&path)?)?;
                }
            }
            EntryType::Symlink => {
                match inward_target(&path, &entry.link_name()?.unwrap_or_default()) {
                    Some(target) => symlink(target, self.vacate(&path)?)?,
                    None => self.left_out += 1,
                }
            }
            _ => self.left_out += 1,
        }
        Ok(())
    }

    /// Returns the path below the top folder.
    fn within(&self, name: &Path) -> Result<PathBuf> {
        let name = name.strip_prefix(".").unwrap_or(name);
        match name.strip_prefix(self.top) {
            Ok(path) if is_plain(path) => Ok(path.components().collect()),
            _ => bail!("the path is outside {}/", self.top),
        }
    }

    fn make_folders(&mut self, path: &Path) -> Result<()> {
        if !self.last_parent.starts_with(path) {
            let mut folder = self.root.to_owned();
            for name in path {
                folder.push(name);
                match folder.symlink_metadata() {
                    Ok(found) => {
                        ensure!(found.is_dir(), "{name:?} is a link or a file, not a folder")
                    }
                    Err(_) => fs::create_dir(&folder)?,
                }
            }
            self.last_parent = path.to_owned();
        }
        Ok(())
    }

    /// Returns where to make `path`. As with `tar`, a later entry replaces an earlier one.
    fn vacate(&mut self, path: &Path) -> Result<PathBuf> {
        self.make_folders(path.parent().context("the top entry is not a folder")?)?;
        let place = self.root.join(path);
        match fs::remove_file(&place) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(place),
        }
    }
}

fn is_plain(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_)))
}

/// Returns what a link at `path` may point to, so that no chain of links leaves the capsule: up
/// through real folders, then only down.
fn inward_target(path: &Path, target: &Path) -> Option<PathBuf> {
    let depth = path.components().count().checked_sub(1)?;
    let (ups, down): (usize, PathBuf) = match target.strip_prefix("/") {
        // Code Ocean mounts these folders of the capsule at the root.
        Ok(rest)
            if ["code", "data", "results"]
                .iter()
                .any(|mount| rest.starts_with(mount)) =>
        {
            (depth, rest.into())
        }
        Ok(_) => return None,
        Err(_) => {
            let parts = || {
                target
                    .components()
                    .filter(|part| *part != Component::CurDir)
            };
            let ups = parts()
                .take_while(|part| *part == Component::ParentDir)
                .count();
            (ups, parts().skip(ups).collect())
        }
    };
    let inward: PathBuf = std::iter::repeat_n(Component::ParentDir, ups)
        .chain(down.components())
        .collect();
    (ups <= depth && is_plain(&down)).then(|| {
        if ups == 0 && down == Path::new("") {
            ".".into()
        } else {
            inward
        }
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    use EntryType::{Directory, Fifo, GNULongName, Link, Regular, Symlink};
    use flate2::{Compression, write::GzEncoder};
    use tempfile::TempDir;

    use super::*;

    /// Each entry is a kind, a name that nothing checks, and its contents or target.
    fn pack(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for &(kind, name, body) in entries {
            let mut header = tar::Header::new_gnu();
            let (target, contents) = if matches!(kind, Link | Symlink) {
                (body, "")
            } else {
                ("", body)
            };
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(kind);
            header.set_mode(if name.ends_with("run") { 0o6777 } else { 0 });
            header.set_size(contents.len() as u64);
            header.set_cksum();
            archive.append(&header, contents.as_bytes()).unwrap();
        }
        let mut compressed = GzEncoder::new(Vec::new(), Compression::fast());
        compressed
            .write_all(&archive.into_inner().unwrap())
            .unwrap();
        compressed.finish().unwrap()
    }

    /// Unpacks into `in`, and sees that the file beside it is all that is outside.
    fn unpacked(archive: &[u8]) -> (TempDir, Result<u64>) {
        let desk = tempfile::tempdir().unwrap();
        let (into, marker) = (desk.path().join("in"), desk.path().join("marker"));
        fs::create_dir(&into).unwrap();
        fs::write(&marker, "untouched").unwrap();
        let result = unpack(archive, "c", &into, 4 << 20);
        assert_eq!(fs::read_to_string(marker).unwrap(), "untouched");
        assert_eq!(fs::read_dir(desk.path()).unwrap().count(), 2);
        (desk, result)
    }

    #[test]
    fn a_capsule_keeps_its_files_and_inner_links_and_loses_odd_modes() {
        let large = "x".repeat(2 << 20);
        let (desk, result) = unpacked(&pack(&[
            (Directory, "./", ""),
            (Regular, "._c", "metadata"),
            (Directory, "./c/", ""),
            (Regular, "c/code/run", "old"),
            (Regular, "c/code/run", "new"),
            (Regular, "c/data/large", &large),
            (Link, "c/data/copy", "c/code/run"),
            (Symlink, "c/code/relative", "./../data/copy"),
            (Symlink, "c/code/deep/mounted", "/data/copy"),
        ]));
        assert_eq!(result.unwrap(), 0);
        let path = |name| desk.path().join("in").join(name);
        for name in [
            "code/run",
            "data/copy",
            "code/relative",
            "code/deep/mounted",
        ] {
            assert_eq!(fs::read_to_string(path(name)).unwrap(), "new");
        }
        assert_eq!(fs::read_to_string(path("data/large")).unwrap(), large);
        let mode = |name| path(name).metadata().unwrap().permissions().mode() & 0o7722;
        assert_eq!([mode("code/run"), mode("data/large")], [0o700, 0o600]);
    }

    #[test]
    fn special_files_and_outward_links_are_left_out() {
        let (desk, result) = unpacked(&pack(&[
            (Symlink, "c/a/top", ".."),
            (Fifo, "c/fifo", ""),
            (Symlink, "c/up", "../marker"),
            (Symlink, "c/absolute", "/marker"),
            (Symlink, "c/mounted", "/data/../../marker"),
            (Symlink, "c/chained", "a/top/../marker"),
            (Link, "c/moved", "c/a/top"),
        ]));
        assert_eq!(result.unwrap(), 6);
        assert_eq!(fs::read_dir(desk.path().join("in")).unwrap().count(), 1);
    }

    #[test]
    fn an_unsound_archive_is_refused_with_the_cause() {
        let whole = pack(&[(Regular, "c/a", "contents")]);
        let mut flipped = whole.clone();
        flipped[whole.len() - 6] ^= 1;
        let huge = "x".repeat(5 << 20);
        for (archive, cause) in [
            (pack(&[(Regular, "c/../marker", "")]), "outside c/"),
            (pack(&[(Regular, "/c/a", "")]), "outside c/"),
            (pack(&[(Regular, "other/a", "")]), "outside c/"),
            (pack(&[(Link, "c/a", "c/../marker")]), "outside c/"),
            (
                pack(&[(Symlink, "c/a", "."), (Regular, "c/a/b", "")]),
                "not a folder",
            ),
            (
                pack(&[(Regular, "c/a/b", ""), (Symlink, "c/a", ".")]),
                "directory",
            ),
            (pack(&[(Regular, "c", "")]), "not a folder"),
            (pack(&[(Regular, "c/a", &huge)]), "room for only 4 MiB"),
            (pack(&[(Directory, "c/a", ""); 2000]), "room for only 4 MiB"),
            (
                pack(&[(GNULongName, "name", &huge), (Regular, "c/a", "")]),
                "header is too long",
            ),
            (pack(&[]), "holds nothing"),
            (whole[..whole.len() - 4].to_vec(), "not a sound"),
            (flipped, "not a sound"),
            (b"<html>Sign in</html>".to_vec(), "not a sound"),
        ] {
            let message = format!("{:#}", unpacked(&archive).1.unwrap_err());
            assert!(message.contains(cause), "no {cause:?} in: {message}");
        }
    }
}
