//! Each wire format writes a conversation, assembles a stream into a whole reply, and reads that.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use serde_json::Value;

use super::api::Api;
use super::counts::Counts;
use super::prompt::Prompt;
use super::provider_error::{Kind, ProviderError};
use super::reply::Reply;

/// Writes the messages and the tools. `cache` asks for caching where the provider charges for it.
pub fn write(api: Api, prompt: &Prompt<'_>, cache: bool) -> Value {
    match api {
        Api::OpenAiChat => chat::write(prompt),
        Api::OpenAiResponses => responses::write(prompt),
        Api::Anthropic => anthropic::write(prompt, cache),
        Api::Gemini => gemini::write(prompt),
    }
}

/// Adds an event to the reply so far, and says whether that is now whole.
pub fn assemble(api: Api, whole: &mut Value, event: Value) -> bool {
    match api {
        Api::OpenAiChat => chat::assemble(whole, event),
        Api::OpenAiResponses => responses::assemble(whole, event),
        Api::Anthropic => anthropic::assemble(whole, event),
        Api::Gemini => gemini::assemble(whole, event),
    }
}

/// Tidies a reply whose stream has ended.
pub fn finish(api: Api, whole: &mut Value) {
    match api {
        Api::OpenAiChat => chat::finish(whole),
        Api::Anthropic => anthropic::finish(whole),
        Api::OpenAiResponses | Api::Gemini => {}
    }
}

pub fn read(api: Api, body: Value) -> Result<Reply, ProviderError> {
    if let Some(error) = ProviderError::within(&body) {
        return Err(error);
    }
    let mut reply = match api {
        Api::OpenAiChat => chat::read(&body),
        Api::OpenAiResponses => responses::read(&body),
        Api::Anthropic => anthropic::read(&body),
        Api::Gemini => gemini::read(&body),
    }?;
    reply.counts = Counts::read(api, &body);
    if reply.never_ran() {
        let message = match reply.content.is_null() {
            true => format!("the reply has no content: {body}"),
            false => "the reply is empty, and the model never ran".to_owned(),
        };
        return Err(ProviderError::new(Kind::Transient, message));
    }
    Ok(Reply { body, ..reply })
}
