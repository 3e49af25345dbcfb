//! One bash lasts from one command to the next, and is brought back when it dies.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::process::{ChildStdin, Command, Stdio};

use crate::protocol::Excerpt;
use crate::{processes, session, sys};

/// This folder is in memory, and out of the way of `rm -rf /tmp/*`. The driver names the same files.
const FOLDER: &str = "/dev/.proctor";
pub const STDOUT: &str = "/dev/.proctor/stdout";
pub const STDERR: &str = "/dev/.proctor/stderr";
const COMMAND: &str = "/dev/.proctor/command";
const STATE: &str = "/dev/.proctor/state";
const RESTORE: &str = "/dev/.proctor/restore";
const STATE_BYTES: u64 = 8 << 20;

/// These variables belong to one bash, and must not be restored in the next.
const TRANSIENT: [&str; 18] = [
    "_",
    "BASHOPTS",
    "BASHPID",
    "DIRSTACK",
    "EPOCHREALTIME",
    "EPOCHSECONDS",
    "EUID",
    "FUNCNAME",
    "GROUPS",
    "HISTCMD",
    "LINENO",
    "PIPESTATUS",
    "PPID",
    "RANDOM",
    "SECONDS",
    "SHELLOPTS",
    "SRANDOM",
    "UID",
];

pub struct Shell {
    pub pid: i32,
    input: ChildStdin,
    /// bash reports on each command here. This is None once it has closed.
    pub reports: Option<File>,
    line: Vec<u8>,
}

impl Shell {
    /// This starts bash, with the folder, variables and functions in `state` if there are any.
    pub fn start(state: &[u8]) -> io::Result<Self> {
        prepare_folder()?;
        replace(RESTORE, &restoring_script(state))?;
        let driver = include_str!("driver.bash").lines().map(str::trim);
        let driver: Vec<_> = driver.filter(|line| !line.starts_with('#')).collect();
        let mut bash = Command::new("bash");
        bash.args(["--norc", "-c", "eval \"$__proctor_driver\""]);
        bash.env("__proctor_driver", driver.join(" "));
        bash.stderr(Stdio::null());
        bash.stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = session::apply(sys::subordinate(&mut bash)).spawn();
        let mut child =
            child.map_err(|error| io::Error::other(format!("cannot start bash: {error}")))?;
        let (Some(input), Some(reports)) = (child.stdin.take(), child.stdout.take()) else {
            unreachable!("both were piped");
        };
        sys::set_nonblocking(&input)?;
        sys::set_nonblocking(&reports)?;
        Ok(Self {
            pid: child.id() as i32,
            input,
            reports: Some(OwnedFd::from(reports).into()),
            line: Vec::new(),
        })
    }

    /// This starts a command, whose output pipes must be there already.
    pub fn submit(&mut self, id: u32, command: &str) -> io::Result<()> {
        session::as_user(|| processes::tag(self.pid, id))?;
        // A shell that is not root's cannot make a file in the folder.
        replace(STATE, &[])?;
        replace(COMMAND, format!("{id}\n{command}\0").as_bytes())?;
        self.input.write_all(b"\n")
    }

    /// This returns the exit code, if bash has just reported on the command `id`. A command can
    /// write here too.
    pub fn read_report(&mut self, id: Option<u32>) -> Option<i32> {
        let mut chunk = [0; 4096];
        let count = match self.reports.as_ref()?.read(&mut chunk) {
            Ok(count @ 1..) => count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            _ => {
                self.reports = None;
                0
            }
        };
        let mut exit_code = None;
        for &byte in &chunk[..count] {
            if byte == b'\n' {
                let report = parse_report(&std::mem::take(&mut self.line));
                let report = report.filter(|(reported, _)| Some(*reported) == id);
                exit_code = report.map(|(_, code)| code.into()).or(exit_code);
            } else if self.line.len() < 32 {
                self.line.push(byte);
            }
        }
        exit_code
    }
}

fn parse_report(line: &[u8]) -> Option<(u32, u8)> {
    let (id, code) = str::from_utf8(line).ok()?.split_once(' ')?;
    Some((id.parse().ok()?, code.parse().ok()?))
}

/// This says whether bash met an unclosed `$(`, which corrupts the memory of bash 5.2.
pub fn is_damaged(stderr: &Excerpt) -> bool {
    let complaint = b"unexpected EOF while looking for matching `)'\n";
    stderr.head.ends_with(complaint) || stderr.tail.ends_with(complaint)
}

/// A command may have removed it.
pub fn prepare_folder() -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o711).create(FOLDER)
}

/// This returns what bash saved after its last command, if it got to the end.
pub fn take_state() -> Option<Vec<u8>> {
    let mut options = OpenOptions::new();
    let file = options.read(true).custom_flags(sys::O_NONBLOCK).open(STATE);
    let _ = fs::remove_file(STATE);
    let mut state = Vec::new();
    file.ok()?.take(STATE_BYTES).read_to_end(&mut state).ok()?;
    state.ends_with(b"# saved\n").then_some(state)
}

fn restoring_script(state: &[u8]) -> Vec<u8> {
    if state.is_empty() {
        return Vec::new();
    }
    let is_transient = |name: &str| {
        TRANSIENT.contains(&name)
            || name.starts_with("__proctor_")
            || (name.starts_with("BASH_") && name != "BASH_ENV")
    };
    // What the image sets and the agent has unset stays unset.
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let names = names.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    let names: Vec<_> = names.collect();
    let mut script = format!("builtin unset -v {}\n", names.join(" ")).into_bytes();
    for line in state.split_inclusive(|&byte| byte == b'\n') {
        let text = String::from_utf8_lossy(line);
        let declared = text.strip_prefix("declare -");
        let name = declared.and_then(|rest| rest.split([' ', '=', '\n']).nth(1));
        if name.is_some_and(is_transient) {
            // Its value may run over several lines, so it is set under a harmless name.
            script.extend(b"declare __proctor_unused");
            let value = line.iter().position(|&byte| byte == b'=');
            script.extend(value.map_or(&b"\n"[..], |start| &line[start..]));
        } else {
            script.extend(line);
        }
    }
    script.extend(b"builtin unset __proctor_unused\n");
    script
}

/// This never opens what a command may have left at `path`, such as a FIFO.
fn replace(path: &str, contents: &[u8]) -> io::Result<()> {
    let _ = fs::remove_file(path);
    File::create_new(path)?.write_all(contents)?;
    session::give(path.as_ref())
}
