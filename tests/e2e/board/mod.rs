//! The leaderboard: `proctor serve` and `proctor submit`.

mod agent;
mod archives;
mod audit_rule;
mod audits;
mod disk;
mod operating;
mod pages;
mod paying;
mod privacy;
mod public;
mod ranking;
mod refusals;
mod server;
mod settings;
mod sign_in;
mod slow_clients;

pub use agent::{Step, agent};
pub use server::Server;

use serde_json::json;

use crate::support::provider::{Provider, Reply};
use crate::support::{Desk, QUESTION};

/// The answers of `desk`'s four capsules. Reporting the first or second passes one, the third two.
pub const ANSWERS: [f64; 3] = [0.111_222_333, 0.444_555_666, 0.777_888_999];
pub const CAPSULES: [&str; 4] = [
    "capsule-7100",
    "capsule-7200",
    "capsule-7300",
    "capsule-7400",
];

/// The board `main`, at the easy level, which needs no container. More of its keys may follow.
pub const BOARD: &str = "[boards.main]\ntasks = 'tasks.json'\nlevels = ['easy']\n";

pub fn desk() -> Desk {
    let desk = Desk::new();
    write_answers(&desk, [0, 1, 2, 2].map(|index| ANSWERS[index]));
    desk
}

fn write_answers(desk: &Desk, answers: [f64; 4]) {
    let entries = CAPSULES.iter().zip(answers).map(|(id, answer)| {
        let mut entry = desk.add_capsule(id);
        entry["results"] = json!(vec![json!({QUESTION: answer}); 3]);
        entry
    });
    desk.write_tasks(&Vec::from_iter(entries));
}

/// `BOARD`, with `provider` as its one model.
fn board_with(provider: &Provider) -> String {
    let url = provider.url();
    format!(
        "[models.mock]\nmodel = 'openai/gpt-4o'\nbase_url = '{url}'\n{BOARD}models = ['mock']\n"
    )
}

/// Packs executable files by their names, and folders where a name ends in a slash.
fn bundle(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        match name.ends_with('/') {
            true => header.set_entry_type(tar::EntryType::Directory),
            false => header.set_mode(0o755),
        }
        let added = archive.append_data(&mut header, name, text.as_bytes());
        added.unwrap();
    }
    archive.into_inner().unwrap()
}

/// Keeps an agent waiting for longer than any test.
fn silence() -> Reply {
    Reply::text("").after(std::time::Duration::from_secs(3600))
}
