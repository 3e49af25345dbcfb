//! The store keeps a row for each submission.

use std::fmt;

use anyhow::{Context, Result};
use proctor_core::digest::Digest;
use rusqlite::{Connection, Params, Row};
use serde::{Deserialize, Serialize};

use super::Store;
use super::database::word;
use crate::audit::Finding;
use crate::score::{Passes, Score};

/// This holds if a submitter has yet to see the end of it, and of its first audit. `?3` is the time.
pub(super) const UNFINISHED: &str = "(state IN ('unapproved', 'queued', 'running', 'stalled')
    OR (state = 'scored' AND (shown_ms > ?3 OR ?3 <
        (SELECT min(coalesce(audits.shown_ms, ?3 + 1)) FROM audits
         WHERE audits.turn = submissions.turn))))";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It may cost more than the board allows without the operator's word.
    Unapproved,
    Queued,
    Running,
    /// No attempt could go on, as with a wrong API key. It is tried again at the next start.
    Stalled,
    Scored,
    Cancelled,
    Withdrawn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A component is an agent in WebAssembly.
    Component,
    /// A bundle holds files for the agent `command`.
    Bundle,
    /// The board supplies a named agent, and the upload holds its instructions.
    Named,
}

impl State {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Scored | Self::Cancelled | Self::Withdrawn)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A submission holds the whole truth, which is for the operator. Anyone else is shown an `Entry`.
#[derive(Clone, Debug)]
pub struct Submission {
    pub id: i64,
    pub board: String,
    pub submitter: String,
    pub name: String,
    pub kind: Kind,
    pub digest: Digest,
    pub model: Option<String>,
    pub submitted_ms: i64,
    pub state: State,
    /// A rerun gets a new ticket, at the back of the queue. The column is called `turn`.
    pub ticket: i64,
    pub run: u32,
    pub terms: Option<Digest>,
    pub grading: Option<Digest>,
    pub regrade: bool,
    pub error: Option<String>,
    pub reason: Option<String>,
    pub due_ms: Option<i64>,
    pub shown_ms: Option<i64>,
    pub score: Option<Score>,
    /// The run can cost the operator at most this.
    pub reserved_usd: f64,
    pub audit_reserved_usd: f64,
    pub agent: Option<String>,
    pub organisation: Option<String>,
    pub source: Option<String>,
    pub own_key: bool,
    /// These are the audits of its present run, the oldest first.
    pub audits: Vec<Audit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Audit {
    pub id: i64,
    pub queued_ms: i64,
    /// It has stalled for this reason.
    pub error: Option<String>,
    pub finding: Option<Finding>,
    pub shown_ms: Option<i64>,
}

impl Submission {
    /// Returns the most that the run and its audit can cost the operator.
    pub fn most_cost_usd(&self) -> f64 {
        self.reserved_usd + self.audit_reserved_usd
    }
}

impl Store {
    pub fn submissions(&self) -> Result<Vec<Submission>> {
        self.read(|database| select(database, "ORDER BY id", []))
    }

    pub fn breakdowns(&self, id: i64) -> Result<Option<String>> {
        let query = "SELECT breakdowns FROM submissions WHERE id = ?";
        self.read(|database| Ok(database.query_row(query, [id], |row| row.get(0))?))
    }

    /// Returns None for a score from before they were recorded, whose run cannot be read.
    pub(crate) fn passes(&self, id: i64) -> Result<Option<Passes>> {
        let query = "SELECT passes FROM submissions WHERE id = ?";
        let json: Option<String> =
            self.read(|database| Ok(database.query_row(query, [id], |row| row.get(0))?))?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }
}

/// `rest` is the query from its `WHERE` on.
pub(super) fn select(
    database: &Connection,
    rest: &str,
    values: impl Params,
) -> Result<Vec<Submission>> {
    let mut query = database.prepare_cached(&format!(
        "SELECT id, board, (SELECT name FROM submitters WHERE id = submitter), name, kind, digest,
                model, submitted_ms, state, turn, run, terms, grading, regrade, error, reason,
                due_ms, shown_ms, score, reserved_usd, audit_reserved_usd, agent, organisation,
                source, own_key,
                (SELECT json_group_array(json_object('id', a.id, 'queued_ms', a.queued_ms,
                            'error', a.error, 'finding', json(a.finding), 'shown_ms', a.shown_ms)
                            ORDER BY a.id)
                 FROM audits a WHERE a.turn = submissions.turn)
         FROM submissions {rest}"
    ))?;
    let rows = query.query_and_then(values, from_row)?;
    rows.collect::<Result<_>>()
        .context("cannot read a submission")
}

fn from_row(row: &Row<'_>) -> Result<Submission> {
    let text = |column: usize| row.get::<_, Option<String>>(column);
    let score = text(18)?.map(|json| serde_json::from_str(&json));
    Ok(Submission {
        id: row.get(0)?,
        board: row.get(1)?,
        submitter: row.get(2)?,
        name: row.get(3)?,
        kind: word(text(4)?)?,
        digest: word(text(5)?)?,
        model: row.get(6)?,
        submitted_ms: row.get(7)?,
        state: word(text(8)?)?,
        ticket: row.get(9)?,
        run: row.get(10)?,
        terms: word(text(11)?)?,
        grading: word(text(12)?)?,
        regrade: row.get(13)?,
        error: row.get(14)?,
        reason: row.get(15)?,
        due_ms: row.get(16)?,
        shown_ms: row.get(17)?,
        score: score.transpose()?,
        reserved_usd: row.get(19)?,
        audit_reserved_usd: row.get(20)?,
        agent: row.get(21)?,
        organisation: row.get(22)?,
        source: row.get(23)?,
        own_key: row.get(24)?,
        audits: serde_json::from_str(&row.get::<_, String>(25)?)?,
    })
}
