//! What the pages and the queue share, from start to stop.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use ed25519_dalek::SigningKey;
use proctor_core::locking::Locked;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::crowd::Crowd;
use super::intake::Intake;
use super::metrics::Metrics;
use super::problem::Problem;
use super::rules::Board;
use super::standing::Standing;
use super::store::{State, Store, Submission, now_ms};
use super::{DataFolder, Entry, Fleet, Site, lane, listener, routes};
use crate::limits::{CLIENT_UNSENT_BYTES, REFRESH, RUN_PAGES, UNSENT_BYTES};

pub struct Server {
    pub(super) site: Site,
    pub(super) data: DataFolder,
    pub(super) store: Store,
    pub(super) key: SigningKey,
    pub(super) fleet: Arc<dyn Fleet>,
    pub(super) intake: Intake,
    pub(super) metrics: Metrics,
    /// Turns at reading a run for a page.
    pub(super) readers: Arc<Semaphore>,
    /// A permit for each byte of those pages that may wait in memory for its reader.
    pub(super) unsent: Arc<Semaphore>,
    pub(super) unsent_by_client: Crowd,
    /// Rings when there may be new work.
    pub(super) bell: watch::Sender<()>,
    active: Mutex<HashMap<i64, Active>>,
    /// Held for the whole of a refresh, so that an older view never replaces a newer.
    seen: Mutex<Seen>,
    standings: Mutex<BTreeMap<String, Arc<Standing>>>,
    _lock: File,
}

/// A submission that is being evaluated.
pub(super) struct Active {
    pub turn: i64,
    pub cancel: CancellationToken,
    pub done: usize,
}

/// What the standings were last made from.
#[derive(Default)]
struct Seen {
    revision: Option<(i64, u64)>,
    submissions: Vec<Submission>,
    done: HashMap<i64, usize>,
    at_ms: i64,
}

impl Server {
    pub fn open(site: Site, data: DataFolder, fleet: Arc<dyn Fleet>) -> Result<Self> {
        let lock = data.occupy()?;
        let store = data.store()?;
        let resumed = store.recover()?;
        if resumed > 0 {
            tracing::info!(submissions = resumed, "resuming");
        }
        let server = Self {
            key: data.signing_key()?,
            intake: Intake::new(&site),
            metrics: Metrics::new(),
            readers: Arc::new(Semaphore::new(RUN_PAGES)),
            unsent: Arc::new(Semaphore::new(UNSENT_BYTES as usize)),
            unsent_by_client: Crowd::new(CLIENT_UNSENT_BYTES),
            bell: watch::Sender::new(()),
            active: Mutex::default(),
            seen: Mutex::default(),
            standings: Mutex::default(),
            _lock: lock,
            site,
            data,
            store,
            fleet,
        };
        server.refresh()?;
        Ok(server)
    }

    /// A token for the operator, if nobody has ever had one.
    pub fn first_token(&self) -> Result<Option<String>> {
        let is_new = self.store.holdings()?.is_empty();
        is_new
            .then(|| self.store.issue_token("operator"))
            .transpose()
    }

    /// Serves until `stop`, and returns once no attempt is running. The next start resumes them.
    pub async fn serve(self, socket: std::net::TcpListener, stop: CancellationToken) -> Result<()> {
        let server = Arc::new(self);
        // Threads of its own, so that a page never waits behind an agent that is computing.
        let web = tokio::runtime::Builder::new_multi_thread()
            .thread_name("web")
            .enable_all()
            .build()?;
        socket.set_nonblocking(true)?;
        let socket = {
            let _inside = web.enter();
            TcpListener::from_std(socket)
        };
        let served = match socket {
            Ok(socket) => {
                let (router, proxies) = (routes::router(server.clone()), &server.site.proxies);
                web.spawn(listener::listen(socket, router, proxies.clone()));
                web.spawn(server.clone().keep_fresh());
                lane::work(&server, &stop).await
            }
            Err(error) => Err(error.into()),
        };
        web.shutdown_background();
        served
    }

    async fn keep_fresh(self: Arc<Self>) {
        loop {
            tokio::time::sleep(REFRESH).await;
            if let Err(error) = self.refresh() {
                tracing::error!(error = format!("{error:#}"), "cannot read the database");
                tokio::time::sleep(25 * REFRESH).await;
            }
        }
    }

    /// Brings the standings up to date, and obeys whatever the operator has written meanwhile.
    pub(super) fn refresh(&self) -> Result<()> {
        tokio::task::block_in_place(|| {
            let mut seen = self.seen.locked();
            let is_changed = self.reload(&mut seen)?;
            let active = self.active();
            let done = HashMap::from_iter(active.iter().map(|(id, active)| (*id, active.done)));
            drop(active);
            let now = now_ms();
            let mut releases = seen.submissions.iter().filter_map(|one| one.shown_ms);
            if is_changed || done != seen.done || releases.any(|ms| seen.at_ms < ms && ms <= now) {
                self.publish(Standing::all(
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
        for board in self.site.boards.iter().filter(|board| board.is_private()) {
            self.store.timetable(board)?;
        }
        // Held across the reading, so that none starts in between and is taken for cancelled.
        let active = self.active();
        seen.submissions = self.store.submissions()?;
        seen.revision = revision;
        for submission in &seen.submissions {
            if let Some(active) = active.get(&submission.id)
                && (submission.state, submission.turn) != (State::Running, active.turn)
            {
                active.cancel.cancel();
            }
            // Nobody can download it, and the next score makes it again.
            if !matches!(submission.state, State::Running | State::Scored) {
                let _ = fs::remove_file(self.data.archive(submission.id));
            }
        }
        self.bell.send_replace(());
        Ok(true)
    }

    /// A standing that looks the same is kept, with its pages: a slower reply would mark the moment.
    fn publish(&self, new: BTreeMap<String, Standing>) {
        for (id, standing) in new {
            let old = self.standings.locked().get(&id).cloned();
            if old.is_none_or(|old| old.entries != standing.entries) {
                let _old = self.standings.locked().insert(id, Arc::new(standing));
            }
        }
    }

    pub(super) fn active(&self) -> MutexGuard<'_, HashMap<i64, Active>> {
        self.active.locked()
    }

    pub(super) fn board(&self, id: &str) -> Result<(&Board, Arc<Standing>), Problem> {
        let standing = self.standings.locked().get(id).cloned();
        let found = self.site.board(id).zip(standing);
        found.ok_or_else(|| Problem::not_found("board"))
    }

    pub(super) fn boards(&self) -> impl Iterator<Item = (&Board, Arc<Standing>)> {
        let boards = self.site.boards.iter();
        boards.filter_map(|board| self.board(&board.id).ok())
    }

    pub(super) fn entry(&self, id: i64) -> Result<(&Board, Entry), Problem> {
        let mut boards = self.boards();
        let found = boards.find_map(|(board, all)| Some((board, all.entry(id)?.clone())));
        found.ok_or_else(|| Problem::not_found("submission"))
    }
}
