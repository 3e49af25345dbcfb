//! An attempt reaches the run's models through `ModelAccess`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use proctor_core::digest::Digest;
use proctor_core::failure::{CallError, Failure};
use proctor_core::transcript::chat::{ChatRequest, Turn};
use proctor_model::{Models, NativeReply, NativeRequest, Session, UnresolvedError};

use super::gate::Gate;
use super::spend_meter::SpendMeter;

pub struct ModelAccess {
    pub(super) gate: Arc<Gate>,
    pub meter: SpendMeter,
    session: Option<Session>,
    /// This maps each figure that the attempt has loaded to its size. The blobs hold other
    /// attempts' too.
    pub(super) figures: Mutex<HashMap<Digest, u64>>,
}

impl ModelAccess {
    pub fn new(models: Option<Arc<Models>>, gate: Arc<Gate>, funds_usd: Option<f64>) -> Self {
        Self {
            meter: SpendMeter::new(gate.clone(), funds_usd),
            gate,
            session: models.map(Session::new),
            figures: Mutex::default(),
        }
    }

    pub(super) fn session(&self) -> Result<&Session, CallError> {
        self.session.as_ref().ok_or_else(|| {
            CallError::Denied("this run has no model; the operator names one with --model".into())
        })
    }

    pub async fn chat(&self, request: &ChatRequest) -> Result<Turn, Failure> {
        let session = self.session()?;
        let pictures = self.pictures(proctor_model::figures(request), CallError::ContextFull)?;
        // The future is boxed, or every call of every agent would carry room for this one.
        Box::pin(session.chat(request, &pictures, &self.meter)).await
    }

    /// This sends a program's own request to a model that has the same wire format.
    pub async fn chat_native(&self, request: NativeRequest) -> Result<NativeReply, Failure> {
        Box::pin(self.session()?.chat_native(request, &self.meter)).await
    }

    pub fn unresolved(&self) -> Vec<UnresolvedError> {
        self.session.iter().flat_map(Session::unresolved).collect()
    }
}
