//! The ways that work for an agent can fail, by whose failure it is.

use serde::{Deserialize, Serialize};

/// A call that failed, as the agent hears of it. The attempt goes on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", content = "message", rename_all = "kebab-case")]
pub enum CallError {
    /// Names the setting that would allow the call.
    #[error("denied: {0}")]
    Denied(String),
    #[error("invalid: {0}")]
    Invalid(String),
    #[error("not found: {0}")]
    NotFound(String),
    #[error("exhausted: {0}")]
    Exhausted(String),
    #[error("context full: {0}")]
    ContextFull(String),
    #[error("failed: {0}")]
    Failed(String),
}

/// The closed list of failures that are not the agent's.
///
/// A fault earns a retry, so raise one only after a probe that the agent has no part in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(tag = "kind", content = "message", rename_all = "kebab-case")]
pub enum Fault {
    /// The container engine did not answer.
    #[error("{0}")]
    EngineDown(String),
    /// The model's provider did not answer.
    #[error("{0}")]
    ProviderDown(String),
    /// An image could not be had.
    #[error("{0}")]
    ImageUnavailable(String),
    /// The capsule's files could not be had.
    #[error("{0}")]
    CapsuleUnavailable(String),
    /// The cluster's worker stopped answering.
    #[error("{0}")]
    WorkerLost(String),
    /// The process that runs Wasm was killed, or could not start an instance.
    #[error("{0}")]
    RuntimeDown(String),
    /// The attempt had money left, but the run did not.
    #[error("{0}")]
    RunCostLimit(String),
}

/// Why the host ends an attempt before its agent returns.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("the time limit was reached")]
    TimeLimit,
    #[error("{0}")]
    ResourceLimit(String),
    #[error(transparent)]
    Fault(#[from] Fault),
    /// No attempt can go on, as with a wrong API key. The run stops, and can be resumed.
    #[error("{0}")]
    Abort(String),
}

/// What a capability's backend can answer in place of a reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Stop(#[from] Stop),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Stop(fault.into())
    }
}
