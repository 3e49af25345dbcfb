//! The main loop of a plugin's process, which starts and ends instances as the host says.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use futures::FutureExt;
use proctor_core::confinement;
use tokio::runtime::{Builder, Handle};
use tokio_util::task::AbortOnDropHandle;

use super::channel::Channel;
use super::engine::engine;
use super::program::Program;
use crate::limits::TIME_SLICE;
use crate::protocol::{self, End, GuestMessage, HostMessage, Usage};

/// Serves instances of the compiled `code` until the host closes standard input.
pub fn serve(code: &Path) -> Result<()> {
    // The standard handle would cut a frame into a write for each line.
    let mut pipe = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let loaded = load(code);
    let description = match &loaded {
        Ok((program, _)) => Ok(program.describe()),
        Err(error) => Err(format!("{error:#}")),
    };
    pipe.write_all(&protocol::encode(0, GuestMessage::Loaded(description)))?;
    let (program, runtime) = loaded?;
    let served = dispatch(Arc::new(program), &runtime, Arc::new(Mutex::new(pipe)));
    // Nothing is left to do for the instances, and one may never yield.
    std::process::exit(served.is_err().into())
}

/// Takes all that the process will ever need, confines it, and only then looks at the code.
fn load(code: &Path) -> Result<(Program, Handle)> {
    let code = fs::read(code).context("cannot read the compiled code")?;
    let runtime = Box::leak(Box::new(Builder::new_multi_thread().enable_time().build()?));
    let engine = engine();
    let ticking = engine.clone();
    std::thread::Builder::new().spawn(move || {
        loop {
            std::thread::sleep(TIME_SLICE);
            ticking.increment_epoch();
        }
    })?;
    confinement::confine()?;
    Ok((Program::load(&engine, &code)?, runtime.handle().clone()))
}

fn dispatch(program: Arc<Program>, runtime: &Handle, pipe: Arc<Mutex<File>>) -> Result<()> {
    let mut input = BufReader::new(io::stdin().lock());
    let mut instances = HashMap::new();
    while let Ok(frame) = read_frame(&mut input) {
        match protocol::decode(&frame)? {
            (number, work @ (HostMessage::Run(_) | HostMessage::Grade(_))) => {
                let (channel, replies) = Channel::new(number, pipe.clone());
                let task = runtime.spawn(run(program.clone(), work, Arc::new(channel)));
                instances.insert(number, (replies, AbortOnDropHandle::new(task)));
            }
            (number, HostMessage::Cancel) => drop(instances.remove(&number)),
            (number, reply) => {
                if let Some((replies, _)) = instances.get(&number) {
                    let _ = replies.send(reply);
                }
            }
        }
    }
    Ok(())
}

async fn run(program: Arc<Program>, work: HostMessage, channel: Arc<Channel>) {
    let ran = AssertUnwindSafe(program.run(work, channel.clone())).catch_unwind();
    let panicked = |_| {
        (
            End::Failed("it made Wasmtime panic".into()),
            Usage::default(),
        )
    };
    let (end, usage) = ran.await.unwrap_or_else(panicked);
    channel.send(GuestMessage::Ended(end, usage));
}

fn read_frame(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    input.read_exact(&mut frame)?;
    Ok(frame)
}
