//! A container can call these sockets on the host.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tokio::net::UnixListener;

/// Any user of the container may call. The attempt's folder above keeps the host's users out.
pub fn listen(folder: &Path, name: &str) -> io::Result<UnixListener> {
    // A socket's path has at most 107 bytes, and the cache may lie deeper than that.
    let folder = File::open(folder)?;
    let path = format!("/proc/self/fd/{}/{name}", folder.as_raw_fd());
    // An earlier start of the container may have failed.
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path)?;
    fs::set_permissions(&path, Permissions::from_mode(0o666))?;
    Ok(listener)
}
