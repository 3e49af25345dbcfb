//! An entry is a submission as the world sees it. Its submitter sees no more.

use std::fmt;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use proctor_core::digest::Digest;
use proctor_report::format::{dollars, percent};
use serde::{Deserialize, Serialize};

use super::DataFolder;
use super::audit::{AuditStatus, Finding};
use super::board::Board;
use super::score::Score;
use super::secrecy::Band;
use super::store::{Kind, State, Submission, time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It waits for the operator to approve what it may cost.
    Unapproved,
    /// It waits for its turn, at `queue_position`.
    Queued,
    /// Its attempts are under way.
    Running,
    /// No attempt could go on. After an outage of its model it goes on by itself. After a wrong API
    /// key or a full disk, the operator resumes it.
    Stalled,
    /// On a private board, this stands for every status before `scored`, and for a result that is
    /// not yet due.
    Pending,
    /// It is ranked, unless its audit is pending or has failed.
    Scored,
    /// It was scored under settings that the board no longer has. It shows no score until it is
    /// rerun or regraded.
    Outdated,
    /// The operator stopped it.
    Cancelled,
    /// The operator took it out of the ranking.
    Withdrawn,
}

/// Anyone may know this of a submission.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Entry {
    /// This is the submission's number on the server.
    pub id: i64,
    /// This is the board's id.
    pub board: String,
    /// The submitter chose this. A withdrawn entry has none, since the name may have been the
    /// reason.
    pub name: Option<String>,
    /// This names the account.
    pub submitter: String,
    /// This is the board's label for the model.
    pub model: Option<String>,
    /// This says what was submitted.
    pub kind: Kind,
    /// It was accepted at this time.
    pub submitted: DateTime<Utc>,
    /// This says how far it has come.
    pub status: Status,
    /// This says why it was withdrawn.
    pub reason: Option<String>,
    /// This is its place in the queue.
    pub queue_position: Option<usize>,
    /// Equal accuracies share a rank.
    pub rank: Option<usize>,
    /// This share of the board's attempts passed, from 0 to 1. A private board rounds it.
    pub accuracy: Option<f64>,
    /// The board supplied this named agent.
    pub agent: Option<String>,
    /// The board installed this version of the named agent.
    pub agent_version: Option<String>,
    /// This is the model, as `PROVIDER/NAME`.
    pub model_name: Option<String>,
    /// The submitter claims this, as they do the name.
    pub organisation: Option<String>,
    /// The submitter claims that the agent's source is at this link.
    pub source: Option<String>,
    /// The submitter's own key pays for the public run.
    #[serde(default)]
    pub own_key: bool,
    /// The operator is asked to approve this cost.
    pub most_cost_usd: Option<f64>,
    /// An account's scores with the same agent and model have the id of the first of them.
    pub group: Option<i64>,
    /// This is the outcome of its audit, if it has one.
    pub audit: Option<Finding>,

    // Only a private board sets these.
    /// A private board shows the result at this time.
    pub due: Option<DateTime<Utc>>,
    /// A private board shows only the band of the run's cost.
    pub cost_band: Option<Band>,

    // Only a public board sets these.
    /// A public board shows the digest of the component, of the instructions, or of the bundle once
    /// it is packed as `--agent-files` would pack it.
    pub digest: Option<Digest>,
    /// A public board shows how many attempts have ended.
    pub progress: Option<Progress>,
    /// A public board shows whether the agent called its model.
    pub model_called: Option<bool>,
    /// A public board shows the exact score.
    pub score: Option<Score>,
    /// The run is in this folder, if anyone may read it.
    #[serde(skip)]
    pub run: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Progress {
    /// This many attempts have ended.
    pub done: usize,
    /// The run has this many attempts.
    pub total: usize,
}

impl Status {
    pub const ALL: [Self; 9] = [
        Self::Unapproved,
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
    fn is_under_way(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Pending)
    }

    fn of(submission: &Submission, board: &Board, now_ms: i64) -> Self {
        // A board may have been private when this began.
        let is_private = board.is_private() || submission.due_ms.is_some();
        let is_shown = !is_private || submission.shown_ms.is_some_and(|ms| ms <= now_ms);
        let is_current =
            (submission.terms, submission.grading) == (Some(board.terms), Some(board.grading));
        match submission.state {
            State::Unapproved => Self::Unapproved,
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
        let claim = |words: &Option<String>| words.clone().filter(|_| !is_withdrawn);
        let offer = submission
            .model
            .as_deref()
            .and_then(|label| board.offer(label));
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
            agent: submission.agent.clone(),
            agent_version: None,
            model_name: offer.map(|offer| offer.config.main().name.to_string()),
            organisation: claim(&submission.organisation),
            source: claim(&submission.source),
            own_key: submission.own_key,
            most_cost_usd: (status == Status::Unapproved).then(|| submission.most_cost_usd()),
            group: None,
            audit: None,
            model_called: None,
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
        entry.agent_version = score.agent_version.clone();
        entry.model_name = score.model.clone().or(entry.model_name.take());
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
            entry.model_called = score.model_calls.map(|calls| calls > 0);
            entry.audit = shown_audit(submission, now_ms);
        }
        entry
    }

    /// Says whether it, or its audit, will change with no word from the operator.
    pub fn is_under_way(&self) -> bool {
        self.status.is_under_way() || self.audit_status() == Some(AuditStatus::Pending)
    }

    pub fn audit_status(&self) -> Option<AuditStatus> {
        self.audit.map(|audit| audit.status)
    }

    /// Says whether it has a score, but no rank for its audit's sake.
    pub fn is_set_apart(&self) -> bool {
        self.audit.is_some_and(|audit| audit.bars_a_rank())
    }

    /// Names the agent as the board knows it, whatever its submitter calls it.
    pub fn agent_in_words(&self) -> String {
        match (&self.agent, &self.agent_version) {
            (Some(agent), Some(version)) => format!("{agent} {version}"),
            (Some(agent), None) => agent.clone(),
            (None, _) => format!("uploaded {}", self.kind),
        }
    }

    pub fn audit_in_words(&self) -> Option<String> {
        let Finding { status, coverage } = self.audit?;
        let covers = coverage.map(|share| format!(", covering {:.0}% of the score", share * 100.0));
        Some(format!("{status}{}", covers.unwrap_or_default()))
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
        let cost = (self.most_cost_usd)
            .map(|most| format!("it may cost the operator {}", dollars(Some(most))));
        let parts = Vec::from_iter(
            [cost, place, due, self.reason.clone()]
                .into_iter()
                .flatten(),
        );
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

/// An earlier verdict stands until a later one is due.
fn shown_audit(submission: &Submission, now_ms: i64) -> Option<Finding> {
    let mut audits = submission.audits.iter();
    let shown = audits.rfind(|audit| audit.shown_ms.is_some_and(|ms| ms <= now_ms));
    let pending = (!submission.audits.is_empty()).then_some(Finding::PENDING);
    shown.and_then(|audit| audit.finding).or(pending)
}
