//! A database that an earlier release wrote must open whole.

use rusqlite::Connection;

use super::{Access, Kind, State, Store};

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
    assert!(all.iter().all(|one| !one.own_key && one.audits.is_empty()));
    assert_eq!(store.accounts().unwrap()[0].access, Access::Active);
    assert_eq!(store.spending().unwrap()[0].total_usd, 1.5);
    assert_eq!(store.recover().unwrap(), 2);
}
