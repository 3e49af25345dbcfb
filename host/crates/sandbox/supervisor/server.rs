//! The server serves the host's requests in an attempt's main container.
//!
//! It is one loop that starts no thread, so it works on when the process table is full.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use crate::capture::{Capture, Ends};
use crate::channel::{CHUNK_BYTES, Receiver, tell_host};
use crate::protocol::{Frame, Message, Reclaim};
use crate::shell::{self, Shell};
use crate::sys::{self, Poll};
use crate::{cgroup, files, ownership, processes, session};

/// Beyond this many, the oldest job that still holds its command's output loses it.
const OLD_PIPES: usize = 400;
/// The process table is checked this often while a command runs.
const CHECK: Duration = Duration::from_secs(1);
const MADE_ROOM: &[u8] =
    b"proctor: the process table was full, so an earlier command's background jobs were killed\n";

struct Running {
    id: u32,
    stdout: Capture,
    stderr: Capture,
    checked: Instant,
}

pub struct Server {
    process_limit: u32,
    child_signals: File,
    shell: Option<Shell>,
    /// The next bash starts from this.
    state: Vec<u8>,
    running: Option<Running>,
    /// The last command to finish printed this after the host last asked.
    unsent: [Ends; 2],
    /// These are drained, so that the background jobs of earlier commands neither block nor die.
    old_pipes: VecDeque<File>,
}

impl Server {
    pub fn start(process_limit: u32) -> io::Result<Self> {
        Ok(Self {
            process_limit,
            child_signals: sys::child_signals()?,
            shell: Some(Shell::start(&[])?),
            state: Vec::new(),
            running: None,
            unsent: Default::default(),
            old_pipes: VecDeque::new(),
        })
    }

    /// This returns when the host hangs up.
    pub fn run(mut self) -> io::Result<i32> {
        // The input is unbuffered, so that `poll` tells the truth.
        let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut host = Receiver::new(&stdin);
        loop {
            let mut files = vec![Poll::readable(&stdin), Poll::readable(&self.child_signals)];
            files.extend(self.old_pipes.iter().map(Poll::readable));
            if let Some(running) = &self.running {
                files.extend([&running.stdout.pipe, &running.stderr.pipe].map(Poll::readable));
            }
            let reports = self.shell.as_ref().and_then(|shell| shell.reports.as_ref());
            files.extend(reports.map(Poll::readable));
            sys::poll(&mut files, self.running.as_ref().map(|_| CHECK));

            let mut is_ready = files[2..].iter().map(Poll::is_ready);
            (self.old_pipes).retain(|pipe| is_ready.next() != Some(true) || drain(pipe));
            self.follow_command();
            if files[1].is_ready() {
                self.reap();
            }
            if files[0].is_ready() {
                if !host.fill()? {
                    return Ok(0);
                }
                while let Some(frame) = host.pop()? {
                    self.serve(frame);
                }
            }
        }
    }

    fn serve(&mut self, Frame { id, message }: Frame) {
        let reply = match message {
            Message::Exec(command, kept_bytes) => {
                match self.start_command(id, &command, kept_bytes as usize) {
                    Ok(()) => return,
                    Err(error) => Err(error),
                }
            }
            Message::Kill => {
                if self
                    .running
                    .as_ref()
                    .is_some_and(|running| running.id == id)
                {
                    self.kill_command();
                }
                return;
            }
            Message::ReadBounds => {
                let message = Message::Bounds(cgroup::bounds("/proc/self"));
                return tell_host(Frame { id, message });
            }
            Message::Follow => {
                let message = self.printed();
                return tell_host(Frame { id, message });
            }
            Message::File(is_users, path, request) => {
                let message = files::serve(is_users, &path, request);
                return tell_host(Frame { id, message });
            }
            Message::Enter(session) => {
                self.kill_command();
                self.discard_shell();
                self.state.clear();
                shell::take_state();
                session::enter(session).map(|()| 0)
            }
            Message::EndProcesses => {
                self.kill_command();
                self.discard_shell();
                processes::kill_all();
                Ok(0)
            }
            Message::Reclaim(path) => Ok(ownership::reclaim(&path)),
            Message::MeasureDeleted => Ok(processes::deleted_bytes()),
            Message::MeasureMemory => Ok(processes::memory_bytes()),
            Message::CountThreads => Ok(processes::threads()),
            Message::Finish => {
                processes::kill_all();
                ownership::reclaim_all(Reclaim::Everything)
            }
            _ => Err(io::Error::other("an unknown request")),
        };
        let message = reply.map_or_else(|error| Message::Failed(error.to_string()), Message::Count);
        tell_host(Frame { id, message });
    }

