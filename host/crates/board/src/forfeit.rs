//! A submitter can read a run's prompts at the provider, and stop their key when it goes badly.
//!
//! So an attempt that is cut short on their own key is forfeit, and gets no second try.

use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use async_trait::async_trait;
use proctor_attempt::{Executor, Job, Outcome};
use proctor_core::failure::Fault;
use proctor_core::transcript::{self, Ending};
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use super::publish::replace_end;

const FORFEIT: &str = "it was cut short on its submitter's own key, so it gets no second try";

pub struct ForfeitingExecutor {
    executor: Arc<dyn Executor>,
    /// The operator stops the run with this, which forfeits nothing.
    stop: CancellationToken,
    /// After this failure, the attempts that have not begun wait for a new key.
    failure: OnceLock<String>,
    /// Each running attempt shares this.
    running: RwLock<()>,
}

impl ForfeitingExecutor {
    pub fn around(executor: Arc<dyn Executor>, stop: CancellationToken) -> Arc<dyn Executor> {
        Arc::new(Self {
            executor,
            stop,
            failure: OnceLock::new(),
            running: RwLock::new(()),
        })
    }
}

#[async_trait]
impl Executor for ForfeitingExecutor {
    async fn execute(&self, job: &Job, cancel: &CancellationToken) -> Result<Option<Outcome>> {
        if let Some(failure) = self.failure.get() {
            // An error cancels the other attempts, which may yet end well.
            drop(self.running.write().await);
            bail!("{failure}");
        }
        let _running = self.running.read().await;
        let outcome = self.executor.execute(job, cancel).await;
        let failure = match &outcome {
            _ if self.stop.is_cancelled() || !job.transcript.exists() => return outcome,
            Ok(Some(Outcome {
                fault: Some(Fault::ProviderDown(words)),
                ..
            })) => words.clone(),
            Ok(Some(_)) => return outcome,
            Ok(None) => FORFEIT.to_owned(),
            Err(error) => format!("{error:#}"),
        };
        tracing::warn!(attempt = %job.id, error = failure, "forfeit");
        self.failure.get_or_init(|| failure);
        replace_end(&job.transcript, Ending::ResourceLimit, FORFEIT)?;
        Ok(Some(Outcome {
            spend: transcript::spend(&job.transcript)?,
            ..Outcome::new(Ending::ResourceLimit, Some(FORFEIT.to_owned()))
        }))
    }

    async fn close(&self) {
        self.executor.close().await;
    }
}
