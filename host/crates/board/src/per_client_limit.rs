//! A per-client limit bounds how much one client may have under way.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use proctor_core::locking::Locked;

#[derive(Clone)]
pub struct PerClientLimit {
    share: u64,
    held: Arc<Mutex<HashMap<IpAddr, u64>>>,
}

/// A permit counts against its client until it is dropped.
pub struct ClientPermit {
    limit: PerClientLimit,
    client: IpAddr,
    amount: u64,
}

impl PerClientLimit {
    /// Each client may hold `share` in all.
    pub fn new(share: u64) -> Self {
        let held = Arc::default();
        Self { share, held }
    }

    /// Returns None if the client has too little of its share left. More than a share counts as a
    /// whole one.
    pub fn try_acquire(&self, client: IpAddr, amount: u64) -> Option<ClientPermit> {
        let amount = amount.min(self.share);
        let mut all = self.held.locked();
        let held = all.entry(client).or_default();
        (*held + amount <= self.share).then(|| {
            *held += amount;
            let limit = self.clone();
            ClientPermit {
                limit,
                client,
                amount,
            }
        })
    }
}

impl Drop for ClientPermit {
    fn drop(&mut self) {
        let mut all = self.limit.held.locked();
        if let Some(held) = all.remove(&self.client)
            && held > self.amount
        {
            all.insert(self.client, held - self.amount);
        }
    }
}
