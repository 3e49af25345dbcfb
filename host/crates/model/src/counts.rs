//! Each provider and router reports its token counts under names of its own.

use proctor_core::transcript::chat::Usage;
use serde_json::Value;

use super::api::Api;

const CACHE_READS: &[&str] = &[
    "cached_tokens",
    "cache_read_input_tokens",
    "cache_read_tokens",
    "prompt_cache_hit_tokens",
];
const CACHE_WRITES: &[&str] = &[
    "cache_write_tokens",
    "cache_creation_tokens",
    "cache_creation_input_tokens",
];

/// Token counts as reported. The totals include the classes that follow them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub prompt: Option<u64>,
    cached: u64,
    cache_write: u64,
    pub completion: Option<u64>,
    reasoning: u64,
    /// OpenRouter says what it billed, in dollars.
    pub cost: Option<f64>,
}

impl Counts {
    pub fn read(api: Api, body: &Value) -> Self {
        let places = [
            "/usageMetadata",
            "/usage",
            "/x_groq/usage",
            "/choices/0/usage",
        ];
        let usage = places
            .iter()
            .find_map(|at| body.pointer(at).filter(|usage| usage.is_object()));
        let usage = usage.unwrap_or(&Value::Null);
        let count = |place: &str| usage.pointer(place).and_then(Value::as_u64).unwrap_or(0);
        let sum = |places: &[&str]| {
            places
                .iter()
                .map(|at| count(at))
                .fold(0, u64::saturating_add)
        };
        let openai = |input: &str, output: &str| {
            let prompt = count(&format!("/{input}_tokens"));
            // Some compatible servers leave reasoning out of the completion, but not out of the total.
            let rest = count("/total_tokens").saturating_sub(prompt);
            let most = |names: &[&str]| {
                let counts = names.iter().map(|name| {
                    count(&format!("/{name}"))
                        .max(count(&format!("/{input}_tokens_details/{name}")))
                });
                counts.max().unwrap_or(0)
            };
            [
                prompt,
                most(CACHE_READS),
                most(CACHE_WRITES),
                count(&format!("/{output}_tokens")).max(rest),
                count(&format!("/{output}_tokens_details/reasoning_tokens")),
            ]
        };
        let [prompt, cached, cache_write, completion, reasoning] = match api {
            Api::OpenAiChat => openai("prompt", "completion"),
            Api::OpenAiResponses => openai("input", "output"),
            Api::Anthropic => {
                let (read, write) = ("/cache_read_input_tokens", "/cache_creation_input_tokens");
                [
                    sum(&["/input_tokens", read, write]),
                    count(read),
                    count(write),
                    count("/output_tokens"),
                    count("/output_tokens_details/thinking_tokens"),
                ]
            }
            Api::Gemini => [
                count("/promptTokenCount"),
                count("/cachedContentTokenCount"),
                0,
                sum(&["/candidatesTokenCount", "/thoughtsTokenCount"]),
                count("/thoughtsTokenCount"),
            ],
        };
        // No prompt is empty, so a server that says 0 has not counted.
        Self {
            prompt: Some(prompt).filter(|&tokens| tokens > 0),
            cached,
            cache_write,
            completion: Some(completion).filter(|&tokens| tokens > 0),
            reasoning,
            cost: usage["cost"].as_f64(),
        }
    }

    /// Splits the totals into classes. An estimate stands in for a total that is missing.
    pub fn usage(self, likely_prompt: u64, likely_completion: u64) -> Usage {
        let prompt = self.prompt.unwrap_or(likely_prompt);
        let completion = self.completion.unwrap_or(likely_completion);
        let cached = self.cached.min(prompt);
        let cache_write = self.cache_write.min(prompt - cached);
        let reasoning = self.reasoning.min(completion);
        Usage {
            input: prompt - cached - cache_write,
            cached,
            cache_write,
            output: completion - reasoning,
            reasoning,
            estimated: self.prompt.is_none() || (self.completion.is_none() && completion > 0),
        }
    }
}
