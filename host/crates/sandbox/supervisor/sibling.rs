//! The supervisor runs the one command of a `docker run`, in a container of its own.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::channel::{self, Receiver, tell_host};
use crate::protocol::{Launch, Message};
use crate::sys::{self, Poll};
use crate::{processes, symlinks, user};

pub fn run() -> io::Result<i32> {
    let mut host = Receiver::new(io::stdin());
    let launch = loop {
        match host.receive()? {
            Some(Message::RealPaths(paths)) => tell_host(real_paths(&paths)?),
            Some(Message::Identify(paths)) => tell_host(identities(&paths)?),
            Some(Message::Launch(launch)) => break launch,
            _ => return Ok(1),
        }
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

fn real_paths(paths: &[String]) -> io::Result<Message> {
    let real = |path: &String| {
        let real = symlinks::follow(path.as_ref(), |step| fs::read_link(step).ok());
        let real = real.and_then(|real| real.into_os_string().into_string().ok());
        real.ok_or_else(|| io::Error::other(format!("cannot find where {path} leads")))
    };
    let real: io::Result<_> = paths.iter().map(real).collect();
    real.map(Message::RealPaths)
}

fn identities(paths: &[String]) -> io::Result<Message> {
    let identity = |path| fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()));
    let identities: io::Result<_> = paths.iter().map(identity).collect();
    identities.map(Message::Identities)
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
