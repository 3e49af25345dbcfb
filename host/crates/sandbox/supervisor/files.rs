//! The supervisor reads and writes the container's own files, and needs no program of the image.

use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::mounts::Mounts;
use crate::protocol::{FILE_CHUNK_BYTES, FileInfo, FileRequest, Message};
use crate::{session, sys};

const EISDIR: i32 = 21;
const EINVAL: i32 = 22;
/// A listing counts this much for each file, beside its name and its link.
const INFO_BYTES: usize = 64;

pub fn serve(is_users: bool, path: &[u8], request: FileRequest) -> Message {
    let path = session::folder().join(OsStr::from_bytes(path));
    let work = || match request {
        FileRequest::Describe => Ok(Message::Listing(vec![describe(&path)?], false)),
        FileRequest::List(skipped) => list(&path, skipped as usize),
        FileRequest::Read(offset, length) => read(&path, offset, length).map(Message::Stdout),
        FileRequest::Write(bytes, is_first) => write(&path, &bytes, is_first).map(done),
        FileRequest::Put(info, bytes, is_first) => put(&path, &info, &bytes, is_first).map(done),
        FileRequest::Remove => remove(&path).map(done),
    };
    let reply = match is_users {
        true => session::as_user(work),
        false => work(),
    };
    reply.unwrap_or_else(|error| Message::Errno(error.raw_os_error().unwrap_or(EINVAL)))
}

fn done((): ()) -> Message {
    Message::Count(0)
}

fn describe(path: &Path) -> io::Result<FileInfo> {
    let changed = Mounts::get().last_change(path)?;
    let file = fs::symlink_metadata(path)?;
    let link = file.is_symlink().then(|| fs::read_link(path)).transpose()?;
    let modified = file.modified()?.duration_since(UNIX_EPOCH);
    Ok(FileInfo {
        name: path.file_name().unwrap_or_default().as_bytes().into(),
        mode: file.mode(),
        user: file.uid(),
        group: file.gid(),
        size: file.len(),
        modified: u64::try_from(modified.unwrap_or_default().as_nanos()).unwrap_or(u64::MAX),
        changed,
        link: link.unwrap_or_default().into_os_string().into_vec(),
        is_foreign: Mounts::get().is_foreign(path),
    })
}

fn list(folder: &Path, skipped: usize) -> io::Result<Message> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths: Vec<PathBuf> = paths.collect::<io::Result<_>>()?;
    paths.sort();
    let (mut page, mut bytes) = (Vec::new(), 0);
    for path in paths.iter().skip(skipped) {
        if bytes > FILE_CHUNK_BYTES {
            return Ok(Message::Listing(page, true));
        }
        let info = match describe(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            info => info?,
        };
        bytes += INFO_BYTES + info.name.len() + info.link.len();
        page.push(info);
    }
    Ok(Message::Listing(page, false))
}

/// This never blocks, and never opens the supervisor's own memory or streams through `/proc`.
fn open_regular(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.custom_flags(sys::O_NONBLOCK).open(path)?;
    let found = file.metadata()?;
    if found.is_dir() {
        return Err(io::Error::from_raw_os_error(EISDIR));
    }
    match found.is_file() && found.dev() != fs::metadata("/proc")?.dev() {
        true => Ok(file),
        false => Err(io::Error::from_raw_os_error(EINVAL)),
    }
}

fn read(path: &Path, offset: u64, length: u32) -> io::Result<Vec<u8>> {
    let mut file = open_regular(path, OpenOptions::new().read(true))?;
    let mut bytes = Vec::new();
    if offset < file.metadata()?.len() {
        file.seek(SeekFrom::Start(offset))?;
        let length = u64::from(length).min(FILE_CHUNK_BYTES as u64);
        file.take(length).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn write(path: &Path, bytes: &[u8], is_first: bool) -> io::Result<()> {
    make_parents(path)?;
    let mut file = open_regular(path, OpenOptions::new().append(true).create(true))?;
    if is_first {
        file.set_len(0)?;
    }
    file.write_all(bytes)
}

/// Unlike `write`, this replaces a link that is at `path`, and never follows it.
fn put(path: &Path, info: &FileInfo, bytes: &[u8], is_first: bool) -> io::Result<()> {
    let is_kept = info.is_folder() && fs::symlink_metadata(path).is_ok_and(|old| old.is_dir());
    if is_first && !is_kept {
        remove(path)?;
        make_parents(path)?;
    }
    if info.is_link() {
        symlink(OsStr::from_bytes(&info.link), path)?;
        return lchown(path, Some(info.user), Some(info.group));
    } else if info.is_folder() {
        fs::create_dir_all(path)?;
    } else {
        let mut file = open_regular(path, OpenOptions::new().append(true).create(true))?;
        file.write_all(bytes)?;
        file.set_modified(UNIX_EPOCH + Duration::from_nanos(info.modified))?;
    }
    lchown(path, Some(info.user), Some(info.group))?;
    fs::set_permissions(path, Permissions::from_mode(info.mode & 0o7777))
}

fn make_parents(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) if !parent.exists() => fs::create_dir_all(parent),
        _ => Ok(()),
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(old) if old.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
