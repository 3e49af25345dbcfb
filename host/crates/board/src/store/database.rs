//! The store opens the database, migrates it, and runs transactions on it.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use proctor_core::locking::Locked;
use proctor_core::storage;
use rusqlite::{Connection, TransactionBehavior};
use serde::de::DeserializeOwned;

use crate::limits::DATABASE_WAIT;

/// Each takes the schema to the next version. One that has been released is never changed.
const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql")];

pub struct Store(Mutex<Connection>);

impl Store {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let opened = || {
            // SQLite would let others read it, and gives its journal the same mode.
            if !path.exists() {
                let mut options = OpenOptions::new();
                options.append(true).create(true).mode(0o600).open(path)?;
            }
            let database = Connection::open(path)?;
            database.busy_timeout(DATABASE_WAIT)?;
            database.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
            )?;
            let store = Self(Mutex::new(database));
            store.write(|database| migrate(database, path, MIGRATIONS))?;
            anyhow::Ok(store)
        };
        opened().with_context(|| format!("cannot open {}", path.display()))
    }

    /// The revision differs from one call to the next if anyone has written in between.
    pub(crate) fn revision(&self) -> Result<(i64, u64)> {
        self.read(|database| {
            let others = database.query_row("PRAGMA data_version", [], |row| row.get(0))?;
            Ok((others, database.total_changes()))
        })
    }

    pub(super) fn read<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        tokio::task::block_in_place(|| work(&mut self.0.locked()))
    }

    /// All of `work` is on the disk when this returns, or none of it is.
    pub(super) fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.read(|database| {
            let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }
}

fn migrate(database: &Connection, path: &Path, migrations: &[&str]) -> Result<()> {
    let found: u32 = database.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    storage::check_version(path, found, migrations.len() as u32)?;
    for (version, migration) in (1_u32..).zip(migrations).skip(found as usize) {
        database.execute_batch(migration)?;
        database.pragma_update(None, "user_version", version)?;
    }
    Ok(())
}

/// Reads a value that is stored as the string that stands for it in JSON.
pub(super) fn word<T: DeserializeOwned>(text: Option<String>) -> Result<T> {
    Ok(serde_json::from_value(text.into())?)
}

/// Every time in the database is in milliseconds since 1970.
pub fn now_ms() -> i64 {
    Utc::now().timestamp_millis()
}

/// Converts a stored time, to the second.
pub fn time(ms: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(ms / 1000, 0).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_is_all_or_nothing_and_a_later_schema_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("board.db");
        let store = Store::open(&path).unwrap();
        let token = store.issue_token("team").unwrap();
        let upgrade = |step| {
            let migrations = [MIGRATIONS, &[step]].concat();
            store.write(|database| migrate(database, &path, &migrations))
        };

        upgrade("DELETE FROM tokens; nonsense").unwrap_err();
        Store::open(&path).unwrap();
        for _ in 0..2 {
            upgrade("ALTER TABLE tokens ADD COLUMN label TEXT").unwrap();
        }
        assert_eq!(store.holder(&token).unwrap().unwrap().name, "team");
        let error = Store::open(&path).err().unwrap();
        assert!(format!("{error:#}").contains("upgrade Proctor"));
    }
}
