//! The server holds what the pages and the queues share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use ed25519_dalek::SigningKey;
use proctor_core::locking::Locked;
use proctor_run::{Machines, RunFolder};
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::board::Board;
use super::intake::Intake;
use super::metrics::Metrics;
use super::own_keys::OwnKeys;
use super::per_client_limit::PerClientLimit;
use super::problem::Problem;
use super::score::FinalScore;
use super::snapshot::Snapshot;
use super::store::{State, Store, Submission, now_ms};
use super::{DataFolder, Entry, Site};
use crate::limits::{CLIENT_UNSENT_BYTES, RUN_PAGES, UNSENT_BYTES};

pub struct Server {
    pub(super) site: Site,
    pub(super) data: DataFolder,
    pub(super) store: Store,
    pub(super) key: SigningKey,
    pub(super) own_keys: OwnKeys,
    /// A browser finds the server here.
    pub(super) origin: Url,
    pub(super) machines: Machines,
    pub(super) intake: Intake,
    pub(super) metrics: Metrics,
    /// A page holds one of these permits while it reads a run.
    pub(super) readers: Arc<Semaphore>,
    /// This has a permit for each byte of those pages that may wait in memory for its reader.
    pub(super) unsent: Arc<Semaphore>,
    pub(super) unsent_by_client: PerClientLimit,
    /// This wakes the queues when there may be new work.
    pub(super) wakeup: watch::Sender<()>,
    /// These models are down, so no run starts on the operator's key for them.
    pub(super) down: Mutex<HashSet<String>>,
    active: Mutex<HashMap<i64, Active>>,
    /// A refresh holds this throughout, so that an older snapshot never replaces a newer.
    seen: Mutex<Seen>,
    snapshots: Mutex<BTreeMap<String, Arc<Snapshot>>>,
    _lock: File,
}

/// An active submission is being evaluated.
pub(super) struct Active {
    pub ticket: i64,
    pub cancel: CancellationToken,
    pub done: usize,
}

/// The snapshots were last made from this.
#[derive(Default)]
struct Seen {
    revision: Option<(i64, u64)>,
    submissions: Vec<Submission>,
    done: HashMap<i64, usize>,
    at_ms: i64,
}

impl Server {
    pub fn open(
        site: Site,
        data: DataFolder,
        machines: Machines,
        address: SocketAddr,
    ) -> Result<Self> {
        let origin = site.sign_in.origin(address)?;
        let lock = data.occupy()?;
        let store = data.store()?;
        let resumed = store.recover()?;
        if resumed > 0 {
            tracing::info!(submissions = resumed, "resuming");
        }
        store.complete_scores(|old| FinalScore::of(&RunFolder::open(&data.run(old)).ok()?).ok())?;
        let server = Self {
            own_keys: OwnKeys::open(&data)?,
            origin,
            key: data.signing_key()?,
            intake: Intake::new(&site),
            metrics: Metrics::new(),
            readers: Arc::new(Semaphore::new(RUN_PAGES)),
            unsent: Arc::new(Semaphore::new(UNSENT_BYTES as usize)),
            unsent_by_client: PerClientLimit::new(CLIENT_UNSENT_BYTES),
            wakeup: watch::Sender::new(()),
            down: Mutex::default(),
            active: Mutex::default(),
            seen: Mutex::default(),
            snapshots: Mutex::default(),
            _lock: lock,
            site,
            data,
            store,
            machines,
        };
        server.refresh()?;
        Ok(server)
    }

    /// Issues a token for the operator, if nobody has ever had one.
    pub fn first_token(&self) -> Result<Option<String>> {
        let is_new = self.store.token_counts()?.is_empty();
        is_new
            .then(|| self.store.issue_token("operator"))
            .transpose()
    }

