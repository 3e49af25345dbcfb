//! An entry is a submission as the world sees it. Its submitter sees no more.

use std::fmt;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use proctor_core::digest::Digest;
use proctor_report::format::{dollars, percent};
use serde::{Deserialize, Serialize};

use super::DataFolder;
use super::board::Board;
use super::score::Score;
use super::secrecy::Band;
use super::store::{Kind, State, Submission, time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Queued,
    Running,
    Stalled,
    /// On a private board, this stands for all three of the above, and for a result that is not yet
    /// due.
    Pending,
    Scored,
    /// It was scored under settings that the board no longer has.
    Outdated,
    Cancelled,
    Withdrawn,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: i64,
    pub board: String,
    /// A withdrawn entry has none, since the name may have been the reason.
    pub name: Option<String>,
    pub submitter: String,
    pub model: Option<String>,
    pub kind: Kind,
    pub submitted: DateTime<Utc>,
    pub status: Status,
    pub reason: Option<String>,
    pub queue_position: Option<usize>,
    pub rank: Option<usize>,
    /// A private board rounds this.
    pub accuracy: Option<f64>,

    // Only a private board sets these.
    pub due: Option<DateTime<Utc>>,
    pub cost_band: Option<Band>,

    // Only a public board sets these.
    pub digest: Option<Digest>,
    pub progress: Option<Progress>,
    pub score: Option<Score>,
    /// The run is in this folder, if anyone may read it.
    #[serde(skip)]
    pub run: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
}

impl Status {
    pub const ALL: [Self; 8] = [
        Self::Queued,
        Self::Running,
        Self::Stalled,
        Self::Pending,
        Self::Scored,
        Self::Outdated,
        Self::Cancelled,
        Self::Withdrawn,
    ];

    /// Says whether it will change with no word from the operator.
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Pending)
    }

    fn of(submission: &Submission, board: &Board, now_ms: i64) -> Self {
        // A board may have been private when this began.
        let is_private = board.is_private() || submission.due_ms.is_some();
        let is_shown = !is_private || submission.shown_ms.is_some_and(|ms| ms <= now_ms);
        let is_current =
            (submission.terms, submission.grading) == (Some(board.terms), Some(board.grading));
        match submission.state {
            State::Cancelled => Self::Cancelled,
            State::Withdrawn => Self::Withdrawn,
            State::Scored if is_shown && is_current => Self::Scored,
            State::Scored if is_shown => Self::Outdated,
            State::Scored => Self::Pending,
            _ if is_private => Self::Pending,
            State::Queued => Self::Queued,
            State::Running => Self::Running,
            State::Stalled => Self::Stalled,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Entry {
    /// The entry has no rank and no place in the queue yet. `done` counts a running submission's
    /// attempts.
    pub(super) fn of(
        submission: &Submission,
        board: &Board,
        data: &DataFolder,
        done: Option<usize>,
        now_ms: i64,
    ) -> Self {
        let status = Status::of(submission, board, now_ms);
        let is_withdrawn = status == Status::Withdrawn;
        let mut entry = Self {
            id: submission.id,
            board: board.id.clone(),
            name: (!is_withdrawn).then(|| submission.name.clone()),
            submitter: submission.submitter.clone(),
            model: submission.model.clone(),
            kind: submission.kind,
            submitted: time(submission.submitted_ms),
            status,
            reason: submission.reason.clone(),
            queue_position: None,
            rank: None,
            accuracy: None,
            due: submission
                .due_ms
                .filter(|_| status == Status::Pending)
                .map(time),
            cost_band: None,
            digest: (!board.is_private() && !is_withdrawn).then_some(submission.digest),
            progress: (status == Status::Running).then(|| Progress {
                done: done.unwrap_or(0),
                total: board.attempts(),
            }),
            score: None,
            run: None,
        };
        let Some(score) = submission
            .score
            .as_ref()
            .filter(|_| status == Status::Scored)
        else {
            return entry;
        };
        if let Some(secrecy) = &board.secrecy {
            entry.accuracy = Some(secrecy.round(score.tasks.correct, score.tasks.total));
            // With a model that has no price, a known cost would tell that it was never called.
            let is_priced = submission.model.is_none() || submission.reserved_usd > 0.0;
            let cost_usd = score.cost_usd.unwrap_or(submission.reserved_usd);
            entry.cost_band = is_priced.then(|| secrecy.band(cost_usd));
        } else {
            entry.accuracy = Some(score.tasks.value);
            entry.score = Some(score.clone());
            entry.run = Some(data.run(submission));
        }
        entry
    }

    pub fn title(&self) -> String {
        let unnamed = || format!("Submission {}", self.id);
        self.name.clone().unwrap_or_else(unnamed)
    }

    /// Returns the exact cost, or the start of its band.
    pub(super) fn cost_usd(&self) -> Option<f64> {
        match &self.score {
            Some(score) => score.cost_usd,
            None => self.cost_band.map(|band| band.from_usd),
        }
    }

    pub fn accuracy_in_words(&self) -> Option<String> {
        let accuracy = self.accuracy?;
        Some(match self.score {
            Some(_) => percent(accuracy),
            None => format!("about {:.0}%", accuracy * 100.0),
        })
    }

    pub fn cost_in_words(&self) -> String {
        match self.cost_band.map(|band| (band.from_usd, band.below_usd)) {
            None => dollars(self.cost_usd()),
            Some((0.0, Some(below))) => format!("under ${below}"),
            Some((from, Some(below))) => format!("${from} to ${below}"),
            Some((from, None)) => format!("${from} or more"),
        }
    }

    /// Returns what there is to say beside the status.
    pub fn state_in_words(&self) -> Option<String> {
        if let Some(Progress { done, total }) = self.progress {
            return Some(format!("{done} of {total} attempts done"));
        }
        let place = self
            .queue_position
            .map(|n| format!("number {n} in the queue"));
        let due = self
            .due
            .map(|due| format!("due {}", due.format("%F %R UTC")));
        let parts = Vec::from_iter([place, due, self.reason.clone()].into_iter().flatten());
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}
