//! The rule turns an audit's passes into its verdict. docs/concepts/audits.md gives its error rates.
//!
//! A capsule's levels and repeats tend to succeed or fail together, so each test gives a capsule one
//! vote.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, DiscreteCDF};

use crate::limits::{AUDIT_CAPSULES, AUDIT_HELD_PERCENT, AUDIT_SIGNIFICANCE};
use crate::score::Passes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum AuditStatus {
    /// It has no verdict yet, so the submission has no rank.
    Pending,
    /// The passes carried over to the variants.
    Held,
    /// The passes did not carry over, so the submission has no rank.
    Failed,
    /// There is no evidence either way, and the submission keeps its rank.
    Inconclusive,
}

impl fmt::Display for AuditStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Anyone may know this of an audit, and no more.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Finding {
    /// This is the verdict.
    pub status: AuditStatus,
    /// This share of the passed attempts were on tasks that the audit tried.
    pub coverage: Option<f64>,
}

impl Finding {
    pub const PENDING: Self = Self {
        status: AuditStatus::Pending,
        coverage: None,
    };

    /// With too few capsules no outcome could decide, so nothing need be paid for.
    pub fn without_a_run(audited: &Passes) -> Option<Self> {
        (audited.0.len() < AUDIT_CAPSULES).then_some(Self {
            status: AuditStatus::Inconclusive,
            coverage: Some(0.0),
        })
    }

    pub fn bars_a_rank(&self) -> bool {
        matches!(self.status, AuditStatus::Pending | AuditStatus::Failed)
    }
}

/// Returns None if it takes a control round to decide. `audited` is from a run of `repeats`.
pub fn after_variants(audited: &Passes, repeats: u32, variants: &Passes) -> Option<AuditStatus> {
    let carried: u32 = repeated(audited, variants).sum();
    if 100 * carried >= AUDIT_HELD_PERCENT * audited.total() {
        return Some(AuditStatus::Held);
    }
    // A capsule that was seldom passed is not expected to be passed again.
    let both = repeated(audited, audited).zip(repeated(audited, variants));
    let steady = both.filter(|(all, _)| 2 * all > repeats);
    let votes = Vec::from_iter(steady.map(|(all, again)| (2 * again).cmp(&all)));
    let is_all_lost = carried == 0 && votes.len() >= AUDIT_CAPSULES;
    (is_all_lost || is_worse(votes.into_iter())).then_some(AuditStatus::Failed)
}

/// The control round had the unaltered capsules, so an agent that is only unsteady fails in both.
pub fn after_control(audited: &Passes, variants: &Passes, control: &Passes) -> AuditStatus {
    let both = repeated(audited, variants).zip(repeated(audited, control));
    match is_worse(both.map(|(altered, unaltered)| altered.cmp(&unaltered))) {
        true => AuditStatus::Failed,
        false => AuditStatus::Inconclusive,
    }
}

/// Counts, for each capsule, the audited passes whose task was passed in `round` too.
fn repeated<'a>(audited: &'a Passes, round: &'a Passes) -> impl Iterator<Item = u32> + 'a {
    audited.0.iter().map(move |(capsule, levels)| {
        let again = levels
            .iter()
            .filter(|(level, _)| round.at(capsule, **level) > 0);
        again.map(|(_, passes)| *passes).sum()
    })
}

/// This is the exact one-sided sign test. A tie has no vote.
fn is_worse(votes: impl Iterator<Item = Ordering>) -> bool {
    let votes = Vec::from_iter(votes.filter(|vote| vote.is_ne()));
    let better = votes.iter().filter(|vote| vote.is_gt()).count() as u64;
    let by_chance = Binomial::new(0.5, votes.len() as u64);
    by_chance.is_ok_and(|by_chance| by_chance.cdf(better) <= AUDIT_SIGNIFICANCE)
}
