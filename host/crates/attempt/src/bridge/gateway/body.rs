//! A request's body is read within an attempt's share of the host's memory, and parsed.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use proctor_core::failure::CallError;
use proctor_core::text;
use regex::{Captures, Regex};
use serde_json::Value;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use crate::limits::{GATEWAY_BODY_BYTES, GATEWAY_BODY_TIME, GATEWAY_CALLS, GATEWAY_MEMORY_BYTES};

/// A parsed value takes about this much, besides its text.
const VALUE_BYTES: usize = 128;

/// The lock lets one body at a time arrive, before its size is known.
pub struct Bodies(Mutex<Arc<Semaphore>>);

impl Bodies {
    pub fn new() -> Self {
        Self(Mutex::new(Arc::new(Semaphore::new(GATEWAY_MEMORY_BYTES))))
    }

    /// The caller holds the permit for as long as it holds the request.
    pub async fn parse(&self, body: Incoming) -> Result<(Value, OwnedSemaphorePermit), CallError> {
        let memory = self.0.lock().await;
        let bytes = read(body).await?;
        let values = proctor_model::check_json([&bytes])?;
        let least = GATEWAY_MEMORY_BYTES / GATEWAY_CALLS;
        let share = (bytes.len() + values * VALUE_BYTES).clamp(least, GATEWAY_MEMORY_BYTES);
        let permit = memory.clone().acquire_many_owned(share as u32).await;
        Ok((parse(&bytes)?, permit.expect("it is never closed")))
    }
}

pub async fn discard(mut body: Incoming) {
    let drain = async { while let Some(Ok(_)) = body.frame().await {} };
    let _ = tokio::time::timeout(GATEWAY_BODY_TIME, drain).await;
}

async fn read(body: Incoming) -> Result<Bytes, CallError> {
    let whole = Limited::new(body, GATEWAY_BODY_BYTES as usize).collect();
    match tokio::time::timeout(GATEWAY_BODY_TIME, whole).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            let limit = text::size(GATEWAY_BODY_BYTES);
            Err(CallError::ContextFull(format!(
                "a request is at most {limit}"
            )))
        }
        _ => Err(CallError::Invalid(
            "the request did not arrive whole".into(),
        )),
    }
}

/// A program that cuts a tool's output may cut a character in two, and would send that for ever.
fn parse(bytes: &[u8]) -> Result<Value, CallError> {
    serde_json::from_slice(bytes)
        .or_else(|_| serde_json::from_str(&repair(bytes)))
        .map_err(|error| CallError::Invalid(format!("the request is not JSON: {error}")))
}

/// Bytes that are not UTF-8, and halves of surrogate pairs, become replacement characters.
fn repair(bytes: &[u8]) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}";
        let half = r"\\u[dD][89a-fA-F][[:xdigit:]]{2}";
        Regex::new(&format!(r"(\\\\|{pair})|{half}")).expect("a valid pattern")
    });
    let text = String::from_utf8_lossy(bytes);
    let mend = |found: &Captures<'_>| {
        found
            .get(1)
            .map_or("\u{fffd}", |whole| whole.as_str())
            .to_owned()
    };
    ESCAPE.replace_all(&text, mend).into_owned()
}

#[cfg(test)]
#[test]
fn half_a_character_is_replaced_and_whole_ones_are_kept() {
    let json = b"\"\\ud83d \\ud83d\\ude00 \\ude00\\ud83d\\ud83d\\ude00 \\\\ud83d \xe2\x82\"";
    assert_eq!(
        parse(json).unwrap(),
        "\u{fffd} 😀 \u{fffd}\u{fffd}😀 \\ud83d \u{fffd}"
    );
}
