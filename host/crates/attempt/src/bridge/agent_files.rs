//! The folder of `--agent-files` becomes one archive with one digest, and then a folder again.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Cursor, Read, Seek, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use proctor_core::digest::Digest;
use proctor_core::text;
use proctor_core::transcript::Blobs;
use proctor_sandbox::Workspace;
use tar::{EntryType, Header};
use walkdir::{DirEntry, WalkDir};

use crate::limits::{AGENT_FILES, AGENT_FILES_BYTES, AGENT_FILES_DEPTH};

/// The container sees the files here, read-only.
const MOUNT: &str = "/agent";
const INNER_FOLDER: &str = "files";

const EXECUTABLE: u32 = 0o755;
const PLAIN: u32 = 0o644;

/// The same files give the same bytes, whoever owns them and whenever they were written.
pub fn pack(folder: &Path) -> Result<Vec<u8>> {
    let mut archive = Cursor::new(Vec::new());
    pack_into(folder, &mut archive)?;
    Ok(archive.into_inner())
}

/// Packs as `pack` does, with none of the archive held in memory.
pub fn pack_into(folder: &Path, writer: impl Write + Seek) -> Result<()> {
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let mut archive = tar::Builder::new(writer);
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name();
    for (count, entry) in (1..).zip(walk.into_iter().filter_entry(belongs)) {
        let entry = entry?;
        let path = entry.path();
        let metadata = fs::symlink_metadata(path)?;
        let name = path.strip_prefix(folder)?;
        let size = if metadata.is_file() {
            metadata.len()
        } else {
            0
        };
        check_bounds(count, archive.get_mut().stream_position()? + size, name)?;
        let mut header = Header::new_gnu();
        header.set_mode(mode(metadata.permissions().mode()));
        header.set_size(size);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        let added = if metadata.is_dir() {
            header.set_entry_type(EntryType::Directory);
            archive.append_data(&mut header, name, io::empty())
        } else if metadata.is_symlink() {
            header.set_entry_type(EntryType::Symlink);
            fs::read_link(path).and_then(|target| archive.append_link(&mut header, name, target))
        } else if metadata.is_file() {
            File::open(path)
                .and_then(|file| archive.append_data(&mut header, name, file.take(size)))
        } else {
            bail!("{} is not a file, a folder or a link", path.display());
        };
        added.with_context(|| format!("cannot read {}", path.display()))?;
    }
    let mut writer = archive.into_inner()?;
    writer.flush()?;
    check_bounds(0, writer.stream_position()?, Path::new(""))
}

/// The archive is stored with the run and shown to the agent, so keys and graded runs stay out.
fn belongs(entry: &DirEntry) -> bool {
    let path = entry.path();
    // Through a stranger's link, the archive's digest would tell which of the host's files exist.
    let holds = |name| fs::symlink_metadata(path.join(name)).is_ok();
    let is_run = entry.file_type().is_dir() && holds("run.json") && holds("blobs");
    let is_private = is_run || entry.file_name() == ".env";
    if is_private {
        tracing::warn!("{} is left out of the agent's files", path.display());
    }
    !is_private && entry.file_name() != ".git"
}

/// This unpacks a stored archive into a workspace of its own: that is private, and is swept up
/// after a crash.
pub fn lay_out(blobs: &Blobs, archive: Digest) -> Result<Workspace> {
    let (folder, path) = (Workspace::create()?, blobs.path(archive));
    let shown = path.display();
    ensure!(
        Digest::of_file(&path).with_context(|| format!("cannot read {shown}"))? == archive,
        "{shown} is damaged: it does not have the digest in its name"
    );
    let archive = BufReader::new(File::open(&path)?);
    unpack(archive, &folder.path().join(INNER_FOLDER))
        .context("cannot unpack the agent's files")?;
    Ok(folder)
}

/// A container mounts this part of `lay_out`'s folder, at this place.
pub fn mount(folder: &Workspace) -> (PathBuf, String) {
    (folder.path().join(INNER_FOLDER), MOUNT.to_owned())
}

