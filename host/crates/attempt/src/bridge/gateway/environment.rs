//! A program finds the gateway, and the run's models, by these variables.

use proctor_model::{Api, ModelConfig};

/// The supervisor forwards this address in the container to the socket.
const ADDRESS: &str = "http://127.0.0.1:3129";
/// Clients will not start without a key.
const DUMMY_KEY: &str = "proctor-gateway";

pub fn environment(config: Option<&ModelConfig>) -> Vec<(String, String)> {
    let openai = format!("{ADDRESS}/v1");
    let variables = [
        ("OPENAI_BASE_URL", openai.as_str()),
        ("OPENAI_API_BASE", &openai),
        ("OPENAI_API_KEY", DUMMY_KEY),
        ("ANTHROPIC_BASE_URL", ADDRESS),
        ("ANTHROPIC_API_BASE", ADDRESS),
        ("ANTHROPIC_API_KEY", DUMMY_KEY),
        ("PROCTOR_MODEL", main_name(config)),
    ];
    let mut all = Vec::from(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let context = config.and_then(|config| config.main().price.as_ref()?.context);
    all.extend(context.map(|tokens| ("PROCTOR_MODEL_CONTEXT".into(), tokens.to_string())));
    for model in config.map(ModelConfig::chat_models).unwrap_or_default() {
        all.push(match model.alias {
            None => ("PROCTOR_MODEL_API".into(), api_name(model.api).into()),
            Some(alias) => {
                let alias = alias.to_ascii_uppercase().replace(['-', '.'], "_");
                (format!("PROCTOR_EXTRA_MODEL_{alias}"), model.name.name)
            }
        });
    }
    all
}

pub fn main_name(config: Option<&ModelConfig>) -> &str {
    config.map_or("none", |config| &config.main().name.name)
}

fn api_name(api: Api) -> &'static str {
    match api {
        Api::OpenAiChat => "chat",
        Api::OpenAiResponses => "responses",
        Api::Anthropic => "anthropic",
        Api::Gemini => "gemini",
    }
}
