//! The operator's subcommands of `proctor serve` work on the data folder, served or not.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use proctor_board::{Access, DataFolder, Order, State, Submission};
use proctor_core::text;
use proctor_report::format::{counted, dollars, percent};

use super::operate_json::{Accounts, Costs, Submissions, Tokens};
use super::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Issue, list and revoke submitters' tokens
    #[command(subcommand)]
    Token(Token),
    /// List, approve and block accounts
    #[command(subcommand)]
    Account(Account),
    /// Show every submission as it really is, private ones included
    List {
        #[arg(long)]
        json: bool,
    },
    /// Show what each board's runs and audits have cost on the operator's keys
    Spending {
        #[arg(long)]
        json: bool,
    },
    /// Queue submissions that wait for approval. `list` shows the most that each can cost
    Approve(Which),
    /// Audit scored submissions on their board's present variants, or resume audits that stalled
    Audit(Which),
    /// Have a board make new variants for its audits, and delete the old ones
    RenewVariants { board: String },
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

#[derive(clap::Subcommand)]
pub enum Account {
    /// Show every account, and who vouches for it
    List {
        #[arg(long)]
        json: bool,
    },
    /// Let an account submit
    Approve { name: String },
    /// Refuse an account's tokens and sessions. Its submissions stay
    Block { name: String },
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
        Command::Account(command) => return account(command, &DataFolder::open(data)?),
        Command::Spending { json } => return spending(&DataFolder::open(data)?, json),
        Command::RenewVariants { board } => return renew(&DataFolder::open(data)?, &board),
        Command::Approve(which) => (Order::Approve, which, "approved"),
        Command::Audit(which) => (Order::Audit, which, "queued to be audited"),
        Command::Cancel(which) => (Order::Cancel, which, "cancelled"),
        Command::Rerun { which, unfinished } => {
            let keep_results = unfinished;
            (Order::Rerun { keep_results }, which, "queued to run again")
        }
        Command::Regrade(which) => (Order::Regrade, which, "queued to be graded again"),
        Command::Withdraw { which, reason } => (Order::Withdraw { reason }, which, "withdrawn"),
    };
    let data = DataFolder::open(data)?;
    let store = data.store()?;
    let ids = match which.board {
        Some(board) => store.subject_to(&order, &board)?,
        None => BTreeSet::from_iter(which.ids).into_iter().collect(),
    };
    store.order(&order, &ids)?;
    data.erase_spent_keys(&store.submissions()?)?;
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
                return output::print_json(&Tokens { submitters: counts });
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

fn account(command: Account, data: &DataFolder) -> Result<()> {
    let store = data.store()?;
    let (name, access) = match command {
        Account::Approve { name } => (name, Access::Active),
        Account::Block { name } => (name, Access::Blocked),
        Account::List { json: true } => {
            let accounts = store.accounts()?;
            return output::print_json(&Accounts { accounts });
        }
        Account::List { json: false } => {
            let mut table = output::table(&["Account", "Access", "Issuer", "Subject"]);
            for one in store.accounts()? {
                let [issuer, subject] = [one.issuer, one.subject].map(Option::unwrap_or_default);
                table.add_row([
                    one.name,
                    one.access.to_string(),
                    issuer,
                    text::one_line(&subject, 60),
                ]);
            }
            return output::print(table.trim_fmt());
        }
    };
    store.set_access(&name, access)?;
    output::print(format_args!("{} is {access}.", text::one_line(&name, 100)))
}

fn spending(data: &DataFolder, json: bool) -> Result<()> {
    let boards = data.store()?.spending()?;
    if json {
        return output::print_json(&Costs { boards });
    }
    let mut table = output::table(&["Board", "This month", "In all"]);
    for one in boards {
        let [month, all] = [one.this_month_usd, one.total_usd].map(|usd| dollars(Some(usd)));
        table.add_row([one.board, month, all]);
    }
    output::print(table.trim_fmt())
}

fn renew(data: &DataFolder, board: &str) -> Result<()> {
    data.store()?.renew_variants(board)?.with_context(|| {
        format!(
            "{board:?} has made no variants of its own; if its `audit` names a file, replace that \
             set and restart the server"
        )
    })?;
    output::print("The server makes new variants before its next audit.")
}

fn list(data: &DataFolder, json: bool) -> Result<()> {
    let submissions = data.store()?.submissions()?;
    if json {
        return output::print_json(&Submissions::of(&submissions, data));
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
    if submission.state == State::Unapproved {
        notes.push(format!(
            "may cost {}",
            dollars(Some(submission.most_cost_usd()))
        ));
    }
    notes.extend(
        submission
            .audits
            .last()
            .map(|audit| match (&audit.finding, &audit.error) {
                (Some(finding), _) => format!("audit {}", finding.status),
                (None, Some(error)) => format!("audit stalled: {error}"),
                (None, None) => "audit pending".to_owned(),
            }),
    );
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
