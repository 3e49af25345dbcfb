//! Serves one instance from the host, and decides whose failure its end is.

use proctor_core::failure::{Fault, Stop};
use proctor_core::text;
use proctor_core::transcript::CallResult;

use crate::bindings::grader::proctor::eval::grading::Verdict;
use crate::host::{Exit, Host};
use crate::limits::{ERROR_CHARACTERS, MEMORY_BYTES};
use crate::plugin::Plugin;
use crate::process::Death;
use crate::protocol::{End, GuestMessage, HostMessage};

/// Runs a fresh instance on `work` until it ends, or until this future is dropped.
pub async fn run(
    plugin: &Plugin,
    work: HostMessage,
    host: &dyn Host,
) -> Result<Vec<Verdict>, Exit> {
    let process = plugin.process().await;
    let process = process.map_err(|error| fault(&format!("{error:#}")))?;
    let mut connection = process.connect();
    connection.send(work).await;
    let mut has_called = false;
    loop {
        let reply = match connection.receive().await? {
            GuestMessage::Call(call) => {
                has_called = true;
                let CallResult { result, clock } =
                    connection.while_alive(host.call(call)).await??;
                HostMessage::Result { result, clock }
            }
            GuestMessage::Sleep(length) => {
                connection.while_alive(host.sleep(length)).await?;
                HostMessage::Wake
            }
            GuestMessage::Print(stream, text) => {
                host.print(stream, text)?;
                continue;
            }
            GuestMessage::Ended(end, usage) => {
                tracing::debug!(
                    usage.start_microseconds,
                    usage.memory_bytes,
                    "{} ended",
                    plugin.name
                );
                return conclude(end, has_called);
            }
            GuestMessage::Loaded(_) => return Err(Exit::failed("its process spoke out of turn")),
        };
        connection.send(reply).await;
    }
}

fn conclude(end: End, has_called: bool) -> Result<Vec<Verdict>, Exit> {
    Err(match end {
        End::Returned(verdicts) => return Ok(verdicts),
        // A guest that has made no call has learnt nothing, so a lie here would gain it nothing.
        End::NotStarted(cause) if !has_called => fault(&format!(
            "cannot start a Wasm instance: {cause}; each reserves several GiB of address space, so \
             lift any limit on that (ulimit -v), or run fewer attempts at once"
        )),
        End::NotStarted(cause) | End::Failed(cause) => Exit::failed(&cause),
        End::MemoryLimit => {
            let limit = text::size(MEMORY_BYTES);
            Stop::ResourceLimit(format!(
                "the component needed more than its {limit} of memory"
            ))
            .into()
        }
    })
}

fn fault(reason: &str) -> Exit {
    Stop::Fault(Fault::RuntimeDown(text::one_line(reason, ERROR_CHARACTERS))).into()
}

/// A crash is the plugin's own, since nothing else runs in its process.
impl From<Death> for Exit {
    fn from(death: Death) -> Self {
        match death {
            Death::Killed(_) => fault(&format!("a Wasm instance was lost: {death}")),
            Death::Crashed(_) => Self::failed(&death.to_string()),
        }
    }
}

#[cfg(test)]
#[test]
fn a_guest_that_has_made_a_call_cannot_claim_a_fault() {
    let claim = |has_called| conclude(End::NotStarted("no room".into()), has_called);
    assert!(matches!(claim(false), Err(Exit::Stopped(Stop::Fault(_)))));
    assert!(matches!(claim(true), Err(Exit::Failed(_))));
}
