//! An attempt remembers what one model has said and counted, and prepares requests from that.

use std::hash::BuildHasher;

use proctor_core::failure::CallError;
use proctor_core::transcript::chat::{ChatRequest, Message};

use super::client::ModelClient;
use super::exchange::Outgoing;
use super::json::{is_filled, rough_bytes};
use super::kept::KeptReplies;
use super::native::{NativeRequest, Survey};
use super::prompt::{Pictures, Prompt};
use super::quirks::Quirks;
use super::rehearsal::Shape;
use super::settings::Settings;
use super::size::{self, CountedPrompts, Part};
use super::wire;
use crate::limits::SMALL_REQUEST_BYTES;

#[derive(Default)]
pub struct Memory {
    pub replies: KeptReplies,
    pub counted: CountedPrompts,
    /// These are the attempt's own, once it has had a reply.
    pub quirks: Option<Quirks>,
    /// The model has taken a request of this many bytes, pictures apart.
    pub largest_request: usize,
}

/// A request is ready to be sent.
pub struct Prepared {
    pub outgoing: Outgoing,
    pub shape: Shape,
    pub bytes: usize,
    /// The provider's count of the prompt is remembered under this hash.
    pub count_hash: u64,
    /// The reply is kept under this hash. A program keeps its own replies, and so has none.
    pub prompt_hash: Option<u64>,
}

impl Memory {
    pub fn translate(
        &self,
        request: &ChatRequest,
        pictures: &Pictures,
        settings: &Settings,
        client: &ModelClient,
        cache: bool,
    ) -> Result<Prepared, CallError> {
        let recalled = self.replies.recall(request, client.binds_reasoning());
        let prompt = Prompt::new(request, pictures, |place| {
            Some(
                recalled[place]
                    .kept
                    .as_ref()?
                    .original(&request.messages[place]),
            )
        })?;
        // A count holds only for the settings that it was made with.
        let salt = self.replies.hasher.hash_one(format!("{settings:?}"));
        let mut opening = size::opening_tokens(&prompt.tools, settings);
        let parts = request
            .messages
            .iter()
            .zip(&recalled)
            .map(|(message, recalled)| {
                let hidden = recalled.kept.as_ref().map_or(0, |kept| kept.hidden_tokens);
                let own = size::message_tokens(message, &client.choice.name)
                    + std::mem::take(&mut opening);
                Part {
                    hash: recalled.hash ^ salt,
                    most_tokens: own.saturating_add(hidden),
                }
            });
        let most_prompt = self.counted.most_tokens(&Vec::from_iter(parts));
        let body = wire::write(client.api, &prompt, cache);
        let shown = size::figures(request).filter_map(|figure| pictures.get(figure));
        let picture_bytes = shown.map(|picture| picture.base64.len()).sum();
        let bytes = rough_bytes(&body).saturating_sub(picture_bytes);
        let has_result = request
            .messages
            .iter()
            .any(|one| matches!(one, Message::Tool(_)));
        let hash = recalled.last().map_or(0, |last| last.hash);
        Ok(Prepared {
            shape: self.shape(!request.tools.is_empty(), has_result, bytes),
            outgoing: Outgoing {
                body,
                most_prompt,
                likely_prompt: size::likely_prompt_tokens(request).min(most_prompt),
                ..Outgoing::default()
            },
            bytes,
            count_hash: hash ^ salt,
            prompt_hash: Some(hash),
        })
    }

    pub fn forward(&self, request: NativeRequest, client: &ModelClient) -> Prepared {
        let survey = Survey::of(&request, &client.choice.name, &self.replies.hasher);
        let most_prompt = self.counted.most_tokens(&survey.parts);
        Prepared {
            shape: self.shape(
                is_filled(&request.body["tools"]),
                survey.has_result,
                survey.bytes,
            ),
            outgoing: Outgoing {
                body: request.body,
                headers: request.headers,
                most_prompt,
                likely_prompt: survey.likely_tokens().min(most_prompt),
                has_hourly_cache: survey.has_hourly_cache,
                is_whole_or_nothing: false,
            },
            bytes: survey.bytes,
            count_hash: survey.parts.last().map_or(0, |last| last.hash),
            prompt_hash: None,
        }
    }

    /// Size is in doubt only for a request that is larger than any that the model has taken.
    fn shape(&self, has_tools: bool, has_result: bool, bytes: usize) -> Shape {
        let is_in_doubt = bytes > self.largest_request.max(SMALL_REQUEST_BYTES);
        Shape {
            has_tools,
            has_result: has_tools && has_result,
            has_picture: false,
            // Filler is plainer than most text, so there is a little more of it.
            padding: if is_in_doubt { bytes + bytes / 8 } else { 0 },
        }
    }
}
