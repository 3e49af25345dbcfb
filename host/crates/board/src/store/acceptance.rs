//! The store accepts a submission if its submitter's quotas allow it.

use anyhow::Result;
use proctor_core::digest::Digest;
use rusqlite::{Connection, OptionalExtension, params};

use super::{Kind, Store, Submitter, now_ms, queue};
use crate::board::Board;
use crate::quota::{DAY_MS, Used};

pub struct NewSubmission<'a> {
    pub submitter: &'a Submitter,
    pub name: &'a str,
    pub kind: Kind,
    pub digest: Digest,
    pub model: Option<&'a str>,
}

pub enum Accepted {
    New(i64),
    /// The very same is still unfinished. A request is idempotent, so this is taken for a retry.
    Already(i64),
}

/// This holds if a submitter has yet to see the end of it. `?3` is the time.
const UNFINISHED: &str =
    "(state IN ('queued', 'running', 'stalled') OR (state = 'scored' AND shown_ms > ?3))";

impl Store {
    pub(crate) fn used(&self, submitter: &Submitter, board: &Board) -> Result<Used> {
        self.read(|database| used(database, submitter, board))
    }

    pub(crate) fn sent_before(
        &self,
        board: &Board,
        new: &NewSubmission<'_>,
    ) -> Result<Option<Accepted>> {
        self.read(|database| sent_before(database, board, new))
    }

    /// The inner error says which quota is spent. `keep` stores the upload, if it is wanted.
    pub(crate) fn accept(
        &self,
        board: &Board,
        new: &NewSubmission<'_>,
        keep: impl FnOnce() -> Result<()>,
    ) -> Result<Result<Accepted, String>> {
        let (submitter, digest) = (new.submitter.id, new.digest.to_string());
        let reserved_usd = board.reserve_usd(new.model);
        self.write(|database| {
            if let Some(already) = sent_before(database, board, new)? {
                return Ok(Ok(already));
            }
            let used = used(database, new.submitter, board)?;
            if let Err(spent) = board.quotas.admit(&used, reserved_usd) {
                return Ok(Err(spent));
            }
            keep()?;
            database.execute(
                "INSERT INTO submissions
                     (board, submitter, name, kind, digest, model, submitted_ms, reserved_usd, state, turn)
                 SELECT ?, ?, ?, ?, ?, ?, ?, ?, 'queued', coalesce(max(turn), 0) + 1 FROM submissions",
                params![
                    board.id,
                    submitter,
                    new.name,
                    new.kind.to_string(),
                    digest,
                    new.model,
                    now_ms(),
                    reserved_usd
                ],
            )?;
            let id = database.last_insert_rowid();
            queue::timetable(database, board)?;
            Ok(Ok(Accepted::New(id)))
        })
    }
}

fn sent_before(
    database: &Connection,
    board: &Board,
    new: &NewSubmission<'_>,
) -> Result<Option<Accepted>> {
    let (submitter, digest) = (new.submitter.id, new.digest.to_string());
    let same = database.query_row(
        &format!(
            "SELECT id FROM submissions WHERE submitter = ?1 AND board = ?2 AND {UNFINISHED}
             AND name = ?4 AND digest = ?5 AND model IS ?6"
        ),
        params![submitter, board.id, now_ms(), new.name, digest, new.model],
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
