//! A snapshot is a board as the world sees it at one moment, with the pages that have been made of
//! that.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use bytes::Bytes;
use proctor_core::locking::Locked;
use proctor_report::plot::{self, Point};

use super::entry::{Entry, Status};
use super::store::Submission;
use super::{DataFolder, Site};

#[derive(Default)]
pub struct Snapshot {
    /// The oldest comes first.
    pub entries: Vec<Entry>,
    /// These are indexes into `entries`, the best first.
    ranking: Vec<usize>,
    pages: Mutex<HashMap<(&'static str, usize), CachedPage>>,
}

type CachedPage = Arc<Mutex<Option<Bytes>>>;

/// A page holds some of a list.
pub struct Page<T> {
    pub entries: Vec<T>,
    /// Pages are counted from 1.
    pub number: usize,
    pub count: usize,
    pub total: usize,
}

impl Snapshot {
    /// Takes a snapshot of every board. `done` has the progress of the submissions that are running.
    pub fn all<'a>(
        site: &Site,
        data: &DataFolder,
        submissions: &'a [Submission],
        done: &HashMap<i64, usize>,
        now_ms: i64,
    ) -> BTreeMap<String, Self> {
        let mut groups = HashMap::new();
        let see = |submission: &'a Submission| {
            let (board, done) = (site.board(&submission.board)?, done.get(&submission.id));
            let mut entry = Entry::of(submission, board, data, done.copied(), now_ms);
            if entry.status == Status::Scored {
                let Submission {
                    board,
                    submitter,
                    digest,
                    agent,
                    model,
                    ..
                } = submission;
                let versions = [entry.agent_version.clone(), entry.model_name.clone()];
                let same = (board, submitter, digest, agent, model, versions);
                entry.group = Some(*groups.entry(same).or_insert(entry.id));
            }
            Some((submission.ticket, entry))
        };
        let mut seen = Vec::from_iter(submissions.iter().filter_map(see));
        seen.sort_by_key(|(ticket, _)| *ticket);
        // Public boards share one queue, and private ones another.
        for waiting in [Status::Queued, Status::Pending] {
            let queue = seen.iter_mut().filter(|(_, entry)| entry.status == waiting);
            for (position, (_, entry)) in (1..).zip(queue) {
                entry.queue_position = Some(position);
            }
        }
        seen.sort_by_key(|(_, entry)| entry.id);

        let boards = site.boards.iter();
        let mut all = BTreeMap::from_iter(boards.map(|board| (board.id.clone(), Self::default())));
        for (_, entry) in seen {
            let snapshot = all.entry(entry.board.clone()).or_default();
            snapshot.entries.push(entry);
        }
        all.values_mut().for_each(Self::rank);
        all
    }

    /// Ranks by what is shown and nothing else, or the order of a tie would give away what rounding
    /// hid.
    fn rank(&mut self) {
        let entries = &mut self.entries;
        let mut ranking = Vec::from_iter(0..entries.len());
        ranking
            .retain(|&index| entries[index].accuracy.is_some() && !entries[index].is_set_apart());
        ranking.sort_by(|&a, &b| {
            let [a, b] = [a, b].map(|index| &entries[index]);
            let accuracy = |entry: &Entry| entry.accuracy.unwrap_or(0.0);
            let cost = |entry: &Entry| entry.cost_usd().unwrap_or(f64::INFINITY);
            (accuracy(b).total_cmp(&accuracy(a))).then(cost(a).total_cmp(&cost(b)))
        });
        let (mut rank, mut accuracy) = (0, None);
        for (place, &index) in (1..).zip(&ranking) {
            if entries[index].accuracy != accuracy {
                (rank, accuracy) = (place, entries[index].accuracy);
            }
            entries[index].rank = Some(rank);
        }
        self.ranking = ranking;
    }

    pub fn entry(&self, id: i64) -> Option<&Entry> {
        let index = self.entries.binary_search_by_key(&id, |entry| entry.id);
        self.entries.get(index.ok()?)
    }

    pub fn ranked(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.ranking.iter().map(|&index| &self.entries[index])
    }

    pub fn newest(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.entries.iter().rev()
    }

    /// Lists the scores that an audit keeps from a rank, the newest first.
    pub fn set_apart(&self) -> impl Iterator<Item = &Entry> {
        self.newest().filter(|entry| entry.is_set_apart())
    }

    pub fn under_way(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.is_under_way())
            .count()
    }

    pub fn count(&self, status: Status) -> usize {
        let entries = self.entries.iter();
        entries.filter(|entry| entry.status == status).count()
    }

    /// Lists the entries with an exact cost, the best first, each with whether it is on the frontier.
    pub fn points(&self) -> Vec<(&Entry, Point, bool)> {
        let point = |entry: &Entry| {
            let score = entry.score.as_ref()?;
            Some(Point {
                label: entry.title(),
                cost_usd: score.cost_usd? / score.tasks.total as f64,
                accuracy: score.tasks.value,
                interval: Some((score.tasks.low, score.tasks.high)),
                link: Some(format!("/submissions/{}", entry.id)),
            })
        };
        let ranked = self.ranked();
        let (entries, points): (Vec<_>, Vec<_>) = ranked
            .filter_map(|entry| Some((entry, point(entry)?)))
            .unzip();
        let frontier = plot::frontier(&points);
        let both = entries.into_iter().zip(points);
        let mut all = Vec::from_iter(both.map(|(entry, point)| (entry, point, false)));
        frontier.into_iter().for_each(|index| all[index].2 = true);
        all
    }

    /// A page is made once for as long as the snapshot lasts. Returns None if `make` finds no such
    /// page.
    pub fn cached(
        &self,
        kind: &'static str,
        number: usize,
        make: impl FnOnce() -> Option<String>,
    ) -> Option<Bytes> {
        self.try_cached(kind, number, || Ok(make())).ok()?
    }

    pub fn try_cached(
        &self,
        kind: &'static str,
        number: usize,
        make: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<Option<Bytes>> {
        // Each page has a lock of its own, so a slow one holds up no other.
        let lock = self
            .pages
            .locked()
            .entry((kind, number))
            .or_default()
            .clone();
        let mut page = lock.locked();
        if page.is_none() {
            let made = make();
            if !matches!(made, Ok(Some(_))) {
                self.pages.locked().remove(&(kind, number));
            }
            *page = made?.map(Bytes::from);
        }
        Ok(page.clone())
    }
}

impl<T> Page<T> {
    /// An empty list has a first page.
    pub fn of(list: impl ExactSizeIterator<Item = T>, number: usize, size: usize) -> Option<Self> {
        let total = list.len();
        let count = total.div_ceil(size).max(1);
        (1..=count).contains(&number).then(|| Self {
            entries: list.skip((number - 1) * size).take(size).collect(),
            number,
            count,
            total,
        })
    }
}
