//! A conversation with a model, as the interface has it and as it is stored.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// This is a picture that `vision.load` issued. An agent may pass any text as one.
pub type Figure = String;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChatRequest {
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    /// The settings are JSON text, as the agent gave it.
    pub settings: String,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "kebab-case")]
pub enum Message {
    System { text: String },
    User { text: String, figures: Vec<Figure> },
    Assistant(Turn),
    Tool(ToolResult),
}

/// This is what the model said in one turn.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Turn {
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    /// The id is None in a turn that the agent wrote itself.
    pub id: Option<String>,
    /// The details are JSON text: `stop`, `usage`, `cost_usd`, `reasoning`. They are empty in a
    /// turn that is sent back.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub details: String,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The parameters are a JSON Schema, as text.
    pub parameters: String,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The arguments are as the model wrote them, so they may be malformed.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub content: String,
    pub figures: Vec<Figure>,
    pub is_error: bool,
}

/// Tokens are counted by how they are priced. No token is in two classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Usage {
    /// These tokens of the prompt were neither read from the cache nor written to it.
    pub input: u64,
    /// These were read from the provider's cache.
    pub cached: u64,
    /// These were written to the provider's cache.
    pub cache_write: u64,
    /// These make up the reply, without its reasoning.
    pub output: u64,
    /// These went on reasoning.
    pub reasoning: u64,
    /// The provider left out a count, so the host estimated it.
    pub estimated: bool,
}

impl Usage {
    pub fn total(&self) -> u64 {
        [self.cached, self.cache_write, self.output, self.reasoning]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }
}

/// This is what model calls have used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Spend {
    /// This counts the calls.
    pub model_calls: u64,
    /// They used these tokens.
    pub usage: Usage,
    /// They cost this. It is unknown once any call had no known price.
    pub cost_usd: Option<f64>,
}

impl Default for Spend {
    fn default() -> Self {
        Self {
            model_calls: 0,
            usage: Usage::default(),
            cost_usd: Some(0.0),
        }
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(spends: I) -> Self {
        let mut total = Self::default();
        spends.for_each(|spend| total += spend);
        total
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Self) {
        for (sum, count) in [
            (&mut self.model_calls, more.model_calls),
            (&mut self.usage.input, more.usage.input),
            (&mut self.usage.cached, more.usage.cached),
            (&mut self.usage.cache_write, more.usage.cache_write),
            (&mut self.usage.output, more.usage.output),
            (&mut self.usage.reasoning, more.usage.reasoning),
        ] {
            *sum = sum.saturating_add(count);
        }
        self.usage.estimated = self.usage.estimated || more.usage.estimated;
        self.cost_usd = self.cost_usd.zip(more.cost_usd).map(|(a, b)| a + b);
    }
}
