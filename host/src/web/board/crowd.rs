//! Limits on how much one client may have under way.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use crate::limits::board::CLIENT_SHARE;
use crate::locking::Locked;

#[derive(Clone, Default)]
pub struct Crowd(Arc<Mutex<HashMap<IpAddr, usize>>>);

/// Counts against its client until it is dropped.
pub struct Presence(Crowd, IpAddr);

impl Crowd {
    /// None if the client has its whole share already.
    pub fn enter(&self, client: IpAddr) -> Option<Presence> {
        let mut all = self.0.locked();
        let count = all.entry(client).or_default();
        (*count < CLIENT_SHARE).then(|| {
            *count += 1;
            Presence(self.clone(), client)
        })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let Self(Crowd(all), client) = self;
        let mut all = all.locked();
        if let Some(count @ 2..) = all.remove(client) {
            all.insert(*client, count - 1);
        }
    }
}
