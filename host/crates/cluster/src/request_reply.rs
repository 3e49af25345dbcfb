//! Questions to whichever workers are connected. One that can say yes answers, and the rest are silent.

use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::connection::Cluster;

/// A responder replies until it is dropped.
pub type Responder = AbortOnDropHandle<()>;

impl Cluster {
    pub(super) async fn ask(&self, subject: String, about: &str, patience: Duration) -> bool {
        let request = self.client.request(subject, about.to_owned().into());
        matches!(timeout(patience, request).await, Ok(Ok(_)))
    }

    pub(super) async fn respond<Yes: Future<Output = bool> + Send + 'static>(
        &self,
        subject: String,
        is_yes: impl Fn(String) -> Yes + Send + 'static,
    ) -> Result<Responder> {
        let client = self.client.clone();
        let mut requests = client.subscribe(subject).await?;
        Ok(Responder::new(tokio::spawn(async move {
            while let Some(request) = requests.next().await {
                let is_yes = is_yes(String::from_utf8_lossy(&request.payload).into_owned());
                if let (Some(caller), true) = (request.reply, is_yes.await) {
                    let _ = client.publish(caller, "".into()).await;
                }
            }
        })))
    }
}
