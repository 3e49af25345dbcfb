//! The container's mounts say which files are its own, and where a change can be.

use std::ffi::{CString, c_char, c_int, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use crate::protocol::HIDDEN_WORKSPACE;

/// On these, a change to a file also changes each folder above it, which must be copied up.
const OVERLAYS: [&str; 2] = ["overlay", "fuse.fuse-overlayfs"];
/// The engine or the supervisor fills these anew for each container.
const ENGINES_OWN: [&str; 7] = [
    "/proc",
    "/sys",
    "/dev",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/run/secrets",
    HIDDEN_WORKSPACE,
];

static MOUNTS: LazyLock<Mounts> = LazyLock::new(Mounts::read);

#[derive(Default)]
pub struct Mounts {
    is_overlay: bool,
    /// These are the writable folders that are mounted, such as an image's volumes.
    volumes: Vec<PathBuf>,
    foreign: Vec<PathBuf>,
}

impl Mounts {
    /// Nothing in a container can mount, so they are read once.
    pub fn get() -> &'static Self {
        &MOUNTS
    }

    fn read() -> Self {
        let mut mounts = Self::default();
        mounts.foreign.extend(ENGINES_OWN.map(PathBuf::from));
        let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
        for line in String::from_utf8_lossy(&table).lines() {
            let columns: Vec<_> = line.split(' ').collect();
            let [_, _, _, _, place, options, rest @ ..] = &columns[..] else {
                continue;
            };
            let kind = rest.iter().skip_while(|&&column| column != "-").nth(1);
            let place = PathBuf::from(place.replace("\\040", " "));
            if place == Path::new("/") {
                mounts.is_overlay = kind.is_some_and(|kind| OVERLAYS.contains(kind));
            } else if options.starts_with("rw") && place.is_dir() {
                mounts.volumes.push(place);
            } else {
                mounts.foreign.push(place);
            }
        }
        mounts
    }

    /// This says whether the engine or the host put it there, so that it is none of the container's.
    pub fn is_foreign(&self, path: &Path) -> bool {
        self.foreign.iter().any(|place| place == path)
    }

    /// Nothing at or under `path` has changed after this second, unless it had changed before.
    pub fn last_change(&self, path: &Path) -> io::Result<u64> {
        let changed = status_change(path)?;
        let touches = |volume: &PathBuf| volume.starts_with(path) || path.starts_with(volume);
        let is_telling = self.is_overlay && !self.volumes.iter().any(touches);
        match is_telling || !fs::symlink_metadata(path)?.is_dir() {
            true => Ok(changed),
            false => Ok(u64::MAX),
        }
    }
}

/// No process can set this time. The filesystem is asked afresh, as FUSE caches it.
fn status_change(path: &Path) -> io::Result<u64> {
    const AT_FDCWD: c_int = -100;
    const NOFOLLOW_AND_FORCE_SYNC: c_int = 0x100 | 0x2000;
    const BASIC_STATS: c_uint = 0x7ff;
    const CTIME_SECONDS: usize = 12;
    unsafe extern "C" {
        fn statx(at: c_int, path: *const c_char, how: c_int, mask: c_uint, to: *mut u64) -> c_int;
    }
    let path = CString::new(path.as_os_str().as_bytes())?;
    let mut status = [0_u64; 32];
    let (how, to) = (NOFOLLOW_AND_FORCE_SYNC, status.as_mut_ptr());
    // SAFETY: the path ends in NUL, and `status` is as large as a `struct statx`.
    match unsafe { statx(AT_FDCWD, path.as_ptr(), how, BASIC_STATS, to) } {
        0 => Ok(status[CTIME_SECONDS]),
        _ => Err(io::Error::last_os_error()),
    }
}
