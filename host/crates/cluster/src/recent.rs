//! Things that are costly to fetch, shared while in use and kept a little longer.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use proctor_core::locking::Locked;
use tokio::sync::OnceCell;

type Slot<T> = Arc<OnceCell<Arc<T>>>;

pub struct Recent<T> {
    spare: usize,
    /// The most recently used come first.
    slots: Mutex<VecDeque<(String, Slot<T>)>>,
}

impl<T> Recent<T> {
    /// Keeps `spare` things besides those in use.
    pub fn new(spare: usize) -> Self {
        Self {
            spare,
            slots: Mutex::default(),
        }
    }

    /// Runs `fetch` only if nobody else has, or is.
    pub async fn get(&self, key: &str, fetch: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let slot = self.slot(key);
        slot.get_or_try_init(|| async { fetch.await.map(Arc::new) })
            .await
            .cloned()
    }

    pub fn peek(&self, key: &str) -> Option<Arc<T>> {
        self.slot(key).get().cloned()
    }

    fn slot(&self, key: &str) -> Slot<T> {
        let mut slots = self.slots.locked();
        let place = slots.iter().position(|(own, _)| own == key);
        let slot = place.and_then(|place| slots.remove(place));
        let (key, slot) = slot.unwrap_or_else(|| (key.to_owned(), Slot::default()));
        slots.push_front((key, slot.clone()));

        let mut idle = 0;
        slots.retain(|(_, slot)| {
            let is_in_use = Arc::strong_count(slot) > 1
                || slot.get().is_some_and(|thing| Arc::strong_count(thing) > 1);
            idle += usize::from(!is_in_use);
            is_in_use || idle <= self.spare
        });
        slot
    }
}

#[cfg(test)]
#[tokio::test]
async fn what_is_in_use_stays_and_the_oldest_idle_thing_goes() {
    let recent = Recent::new(1);
    let get = async |key, value| recent.get(key, async move { Ok(value) }).await.unwrap();
    let held = get("held", 1).await;
    for key in ["old", "newer", "newest"] {
        get(key, 1).await;
    }
    assert_eq!(
        [
            *get("held", 2).await,
            *get("newest", 2).await,
            *get("old", 2).await
        ],
        [*held, 1, 2]
    );
}
