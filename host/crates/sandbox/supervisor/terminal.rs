//! `supervisor terminal` gives a person bash. It runs as one of an agent's commands would.
//!
//! It calls the host twice. The first connection carries the keys and the screen, and the second
//! each size of the window, as `struct winsize`.

use std::ffi::{CStr, c_char, c_int, c_ulong};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, process, thread};

use crate::channel::CHUNK_BYTES;
use crate::protocol::{TERMINAL, TERMINAL_SOCKET};
use crate::sys::{self, Poll};

const TIOCSCTTY: c_ulong = 0x540e;
const TIOCSWINSZ: c_ulong = 0x5414;
/// The end of bash is looked for this often, since its jobs may keep the terminal open.
const CHECK: Duration = Duration::from_millis(100);
/// After bash has ended, this many more reads are shown. A job may print for ever.
const LAST_READS: usize = 64;

unsafe extern "C" {
    safe fn setsid() -> c_int;
    safe fn unlockpt(master: c_int) -> c_int;
    fn ptsname_r(master: c_int, name: *mut c_char, length: usize) -> c_int;
    fn ioctl(fd: c_int, request: c_ulong, ...) -> c_int;
}

/// Without the argument `pty`, the host has no terminal, and bash reads its input as a script.
pub fn run() -> io::Result<i32> {
    let connect = || UnixStream::connect(Path::new(TERMINAL).join(TERMINAL_SOCKET));
    let (host, mut sizes) = (connect()?, connect()?);
    let mut bash = Command::new("bash");
    if env::args().nth(2).as_deref() != Some("pty") {
        attach(&mut bash, &host.into())?.status()?;
        return Ok(0);
    }
    let (master, slave) = open_pty()?;
    resize(&master, &mut sizes)?;
    // An agent's bash reads this file, and no other of the image's.
    let startup = env::var_os("BASH_ENV").unwrap_or("/dev/null".into());
    attach(bash.arg("--rcfile").arg(startup), &slave.into())?;
    // SAFETY: the closure only makes system calls, and this request takes one integer.
    unsafe {
        bash.pre_exec(|| {
            sys::check(setsid())
                .and(sys::check(ioctl(0, TIOCSCTTY, 0)))
                .map(drop)
        })
    };
    let child = bash.spawn()?;
    drop(bash);

    let (mut keys, mut input, window) =
        (host.try_clone()?, master.try_clone()?, master.try_clone()?);
    thread::Builder::new().spawn(move || while resize(&window, &mut sizes).is_ok() {})?;
    thread::Builder::new().spawn(move || {
        if io::copy(&mut keys, &mut input).is_ok() {
            process::exit(0);
        }
    })?;
    show(master, host, child).map(|()| 0)
}

fn attach<'a>(command: &'a mut Command, file: &OwnedFd) -> io::Result<&'a mut Command> {
    command.stdin(file.try_clone()?).stdout(file.try_clone()?);
    Ok(command.stderr(file.try_clone()?))
}

fn open_pty() -> io::Result<(File, File)> {
    let open = |path: &str| File::options().read(true).write(true).open(path);
    let (master, mut name) = (open("/dev/ptmx")?, [0u8; 64]);
    sys::check(unlockpt(master.as_raw_fd()))?;
    // SAFETY: the length is the buffer's. After a failure the name is empty, and does not open.
    unsafe { ptsname_r(master.as_raw_fd(), name.as_mut_ptr().cast(), name.len()) };
    let name = CStr::from_bytes_until_nul(&name).map_err(io::Error::other)?;
    Ok((master, open(&name.to_string_lossy())?))
}

fn resize(master: &File, sizes: &mut UnixStream) -> io::Result<()> {
    let mut size = [0u8; 8];
    sizes.read_exact(&mut size)?;
    // SAFETY: the kernel copies a `struct winsize`, which has eight bytes.
    sys::check(unsafe { ioctl(master.as_raw_fd(), TIOCSWINSZ, size.as_ptr()) }).map(drop)
}

fn show(mut master: File, mut host: UnixStream, mut bash: Child) -> io::Result<()> {
    let (mut chunk, mut reads_left) = ([0; CHUNK_BYTES], LAST_READS);
    while reads_left > 0 {
        let has_ended = bash.try_wait()?.is_some();
        let mut files = [Poll::readable(&master)];
        sys::poll(&mut files, Some(CHECK));
        if files[0].is_ready() {
            // Reading fails once nobody has the terminal open.
            let Ok(count @ 1..) = master.read(&mut chunk) else {
                break;
            };
            host.write_all(&chunk[..count])?;
        } else if has_ended {
            break;
        }
        reads_left -= usize::from(has_ended);
    }
    Ok(())
}
