//! The host reaches a container's own files through its supervisor, and trusts nothing that it says.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use tokio::io::AsyncReadExt;

use super::Sandbox;
use super::protocol::{FILE_CHUNK_BYTES, FileInfo, FileRequest, Message};
use crate::limits::{FILE_REPLY, LISTED_FILES, PATH_BYTES};

/// A listing holds a folder's files by their names.
pub type Listing = BTreeMap<OsString, FileInfo>;

/// A relative path starts from the session's folder.
#[derive(Clone, Copy)]
pub struct ContainerFiles<'a> {
    sandbox: &'a Sandbox,
    is_users: bool,
}

impl FileInfo {
    pub fn is_regular(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFREG
    }
}

impl Sandbox {
    pub fn files_as_root(&self) -> ContainerFiles<'_> {
        ContainerFiles {
            sandbox: self,
            is_users: false,
        }
    }

    /// These go only as far as the shell's user may.
    pub fn files_as_user(&self) -> ContainerFiles<'_> {
        ContainerFiles {
            sandbox: self,
            is_users: true,
        }
    }
}

impl ContainerFiles<'_> {
    async fn ask(self, path: &Path, request: FileRequest) -> io::Result<Message> {
        let path = path.as_os_str().as_bytes();
        if path.len() >= PATH_BYTES {
            return Err(ErrorKind::InvalidFilename.into());
        }
        let request = Message::File(self.is_users, path.into(), request);
        let (_, reply) = self.sandbox.link.request(request);
        match self.sandbox.within(FILE_REPLY, reply).await {
            Some(Ok(Message::Errno(number))) => Err(io::Error::from_raw_os_error(number)),
            Some(Ok(reply)) => Ok(reply),
            _ => Err(io::Error::other("the container died or stopped answering")),
        }
    }

    /// This does not follow a link at the end of the path. The result is None if nothing is there.
    pub async fn describe(self, path: &Path) -> io::Result<Option<FileInfo>> {
        let absent = [ErrorKind::NotFound, ErrorKind::NotADirectory];
        match self.ask(path, FileRequest::Describe).await {
            Ok(Message::Listing(mut files, _)) => Ok(files.pop()),
            Ok(_) => Err(nonsense()),
            Err(error) if absent.contains(&error.kind()) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn list(self, folder: &Path) -> io::Result<Listing> {
        let (mut listing, mut count) = (Listing::new(), 0);
        while count <= LISTED_FILES {
            let page = self.ask(folder, FileRequest::List(count)).await?;
            let Message::Listing(files, has_more) = page else {
                return Err(nonsense());
            };
            count += files.len().max(1) as u32;
            for file in files {
                let name = OsStr::from_bytes(&file.name);
                let is_one_name = Path::new(name).file_name() == Some(name);
                if !is_one_name || name.len() + file.link.len() > 2 * PATH_BYTES {
                    return Err(nonsense());
                }
                listing.insert(name.into(), file);
            }
            if !has_more {
                return Ok(listing);
            }
        }
        let reason = format!("a folder has more than {LISTED_FILES} entries");
        Err(io::Error::new(ErrorKind::InvalidInput, reason))
    }

    /// This reads up to `length` bytes of a regular file.
    pub async fn read(self, path: &Path, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let wanted = (length - bytes.len() as u64).min(FILE_CHUNK_BYTES as u64) as usize;
            let from = offset.saturating_add(bytes.len() as u64);
            let request = FileRequest::Read(from, wanted as u32);
            let chunk = match self.ask(path, request).await? {
                Message::Stdout(chunk) if chunk.len() <= wanted => chunk,
                _ => return Err(nonsense()),
            };
            bytes.extend(&chunk);
            if chunk.len() < wanted || bytes.len() as u64 == length {
                return Ok(bytes);
            }
        }
    }

    /// This creates or replaces a regular file, and any missing folders above it.
    pub async fn write(self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let (first, rest) = contents.split_at(contents.len().min(FILE_CHUNK_BYTES));
        (self.ask(path, FileRequest::Write(first.into(), true))).await?;
        for chunk in rest.chunks(FILE_CHUNK_BYTES) {
            (self.ask(path, FileRequest::Write(chunk.into(), false))).await?;
        }
        Ok(())
    }

    /// This makes a request that has no answer but its success.
    pub async fn change(self, path: &Path, request: FileRequest) -> io::Result<()> {
        self.ask(path, request).await.map(drop)
    }

    /// This makes `path` as `info` describes it. A regular file is put a chunk at a time.
    async fn put(
        self,
        path: &Path,
        info: &FileInfo,
        chunk: Vec<u8>,
        is_first: bool,
    ) -> io::Result<()> {
        (self.change(path, FileRequest::Put(info.clone(), chunk, is_first))).await
    }

    /// Every user may write to the folder.
    pub async fn make_open_folder(self, path: &Path) -> io::Result<()> {
        let folder = FileInfo {
            mode: libc::S_IFDIR | 0o777,
            ..FileInfo::default()
        };
        self.put(path, &folder, Vec::new(), true).await
    }

    /// This removes whatever is at `path`, if anything is.
    pub async fn remove(self, path: &Path) -> io::Result<()> {
        self.change(path, FileRequest::Remove).await
    }

    /// This copies a trusted folder of the host's into `target`, for every user to read and run.
    pub async fn upload(self, folder: &Path, target: &Path) -> io::Result<()> {
        for entry in walkdir::WalkDir::new(folder).min_depth(1) {
            let source = entry?.into_path();
            let inner = source.strip_prefix(folder).map_err(io::Error::other)?;
            self.upload_one(&source, &target.join(inner)).await?;
        }
        Ok(())
    }

    async fn upload_one(self, source: &Path, target: &Path) -> io::Result<()> {
        let found = source.symlink_metadata()?;
        let link = found.is_symlink().then(|| source.read_link()).transpose()?;
        let info = FileInfo {
            mode: found.mode() & libc::S_IFMT | 0o755,
            modified: (found.mtime().max(0) as u64).saturating_mul(1_000_000_000),
            link: link.unwrap_or_default().into_os_string().into_vec(),
            ..FileInfo::default()
        };
        if !found.is_file() {
            return self.put(target, &info, Vec::new(), true).await;
        }
        let mut file = tokio::fs::File::open(source).await?;
        for index in 0..found.len().div_ceil(FILE_CHUNK_BYTES as u64).max(1) {
            let mut chunk = Vec::new();
            let mut part = (&mut file).take(FILE_CHUNK_BYTES as u64);
            part.read_to_end(&mut chunk).await?;
            self.put(target, &info, chunk, index == 0).await?;
        }
        Ok(())
    }
}

fn nonsense() -> io::Error {
    io::Error::other("the container's answer makes no sense")
}
