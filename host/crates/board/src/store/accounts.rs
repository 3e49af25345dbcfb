//! An account is a submitter whom the operator named, or who signed in.

use std::fmt;

use anyhow::{Result, ensure};
use rusqlite::{Connection, Params, params};
use serde::{Deserialize, Serialize};

use super::Store;
use super::database::word;
use crate::sign_in::Identity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    /// The account may submit.
    Active,
    /// It waits for the operator's approval.
    Unapproved,
    /// Its tokens and sessions are refused.
    Blocked,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Submitter {
    #[serde(skip)]
    pub id: i64,
    /// The leaderboard shows this. Someone who signed in is `LOGIN@LABEL`.
    pub name: String,
    /// This says whether the account may submit.
    pub access: Access,
    /// This provider of sign-in vouches for them.
    pub issuer: Option<String>,
    /// The provider knows them by this id.
    pub subject: Option<String>,
}

impl Store {
    pub fn accounts(&self) -> Result<Vec<Submitter>> {
        self.read(|database| select(database, "ORDER BY name", []))
    }

    pub fn set_access(&self, name: &str, access: Access) -> Result<()> {
        self.write(|database| {
            let query = "UPDATE submitters SET access = ? WHERE name = ?";
            ensure!(
                database.execute(query, params![access.to_string(), name.trim()])? > 0,
                "there is no account {name:?}; `proctor serve account list` shows them all"
            );
            Ok(())
        })
    }

    /// Finds or makes an identity's account. A name never leads to one, since people choose theirs.
    pub(crate) fn account_of(&self, identity: &Identity, access: Access) -> Result<Submitter> {
        let (known_as, access) = ([&identity.issuer, &identity.subject], access.to_string());
        self.write(|database| {
            database.execute(
                "UPDATE submitters SET access = ?
                 WHERE access = 'unapproved' AND issuer = ? AND subject = ?",
                [&access, &identity.issuer, &identity.subject],
            )?;
            let mut number = 0;
            loop {
                let rest = "WHERE issuer = ? AND subject = ?";
                if let Some(found) = select(database, rest, known_as)?.pop() {
                    return Ok(found);
                }
                number += 1;
                database.execute(
                    "INSERT INTO submitters (name, issuer, subject, access) VALUES (?, ?, ?, ?)
                     ON CONFLICT (name) DO NOTHING",
                    [
                        &identity.account_name(number),
                        known_as[0],
                        known_as[1],
                        &access,
                    ],
                )?;
            }
        })
    }
}

/// `rest` is the query from its `WHERE` on.
pub(super) fn select(
    database: &Connection,
    rest: &str,
    values: impl Params,
) -> Result<Vec<Submitter>> {
    let query = format!("SELECT id, name, access, issuer, subject FROM submitters {rest}");
    let mut query = database.prepare_cached(&query)?;
    let rows = query.query_and_then(values, |row| {
        anyhow::Ok(Submitter {
            id: row.get(0)?,
            name: row.get(1)?,
            access: word(row.get(2)?)?,
            issuer: row.get(3)?,
            subject: row.get(4)?,
        })
    })?;
    rows.collect()
}
