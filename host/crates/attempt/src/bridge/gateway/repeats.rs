//! A client that gives up on a slow reply asks again. It then gets the reply that was paid for.
//!
//! A client that is still waiting, or has had its reply, and asks the same again wants another sample.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use proctor_core::failure::{Failure, Stop};
use proctor_core::locking::Locked;
use proctor_model::items;
use serde_json::Value;
use tokio::sync::watch;

use super::endpoint::Endpoint;
use super::messages::is_billing_header;
use crate::limits::{GATEWAY_HANG_UP_TIME, GATEWAY_KEPT_REPLIES};

/// A client may change these when it asks again, as Claude Code does.
const INCIDENTAL: [&str; 4] = ["stream", "stream_options", "max_tokens", "metadata"];

/// This is a whole reply, in the format of the endpoint.
pub type Outcome = Result<Arc<Value>, Failure>;

#[derive(Default)]
pub struct Repeats {
    hasher: RandomState,
    recent: Mutex<VecDeque<PendingReply>>,
}

/// Each client that waits for the reply holds a copy of this.
#[derive(Clone)]
pub struct PendingReply(Arc<Shared>);

struct Shared {
    request: u64,
    outcome: watch::Receiver<Option<Outcome>>,
    is_delivered: AtomicBool,
}

impl Repeats {
    /// This returns a sender too if the request is new. A client that `says_retry` may have lost a
    /// reply that was sent, as when its timer ran out while the container was frozen.
    pub async fn find_or_add(
        &self,
        endpoint: Endpoint,
        body: &Value,
        says_retry: bool,
    ) -> (PendingReply, Option<watch::Sender<Option<Outcome>>>) {
        let request = self.hash(endpoint, body);
        let is_awaited = |reply: &PendingReply| reply.0.request == request && reply.is_awaited();
        if self.recent.locked().iter().any(is_awaited) {
            tokio::time::sleep(GATEWAY_HANG_UP_TIME).await;
        }
        let mut recent = self.recent.locked();
        let mut same = recent
            .iter()
            .rev()
            .filter(|reply| reply.0.request == request);
        let abandoned = same.clone().find(|reply| reply.is_abandoned());
        if let Some(reply) = abandoned.or_else(|| {
            same.next()
                .filter(|reply| says_retry && !reply.has_failed())
        }) {
            return (reply.clone(), None);
        }
        if recent.len() >= GATEWAY_KEPT_REPLIES {
            let delivered = recent
                .iter()
                .position(|reply| reply.0.is_delivered.load(Relaxed));
            recent.remove(delivered.unwrap_or(0));
        }
        let (sender, outcome) = watch::channel(None);
        let reply = PendingReply(Arc::new(Shared {
            request,
            outcome,
            is_delivered: AtomicBool::new(false),
        }));
        recent.push_back(reply.clone());
        (reply, Some(sender))
    }

    fn hash(&self, endpoint: Endpoint, body: &Value) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        endpoint.hash(&mut hasher);
        let mut fields = Vec::from_iter(body.as_object().into_iter().flatten());
        fields.sort_by_key(|(key, _)| key.as_str());
        for (key, value) in fields {
            if key == "system" && value.is_array() {
                let blocks = items(value).filter(|block| !is_billing_header(&block["text"]));
                blocks.for_each(|block| block.hash(&mut hasher));
            } else if !INCIDENTAL.contains(&key.as_str()) {
                (key, value).hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}

impl PendingReply {
    pub async fn outcome(&self) -> Outcome {
        let mut outcome = self.0.outcome.clone();
        let outcome = outcome.wait_for(Option::is_some).await.ok();
        let outcome = outcome.and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(Stop::ResourceLimit("the attempt has ended".into()).into()))
    }

    pub fn mark_delivered(&self) {
        self.0.is_delivered.store(true, Relaxed);
    }

    fn is_awaited(&self) -> bool {
        Arc::strong_count(&self.0) > 1 && !self.0.is_delivered.load(Relaxed)
    }

    /// The only copy left is the one in the list.
    fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1 && !self.0.is_delivered.load(Relaxed)
    }

    fn has_failed(&self) -> bool {
        matches!(*self.0.outcome.borrow(), Some(Err(_)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The flag says whether the request is new.
    async fn ask(repeats: &Repeats, text: &str, stream: bool, retry: bool) -> (PendingReply, bool) {
        let body = serde_json::json!({"input": text, "stream": stream});
        let (reply, sender) = repeats.find_or_add(Endpoint::Responses, &body, retry).await;
        (reply, sender.is_some())
    }

    #[tokio::test]
    async fn only_a_client_that_gave_up_or_says_that_it_retries_gets_the_earlier_reply() {
        let repeats = &Repeats::default();
        let (first, _) = ask(repeats, "a", true, false).await;
        let (sample, is_new) = ask(repeats, "a", true, false).await;
        assert!(is_new);
        sample.mark_delivered();
        drop((first, sample));
        assert!(ask(repeats, "b", true, true).await.1);
        let (repeat, is_new) = ask(repeats, "a", false, false).await;
        assert!(!is_new);
        repeat.mark_delivered();
        assert!(!ask(repeats, "a", true, true).await.1);
        assert!(ask(repeats, "a", true, false).await.1);
    }

    #[tokio::test]
    async fn a_repeat_that_overtakes_its_hang_up_gets_the_earlier_reply() {
        let repeats = &Repeats::default();
        let first = ask(repeats, "a", true, false).await;
        let mut repeat = std::pin::pin!(ask(repeats, "a", true, false));
        assert!(futures::poll!(&mut repeat).is_pending());
        drop(first);
        assert!(!repeat.await.1);
    }
}
