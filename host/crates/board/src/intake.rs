//! The intake bounds how many uploads are taken, and how many are inspected at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use proctor_core::locking::Locked;
use tokio::runtime::Handle;
use tokio::sync::{OwnedMutexGuard, Semaphore};

use super::problem::Problem;
use super::site::Site;
use super::token_bucket::TokenBucket;
use crate::limits::INSPECTIONS;

pub struct Intake {
    uploads: TokenBucket<i64>,
    /// A submitter's uploads go one at a time, so that nobody's can crowd out the others'.
    locks: Mutex<HashMap<i64, Arc<tokio::sync::Mutex<()>>>>,
    pub inspections: Arc<Semaphore>,
    /// Inspections run on these threads, which are not the pages'.
    pub workers: Handle,
}

impl Intake {
    pub fn new(site: &Site) -> Self {
        Self {
            uploads: TokenBucket::new(site.uploads_per_hour, Duration::from_secs(3600)),
            locks: Mutex::default(),
            inspections: Arc::new(Semaphore::new(INSPECTIONS)),
            workers: Handle::current(),
        }
    }

    /// Counts an upload against the submitter's rate limit, and waits for their earlier ones to end.
    pub async fn admit(&self, submitter: i64) -> Result<OwnedMutexGuard<()>, Problem> {
        let counted = self.uploads.take(submitter, Instant::now());
        counted.map_err(|wait| Problem::too_often("uploads", wait))?;
        let lock = self.locks.locked().entry(submitter).or_default().clone();
        Ok(lock.lock_owned().await)
    }
}
