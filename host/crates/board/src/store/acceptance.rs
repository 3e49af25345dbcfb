//! The store accepts a submission if its submitter's quotas and the board's budget allow it.

use anyhow::Result;
use proctor_core::digest::Digest;
use rusqlite::{Connection, OptionalExtension, params};

use super::submissions::UNFINISHED;
use super::{Kind, State, Store, Submitter, now_ms, queue, spending};
use crate::board::Board;
use crate::choices::Choices;
use crate::quota::{DAY_MS, Used};

pub struct NewSubmission<'a> {
    pub submitter: &'a Submitter,
    pub kind: Kind,
    pub digest: Digest,
    pub choices: &'a Choices,
}

pub enum Accepted {
    New(i64),
    /// The very same is still unfinished. A request is idempotent, so this is taken for a retry.
    Already(i64),
}

/// Each says what is spent.
pub enum Refusal {
    Quota(String),
    Budget(String),
}

impl Store {
    pub(crate) fn used(&self, submitter: &Submitter, board: &Board) -> Result<Used> {
        self.read(|database| used(database, submitter, board))
    }

    pub(crate) fn refusal(
        &self,
        submitter: &Submitter,
        board: &Board,
        choices: &Choices,
    ) -> Result<Option<Refusal>> {
        self.read(|database| refusal(database, submitter, board, choices))
    }

    pub(crate) fn sent_before(
        &self,
        board: &Board,
        new: &NewSubmission<'_>,
    ) -> Result<Option<Accepted>> {
        self.read(|database| sent_before(database, board, new))
    }

    /// `keep` stores the upload and the key under the new id, if they are wanted.
    pub(crate) fn accept(
        &self,
        board: &Board,
        new: &NewSubmission<'_>,
        keep: impl FnOnce(i64) -> Result<()>,
    ) -> Result<Result<Accepted, Refusal>> {
        self.write(|database| {
            if let Some(already) = sent_before(database, board, new)? {
                return Ok(Ok(already));
            }
            if let Some(refusal) = refusal(database, new.submitter, board, new.choices)? {
                return Ok(Err(refusal));
            }
            let id = insert(database, board, new)?;
            keep(id)?;
            queue::timetable(database, board)?;
            Ok(Ok(Accepted::New(id)))
        })
    }

    /// Has `keep` store another key for a run that has not ended, and resumes one that stalled.
    pub(crate) fn replace_key(&self, id: i64, keep: impl FnOnce() -> Result<()>) -> Result<()> {
        self.write(|database| {
            let changed = database.execute(
                "UPDATE submissions SET state = iif(state = 'stalled', 'queued', state), error = NULL
                 WHERE id = ? AND state != 'scored'",
                [id],
            )?;
            if changed > 0 { keep() } else { Ok(()) }
        })
    }
}

fn refusal(
    database: &Connection,
    submitter: &Submitter,
    board: &Board,
    choices: &Choices,
) -> Result<Option<Refusal>> {
    let used = used(database, submitter, board)?;
    if let Err(spent) = board.quotas.admit(&used, choices.reserved_usd) {
        return Ok(Some(Refusal::Quota(spent)));
    }
    let admitted = spending::admit_new(database, board, choices.most_cost_usd())?;
    Ok(admitted.err().map(Refusal::Budget))
}

fn insert(database: &Connection, board: &Board, new: &NewSubmission<'_>) -> Result<i64> {
    let choices = new.choices;
    let state = match board.budget.needs_approval(choices.most_cost_usd()) {
        true => State::Unapproved,
        false => State::Queued,
    };
    database.execute(
        "INSERT INTO submissions
             (board, submitter, name, kind, digest, model, submitted_ms, reserved_usd,
              audit_reserved_usd, agent, organisation, source, own_key, state, turn)
         SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, coalesce(max(turn), 0) + 1 FROM submissions",
        params![
            board.id,
            new.submitter.id,
            choices.name,
            new.kind.to_string(),
            new.digest.to_string(),
            choices.model,
            now_ms(),
            choices.reserved_usd,
            choices.audit_reserved_usd,
            choices.agent,
            choices.organisation,
            choices.source,
            choices.key.is_some(),
            state.to_string(),
        ],
    )?;
    Ok(database.last_insert_rowid())
}

fn sent_before(
    database: &Connection,
    board: &Board,
    new: &NewSubmission<'_>,
) -> Result<Option<Accepted>> {
    let choices = new.choices;
    let same = database.query_row(
        &format!(
            "SELECT id FROM submissions WHERE submitter = ?1 AND board = ?2 AND {UNFINISHED}
             AND name = ?4 AND digest = ?5 AND model IS ?6 AND agent IS ?7 AND own_key = ?8"
        ),
        params![
            new.submitter.id,
            board.id,
            now_ms(),
            choices.name,
            new.digest.to_string(),
            choices.model,
            choices.agent,
            choices.key.is_some(),
        ],
        |row| row.get(0),
    );
    Ok(same.optional()?.map(Accepted::Already))
}

/// Only what the submitter can see counts, or the quota would tell of a private run's progress.
fn used(database: &Connection, submitter: &Submitter, board: &Board) -> Result<Used> {
    let query = format!(
        "SELECT count(*), count(*) FILTER (WHERE submitted_ms > ?3 - {DAY_MS}),
                count(*) FILTER (WHERE {UNFINISHED}),
                total(iif(charged_ms <= ?3, charged_usd, reserved_usd))
         FROM submissions WHERE submitter = ?1 AND board = ?2
                AND (state != 'cancelled' OR charged_ms <= ?3)"
    );
    let values = params![submitter.id, board.id, now_ms()];
    Ok(database.query_row(&query, values, |row| {
        Ok(Used {
            submissions: row.get(0)?,
            submissions_per_day: row.get(1)?,
            unfinished: row.get(2)?,
            spend_usd: row.get(3)?,
        })
    })?)
}
