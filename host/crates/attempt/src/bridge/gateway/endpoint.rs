//! Each endpoint for chat has the format of one provider's API.

use proctor_core::failure::CallError;
use proctor_model::Api;
use serde_json::Value;

use super::request::GatewayRequest;
use super::response::GatewayResponse;
use super::{completions, messages, responses};

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Endpoint {
    Completions,
    Responses,
    Messages,
}

impl Endpoint {
    /// The allow-list knows it by this name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Completions => "completions",
            Self::Responses => "responses",
            Self::Messages => "messages",
        }
    }

    pub fn api(self) -> Api {
        match self {
            Self::Completions => Api::OpenAiChat,
            Self::Responses => Api::OpenAiResponses,
            Self::Messages => Api::Anthropic,
        }
    }

    /// The body must have been through the allow-list.
    pub fn read(self, body: &Value) -> Result<GatewayRequest, CallError> {
        match self {
            Self::Completions => completions::read(body),
            Self::Responses => responses::read(body),
            Self::Messages => messages::read(body),
        }
    }

    /// Says whether a translation keeps the meaning of one of a request's keys.
    pub fn translates(self, key: &str) -> bool {
        let own = match self {
            Self::Completions => completions::TRANSLATED,
            Self::Responses => responses::TRANSLATED,
            Self::Messages => messages::TRANSLATED,
        };
        let shared = ["model", "stream", "stream_options", "tools", "tool_choice"];
        own.contains(&key) || shared.contains(&key) || matches!(key, "temperature" | "top_p")
    }

    /// This writes a reply from a model of another API.
    pub fn whole(self, response: &GatewayResponse<'_>, request: &Value) -> Value {
        match self {
            Self::Completions => completions::whole(response),
            Self::Responses => responses::whole(response, request),
            Self::Messages => messages::whole(response),
        }
    }
}
