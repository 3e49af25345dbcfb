//! A request as it arrived, read the same way whatever its wire format.

use axum::http::HeaderMap;
use base64::prelude::*;
use serde_json::Value;

use super::Wire;

#[derive(Clone, Debug)]
pub struct Request {
    pub wire: Wire,
    pub path: String,
    /// The API key that came with it.
    pub key: String,
    pub headers: HeaderMap,
    pub body: Value,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
enum Piece {
    /// The start of one of the model's turns.
    Turn,
    Text(String),
    Image(String),
    Call(String),
    Result {
        id: String,
        text: String,
        images: Vec<String>,
    },
}

impl Request {
    pub(super) fn new(path: &str, headers: &HeaderMap, body: Value) -> Self {
        let (wire, header, fields) = match path.rsplit(['/', ':']).next() {
            Some("completions") => (Wire::OpenAi, "authorization", ["", "messages"]),
            Some("responses") => (
                Wire::OpenAiResponses,
                "authorization",
                ["instructions", "input"],
            ),
            Some("messages") => (Wire::Anthropic, "x-api-key", ["system", "messages"]),
            Some("generateContent" | "streamGenerateContent") => (
                Wire::Gemini,
                "x-goog-api-key",
                ["systemInstruction", "contents"],
            ),
            _ => panic!("no provider serves {path}"),
        };
        // Azure has a header of its own, and Anthropic takes a bearer token too.
        let names = [header, "api-key", "authorization"];
        let key = names.into_iter().find_map(|name| headers.get(name));
        let key = key.unwrap().to_str().unwrap();
        let mut pieces = Vec::new();
        read(&body[fields[0]], &mut pieces);
        pieces.extend(
            body[fields[1]]
                .as_str()
                .map(|text| Piece::Text(text.into())),
        );
        let mut in_turn = false;
        for message in items(&body[fields[1]]) {
            let is_models = matches!(message["role"].as_str(), Some("assistant" | "model"))
                || matches!(
                    message["type"].as_str(),
                    Some("function_call" | "custom_tool_call" | "reasoning")
                );
            if is_models && !in_turn {
                pieces.push(Piece::Turn);
            }
            in_turn = is_models;
            read(message, &mut pieces);
        }
        Self {
            wire,
            path: path.to_owned(),
            key: key.trim_start_matches("Bearer ").to_owned(),
            headers: headers.clone(),
            body,
            pieces,
        }
    }

    /// How many turns the model has had in this conversation.
    pub fn turn(&self) -> usize {
        let is_turn = |piece: &&Piece| matches!(piece, Piece::Turn);
        self.pieces.iter().filter(is_turn).count()
    }