/// This unpacks an archive that may be a stranger's into a new folder. Nothing is written outside it.
pub fn unpack(archive: impl Read, folder: &Path) -> Result<()> {
    make_folder(folder)?;
    // Writing only into folders that were made here is what keeps a link from being followed.
    let mut made = HashSet::from([PathBuf::new()]);
    let mut files = HashSet::new();
    let (mut count, mut bytes) = (0, 0_u64);
    let mut archive = tar::Archive::new(archive.take(AGENT_FILES_BYTES));
    for entry in archive.entries()? {
        let mut entry = entry?;
        // `git archive` begins with one, for the commit's id.
        if entry.header().entry_type().is_pax_global_extensions() {
            continue;
        }
        let name = without_dots(&entry.path()?);
        let shown = || text::one_line(&name.to_string_lossy(), 100);
        if name.as_os_str().is_empty() {
            continue;
        }
        ensure!(
            (name.components()).all(|part| matches!(part, Component::Normal(_))),
            "{} is not in a folder of the archive",
            shown()
        );
        bytes = bytes.saturating_add(entry.size());
        check_bounds(count, bytes, &name)?;
        // An archive need not list its folders. Making one fails where a link has its name.
        let parents = name.ancestors().skip(1);
        let missing = Vec::from_iter(parents.take_while(|parent| !made.contains(*parent)));
        count += 1 + missing.len();
        check_bounds(count, bytes, &name)?;
        for parent in missing.into_iter().rev() {
            make_folder(&folder.join(parent))
                .with_context(|| format!("cannot make the folder of {}", shown()))?;
            made.insert(parent.to_owned());
        }
        let place = folder.join(&name);
        let written = match entry.header().entry_type() {
            EntryType::Directory if made.contains(&name) => Ok(()),
            EntryType::Directory => {
                made.insert(name.clone());
                make_folder(&place)
            }
            EntryType::Symlink => symlink(entry.link_name()?.unwrap_or_default(), &place),
            // `tar` stores a file's second name in this way, as in a virtualenv that uv made.
            EntryType::Link => {
                let target = without_dots(&entry.link_name()?.unwrap_or_default());
                ensure!(
                    files.contains(&target),
                    "{} is a hard link to no file of the archive",
                    shown()
                );
                fs::hard_link(folder.join(target), &place)
            }
            EntryType::Regular => {
                files.insert(name.clone());
                let permissions = Permissions::from_mode(mode(entry.header().mode()?));
                File::create_new(&place).and_then(|mut file| {
                    io::copy(&mut entry, &mut file)?;
                    file.set_permissions(permissions)
                })
            }
            _ => bail!("{} is not a file, a folder or a symbolic link", shown()),
        };
        written.with_context(|| format!("cannot unpack {}", shown()))?;
    }
    Ok(())
}

fn without_dots(path: &Path) -> PathBuf {
    let parts = path.components();
    parts.filter(|part| *part != Component::CurDir).collect()
}

fn check_bounds(count: usize, bytes: u64, name: &Path) -> Result<()> {
    ensure!(
        count <= AGENT_FILES
            && bytes <= AGENT_FILES_BYTES
            && name.components().count() <= AGENT_FILES_DEPTH,
        "an agent's files are at most {AGENT_FILES} entries, {AGENT_FILES_DEPTH} folders deep, \
         and {}; put large dependencies in an image, and name it with --image",
        text::size(AGENT_FILES_BYTES)
    );
    Ok(())
}

fn make_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    fs::set_permissions(path, Permissions::from_mode(EXECUTABLE))
}

