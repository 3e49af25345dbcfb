//! The workspace. A path is relative to it, or starts with `/workspace`, `/code`, `/data` or `/results`.

use crate::Error;
use crate::bindings::host;
pub use crate::bindings::host::files::{Entry, Kind};

const CHUNK_BYTES: usize = 1 << 20;

/// Reads a whole file.
pub fn read(path: &str) -> Result<Vec<u8>, Error> {
    read_up_to(path, usize::MAX)
}

/// Reads a whole file as text, replacing whatever is not UTF-8.
pub fn read_to_string(path: &str) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&read(path)?).into_owned())
}

/// Reads a file, or its first `limit` bytes if it is longer.
pub fn read_up_to(path: &str, limit: usize) -> Result<Vec<u8>, Error> {
    let mut contents = Vec::new();
    while contents.len() < limit {
        let length = CHUNK_BYTES.min(limit - contents.len());
        let chunk = read_at(path, contents.len() as u64, length as u32)?;
        if chunk.is_empty() {
            break;
        }
        contents.extend(chunk);
    }
    Ok(contents)
}

/// Reads up to `length` bytes, in one call. None at all means the end of the file.
pub fn read_at(path: &str, offset: u64, length: u32) -> Result<Vec<u8>, Error> {
    Ok(host::files::read(path, offset, length)?)
}

/// Creates or replaces a file, and any missing folders above it.
pub fn write(path: &str, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    Ok(host::files::write(path, contents.as_ref())?)
}

/// Lists a folder, sorted by name.
pub fn entries(path: &str) -> Result<Vec<Entry>, Error> {
    Ok(host::files::entries(path)?)
}

/// Up to `limit` regular files under a folder, the shallowest first, each with its whole path as its name.
pub fn walk(path: &str, limit: usize) -> Result<Vec<Entry>, Error> {
    let mut found = Vec::new();
    let mut folders = std::collections::VecDeque::from([path.trim_end_matches('/').to_owned()]);
    while found.len() < limit
        && let Some(folder) = folders.pop_front()
    {
        for entry in entries(&folder)? {
            let name = format!("{folder}/{}", entry.name);
            match entry.kind {
                Kind::File => found.push(Entry { name, ..entry }),
                Kind::Directory => folders.push_back(name),
                Kind::Symlink | Kind::Other => {}
            }
        }
    }
    found.truncate(limit);
    Ok(found)
}
