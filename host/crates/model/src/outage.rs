//! While calls wait for a provider that answers nobody, no new attempt starts.

use tokio::sync::watch;

/// A run stops with this error when its provider stays down. It can be resumed later.
#[derive(Debug)]
pub struct Outage(pub String);

impl std::fmt::Display for Outage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Outage {}

pub fn is_outage(error: &anyhow::Error) -> bool {
    error.is::<Outage>()
}

#[derive(Default)]
pub struct Health(watch::Sender<State>);

#[derive(Default)]
struct State {
    waiting_calls: usize,
    is_answering: bool,
    failed_probes: u64,
}

/// A call holds this from its first wait to its end.
pub struct Waiting<'a>(&'a Health);

impl Health {
    pub fn note(&self, is_answering: bool) {
        let change = |state: &mut State| std::mem::replace(&mut state.is_answering, is_answering);
        self.0
            .send_if_modified(|state| change(state) != is_answering);
    }

    pub fn note_failed_probe(&self) {
        self.0.send_modify(|state| state.failed_probes += 1);
    }

    pub fn failed_probes(&self) -> u64 {
        self.0.borrow().failed_probes
    }

    pub fn wait(&self) -> Waiting<'_> {
        self.0.send_modify(|state| state.waiting_calls += 1);
        Waiting(self)
    }

    pub async fn until_up(&self) {
        let is_up = |state: &State| state.is_answering || state.waiting_calls == 0;
        let _ = self.0.subscribe().wait_for(is_up).await;
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| state.waiting_calls -= 1);
    }
}
