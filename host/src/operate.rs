//! The operator's subcommands of `proctor serve` work on the data folder, served or not.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use proctor_board::{DataFolder, Order, Submission, time};
use proctor_core::text;
use proctor_report::format::{counted, dollars, percent};
use serde_json::json;

use super::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Issue, list and revoke submitters' tokens
    #[command(subcommand)]
    Token(Token),
    /// Show every submission as it really is, private ones included
    List {
        #[arg(long)]
        json: bool,
    },
    /// Stop submissions that have not ended, and give back the quota of those that never showed a score
    Cancel(Which),
    /// Run submissions again under their board's present rules, at no cost to their quota
    Rerun {
        #[command(flatten)]
        which: Which,
        /// Only the attempts that are missing or met a fault
        #[arg(long)]
        unfinished: bool,
    },
    /// Grade submissions again, with their board's present grader and answers
    Regrade(Which),
    /// Take submissions out of the ranking, and hide their names and runs
    Withdraw {
        #[command(flatten)]
        which: Which,
        /// Shown to everyone
        #[arg(long)]
        reason: Option<String>,
    },
}

#[derive(clap::Subcommand)]
pub enum Token {
    /// Print a new token. Only its digest is kept
    Issue {
        /// The name that the leaderboard shows
        submitter: String,
    },
    /// Revoke all of a submitter's tokens
    Revoke { submitter: String },
    /// Show who holds tokens
    List {
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    #[arg(value_name = "ID")]
    ids: Vec<i64>,
    /// All on this board to which it applies
    #[arg(long)]
    board: Option<String>,
}

pub fn run(command: Command, data: &Path) -> Result<()> {
    let (order, which, done) = match command {
        Command::Token(command) => return token(command, data),
        Command::List { json } => return list(&DataFolder::open(data)?, json),
        Command::Cancel(which) => (Order::Cancel, which, "cancelled"),
        Command::Rerun { which, unfinished } => {
            let keep_results = unfinished;
            (Order::Rerun { keep_results }, which, "queued to run again")
        }
        Command::Regrade(which) => (Order::Regrade, which, "queued to be graded again"),
        Command::Withdraw { which, reason } => (Order::Withdraw { reason }, which, "withdrawn"),
    };
    let store = DataFolder::open(data)?.store()?;
    let ids = match which.board {
        Some(board) => store.subject_to(&order, &board)?,
        None => BTreeSet::from_iter(which.ids).into_iter().collect(),
    };
    store.order(&order, &ids)?;
    output::print(format_args!("{} {done}.", counted(ids.len(), "submission")))
}

fn token(command: Token, data: &Path) -> Result<()> {
    match command {
        Token::Issue { submitter } => {
            if DataFolder::open(data).is_err() {
                tracing::info!("starting a new leaderboard in {}", data.display());
            }
            output::print(DataFolder::create(data)?.store()?.issue_token(&submitter)?)
        }
        Token::Revoke { submitter } => {
            let revoked = DataFolder::open(data)?.store()?.revoke_tokens(&submitter)?;
            output::print(format_args!("{} revoked.", counted(revoked, "token")))
        }
        Token::List { json } => {
            let counts = DataFolder::open(data)?.store()?.token_counts()?;
            if json {
                return output::print_json(&json!({"submitters": counts}));
            }
            let mut table = output::table(&["Submitter", "Tokens", "Revoked", "Submissions"]);
            for held in counts {
                let counts = [held.tokens, held.revoked, held.submissions].map(|n| n.to_string());
                table.add_row([held.submitter].into_iter().chain(counts));
            }
            output::print(table.trim_fmt())
        }
    }
}

fn list(data: &DataFolder, json: bool) -> Result<()> {
    let submissions = data.store()?.submissions()?;
    if json {
        let describe = |one: &Submission| {
            json!({
                "id": one.id, "board": one.board, "name": one.name, "submitter": one.submitter,
                "model": one.model, "kind": one.kind, "digest": one.digest,
                "submitted": time(one.submitted_ms), "state": one.state, "regrade": one.regrade,
                "shown": one.shown_ms.or(one.due_ms).map(time), "score": one.score,
                "error": one.error, "reason": one.reason, "run": data.run(one).to_string_lossy(),
            })
        };
        let submissions = Vec::from_iter(submissions.iter().map(describe));
        return output::print_json(&json!({"submissions": submissions}));
    }
    let header = [
        "Id",
        "Board",
        "Submitter",
        "Name",
        "State",
        "Accuracy",
        "Cost",
        "Note",
    ];
    let mut table = output::table(&header);
    for one in &submissions {
        let score = one.score.as_ref();
        table.add_row([
            one.id.to_string(),
            one.board.clone(),
            text::one_line(&one.submitter, 24),
            text::one_line(&one.name, 32),
            one.state.to_string(),
            score
                .map(|score| percent(score.tasks.value))
                .unwrap_or_default(),
            score
                .map(|score| dollars(score.cost_usd))
                .unwrap_or_default(),
            text::one_line(&note(one), 300),
        ]);
    }
    output::print(table.trim_fmt())
}

fn note(submission: &Submission) -> String {
    let mut notes = Vec::from_iter(
        [&submission.error, &submission.reason]
            .into_iter()
            .flatten()
            .cloned(),
    );
    notes.extend(submission.regrade.then(|| "to be regraded".to_owned()));
    if let Some(score) = &submission.score {
        notes.extend((!score.is_complete()).then(|| format!("{} unfinished", score.unfinished)));
        notes.extend(
            score
                .flags
                .iter()
                .map(|(flag, count)| format!("{count} {flag}")),
        );
    }
    notes.join(", ")
}
