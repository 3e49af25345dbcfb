//! A sandbox can pass from one user to the next, as from an agent to its tests.

use proctor_core::failure::{CallError, Failure};
use proctor_core::text;

use super::protocol::{Message, Session};
use super::{Sandbox, Spec};
use crate::limits::SUPERVISOR_REPLY;

impl Sandbox {
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// This ends the shell and its command, but no background job. The next starts in `session`.
    pub async fn enter(&self, session: Session) -> Result<(), Failure> {
        let (_, reply) = self.link.request(Message::Enter(session));
        match self.within(SUPERVISOR_REPLY, reply).await {
            Some(Ok(Message::Count(_))) => Ok(()),
            Some(Ok(Message::Failed(reason))) => {
                Err(CallError::Failed(text::one_line(&reason, 400)))?
            }
            _ => Err(self.lost().await),
        }
    }

    /// This ends every process but the supervisor, and keeps the container's files.
    pub async fn end_processes(&self) -> Result<(), Failure> {
        match self.count(Message::EndProcesses).await {
            Some(_) => Ok(()),
            None => Err(self.lost().await),
        }
    }

    /// This undoes each `pause` whose maker has gone.
    pub async fn resume_fully(&self) {
        while self.state.lock().await.pauses > 0 {
            self.resume().await;
        }
    }
}