fn mode(original: u32) -> u32 {
    if original & 0o100 == 0 {
        PLAIN
    } else {
        EXECUTABLE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: &Path, text: &str, mode: u32) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn a_round_trip_keeps_the_files_and_the_digest_and_drops_what_is_private() {
        let scratch = tempfile::tempdir().unwrap();
        let [from, to] = ["from", "to"].map(|name| scratch.path().join(name));
        let long = format!("lib/{}/ü b.py", "x".repeat(150));
        write(&from.join("run"), "#!/bin/sh", 0o4700);
        write(&from.join(&long), "text", 0o600);
        for private in [".env", ".git/config", "runs/1/run.json", "runs/1/blobs/a"] {
            write(&from.join(private), "private", 0o600);
        }
        symlink("/usr/bin/python3", from.join("python")).unwrap();

        let archive = pack(&from).unwrap();
        unpack(&archive[..], &to).unwrap();
        assert!(archive == pack(&to).unwrap());
        assert!(!String::from_utf8_lossy(&archive).contains("private"));
        assert_eq!(fs::read_to_string(to.join(&long)).unwrap(), "text");
        assert_eq!(
            fs::read_link(to.join("python")).unwrap(),
            Path::new("/usr/bin/python3")
        );
        let mode = |name: &str| fs::metadata(to.join(name)).unwrap().permissions().mode() & 0o7777;
        assert_eq!((mode("run"), mode(&long)), (0o755, 0o644));
    }

    #[test]
    fn an_archive_is_the_same_whether_or_not_its_links_lead_anywhere() {
        let scratch = tempfile::tempdir().unwrap();
        let [bundle, outside] = ["bundle", "outside"].map(|name| scratch.path().join(name));
        for file in ["a/blobs/x", "b/run.json"] {
            write(&bundle.join(file), "", 0o644);
        }
        for (link, target) in [("a/run.json", "run.json"), ("b/blobs", "blobs"), ("c", "")] {
            symlink(outside.join(target), bundle.join(link)).unwrap();
        }
        let archive = pack(&bundle).unwrap();
        for file in ["run.json", "blobs/x"] {
            write(&outside.join(file), "", 0o644);
        }
        assert!(archive == pack(&bundle).unwrap());
    }

    #[test]
    fn an_archive_need_not_list_its_folders_nor_list_them_first() {
        let scratch = tempfile::tempdir().unwrap();
        let [from, to] = ["from", "to"].map(|name| scratch.path().join(name));
        write(&from.join("lib/deep/x.py"), "text", 0o644);
        let mut archive = tar::Builder::new(Vec::new());
        for name in ["lib/deep/x.py", "lib"] {
            archive
                .append_path_with_name(from.join(name), name)
                .unwrap();
        }
        unpack(&archive.into_inner().unwrap()[..], &to).unwrap();
        assert!(pack(&from).unwrap() == pack(&to).unwrap());
    }

    #[test]
    fn a_hostile_archive_writes_nothing_outside_its_folder() {
        use EntryType::{Char, Directory, Link, Regular, Symlink};
        let scratch = tempfile::tempdir().unwrap();
        let outside = scratch.path().join("outside");
        fs::create_dir(&outside).unwrap();
        let (folder, file) = (outside.to_str().unwrap(), outside.join("file"));
        let file = file.to_str().unwrap();
        let archives: [&[(EntryType, &str, &str)]; 9] = [
            &[(Regular, "a/../../outside/file", "")],
            &[(Symlink, "a", folder), (Regular, "a/b/file", "")],
            &[(Regular, "../outside/file", "")],
            &[(Regular, file, "")],
            &[(Symlink, "a", folder), (Regular, "a/file", "")],
            &[
                (Symlink, "a", folder),
                (Directory, "a", ""),
                (Regular, "a/file", ""),
            ],
            &[(Symlink, "a", file), (Regular, "a", "")],
            &[(Link, "a", file)],
            &[(Char, "a", "")],
        ];
        for (number, entries) in archives.into_iter().enumerate() {
            let mut archive = tar::Builder::new(Vec::new());
            for (kind, name, target) in entries {
                let mut header = Header::new_gnu();
                header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
                header.set_link_name_literal(target).unwrap();
                header.set_entry_type(*kind);
                header.set_mode(0o644);
                header.set_size(0);
                header.set_cksum();
                archive.append(&header, io::empty()).unwrap();
            }
            let archive = archive.into_inner().unwrap();
            let unpacked = unpack(&archive[..], &scratch.path().join(number.to_string()));
            assert!(unpacked.is_err(), "{entries:?}");
            assert_eq!(fs::read_dir(&outside).unwrap().count(), 0, "{entries:?}");
        }
    }
}
