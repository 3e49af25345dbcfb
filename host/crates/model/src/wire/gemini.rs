//! This is Gemini's `generateContent`.

use serde_json::{Value, json};

use crate::json::{array, fields, is_filled, items, place, remove, text};
use crate::prompt::{AssistantTurn, Entry, Prompt, ToolOutput};
use crate::provider_error::ProviderError;
use crate::reply::{RawCall, Reply};

const SIGNATURE: &str = "thoughtSignature";
/// Google takes this in place of the signature of a call that its model did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn write(prompt: &Prompt<'_>) -> Value {
    let (instructions, entries) = prompt.instructions();
    let mut contents: Vec<Value> = Vec::new();
    for entry in entries {
        let (role, parts) = match entry {
            // At the top, it would change the prompt that is cached.
            Entry::System(text) => ("user", vec![text_part(text)]),
            Entry::User(text, pictures) => {
                let pictures = pictures.iter().map(|picture| {
                    json!({"inline_data": {"mime_type": picture.media_type, "data": &*picture.base64}})
                });
                (
                    "user",
                    pictures.chain(text.as_deref().map(text_part)).collect(),
                )
            }
            Entry::Assistant(turn) => ("model", model(turn)),
            Entry::Results(outputs) => ("user", results(outputs, contents.last())),
        };
        contents.push(json!({"role": role, "parts": parts}));
    }
    let mut body = json!({});
    if !instructions.is_empty() {
        body["systemInstruction"]["parts"] = instructions.into_iter().map(text_part).collect();
    }
    body["contents"] = contents.into();
    if !prompt.tools.is_empty() {
        let functions = Value::from_iter(prompt.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema})
        }));
        body["tools"] = json!([{"functionDeclarations": functions}]);
    }
    body
}

fn text_part(text: &str) -> Value {
    json!({"text": text})
}

fn model(turn: &AssistantTurn<'_>) -> Vec<Value> {
    let original = turn.original.map_or(&Value::Null, |one| one.content);
    if turn.original.is_some_and(|original| original.is_whole) {
        return items(original).cloned().collect();
    }
    let mut parts = Vec::from_iter(turn.text.map(text_part));
    parts.extend(turn.calls.iter().map(
        |call| json!({"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}}),
    ));
    let signature = items(original)
        .find_map(|part| part.get(SIGNATURE))
        .cloned();
    let signature = signature.or_else(|| turn.calls.first().map(|_| NO_SIGNATURE.into()));
    let first_call = parts.len() - turn.calls.len().max(1);
    if let Some(signature) = signature {
        parts[first_call][SIGNATURE] = signature;
    }
    parts
}

/// A result has the name and the id that its call was sent with. Gemini often gives a call no id.
fn results(outputs: &[ToolOutput<'_>], turn: Option<&Value>) -> Vec<Value> {
    let parts = turn.into_iter().flat_map(|turn| items(&turn["parts"]));
    let calls = parts.filter_map(|part| part.get("functionCall"));
    let results = outputs.iter().zip(calls).map(|(output, call)| {
        let mut response = json!({"name": call["name"], "response": {"content": output.marked()}});
        if let Some(id) = call.get("id") {
            response["id"] = id.clone();
        }
        json!({"functionResponse": response})
    });
    results.collect()
}

/// Each event is a small reply. Its text joins the text before it, unless either is signed.
pub fn assemble(whole: &mut Value, mut event: Value) -> bool {
    let mut candidates = remove(&mut event, "candidates").unwrap_or_default();
    for (key, value) in fields(&event) {
        *place(whole, &[key]) = value.clone();
    }
    if let Some(piece) = candidates.get_mut(0) {
        let candidate = array(place(whole, &["candidates"]));
        candidate.resize(1, json!({"content": {"role": "model"}}));
        let content = remove(piece, "content").unwrap_or_default();
        for part in items(&content["parts"]) {
            add_part(array(place(&mut candidate[0], &["content", "parts"])), part);
        }
        for (key, value) in fields(piece) {
            *place(&mut candidate[0], &[key]) = value.clone();
        }
    }
    is_filled(&whole["candidates"][0]["finishReason"])
        || is_filled(&whole["promptFeedback"]["blockReason"])
}

fn add_part(parts: &mut Vec<Value>, part: &Value) {
    let is_plain = |part: &Value| {
        part["text"].is_string() && fields(part).all(|(key, _)| key == "text" || key == "thought")
    };
    let last = parts
        .last_mut()
        .filter(|last| is_plain(last) && is_plain(part) && last["thought"] == part["thought"]);
    match last.map(|last| &mut last["text"]) {
        Some(Value::String(so_far)) => so_far.push_str(text(&part["text"])),
        // A stream often closes with an empty part, which a whole reply does not have.
        _ if is_plain(part) && part["text"] == "" => {}
        _ => parts.push(part.clone()),
    }
}

pub fn read(body: &Value) -> Result<Reply, ProviderError> {
    let candidate = &body["candidates"][0];
    let parts = &candidate["content"]["parts"];
    let mut reply = Reply {
        content: parts.clone(),
        ..Reply::default()
    };
    for part in items(parts) {
        let is_thought = part["thought"] == true;
        reply.has_hidden_parts |= is_thought || is_filled(&part[SIGNATURE]);
        match part.get("functionCall") {
            Some(call) => reply
                .calls
                .push(RawCall::new(&call["id"], &call["name"], &call["args"])),
            None if is_thought => reply.reasoning.push_str(text(&part["text"])),
            None => reply.text.push_str(text(&part["text"])),
        }
    }
    reply.set_finish_reason(text(&candidate["finishReason"]))?;
    if let Some(reason) = body["promptFeedback"]["blockReason"].as_str() {
        reply.refuse(reason);
    }
    Ok(reply)
}
