//! A board's rules, as the API and `proctor serve --check` print them.

use std::collections::{BTreeMap, BTreeSet};

use proctor_core::digest::Digest;
use proctor_core::limits::Limits;
use proctor_core::task::Level;
use proctor_core::transcript::Capability;
use proctor_model::Options;
use serde::Serialize;

use super::board::Board;
use super::offers::Offer;
use super::settings::{Budget, OwnKey, Quotas};

/// Anyone may know this of a board.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Rules<'a> {
    /// This is the board's id.
    id: &'a str,
    /// This is its title.
    title: &'a str,
    /// The operator wrote this about it.
    description: &'a str,
    /// It takes no more submissions.
    closed: bool,
    /// It shows only a rounded accuracy and a cost band.
    private: bool,
    /// Its transcripts are published, and give its answers away.
    public_answers: bool,
    /// Its tasks are secretly altered capsules.
    variant: bool,
    /// Only a public board describes its tasks.
    tasks: Option<PublicTasks<'a>>,
    /// A private board shows its results under these rules.
    secrecy: Option<SecrecyRules<'a>>,
    /// Its tasks are at these levels.
    levels: BTreeSet<Level>,
    /// Each task is attempted this many times.
    repeats: u32,
    /// This names the grader, or says how the tasks' own tests are run.
    grader: String,
    /// A submitter chooses one of these.
    models: Vec<OfferedModel<'a>>,
    /// These named agents may be submitted.
    agents: &'a [String],
    /// This says whether a submitter may pay with their own key.
    own_key: OwnKey,
    /// Each scored agent is run again on secret variants.
    audited: bool,
    /// A submission that may cost the operator more than this waits for approval.
    approve_above_usd: Option<f64>,
    /// This is the network policy in words.
    network: String,
    /// Calls to these capabilities are denied.
    denied: &'a BTreeSet<Capability>,
    /// These hold for each attempt.
    limits: &'a Limits,
    /// These hold for each submitter.
    quotas: Quotas,
    /// This bounds an upload.
    upload_limit_bytes: u64,
}

/// These are a board's rules as the API has them, with what only the operator is told.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct OperatorRules<'a> {
    #[serde(flatten)]
    rules: Rules<'a>,
    /// A run has this many attempts.
    attempts: usize,
    /// This many run at once.
    jobs: usize,
    /// This bounds what the board costs the operator.
    budget: Budget,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct PublicTasks<'a> {
    /// This names the task set.
    set: &'a str,
    /// This is the set's digest.
    digest: Digest,
    /// The board takes this many of its tasks.
    count: usize,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct SecrecyRules<'a> {
    /// An accuracy is rounded to this many percentage points.
    round_to: u32,
    /// The bands of a whole run's cost meet at these sums.
    cost_bands_usd: &'a [f64],
    /// Each submission's slot in the timetable is this long.
    release_after_seconds: f64,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct OfferedModel<'a> {
    /// A submitter chooses it by this label.
    label: &'a str,
    /// This is the model, as `PROVIDER/NAME`.
    model: String,
    /// This model reads figures.
    vision_model: String,
    /// An agent may choose these by their aliases.
    extra_models: BTreeMap<&'a str, String>,
    /// These are as for `--model-option`.
    #[cfg_attr(
        feature = "_schemas",
        schemars(with = "BTreeMap<String, serde_json::Value>")
    )]
    options: &'a Options,
    /// A submitter may pay for it with their own key.
    takes_own_key: bool,
}

impl<'a> Rules<'a> {
    pub(super) fn of(board: &'a Board, upload_limit_bytes: u64) -> Self {
        let (config, conditions) = (&board.config, &board.config.conditions);
        let offers = board.offers.iter();
        Self {
            id: &board.id,
            title: &board.title,
            description: &board.description,
            closed: board.closed,
            private: board.is_private(),
            public_answers: !board.is_private(),
            variant: config.tasks.variant,
            tasks: (!board.is_private()).then(|| PublicTasks {
                set: &config.tasks.source,
                digest: config.tasks.digest,
                count: board.tasks.len(),
            }),
            secrecy: board.secrecy.as_ref().map(|secrecy| SecrecyRules {
                round_to: secrecy.round_to,
                cost_bands_usd: &secrecy.cost_bands_usd,
                release_after_seconds: secrecy.slot.as_secs_f64(),
            }),
            levels: board.levels(),
            repeats: config.repeats,
            grader: config.scorer(),
            models: offers.map(|offer| OfferedModel::of(offer, board)).collect(),
            agents: &board.agents,
            own_key: board.own_key,
            audited: board.audit.is_some(),
            approve_above_usd: board.budget.approve_above_usd,
            network: board.network(),
            denied: &conditions.denied,
            limits: &conditions.limits,
            quotas: board.quotas,
            upload_limit_bytes,
        }
    }
}

impl<'a> OperatorRules<'a> {
    pub(super) fn of(board: &'a Board, upload_limit_bytes: u64) -> Self {
        Self {
            rules: Rules::of(board, upload_limit_bytes),
            attempts: board.attempts(),
            jobs: board.jobs,
            budget: board.budget,
        }
    }
}

impl<'a> OfferedModel<'a> {
    fn of(offer: &'a Offer, board: &Board) -> Self {
        let extra = offer.config.extra.iter();
        let extra = extra.map(|(alias, choice)| (alias.as_str(), choice.name.to_string()));
        Self {
            label: &offer.label,
            model: offer.config.main().name.to_string(),
            vision_model: offer.config.vision.name.to_string(),
            extra_models: extra.collect(),
            options: &offer.config.options,
            takes_own_key: board.takes_own_key(&offer.label),
        }
    }
}
