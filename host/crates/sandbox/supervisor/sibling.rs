//! The supervisor runs the one command of a `docker run`, in a container of its own.
//!
//! The engine mounted the whole workspace and nothing that the agent named. Each volume is a
//! symlink made in here, so wherever an agent makes it lead, it leads nowhere on the host.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::channel::{self, Receiver, tell_host};
use crate::protocol::{Launch, Message, SIBLING_WORKSPACE, WORKSPACE};
use crate::sys::{self, Poll};
use crate::{processes, user};

pub fn run() -> io::Result<i32> {
    let mut host = Receiver::new(io::stdin());
    let Some(Message::Launch(launch)) = host.receive()? else {
        return Ok(1);
    };
    let mut command = prepare(&launch)?;
    let (stdin, input) = io::pipe()?;
    let (output, stdout) = io::pipe()?;
    let (errors, stderr) = io::pipe()?;
    command.stdin(stdin).stdout(stdout).stderr(stderr);

    // The threads come first: the command may fill the process table.
    let relays = [
        relay(output, Message::Stdout)?,
        relay(errors, Message::Stderr)?,
    ];
    thread::Builder::new().spawn(report_deleted)?;
    thread::Builder::new().spawn(move || {
        let mut input = Some(input);
        while let Ok(Some(Message::Stdin(chunk))) = host.receive() {
            input = input.filter(|input| !chunk.is_empty() && feed(input, &chunk).is_ok());
            if input.is_some() {
                tell_host(Message::WantStdin);
            }
        }
        process::exit(1)
    })?;

    let spawned = sys::subordinate(&mut command).spawn();
    drop(command);
    let exit_code = match spawned {
        Ok(child) => {
            let mut ended = std::iter::from_fn(|| sys::reap(true));
            let own = ended.find(|&(pid, _)| pid == child.id() as i32);
            own.map_or(1, |(_, exit_code)| exit_code)
        }
        Err(error) => {
            let message = format!("docker: cannot run {}: {error}\n", launch.command[0]);
            tell_host(Message::Stderr(message.into()));
            if error.kind() == ErrorKind::NotFound {
                127
            } else {
                126
            }
        }
    };
    processes::kill_all();
    for relay in relays {
        let _ = relay.join();
    }
    tell_host(Message::Exit(exit_code));
    Ok(0)
}

/// The counts go unasked, since the host's side of the stream belongs to the command's input.
fn report_deleted() {
    const SHORTEST_REST: Duration = Duration::from_millis(200);
    let mut reported = 0;
    loop {
        let started = Instant::now();
        let bytes = processes::deleted_bytes();
        // The search comes out of the command's share of the CPU.
        let rest = (started.elapsed() * 20).clamp(SHORTEST_REST, SHORTEST_REST * 10);
        if bytes != reported {
            tell_host(Message::Count(bytes));
            reported = bytes;
        }
        thread::sleep(rest);
    }
}

fn relay(
    pipe: impl Read + Send + 'static,
    wrap: fn(Vec<u8>) -> Message,
) -> io::Result<thread::JoinHandle<()>> {
    thread::Builder::new().spawn(move || {
        channel::relay(pipe, |chunk| {
            tell_host(wrap(chunk));
            Ok(())
        });
    })
}

/// This writes to a command that may never read, without missing the host's hanging up.
/// The host sends nothing more until it is asked, so that is all that can arrive meanwhile.
fn feed(mut input: &io::PipeWriter, chunk: &[u8]) -> io::Result<()> {
    /// A pipe that is writable takes this much without blocking.
    const PIPE_BUF: usize = 4096;
    for part in chunk.chunks(PIPE_BUF) {
        let mut files = [Poll::writable(input), Poll::readable(&io::stdin())];
        sys::poll(&mut files, None);
        if files[1].is_ready() {
            process::exit(1);
        }
        input.write_all(part)?;
    }
    Ok(())
}

fn prepare(launch: &Launch) -> io::Result<Command> {
    // The workspace's own absolute symlinks lead through here, unless a volume takes the name.
    crate::os::link(SIBLING_WORKSPACE.as_ref(), WORKSPACE.as_ref())?;
    let mut volumes = Vec::new();
    for (source, target) in &launch.volumes {
        let failed = |error| io::Error::other(format!("cannot mount {target}: {error}"));
        volumes.push((find_source(source).map_err(failed)?, Path::new(target)));
    }
    let mut targets = volumes.iter().map(|(_, target)| target);
    if targets.any(|target| target.starts_with(WORKSPACE)) {
        fs::remove_file(WORKSPACE)?;
    }
    volumes.sort_by_key(|(_, target)| target.components().count());
    for (source, target) in volumes {
        let failed =
            |error| io::Error::other(format!("cannot mount {}: {error}", target.display()));
        mount(&source, target).map_err(failed)?;
    }

    let [program, arguments @ ..] = &launch.command[..] else {
        return Err(io::Error::other("no command specified"));
    };
    fs::create_dir_all(&launch.folder)?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(&launch.folder);
    command.env("PWD", &launch.folder);
    if !launch.user.is_empty() {
        user::switch(&mut command, &launch.user)?;
    }
    command.envs(launch.environment.iter().cloned());
    Ok(command)
}

fn find_source(source: &str) -> io::Result<std::path::PathBuf> {
    let source = Path::new(SIBLING_WORKSPACE).join(source);
    if fs::symlink_metadata(&source).is_err() {
        fs::create_dir_all(&source)?;
    }
    let real = source.canonicalize().ok();
    real.filter(|real| real.starts_with(SIBLING_WORKSPACE))
        .ok_or_else(|| io::Error::other("its source is a symlink that leads outside the workspace"))
}

fn mount(source: &Path, target: &Path) -> io::Result<()> {
    if target.canonicalize().is_ok_and(|real| real == source) {
        return Ok(());
    }
    let mut parents = target.ancestors().skip(1);
    let nearest = parents.find_map(|parent| parent.canonicalize().ok());
    if nearest.is_some_and(|parent| parent.starts_with(SIBLING_WORKSPACE)) {
        return Err(io::Error::other(
            "it is inside another volume. Mount it elsewhere, or copy the files into that volume.",
        ));
    }
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    crate::os::link(source, target)
}