    /// The text of every message and tool result, in order.
    pub fn texts(&self) -> Vec<&str> {
        let texts = self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(text) | Piece::Result { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    pub fn last_text(&self) -> &str {
        self.texts().pop().unwrap_or_default()
    }

    pub fn mentions(&self, words: &str) -> bool {
        self.texts().iter().any(|text| text.contains(words))
    }

    pub fn tool_results(&self) -> Vec<&str> {
        let results = self.pieces.iter().filter_map(|piece| match piece {
            Piece::Result { text, .. } => Some(text.as_str()),
            _ => None,
        });
        results.collect()
    }

    /// The files of the pictures in it.
    pub fn images(&self) -> Vec<Vec<u8>> {
        let images = self.pieces.iter().flat_map(|piece| match piece {
            Piece::Image(base64) => std::slice::from_ref(base64),
            Piece::Result { images, .. } => images.as_slice(),
            _ => &[],
        });
        let decode = |base64| BASE64_STANDARD.decode(base64).unwrap();
        images.map(decode).collect()
    }

    /// The names of the tools on offer, as they are on the wire: with the host's prefix.
    pub fn tools(&self) -> Vec<&str> {
        let tools = match self.wire {
            Wire::Gemini => &self.body["tools"][0]["functionDeclarations"],
            _ => &self.body["tools"],
        };
        let names = items(tools).map(|tool| &tool.get("function").unwrap_or(tool)["name"]);
        names.filter_map(Value::as_str).collect()
    }

    /// The most output that it allows.
    pub fn max_tokens(&self) -> Option<u64> {
        let places = [
            "/max_tokens",
            "/max_completion_tokens",
            "/max_output_tokens",
            "/generationConfig/maxOutputTokens",
        ];
        places
            .iter()
            .find_map(|place| self.body.pointer(place)?.as_u64())
    }

    pub fn wants_stream(&self) -> bool {
        self.body["stream"] == true || self.path.ends_with(":streamGenerateContent")
    }

    /// Whether this is of the exchange that the host holds before a run, and again after a refusal.
    pub fn is_check(&self) -> bool {
        self.mentions("This is a check of the connection.")
    }

    /// Whether this is the tiny request by which the host sees that the provider is up.
    pub fn is_probe(&self) -> bool {
        self.texts() == ["Say OK."]
    }

    /// Why a real provider would answer 400.
    pub(super) fn flaw(&self) -> Option<String> {
        let mut waiting = Vec::new();
        for piece in self.pieces.iter().chain([&Piece::Turn]) {
            match piece {
                Piece::Call(id) => waiting.push(id),
                Piece::Result { id, .. } => match waiting.iter().position(|call| *call == id) {
                    Some(place) => drop(waiting.remove(place)),
                    None => return Some(format!("the result {id} answers no tool call")),
                },
                Piece::Text(text) if self.wire == Wire::Anthropic && text.trim().is_empty() => {
                    return Some("text content blocks must be non-empty".into());
                }
                _ if !waiting.is_empty() => {
                    return Some(format!("the tool call {} has no result", waiting[0]));
                }
                _ => {}
            }
        }
        None
    }
}

pub(super) fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// The formats use different keys for the same things, so one reader serves them all.
fn read(value: &Value, pieces: &mut Vec<Piece>) {
    let text = |place: &str| Some(value.pointer(place)?.as_str()?.to_owned());
    let first = |places: &[&str]| places.iter().find_map(|place| text(place));
    // Gemini pairs a result with its call by the name, where the call has no id.
    let result = first(&["/tool_call_id", "/tool_use_id"])
        .or_else(|| first(&["/functionResponse/id", "/functionResponse/name"]))
        .or_else(|| text("/call_id").filter(|_| value.get("output").is_some()));
    let call = first(&["/call_id", "/functionCall/id", "/functionCall/name"]).or_else(|| {
        text("/id").filter(|_| value["type"] == "function" || value["type"] == "tool_use")
    });
    let image = [
        "/image_url",
        "/image_url/url",
        "/source/data",
        "/inline_data/data",
    ];
    if let Some(id) = result {
        pieces.push(read_result(id, value));
    } else if let Some(id) = call {
        pieces.push(Piece::Call(id));
    } else if let Some(data) = first(&image) {
        pieces.push(Piece::Image(data.rsplit(',').next().unwrap().to_owned()));
    } else if let Some(text) = first(&["", "/text"]) {
        pieces.extend((value["thought"] != true).then_some(Piece::Text(text)));
    } else if value.is_object() {
        for key in ["content", "parts", "tool_calls"] {
            read(&value[key], pieces);
        }
    } else {
        items(value).for_each(|item| read(item, pieces));
    }
}

fn read_result(id: String, result: &Value) -> Piece {
    let (mut text, mut images, mut inner) = (String::new(), Vec::new(), Vec::new());
    for place in ["/content", "/output", "/functionResponse/response/content"] {
        read(result.pointer(place).unwrap_or(&Value::Null), &mut inner);
    }
    for piece in inner {
        match piece {
            Piece::Text(more) => text.push_str(&more),
            Piece::Image(image) => images.push(image),
            _ => {}
        }
    }
    Piece::Result { id, text, images }
}
