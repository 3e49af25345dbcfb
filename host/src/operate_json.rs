//! The operator's subcommands of `proctor serve` print these with `--json`.

use chrono::{DateTime, Utc};
use proctor_board::audit_rule::Finding;
use proctor_board::{
    DataFolder, Kind, Score, Spending, State, Submission, Submitter, TokenCounts, time,
};
use proctor_core::digest::Digest;
use serde::Serialize;

/// This says who holds tokens.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Tokens {
    /// These accounts have had a token.
    pub submitters: Vec<TokenCounts>,
}

/// This says who has an account, and who vouches for them.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Accounts {
    /// These are all the accounts.
    pub accounts: Vec<Submitter>,
}

/// This says what the boards have cost the operator.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Costs {
    /// Each board has its own sums.
    pub boards: Vec<Spending>,
}

/// These are the submissions as they really are, private ones included.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Submissions<'a> {
    /// The oldest comes first.
    submissions: Vec<Listed<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Listed<'a> {
    /// This is the submission's number.
    id: i64,
    /// This is the board's id.
    board: &'a str,
    /// The submitter chose this.
    name: &'a str,
    /// This names the account.
    submitter: &'a str,
    /// This is the board's label for the model.
    model: Option<&'a str>,
    /// This says what was submitted.
    kind: Kind,
    /// This is the digest of the component, the packed bundle or the instructions.
    digest: Digest,
    /// It was accepted at this time.
    submitted: DateTime<Utc>,
    /// This is its true state, whatever its board shows.
    state: State,
    /// It waits to be graded again.
    regrade: bool,
    /// Its result is shown from this time, or is due then.
    shown: Option<DateTime<Utc>>,
    /// This is its exact score.
    score: Option<&'a Score>,
    /// This says why it stalled, or could not be graded again.
    error: Option<&'a str>,
    /// This says why it was withdrawn.
    reason: Option<&'a str>,
    /// This is its run's folder, for `proctor view`.
    run: String,
    /// The board supplied this named agent.
    agent: Option<&'a str>,
    /// The submitter's own key pays for the public run.
    own_key: bool,
    /// The run and its audit can cost the operator at most this.
    most_cost_usd: f64,
    /// These are the audits of its present run, the oldest first.
    audits: Vec<ListedAudit<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct ListedAudit<'a> {
    /// This is its verdict, once it has one.
    finding: Option<Finding>,
    /// It has stalled for this reason.
    error: Option<&'a str>,
    /// The verdict is shown from this time.
    shown: Option<DateTime<Utc>>,
    /// This folder holds its runs, for `proctor view`.
    folder: String,
}

impl<'a> Submissions<'a> {
    pub fn of(all: &'a [Submission], data: &DataFolder) -> Self {
        let submissions = all.iter().map(|one| Listed::of(one, data)).collect();
        Self { submissions }
    }
}

impl<'a> Listed<'a> {
    fn of(one: &'a Submission, data: &DataFolder) -> Self {
        let audits = one.audits.iter().map(|audit| ListedAudit {
            finding: audit.finding,
            error: audit.error.as_deref(),
            shown: audit.shown_ms.map(time),
            folder: data.audit(one, audit).to_string_lossy().into_owned(),
        });
        Self {
            id: one.id,
            board: &one.board,
            name: &one.name,
            submitter: &one.submitter,
            model: one.model.as_deref(),
            kind: one.kind,
            digest: one.digest,
            submitted: time(one.submitted_ms),
            state: one.state,
            regrade: one.regrade,
            shown: one.shown_ms.or(one.due_ms).map(time),
            score: one.score.as_ref(),
            error: one.error.as_deref(),
            reason: one.reason.as_deref(),
            run: data.run(one).to_string_lossy().into_owned(),
            agent: one.agent.as_deref(),
            own_key: one.own_key,
            most_cost_usd: one.most_cost_usd(),
            audits: audits.collect(),
        }
    }
}