    /// Brings the snapshots up to date, and obeys whatever the operator has written meanwhile.
    pub(super) fn refresh(&self) -> Result<()> {
        tokio::task::block_in_place(|| {
            let mut seen = self.seen.locked();
            let is_changed = self.reload(&mut seen)?;
            let active = self.active();
            let done = HashMap::from_iter(active.iter().map(|(id, active)| (*id, active.done)));
            drop(active);
            let now = now_ms();
            let is_due = |ms: Option<i64>| ms.is_some_and(|ms| seen.at_ms < ms && ms <= now);
            let has_release = |one: &Submission| {
                is_due(one.shown_ms) || one.audits.iter().any(|audit| is_due(audit.shown_ms))
            };
            if is_changed || done != seen.done || seen.submissions.iter().any(has_release) {
                self.publish(Snapshot::all(
                    &self.site,
                    &self.data,
                    &seen.submissions,
                    &done,
                    now,
                ));
                (seen.done, seen.at_ms) = (done, now);
            }
            Ok(())
        })
    }

    fn reload(&self, seen: &mut Seen) -> Result<bool> {
        let revision = Some(self.store.revision()?);
        if revision == seen.revision {
            return Ok(false);
        }
        for board in &self.site.boards {
            if board.is_private() {
                self.store.timetable(board)?;
            }
            // The default board has no audit while its engine is down, and has it back afterwards.
            if board.audit.is_none()
                && !self.site.is_default
                && self.store.drop_open_audits(board)?
            {
                tracing::warn!(
                    board = board.id,
                    "its audits are dropped, since it has no `audit`"
                );
            }
        }
        // The lock is held across the reading, so that none starts in between and is taken for
        // cancelled.
        let active = self.active();
        seen.submissions = self.store.submissions()?;
        self.data.erase_spent_keys(&seen.submissions)?;
        seen.revision = revision;
        for submission in &seen.submissions {
            if let Some(active) = active.get(&submission.id)
                && (submission.state, submission.ticket) != (State::Running, active.ticket)
            {
                active.cancel.cancel();
            }
            // Nobody can download it, and the next score makes it again.
            if !matches!(submission.state, State::Running | State::Scored) {
                let _ = fs::remove_file(self.data.archive(submission.id));
            }
        }
        self.wakeup.send_replace(());
        Ok(true)
    }

    /// A snapshot that looks the same is kept, with its pages: a slower reply would mark the moment.
    fn publish(&self, new: BTreeMap<String, Snapshot>) {
        for (id, snapshot) in new {
            let old = self.snapshots.locked().get(&id).cloned();
            if old.is_none_or(|old| old.entries != snapshot.entries) {
                let _old = self.snapshots.locked().insert(id, Arc::new(snapshot));
            }
        }
    }

    /// Counts all that a run has cost the operator so far, with the tries that came to nothing.
    pub(super) fn record_spending(
        &self,
        submission: &Submission,
        folder: &RunFolder,
        part: &str,
    ) -> Result<()> {
        let spent = folder.spent(&folder.manifest()?)?.cost_usd;
        // A cost that cannot be read counts at the most that it could be.
        self.store
            .spend(submission, part, spent.unwrap_or(submission.reserved_usd))
    }

    pub(super) fn active(&self) -> MutexGuard<'_, HashMap<i64, Active>> {
        self.active.locked()
    }

    pub(super) fn board(&self, id: &str) -> Result<(&Board, Arc<Snapshot>), Problem> {
        let snapshot = self.snapshots.locked().get(id).cloned();
        let found = self.site.board(id).zip(snapshot);
        found.ok_or_else(|| Problem::not_found("board"))
    }

    pub(super) fn boards(&self) -> impl Iterator<Item = (&Board, Arc<Snapshot>)> {
        let boards = self.site.boards.iter();
        boards.filter_map(|board| self.board(&board.id).ok())
    }

    /// Returns None unless the entry's run is there for all to read.
    pub(super) fn breakdowns(&self, entry: &Entry) -> Result<Option<Value>> {
        if entry.run.is_none() {
            return Ok(None);
        }
        let json = self.store.breakdowns(entry.id)?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    pub(super) fn entry(&self, id: i64) -> Result<(&Board, Entry), Problem> {
        let mut boards = self.boards();
        let found = boards.find_map(|(board, all)| Some((board, all.entry(id)?.clone())));
        found.ok_or_else(|| Problem::not_found("submission"))
    }
}