    fn printed(&mut self) -> Message {
        let [stdout, stderr] = match &mut self.running {
            Some(running) => [&mut running.stdout.unsent, &mut running.stderr.unsent],
            None => self.unsent.each_mut(),
        };
        Message::Printed(stdout.take_text(), stderr.take_text())
    }

    fn start_command(&mut self, id: u32, command: &str, kept_bytes: usize) -> io::Result<()> {
        // The host has given up on the last one.
        self.kill_command();
        self.reap();
        shell::prepare_folder()?;
        let mut running = Running {
            id,
            stdout: Capture::new(shell::STDOUT, kept_bytes)?,
            stderr: Capture::new(shell::STDERR, kept_bytes)?,
            checked: Instant::now(),
        };
        if processes::make_room(self.process_limit, id, self.shell_pid()) {
            running.stderr.push(MADE_ROOM);
            self.reap();
        }
        // A job may have stopped bash, or a command left it where it takes no orders.
        let submit = |shell: &mut Shell| {
            sys::kill(shell.pid, sys::SIGCONT);
            shell.submit(id, command)
        };
        if self
            .shell
            .as_mut()
            .is_none_or(|shell| submit(shell).is_err())
        {
            self.discard_shell();
            submit(self.shell.insert(Shell::start(&self.state)?))?;
        }
        self.running = Some(running);
        Ok(())
    }

    fn follow_command(&mut self) {
        let shell = self.shell_pid();
        if let Some(running) = &mut self.running {
            running.stdout.read();
            running.stderr.read();
            if running.checked.elapsed() >= CHECK {
                if processes::make_room(self.process_limit, running.id, shell) {
                    running.stderr.push(MADE_ROOM);
                }
                running.checked = Instant::now();
            }
        }
        let id = self.running.as_ref().map(|running| running.id);
        if let Some(exit_code) = self.shell.as_mut().and_then(|shell| shell.read_report(id)) {
            self.finish_command(Some(exit_code));
        }
    }

    fn reap(&mut self) {
        drain(&self.child_signals);
        while let Some((pid, exit_code)) = sys::reap(false) {
            if Some(pid) == self.shell_pid() {
                self.follow_command();
                self.shell = None;
                self.finish_command(Some(exit_code));
            }
        }
    }

    fn kill_command(&mut self) {
        if let Some(id) = self.running.as_ref().map(|running| running.id) {
            // bash goes too: the command may be a loop of its own.
            self.discard_shell();
            processes::kill_command(id);
            self.finish_command(None);
        }
    }

    fn finish_command(&mut self, exit_code: Option<i32>) {
        let Some(running) = self.running.take() else {
            return;
        };
        let [stdout, stderr] = [(0, running.stdout), (1, running.stderr)].map(|(at, capture)| {
            let (excerpt, unsent, pipe) = capture.finish();
            self.unsent[at] = unsent;
            self.old_pipes.push_back(pipe);
            excerpt
        });
        if shell::is_damaged(&stderr) {
            self.discard_shell();
        }
        let (id, message) = (running.id, Message::Done(exit_code, stdout, stderr));
        tell_host(Frame { id, message });
        if let Some(state) = shell::take_state() {
            self.state = state;
        }
        let excess = self.old_pipes.len().saturating_sub(OLD_PIPES);
        self.old_pipes.drain(..excess);
    }

    fn shell_pid(&self) -> Option<i32> {
        self.shell.as_ref().map(|shell| shell.pid)
    }

    fn discard_shell(&mut self) {
        if let Some(shell) = self.shell.take() {
            sys::kill(shell.pid, sys::SIGKILL);
        }
    }
}

/// This reads once and keeps nothing. It returns false when nobody can write to the file any more.
fn drain(mut file: &File) -> bool {
    match file.read(&mut [0; CHUNK_BYTES]) {
        Ok(count) => count > 0,
        Err(error) => error.kind() == ErrorKind::WouldBlock,
    }
}
