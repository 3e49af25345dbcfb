//! Decides on each connection, records it, and has the agent told of a refusal.

use std::pin::pin;
use std::sync::{Arc, OnceLock, Weak};

use hyper::StatusCode;
use proctor_core::failure::CallError;
use proctor_core::task::Endpoint;
use proctor_core::text;
use proctor_core::transcript::{Call, Origin, Reply};
use proctor_sandbox::{Sandbox, Spec};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::policy::{Reach, Rules, Standing};
use super::registries::{Leads, Registries};
use super::request::Target;
use super::route::Route;
use crate::bridge::Gate;
use crate::limits::{LEARNING_FREEZES, RECALL_TIME, TARGET_CHARACTERS};

pub enum Admission {
    Agent(Rules, Arc<Registries>),
    /// The pristine image's own pip or R, in a container that no agent has touched.
    Pristine,
}

impl Admission {
    pub(super) fn hosts(&self) -> Vec<&Endpoint> {
        match self {
            Self::Agent(rules, _) => Vec::from_iter(rules.hosts()),
            Self::Pristine => Vec::new(),
        }
    }
}

pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn ended() -> Self {
        Self {
            status: StatusCode::SERVICE_UNAVAILABLE,
            message: "the attempt has ended".into(),
        }
    }
}

/// What an attempt's connections share.
pub struct Porter {
    pub gate: Arc<Gate>,
    pub admission: Admission,
    /// Of the container that is served.
    pub spec: Spec,
    pub sandbox: OnceLock<Weak<Sandbox>>,
    /// How often it has been frozen while the host learnt.
    pub freezes: Mutex<u32>,
    pub leads: Leads,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
}

impl Porter {
    /// The work ends with the proxy.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        (self.tasks).spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// A name that is not allowed is never looked up, as a lookup can itself carry a message.
    pub async fn route(
        self: &Arc<Self>,
        target: &Target,
        scheme: &str,
    ) -> Result<Route, CallError> {
        let Admission::Agent(rules, registries) = &self.admission else {
            return Route::to_any(target, scheme).await;
        };
        let refusal = match rules.standing(target) {
            Standing::AnyAddress => return Route::to_any(target, scheme).await,
            Standing::PublicAddress => match Route::to_public(target, scheme).await {
                Ok(Some(route)) => return Ok(route),
                Ok(None) => CallError::Denied(format!(
                    "it leads to a loopback, link-local or private address; the operator can add \
                     --allow-host {target}"
                )),
                Err(error) => error,
            },
            Standing::Unlisted => rules.unlisted(target),
        };
        if rules.reach != Reach::None && self.is_registry(registries, target).await? {
            return Route::to_any(target, scheme).await;
        }
        Err(refusal)
    }

    async fn is_registry(
        self: &Arc<Self>,
        registries: &Arc<Registries>,
        target: &Target,
    ) -> Result<bool, CallError> {
        let (porter, registries, target) = (self.clone(), registries.clone(), target.clone());
        // Not dropped with the proxy, since it has a container to clear away first.
        let answer = self.tasks.spawn(async move {
            let Self {
                leads,
                spec,
                gate,
                stopping,
                ..
            } = &*porter;
            let answer = registries.include(&target, leads, spec, gate, stopping);
            porter.freeze_if_slow(answer).await
        });
        (answer.await).unwrap_or_else(|error| Err(CallError::Failed(error.to_string())))
    }

    /// The host's learning must cost the agent neither its time nor its clients' retries.
    async fn freeze_if_slow<T>(&self, learning: impl Future<Output = T>) -> T {
        let mut freezes = self.freezes.lock().await;
        let mut learning = pin!(learning);
        if let Ok(known) = timeout(RECALL_TIME, &mut learning).await {
            return known;
        }
        let sandbox = self.sandbox.get().and_then(Weak::upgrade);
        let Some(sandbox) = sandbox.filter(|_| *freezes < LEARNING_FREEZES) else {
            return learning.await;
        };
        *freezes += 1;
        let _off_the_clock = self.gate.clock.pause();
        let (learnt, ()) = tokio::join!(learning, sandbox.pause());
        sandbox.resume().await;
        learnt
    }

    /// Does `work` as a call to connect to `target`.
    pub async fn pass<T>(
        &self,
        target: &Target,
        work: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, Refusal> {
        let (host, port) = (target.host.to_string(), target.port);
        let subject = format!("the connection to {target}");
        (self.record(Call::Connect { host, port }, &subject, work)).await
    }

    /// It counts as a call like any other, so that a flood of them ends too.
    pub async fn malformed(&self, target: &str, reason: String) -> Refusal {
        let host = text::one_line(target, TARGET_CHARACTERS);
        let (call, reason) = (Call::Connect { host, port: 0 }, CallError::Invalid(reason));
        let work = async { Err::<(), _>(reason) };
        let passed = self.record(call, "a request to the proxy", work).await;
        passed.err().unwrap_or_else(Refusal::ended)
    }

    /// For a connection that was made, and then gave no answer.
    pub fn broken(&self, target: &Target, error: &anyhow::Error) -> Refusal {
        let message = format!("the request to {target} failed: {error:#}");
        self.refuse(StatusCode::BAD_GATEWAY, message)
    }

    async fn record<T>(
        &self,
        call: Call,
        subject: &str,
        work: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, Refusal> {
        let mut made = None;
        let work = async {
            made = Some(work.await?);
            Ok(Reply::Done)
        };
        let answer = self.gate.pass(Origin::Container, &call, work).await;
        let (status, how) = match answer.map_err(|_| Refusal::ended())?.result {
            Ok(_) => return made.ok_or_else(Refusal::ended),
            Err(CallError::Denied(why)) => (StatusCode::FORBIDDEN, format!("was refused: {why}")),
            Err(CallError::Invalid(why)) => (StatusCode::BAD_REQUEST, format!("is invalid: {why}")),
            Err(error) => (StatusCode::BAD_GATEWAY, error.to_string()),
        };
        Err(self.refuse(status, format!("{subject} {how}")))
    }

    fn refuse(&self, status: StatusCode, message: String) -> Refusal {
        self.gate.tell(&message);
        Refusal { status, message }
    }
}
