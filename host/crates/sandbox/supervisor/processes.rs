//! The supervisor tracks which command each process came from, so that it can end a command's
//! processes.
//!
//! A command's number is kept in a limit that nothing enforces. Every descendant inherits it,
//! through `setsid`, `env -i` and a change of user.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::sys::{self, EVERYONE, SIGCONT, SIGKILL, SIGSTOP};

const FIRST_TAG: u64 = 1 << 60;
/// A killed process may take this long to go. One that is stuck in the kernel runs no more code.
const PATIENCE: Duration = Duration::from_secs(5);

struct Process {
    pid: i32,
    threads: u32,
    /// The result is None if the process has changed its tag.
    command: Option<u32>,
}

pub fn tag(pid: i32, command: u32) -> io::Result<()> {
    sys::set_resident_limit(pid, FIRST_TAG + u64::from(command) * 1024)
}

fn pids() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| pid != 1)
}

/// The result is None if the process has ended.
fn inspect(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let (state, threads) = (fields.next()?, fields.nth(16)?.parse().ok()?);
    // A process whose first thread has ended looks like a zombie while the others run.
    if matches!(state, "Z" | "X") && threads <= 1 {
        return None;
    }
    let limits = fs::read_to_string(format!("/proc/{pid}/limits")).unwrap_or_default();
    let command = || {
        let (_, limit) = limits.split_once("Max resident set")?;
        let limit: u64 = limit.split_whitespace().next()?.parse().ok()?;
        u32::try_from(limit.checked_sub(FIRST_TAG)? / 1024).ok()
    };
    Some(Process {
        pid,
        threads,
        command: command(),
    })
}

fn kill_where(is_doomed: impl Fn(&Process) -> bool) {
    // With everything stopped at one stroke, nothing can fork its way ahead of the search.
    sys::kill(EVERYONE, SIGSTOP);
    let started = Instant::now();
    loop {
        let doomed = pids().filter_map(inspect).filter(&is_doomed);
        let killed = doomed.filter(|process| sys::kill(process.pid, SIGKILL));
        if killed.count() == 0 || started.elapsed() > PATIENCE {
            break;
        }
        thread::sleep(Duration::from_millis(2));
    }
    sys::kill(EVERYONE, SIGCONT);
}

/// This spares only what shows that it came from an earlier command.
pub fn kill_command(id: u32) {
    kill_where(|process| process.command.is_none_or(|command| command >= id));
}

pub fn kill_all() {
    sys::kill(EVERYONE, SIGKILL);
    kill_where(|_| true);
}

/// If the process table is nearly full, this kills the jobs of the command that holds most of it,
/// unless that is the command `running`. It says whether it did.
pub fn make_room(limit: u32, running: u32, shell: Option<i32>) -> bool {
    let count = |name| {
        let folders = ["/sys/fs/cgroup", "/sys/fs/cgroup/pids"].iter();
        let mut texts = folders.map(|folder| fs::read_to_string(format!("{folder}/{name}")));
        texts.find_map(|text| text.ok()?.trim().parse::<u32>().ok())
    };
    let used = count("pids.current").unwrap_or_else(|| pids().count() as u32);
    let limit = count("pids.max").unwrap_or(limit);
    if used < limit - limit / 8 {
        return false;
    }
    let mut threads = HashMap::<_, u32>::new();
    sys::kill(EVERYONE, SIGSTOP);
    for process in pids().filter_map(inspect) {
        *threads.entry(process.command).or_default() += process.threads;
    }
    let largest = threads.into_iter().max_by_key(|&(_, threads)| threads);
    match largest {
        Some((command, _)) if command != Some(running) => {
            kill_where(|process| process.command == command && Some(process.pid) != shell);
            true
        }
        _ => {
            sys::kill(EVERYONE, SIGCONT);
            false
        }
    }
}

pub fn threads() -> u64 {
    let processes = pids().filter_map(inspect);
    processes.map(|process| u64::from(process.threads)).sum()
}

/// This counts the memory that the kernel cannot take back: the processes' own, and the files in
/// `/dev/shm` and the like.
pub fn memory_bytes() -> u64 {
    let sum = |file: &str, names: [&str; 2]| {
        let stat = fs::read_to_string(file).ok()?;
        let bytes = |name| {
            let mut lines = stat.lines().filter_map(|line| line.split_once(' '));
            lines.find(|&(key, _)| key == name)?.1.parse::<u64>().ok()
        };
        names.into_iter().map(bytes).sum::<Option<u64>>()
    };
    // Without a cgroup namespace, the top of the tree is the whole machine.
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::"));
    let unified = format!("/sys/fs/cgroup{}/memory.stat", own.unwrap_or_default());
    // These are for cgroup v2, v1, and a runtime that shows neither.
    sum(&unified, ["anon", "shmem"])
        .or_else(|| sum("/sys/fs/cgroup/memory/memory.stat", ["rss", "shmem"]))
        .unwrap_or_else(resident_bytes)
}

fn resident_bytes() -> u64 {
    let kibibytes = |pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let (_, size) = status.split_once("\nVmRSS:")?;
        size.split_whitespace().next()?.parse::<u64>().ok()
    };
    pids().filter_map(kibibytes).sum::<u64>() * 1024
}

/// This counts the disk space in files that are deleted but open, which no walk of a folder finds.
pub fn deleted_bytes() -> u64 {
    let memory = ["/dev", "/dev/shm"].map(|path| fs::metadata(path).map(|m| m.dev()).ok());
    let folders = pids().filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok());
    let mut seen = HashSet::new();
    let files = folders.flatten().flatten();
    files
        .filter_map(|entry| fs::metadata(entry.path()).ok())
        .filter(|file| file.is_file() && file.nlink() == 0 && !memory.contains(&Some(file.dev())))
        .filter(|file| seen.insert((file.dev(), file.ino())))
        .map(|file| file.blocks() * 512)
        .sum()
}
