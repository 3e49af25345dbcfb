//! Work on hostile input that is not hardened against it, done in a process that may die.

use std::io::{self, Read, Write};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::{confinement, text};

#[derive(Clone, Copy, Debug)]
pub struct ChildLimits {
    pub time: Duration,
    pub memory_bytes: u64,
    pub output_bytes: u64,
}

const MESSAGE_BYTES: u64 = 4096;

/// A child writes this before it looks at its input, which is therefore not to blame for its absence.
const CONFINED: u8 = b'+';

/// `proctor internal ARGUMENTS`, with pipes for input and output and none of the host's environment.
pub fn command(arguments: &[&str]) -> Command {
    // This path still leads to the running program after an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("proctor").arg("internal").args(arguments);
    command.env_clear().current_dir("/").kill_on_drop(true);
    // Ctrl-C is for the host, which then ends its children in good order.
    command.process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// Runs `proctor internal ARGUMENTS` on `input`.
///
/// The inner error is the input's doing, and says how. The outer one is the host's.
pub async fn run(
    arguments: &[&str],
    input: &[u8],
    limits: ChildLimits,
) -> Result<Result<Vec<u8>, String>> {
    let mut command = command(arguments);
    command.stderr(Stdio::piped());
    // SAFETY: `restrict` only makes system calls, which is safe between fork and exec.
    unsafe { command.pre_exec(move || restrict(limits)) };
    let mut child = command.spawn().context("cannot start a child process")?;

    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(mut stdin), Some(stdout), Some(stderr)) = pipes else {
        unreachable!("all three were piped");
    };
    let (mut output, mut message) = (Vec::new(), Vec::new());
    let exchange = async {
        // A pipe that breaks means that the child ended early, and its status says why.
        let _ = tokio::join!(
            async move { stdin.write_all(input).await },
            async {
                stdout
                    .take(limits.output_bytes + 2)
                    .read_to_end(&mut output)
                    .await
            },
            async { stderr.take(MESSAGE_BYTES).read_to_end(&mut message).await },
        );
        child.wait().await
    };
    let Ok(status) = tokio::time::timeout(limits.time, exchange).await else {
        let time = humantime::format_duration(limits.time);
        return Ok(Err(format!("it took longer than {time}")));
    };
    let (status, message) = (status?, text::decode_lossy(&message).trim().to_owned());
    ensure!(
        output.first() == Some(&CONFINED),
        "a child process could not start ({status}): {message}"
    );
    output.remove(0);
    Ok(match status.code() {
        _ if output.len() as u64 > limits.output_bytes => Err(format!(
            "the result is larger than {}",
            text::size(limits.output_bytes)
        )),
        Some(0) => Ok(output),
        Some(_) => Err(message),
        None => Err(format!(
            "it crashed, or needed more than {} of memory",
            text::size(limits.memory_bytes)
        )),
    })
}

/// This is the child's side of `run`. It confines the process, and turns its input into its output.
pub fn serve(convert: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>) -> Result<()> {
    confinement::confine()?;
    let mut stdout = io::stdout();
    stdout.write_all(&[CONFINED])?;
    stdout.flush()?;
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    stdout.write_all(&convert(input)?)?;
    Ok(stdout.flush()?)
}

fn restrict(limits: ChildLimits) -> io::Result<()> {
    // The CPU limit ends a child whose parent was killed.
    let cpu_seconds = 4 * limits.time.as_secs() + 1;
    for (resource, limit) in [
        (Resource::Data, limits.memory_bytes),
        (Resource::Cpu, cpu_seconds),
    ] {
        let (current, maximum) = (Some(limit), Some(limit));
        setrlimit(resource, Rlimit { current, maximum })?;
    }
    Ok(())
}
