//! Leaves a decoder its memory and the pipes to its parent, and nothing else.

use anyhow::{Context, Result};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

/// None of these opens a file, makes a socket, or starts or signals a process.
const ALLOWED: [libc::c_long; 15] = [
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_madvise,
    libc::SYS_futex,
    libc::SYS_getrandom,
    libc::SYS_clock_gettime,
    libc::SYS_sigaltstack,
    libc::SYS_rt_sigprocmask,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// Confines every thread of this process, for good.
pub fn confine() -> Result<()> {
    seccompiler::apply_filter_all_threads(&filter()?)
        .context("this kernel cannot confine the decoder with seccomp")
}

fn filter() -> Result<BpfProgram> {
    let filter = SeccompFilter::new(
        ALLOWED.into_iter().map(|call| (call, Vec::new())).collect(),
        SeccompAction::Errno(libc::EPERM as u32),
        SeccompAction::Allow,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(filter.try_into()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::{TcpListener, TcpStream};

    #[test]
    fn a_confined_thread_reaches_no_file_and_no_socket() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let errors = || {
            let results = [
                std::fs::read(file.path()).map(drop),
                TcpStream::connect(address).map(drop),
            ];
            results.map(|result| result.err().and_then(|error| error.raw_os_error()))
        };
        assert_eq!(errors(), [None; 2]);
        let confined = std::thread::scope(|scope| {
            let thread = scope.spawn(|| {
                seccompiler::apply_filter(&filter().unwrap()).unwrap();
                errors()
            });
            thread.join().unwrap()
        });
        assert_eq!(confined, [Some(libc::EPERM); 2]);
    }
}
