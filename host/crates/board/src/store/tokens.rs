//! Submitters hold tokens. A token has 256 random bits, so a plain digest keeps it safe.

use anyhow::{Result, anyhow, ensure};
use proctor_core::digest::Digest;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;

use super::{Store, now_ms};
use crate::names::check_name;

#[derive(Clone, Debug)]
pub struct Submitter {
    pub id: i64,
    pub name: String,
}

#[derive(Serialize)]
pub struct TokenCounts {
    pub submitter: String,
    pub tokens: u32,
    pub revoked: u32,
    pub submissions: u32,
}

impl Store {
    /// Quotas belong to the submitter, so a new token does not renew them.
    pub fn issue_token(&self, submitter: &str) -> Result<String> {
        let name = check_name(submitter).map_err(|flaw| anyhow!(flaw))?;
        let token = format!("proctor_{}", hex::encode(rand::random::<[u8; 32]>()));
        self.write(|database| {
            database.execute("INSERT OR IGNORE INTO submitters (name) VALUES (?)", [name])?;
            database.execute(
                "INSERT INTO tokens (sha256, submitter, issued_ms)
                 SELECT ?, id, ? FROM submitters WHERE name = ?",
                params![Digest::of(&token).to_string(), now_ms(), name],
            )?;
            Ok(token)
        })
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
        self.read(|database| {
            let found = database.query_row(
                "SELECT id, name FROM tokens JOIN submitters ON id = submitter
                 WHERE sha256 = ? AND revoked_ms IS NULL",
                [Digest::of(token.trim()).to_string()],
                |row| {
                    Ok(Submitter {
                        id: row.get(0)?,
                        name: row.get(1)?,
                    })
                },
            );
            Ok(found.optional()?)
        })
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
