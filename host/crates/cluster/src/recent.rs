//! Things that are costly to fetch, shared while in use and kept a little longer.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use proctor_core::locking::Locked;
use tokio::sync::OnceCell;

type Entry<T> = Arc<OnceCell<Arc<T>>>;

pub struct Recent<T> {
    spare: usize,
    /// The most recently used come first.
    entries: Mutex<VecDeque<(String, Entry<T>)>>,
}

impl<T> Recent<T> {
    /// Keeps `spare` things besides those in use.
    pub fn new(spare: usize) -> Self {
        Self {
            spare,
            entries: Mutex::default(),
        }
    }

    /// Runs `fetch` only if nobody else has run it or is running it.
    pub async fn get(&self, key: &str, fetch: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let entry = self.entry(key);
        entry
            .get_or_try_init(|| async { fetch.await.map(Arc::new) })
            .await
            .cloned()
    }

    pub fn peek(&self, key: &str) -> Option<Arc<T>> {
        self.entry(key).get().cloned()
    }

    fn entry(&self, key: &str) -> Entry<T> {
        let mut entries = self.entries.locked();
        let place = entries.iter().position(|(own, _)| own == key);
        let entry = place.and_then(|place| entries.remove(place));
        let (key, entry) = entry.unwrap_or_else(|| (key.to_owned(), Entry::default()));
        entries.push_front((key, entry.clone()));

        let mut idle = 0;
        entries.retain(|(_, entry)| {
            let is_in_use = Arc::strong_count(entry) > 1
                || entry
                    .get()
                    .is_some_and(|thing| Arc::strong_count(thing) > 1);
            idle += usize::from(!is_in_use);
            is_in_use || idle <= self.spare
        });
        entry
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
