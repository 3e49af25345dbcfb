//! An attempt's connections share this state, which records each and warns the agent of a refusal.

use std::sync::Arc;

use hyper::StatusCode;
use proctor_core::failure::CallError;
use proctor_core::text;
use proctor_core::transcript::{Call, Origin, Reply};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::admission::Admission;
use super::request::Target;
use super::route::Route;
use crate::bridge::gate::Gate;
use crate::bridge::warnings::Warnings;
use crate::limits::TARGET_CHARACTERS;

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

pub struct ProxyState {
    pub gate: Arc<Gate>,
    pub admission: Admission,
    pub warnings: Arc<Warnings>,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
}

impl ProxyState {
    /// The work ends with the proxy.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        (self.tasks).spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    pub async fn route(&self, target: &Target, scheme: &str) -> Result<Route, CallError> {
        self.admission.route(target, scheme, &self.warnings).await
    }

    /// This does `work` as a call to connect to `target`.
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

    /// The connection was made, and then gave no response.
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
        let passed = self.gate.pass(Origin::Container, &call, work).await;
        let (status, how) = match passed.map_err(|_| Refusal::ended())?.result {
            Ok(_) => return made.ok_or_else(Refusal::ended),
            Err(CallError::Denied(why)) => (StatusCode::FORBIDDEN, format!("was refused: {why}")),
            Err(CallError::Invalid(why)) => (StatusCode::BAD_REQUEST, format!("is invalid: {why}")),
            Err(error) => (StatusCode::BAD_GATEWAY, error.to_string()),
        };
        Err(self.refuse(status, format!("{subject} {how}")))
    }

    fn refuse(&self, status: StatusCode, message: String) -> Refusal {
        self.warnings.add(&message);
        Refusal { status, message }
    }
}
