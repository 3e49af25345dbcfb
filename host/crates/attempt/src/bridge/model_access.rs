//! An attempt reaches the run's models through `ModelAccess`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use proctor_core::digest::Digest;
use proctor_core::failure::{CallError, Failure};
use proctor_core::transcript::chat::{ChatRequest, Turn};
use proctor_model::{Models, Session};

use super::gate::Gate;
use super::spend_meter::SpendMeter;

pub struct ModelAccess {
    pub(super) gate: Arc<Gate>,
    pub meter: SpendMeter,
    /// A call holds the lock throughout, so that no two calls are promised the same money.
    session: Option<tokio::sync::Mutex<Session>>,
    /// This maps each figure that the attempt has loaded to its size. The blobs hold other
    /// attempts' too.
    pub(super) figures: Mutex<HashMap<Digest, u64>>,
}

impl ModelAccess {
    pub fn new(models: Option<Arc<Models>>, gate: Arc<Gate>) -> Self {
        Self {
            meter: SpendMeter::new(gate.clone()),
            gate,
            session: models.map(|models| Session::new(models).into()),
            figures: Mutex::default(),
        }
    }

    pub(super) fn session(&self) -> Result<&tokio::sync::Mutex<Session>, CallError> {
        self.session.as_ref().ok_or_else(|| {
            CallError::Denied("this run has no model; the operator names one with --model".into())
        })
    }

    pub async fn chat(&self, request: &ChatRequest) -> Result<Turn, Failure> {
        let mut session = self.session()?.lock().await;
        let pictures = self.pictures(proctor_model::figures(request), CallError::ContextFull)?;
        // The future is boxed, or every call of every agent would carry room for this one.
        Box::pin(session.chat(request, &pictures, &self.meter)).await
    }
}
