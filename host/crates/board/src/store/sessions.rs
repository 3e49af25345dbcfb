//! A session keeps a browser signed in. The store has only the digest of its secret.

use anyhow::Result;
use proctor_core::digest::Digest;
use rusqlite::params;

use super::{Store, Submitter, accounts, now_ms};
use crate::limits::{SESSION_TIME, SESSIONS};

impl Store {
    /// Returns the secret of a new session. The account's oldest ones make room for it.
    pub(crate) fn begin_session(&self, submitter: &Submitter) -> Result<String> {
        let secret = crate::secret::generate();
        let expires_ms = now_ms() + SESSION_TIME.as_millis() as i64;
        self.write(|database| {
            database.execute(
                "INSERT INTO sessions VALUES (?, ?, ?)",
                params![Digest::of(&secret).to_string(), submitter.id, expires_ms],
            )?;
            database.execute(
                "DELETE FROM sessions WHERE expires_ms <= ? OR sha256 IN
                     (SELECT sha256 FROM sessions WHERE submitter = ?
                      ORDER BY expires_ms DESC LIMIT -1 OFFSET ?)",
                params![now_ms(), submitter.id, SESSIONS],
            )?;
            Ok(secret)
        })
    }

    pub(crate) fn end_session(&self, secret: &str) -> Result<()> {
        let (query, digest) = ("DELETE FROM sessions WHERE sha256 = ?", Digest::of(secret));
        self.write(|database| Ok(database.execute(query, [digest.to_string()]).map(drop)?))
    }

    pub(crate) fn signed_in(&self, secret: &str) -> Result<Option<Submitter>> {
        let rest =
            "WHERE id = (SELECT submitter FROM sessions WHERE sha256 = ? AND expires_ms > ?)";
        let values = params![Digest::of(secret).to_string(), now_ms()];
        Ok(self
            .read(|database| accounts::select(database, rest, values))?
            .pop())
    }
}
