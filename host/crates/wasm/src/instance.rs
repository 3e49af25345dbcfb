//! Serves one instance from the host, and decides whose failure its end is.

use std::sync::Arc;

use proctor_core::failure::{Fault, Stop};
use proctor_core::text;

use crate::bindings::grader::proctor::eval::grading::Verdict;
use crate::host::{Exit, Host};
use crate::limits::{ERROR_CHARACTERS, MEMORY_BYTES};
use crate::plugin::Plugin;
use crate::process::{Death, Process};
use crate::protocol::{End, GuestMessage, HostMessage};

/// Returns the plugin's process, which is started again if it has died.
pub async fn live_process(plugin: &Plugin) -> Result<Arc<Process>, Fault> {
    let process = plugin.process().await;
    process.map_err(|error| fault(&format!("{error:#}")))
}

/// Runs a fresh instance on `work` until it ends, or until this future is dropped.
pub async fn run(
    process: &Process,
    work: HostMessage,
    host: &dyn Host,
) -> Result<Vec<Verdict>, Exit> {
    let is_agent = matches!(work, HostMessage::Run(_));
    let mut connection = process.connect();
    connection.send(work).await;
    let mut has_begun = false;
    loop {
        let message = connection.receive().await?;
        has_begun |= !matches!(message, GuestMessage::Ended(..));
        let reply = match message {
            GuestMessage::Call(call) => {
                HostMessage::Results(vec![connection.while_alive(host.call(call)).await??])
            }
            GuestMessage::ChatBatch(requests) => {
                HostMessage::Results(connection.while_alive(host.chat_batch(requests)).await??)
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
                    is_agent,
                    usage.start_microseconds,
                    usage.memory_bytes,
                    "an instance ended"
                );
                return conclude(end, has_begun);
            }
            GuestMessage::Loaded(_) => return Err(Exit::failed("its process spoke out of turn")),
        };
        connection.send(reply).await;
    }
}

fn conclude(end: End, has_begun: bool) -> Result<Vec<Verdict>, Exit> {
    Err(match end {
        End::Returned(verdicts) => return Ok(verdicts),
        // A guest that has made no call has done no work, so a lie here earns it no second try at any.
        End::NotStarted(cause) if !has_begun => Stop::from(fault(&format!(
            "cannot start a Wasm instance: {cause}; each reserves several GiB of address space, so \
             lift any limit on that (ulimit -v), or run fewer attempts at once"
        )))
        .into(),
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

fn fault(reason: &str) -> Fault {
    Fault::RuntimeDown(text::one_line(reason, ERROR_CHARACTERS))
}

/// A crash is the plugin's own, since nothing else runs in its process.
impl From<Death> for Exit {
    fn from(death: Death) -> Self {
        match death {
            Death::Killed(_) => {
                Stop::from(fault(&format!("a Wasm instance was lost: {death}"))).into()
            }
            Death::Crashed(_) => Self::failed(&death.to_string()),
        }
    }
}

#[cfg(test)]
#[test]
fn a_guest_that_has_made_a_call_cannot_claim_a_fault() {
    let claim = |has_begun| conclude(End::NotStarted("no room".into()), has_begun);
    assert!(matches!(claim(false), Err(Exit::Stopped(Stop::Fault(_)))));
    assert!(matches!(claim(true), Err(Exit::Failed(_))));
}
