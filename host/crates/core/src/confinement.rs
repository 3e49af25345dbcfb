//! Leaves a child process its memory, its threads and the pipes to its parent, and nothing else.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::net::UnixDatagram;

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, setrlimit};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// None of these names a path, makes a socket, or starts, signals or traces a process.
const ALLOWED: &[libc::c_long] = &[
    // These use the pipes that the process has already.
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_close,
    // These manage memory. Instances share their first pages through `memfd_create`.
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_membarrier,
    libc::SYS_memfd_create,
    // A thread that was made before the filter may still be starting.
    libc::SYS_rseq,
    libc::SYS_set_robust_list,
    libc::SYS_sched_getaffinity,
    libc::SYS_gettid,
    // These wait, and tell the time.
    libc::SYS_futex,
    libc::SYS_sched_yield,
    libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep,
    libc::SYS_nanosleep,
    libc::SYS_restart_syscall,
    // A Wasm trap arrives as a signal.
    libc::SYS_sigaltstack,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_getrandom,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// Closes whatever the host's own parent left open. It must come before this process opens anything.
pub fn close_inherited_files() -> Result<()> {
    let entries = fs::read_dir("/proc/self/fd").context("cannot list the open files")?;
    let numbers = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for number in Vec::<libc::c_int>::from_iter(numbers) {
        if number > libc::STDERR_FILENO {
            // SAFETY: nothing in this process owns a descriptor yet.
            unsafe { libc::close(number) };
        }
    }
    Ok(())
}

/// Confines every thread of this process for good. No thread can be started afterwards.
pub fn confine() -> Result<()> {
    let (current, maximum) = (Some(0), Some(0));
    setrlimit(Resource::Core, Rlimit { current, maximum })?;
    seccompiler::apply_filter_all_threads(&filter()?)
        .context("this kernel cannot confine a process with seccomp")?;
    ensure!(
        File::open("/proc/self/stat").is_err() && UnixDatagram::unbound().is_err(),
        "this kernel accepts a seccomp filter and does not enforce it"
    );
    Ok(())
}

fn filter() -> Result<BpfProgram> {
    let mut rules = BTreeMap::from_iter(ALLOWED.iter().map(|&call| (call, Vec::new())));
    let only_if = |argument, comparison, value: libc::c_int| -> Result<_> {
        let condition =
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)?;
        Ok(vec![SeccompRule::new(vec![condition])?])
    };
    // Other commands of `fcntl` can send a signal to another process.
    rules.insert(
        libc::SYS_fcntl,
        only_if(1, SeccompCmpOp::Eq, libc::F_ADD_SEALS)?,
    );
    // With later advice, root can take physical pages from the whole machine.
    rules.insert(
        libc::SYS_madvise,
        only_if(2, SeccompCmpOp::Lt, libc::MADV_HWPOISON)?,
    );
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Errno(libc::EPERM as u32),
        SeccompAction::Allow,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(filter.try_into()?)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};
    use std::process::Command;

    use super::*;

    #[test]
    fn a_confined_thread_reaches_no_file_and_no_socket() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let errors = || {
            let results = [
                fs::read(file.path()).map(drop),
                TcpStream::connect(address).map(drop),
                Command::new("/bin/true").status().map(drop),
            ];
            results.map(|result| result.err().and_then(|error| error.raw_os_error()))
        };
        assert_eq!(errors(), [None; 3]);
        let confined = std::thread::scope(|scope| {
            let thread = scope.spawn(|| {
                seccompiler::apply_filter(&filter().unwrap()).unwrap();
                errors()
            });
            thread.join().unwrap()
        });
        assert_eq!(confined, [Some(libc::EPERM); 3]);
    }
}
