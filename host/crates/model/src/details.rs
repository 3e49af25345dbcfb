//! A reply's `details` tell an agent how it ended, and what it cost.

use proctor_core::transcript::chat::{Spend, Usage};
use serde::{Deserialize, Serialize};

use super::config::ModelChoice;
use super::reply::{FinishReason, Reply};
use crate::limits::LEAST_OUTPUT_TOKENS;

#[derive(Debug, Serialize, Deserialize)]
pub struct Details {
    pub stop: FinishReason,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    /// What must be left for a call that goes on from this reply, before anything is added.
    pub reserve_usd: Option<f64>,
    #[serde(default)]
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    /// This is the provider's category for a refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// Settings that the model rejected, and so did without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
}

impl Details {
    pub(crate) fn new(reply: &Reply, spend: Spend, model: &ModelChoice, dropped: &[&str]) -> Self {
        let price = model.price.as_ref().map(|price| price.today());
        Self {
            stop: reply.finish_reason,
            usage: spend.usage,
            cost_usd: spend.cost_usd,
            reserve_usd: price
                .map(|price| price.most_cost(spend.usage.total(), LEAST_OUTPUT_TOKENS)),
            model: model.name.to_string(),
            reasoning: Some(reply.reasoning.clone()).filter(|text| !text.is_empty()),
            refusal: reply.refusal.clone(),
            dropped: dropped.iter().map(ToString::to_string).collect(),
        }
    }
}
