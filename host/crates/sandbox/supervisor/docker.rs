//! `docker` is a client of the host's broker. The host reads the arguments, and decides.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{env, thread};

use crate::channel::{self, Receiver};
use crate::os::to_text;
use crate::protocol::{BROKER, BROKER_SOCKET, Frame, Invocation, Message};

/// This is Docker's exit code for a failure of its own.
const NOT_RUN: i32 = 125;

pub fn run(arguments: Vec<String>) -> io::Result<i32> {
    converse(arguments).or_else(|error| {
        eprintln!("docker: {error}");
        Ok(NOT_RUN)
    })
}

fn converse(arguments: Vec<String>) -> io::Result<i32> {
    let broker = UnixStream::connect(Path::new(BROKER).join(BROKER_SOCKET)).map_err(|_| {
        io::Error::other("there is no Docker here. Run the code directly, in this shell.")
    })?;
    let variables = env::vars_os().map(|(name, value)| (to_text(name), to_text(value)));
    let invocation = Invocation {
        arguments,
        folder: to_text(env::current_dir().unwrap_or_default().into()),
        environment: variables.collect(),
    };
    send(&broker, Message::Docker(invocation))?;

    let mut receiver = Receiver::new(&broker);
    loop {
        match receiver.receive()? {
            Some(Message::Stdout(chunk)) => {
                io::stdout().write_all(&chunk)?;
                io::stdout().flush()?;
            }
            Some(Message::Stderr(chunk)) => io::stderr().write_all(&chunk)?,
            Some(Message::WantStdin) => {
                let broker = broker.try_clone()?;
                thread::Builder::new().spawn(move || {
                    channel::relay(io::stdin(), |chunk| send(&broker, Message::Stdin(chunk)));
                    send(&broker, Message::Stdin(Vec::new()))
                })?;
            }
            Some(Message::Exit(code)) => return Ok(code),
            Some(Message::Failed(reason)) => return Err(io::Error::other(reason)),
            _ => return Err(io::Error::other("the host ended the connection")),
        }
    }
}

fn send(mut broker: &UnixStream, message: Message) -> io::Result<()> {
    broker.write_all(&Frame::from(message).encode())
}
