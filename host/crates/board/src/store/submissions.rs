//! The store keeps a row for each submission.

use std::fmt;

use anyhow::{Context, Result};
use proctor_core::digest::Digest;
use rusqlite::{Connection, Params, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::score::Score;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Queued,
    Running,
    /// No attempt could go on, as with a wrong API key. It is tried again at the next start.
    Stalled,
    Scored,
    Cancelled,
    Withdrawn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Component,
    /// A bundle holds files for the agent `command`.
    Bundle,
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
    pub reserved_usd: f64,
}

impl Store {
    pub fn submissions(&self) -> Result<Vec<Submission>> {
        self.read(|database| select(database, "ORDER BY id", []))
    }

    pub fn breakdowns(&self, id: i64) -> Result<Option<String>> {
        let query = "SELECT breakdowns FROM submissions WHERE id = ?";
        self.read(|database| Ok(database.query_row(query, [id], |row| row.get(0))?))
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
                due_ms, shown_ms, score, reserved_usd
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
    })
}

/// Reads a value that is stored as the string that stands for it in JSON.
fn word<T: DeserializeOwned>(text: Option<String>) -> Result<T> {
    Ok(serde_json::from_value(text.into())?)
}
