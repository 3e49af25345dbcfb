//! Submitters hold tokens. A token has 256 random bits, so a plain digest keeps it safe.

use anyhow::{Result, anyhow, ensure};
use proctor_core::digest::Digest;
use rusqlite::{Connection, params};
use serde::Serialize;

use super::{Store, Submitter, accounts, now_ms};
use crate::names::check_name;

/// Its holder sees this of a token that is in force.
pub struct Token {
    pub sha256: String,
    pub purpose: Option<String>,
    pub issued_ms: i64,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct TokenCounts {
    /// This names the account.
    pub submitter: String,
    /// It holds this many tokens that work.
    pub tokens: u32,
    /// This many more were revoked.
    pub revoked: u32,
    /// It has made this many submissions.
    pub submissions: u32,
}

impl Store {
    /// Quotas belong to the submitter, so a new token does not renew them.
    pub fn issue_token(&self, submitter: &str) -> Result<String> {
        let name = check_name(submitter).map_err(|flaw| anyhow!(flaw))?;
        self.write(|database| {
            database.execute("INSERT OR IGNORE INTO submitters (name) VALUES (?)", [name])?;
            insert(database, name, None)
        })
    }

    pub(crate) fn make_token(&self, submitter: &Submitter, purpose: &str) -> Result<String> {
        self.write(|database| insert(database, &submitter.name, Some(purpose)))
    }

    pub(crate) fn tokens_of(&self, submitter: &Submitter) -> Result<Vec<Token>> {
        self.read(|database| {
            let mut query = database.prepare(
                "SELECT sha256, purpose, issued_ms FROM tokens
                 WHERE submitter = ? AND revoked_ms IS NULL ORDER BY issued_ms",
            )?;
            let tokens = query.query_map([submitter.id], |row| {
                Ok(Token {
                    sha256: row.get(0)?,
                    purpose: row.get(1)?,
                    issued_ms: row.get(2)?,
                })
            })?;
            Ok(tokens.collect::<Result<_, _>>()?)
        })
    }

    /// Does nothing unless the token is the submitter's own.
    pub(crate) fn revoke_token(&self, submitter: &Submitter, sha256: &str) -> Result<()> {
        let query = "UPDATE tokens SET revoked_ms = ?
                     WHERE revoked_ms IS NULL AND submitter = ? AND sha256 = ?";
        let values = params![now_ms(), submitter.id, sha256];
        self.write(|database| Ok(database.execute(query, values).map(drop)?))
    }

    /// Revokes all of a submitter's tokens, and returns how many.
    pub fn revoke_tokens(&self, submitter: &str) -> Result<usize> {
        self.write(|database| {
            let revoked = database.execute(
                "UPDATE tokens SET revoked_ms = ? WHERE revoked_ms IS NULL
                 AND submitter = (SELECT id FROM submitters WHERE name = ?)",
                params![now_ms(), submitter.trim()],
            )?;
            ensure!(
                revoked > 0,
                "{submitter:?} holds no token; `proctor serve token list` shows who does"
            );
            Ok(revoked)
        })
    }

    /// Returns None for a token that was revoked, as for one that never was.
    pub fn holder(&self, token: &str) -> Result<Option<Submitter>> {
        let rest =
            "WHERE id = (SELECT submitter FROM tokens WHERE sha256 = ? AND revoked_ms IS NULL)";
        let digest = Digest::of(token.trim()).to_string();
        Ok(self
            .read(|database| accounts::select(database, rest, [digest]))?
            .pop())
    }

    pub fn token_counts(&self) -> Result<Vec<TokenCounts>> {
        self.read(|database| {
            let mut query = database.prepare(
                "SELECT name, count(*) - count(revoked_ms), count(revoked_ms),
                        (SELECT count(*) FROM submissions WHERE submitter = submitters.id)
                 FROM submitters JOIN tokens ON submitter = id GROUP BY id ORDER BY name",
            )?;
            let token_counts = query.query_map([], |row| {
                Ok(TokenCounts {
                    submitter: row.get(0)?,
                    tokens: row.get(1)?,
                    revoked: row.get(2)?,
                    submissions: row.get(3)?,
                })
            })?;
            Ok(token_counts.collect::<Result<_, _>>()?)
        })
    }
}

fn insert(database: &Connection, submitter: &str, purpose: Option<&str>) -> Result<String> {
    let token = format!("proctor_{}", crate::secret::generate());
    database.execute(
        "INSERT INTO tokens (sha256, submitter, issued_ms, purpose)
         SELECT ?, id, ?, ? FROM submitters WHERE name = ?",
        params![Digest::of(&token).to_string(), now_ms(), purpose, submitter],
    )?;
    Ok(token)
}
