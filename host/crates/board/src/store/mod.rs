//! The database. The server and the operator's commands share it, and talk through nothing else.

mod operator;
mod queue;
mod submissions;
mod tokens;

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use rusqlite::{Connection, TransactionBehavior};

pub use operator::Order;
pub use queue::Finish;
pub use submissions::{Accepted, Kind, NewSubmission, State, Submission};
pub use tokens::Submitter;

use crate::limits::DATABASE_WAIT;
use proctor_core::locking::Locked;
use proctor_core::storage;

/// Each takes the schema to the next version. One that has been released is never changed.
const MIGRATIONS: &[&str] = &[include_str!("1.sql")];

pub struct Store(Mutex<Connection>);

impl Store {
    pub(super) fn open(path: &Path) -> Result<Self> {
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

    /// Differs from one call to the next if anyone has written in between.
    pub(super) fn revision(&self) -> Result<(i64, u64)> {
        self.read(|database| {
            let others = database.query_row("PRAGMA data_version", [], |row| row.get(0))?;
            Ok((others, database.total_changes()))
        })
    }

    fn read<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        tokio::task::block_in_place(|| work(&mut self.0.locked()))
    }

    /// All of `work` is on the disk when this returns, or none of it is.
    fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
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

/// Every time in the database is in milliseconds since 1970.
pub fn now_ms() -> i64 {
    Utc::now().timestamp_millis()
}

/// To the second.
pub fn time(ms: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(ms / 1000, 0).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_of_version_1_opens_with_its_tokens_scores_and_queue() {
        use State::{Cancelled, Queued, Running, Scored, Stalled, Withdrawn};
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("board.db");
        let dump = include_str!("../../../../../tests/fixtures/board-1.sql");
        Connection::open(&path)
            .unwrap()
            .execute_batch(dump)
            .unwrap();

        let store = Store::open(&path).unwrap();
        assert_eq!(store.holder("valid").unwrap().unwrap().name, "team");
        assert!(store.holder("revoked").unwrap().is_none());
        let all = store.submissions().unwrap();
        assert_eq!(
            Vec::from_iter(all.iter().map(|one| one.state)),
            [Scored, Running, Stalled, Queued, Cancelled, Withdrawn]
        );
        let score = all[0].score.as_ref().unwrap();
        assert_eq!((score.tasks.value, score.cost_usd), (0.25, Some(1.5)));
        assert_eq!((all[1].kind, all[1].run), (Kind::Bundle, 2));
        assert_eq!(store.recover().unwrap(), 2);
    }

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
