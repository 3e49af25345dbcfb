//! These are the system calls that std lacks. The numbers are those of both x86-64 and AArch64.

use std::ffi::{CString, c_char, c_int, c_short, c_uint, c_ulong};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr;
use std::time::Duration;

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!("Proctor runs on Linux, on x86-64 or AArch64");

pub const O_NONBLOCK: c_int = 0o4000;
pub const SIGKILL: c_int = 9;
pub const SIGCONT: c_int = 18;
pub const SIGSTOP: c_int = 19;
/// As a process id, this means every process in the container but this one.
pub const EVERYONE: c_int = -1;
const SIGCHLD: c_int = 17;
const SIG_SETMASK: c_int = 2;

type SignalSet = [u64; 16];

mod c {
    use super::{Poll, SignalSet, c_char, c_int, c_uint, c_ulong};

    unsafe extern "C" {
        pub safe fn kill(pid: c_int, signal: c_int) -> c_int;
        pub safe fn setsid() -> c_int;
        pub safe fn setpriority(which: c_int, who: c_uint, priority: c_int) -> c_int;
        pub fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
        pub fn fork() -> c_int;
        pub safe fn _exit(status: c_int) -> !;
        pub fn mkfifo(path: *const c_char, mode: c_uint) -> c_int;
        pub fn poll(fds: *mut Poll, count: c_ulong, milliseconds: c_int) -> c_int;
        pub fn prctl(option: c_int, ...) -> c_int;
        pub fn prlimit(pid: c_int, kind: c_int, new: *const [u64; 2], old: *mut [u64; 2]) -> c_int;
        pub fn signalfd(fd: c_int, signals: *const SignalSet, flags: c_int) -> c_int;
        pub fn sigprocmask(how: c_int, new: *const SignalSet, old: *mut SignalSet) -> c_int;
        pub fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
    }
}

pub fn check(result: c_int) -> io::Result<c_int> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}

/// The result says whether any process was there to be signalled.
pub fn kill(pid: c_int, signal: c_int) -> bool {
    c::kill(pid, signal) == 0
}

/// This makes the supervisor deaf to signals, and closed to `ptrace` and `/proc/1/fd`, even for the
/// container's root.
pub fn shield_self() -> io::Result<()> {
    const PR_SET_DUMPABLE: c_int = 4;
    // SAFETY: this option takes one integer.
    check(unsafe { c::prctl(PR_SET_DUMPABLE, 0_u64) })?;
    block_signals(&[u64::MAX; 16])
}

fn block_signals(signals: &SignalSet) -> io::Result<()> {
    // SAFETY: the set is as large as the C library's, and the old one may be null.
    check(unsafe { c::sigprocmask(SIG_SETMASK, signals, ptr::null_mut()) }).map(drop)
}

/// This makes a child give way to the supervisor, which must outlive a fork bomb or a memory hog.
pub fn subordinate(command: &mut Command) -> &mut Command {
    let prepare = || {
        c::setsid();
        c::setpriority(0, 0, 19);
        let _ = fs::write("/proc/self/oom_score_adj", "1000");
        block_signals(&[0; 16])
    };
    // SAFETY: `prepare` only makes system calls: so short a path is not put on the heap.
    unsafe { command.pre_exec(prepare) }
}

/// This must be called while there is one thread and no child. A security profile may deny signals.
pub fn can_kill_a_child() -> io::Result<bool> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: the child only makes system calls, and ends without returning.
    let child = check(unsafe { c::fork() })?;
    if child == 0 {
        drop(writer);
        let _ = io::Read::read(&mut reader, &mut [0]);
        c::_exit(0);
    }
    kill(child, SIGKILL);
    drop(writer);
    Ok(reap(true) == Some((child, 128 + SIGKILL)))
}

/// No setuid program gains a privilege after this, whatever the engine was told.
pub fn forgo_new_privileges() -> io::Result<()> {
    const PR_SET_NO_NEW_PRIVS: c_int = 38;
    // SAFETY: this option takes four integers.
    check(unsafe { c::prctl(PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) }).map(drop)
}

pub fn has_seccomp_filter() -> bool {
    const PR_GET_SECCOMP: c_int = 21;
    // SAFETY: this option takes no argument.
    unsafe { c::prctl(PR_GET_SECCOMP) == 2 }
}

/// This is one instruction of a classic BPF program: its code, two jumps and an operand.
#[repr(C)]
pub struct Instruction(pub u16, pub u8, pub u8, pub u32);

pub fn add_seccomp_filter(program: &[Instruction]) -> io::Result<()> {
    const PR_SET_SECCOMP: c_int = 22;
    #[repr(C)]
    struct Program(u16, *const Instruction);
    let program = Program(program.len() as u16, program.as_ptr());
    // SAFETY: the kernel copies the program, whose length is the slice's.
    check(unsafe { c::prctl(PR_SET_SECCOMP, 2_u64, &raw const program) }).map(drop)
}

/// This sets a process's soft limit on resident memory, which Linux inherits and never enforces.
pub fn set_resident_limit(pid: c_int, limit: u64) -> io::Result<()> {
    const RLIMIT_RSS: c_int = 5;
    // SAFETY: a limit is two 64-bit numbers, and the old one may be null.
    check(unsafe { c::prlimit(pid, RLIMIT_RSS, &[limit, u64::MAX], ptr::null_mut()) }).map(drop)
}

pub fn make_fifo(path: &str) -> io::Result<()> {
    let path = CString::new(path)?;
    // SAFETY: the path ends in NUL.
    check(unsafe { c::mkfifo(path.as_ptr(), 0o600) }).map(drop)
}

pub fn set_nonblocking(file: &impl AsRawFd) -> io::Result<()> {
    const F_SETFL: c_int = 4;
    // SAFETY: this command takes one integer.
    check(unsafe { c::fcntl(file.as_raw_fd(), F_SETFL, O_NONBLOCK) }).map(drop)
}

/// This returns a file that is readable when a child has ended.
pub fn child_signals() -> io::Result<File> {
    const O_CLOEXEC: c_int = 0o2000000;
    let mut signals = [0; 16];
    signals[0] = 1 << (SIGCHLD - 1);
    // SAFETY: the set is as large as the C library's.
    let fd = check(unsafe { c::signalfd(-1, &signals, O_NONBLOCK | O_CLOEXEC) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd) })
}

/// This collects one child that has ended, with its exit code as a shell gives it.
pub fn reap(should_wait: bool) -> Option<(c_int, i32)> {
    const WNOHANG: c_int = 1;
    let mut status = 0;
    // SAFETY: the status is a live integer.
    let pid = unsafe { c::waitpid(-1, &mut status, if should_wait { 0 } else { WNOHANG }) };
    let status = ExitStatus::from_raw(status);
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    (pid > 0).then_some((pid, code.unwrap_or(1)))
}

#[repr(C)]
pub struct Poll {
    fd: c_int,
    wanted: c_short,
    happened: c_short,
}

impl Poll {
    pub fn readable(file: &impl AsRawFd) -> Self {
        Self::new(file, 1)
    }

    pub fn writable(file: &impl AsRawFd) -> Self {
        Self::new(file, 4)
    }

    fn new(file: &impl AsRawFd, wanted: c_short) -> Self {
        Self {
            fd: file.as_raw_fd(),
            wanted,
            happened: 0,
        }
    }

    pub fn is_ready(&self) -> bool {
        self.happened != 0
    }
}

/// This waits for any of the files. A supervisor that cannot would never see its host go, so it ends.
pub fn poll(files: &mut [Poll], timeout: Option<Duration>) {
    let milliseconds = timeout.map_or(-1, |timeout| timeout.as_millis() as c_int);
    // SAFETY: `Poll` is laid out as `pollfd`, and the count is the slice's.
    let ready = unsafe { c::poll(files.as_mut_ptr(), files.len() as c_ulong, milliseconds) };
    if check(ready).is_err_and(|error| error.kind() != io::ErrorKind::Interrupted) {
        std::process::exit(1);
    }
}
