//! What a provider's error means. They have no common codes, so their wording counts too.

use std::error::Error;
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::json::is_filled;
use crate::limits::LONGEST_RETRY_AFTER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An overload, a 5xx, or a body that is no reply.
    Transient,
    RateLimited,
    /// The connection broke once the request was on its way, so the provider may bill it.
    Broken,
    Unreachable,
    /// The provider took the request, and then fell silent.
    TimedOut,
    /// The provider could not parse what its own model wrote.
    Malformed,
    /// The key, the account's credit, or the model's name.
    Account,
    ContextFull,
    Rejected,
}

#[derive(Clone, Debug)]
pub struct ProviderError {
    pub kind: Kind,
    pub message: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

const CONTEXT_FULL: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context limit",
    "context size",
    "maximum model length",
    "maximum prompt length",
    "prompt is too long",
    "exceeds the maximum number of tokens",
    "request too large",
    "request_too_large",
    "string_above_max_length",
];

const ACCOUNT: &[&str] = &[
    "insufficient_quota",
    "credit balance",
    "api key not valid",
    "api_key_invalid",
    "api key expired",
    "failed_precondition",
    "reached your specified",
    "credit_balance_exhausted",
    "usage_limit_exceeded",
    "spend_limit",
    "spending cap",
    "credits are depleted",
    "model_not_found",
    "invalid model",
    "not a valid model",
    "unexpected model name",
    // In the id of a daily quota of Gemini's, which comes with a delay of seconds all the same.
    "perday",
];

/// Parts of the codes with which a stream fails a request for what is in it.
const REFUSED_CODES: &[&str] = &["invalid_", "image", "policy", "content_filter"];

/// An error with status 200 is in one of these places, in a reply or in an event of its stream.
const ERROR_PLACES: &[&str] = &["/error", "/choices/0/error", "/response/error", "/0/error"];

/// A router wraps its upstream's words in its own, under these keys.
const MESSAGE_KEYS: &[&str] = &[
    "error",
    "errors",
    "message",
    "msg",
    "status_msg",
    "detail",
    "metadata",
    "raw",
    "innererror",
    "cause",
];

impl ProviderError {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            status: None,
            retry_after: None,
        }
    }

    /// Says whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        use Kind::*;
        matches!(
            self.kind,
            Transient | RateLimited | Broken | Unreachable | TimedOut
        )
    }

    /// In lower case and without links: OpenAI's refusal of a prompt links to its guide to reasoning.
    pub fn complaint(&self) -> String {
        let words = self.message.split_whitespace();
        let words: Vec<&str> = words.filter(|word| !word.contains("://")).collect();
        words.join(" ").to_lowercase()
    }

    pub fn of_transport(error: &reqwest::Error) -> Self {
        let kind = match error.is_connect() {
            true => Kind::Unreachable,
            false => Kind::Broken,
        };
        let causes = std::iter::successors(Some(error as &dyn Error), |&e| e.source());
        Self::new(kind, causes.last().unwrap_or(error).to_string())
    }

    /// Finds an error that came with status 200, in a reply or in an event of its stream.
    pub fn within(body: &Value) -> Option<Self> {
        let mut places = ERROR_PLACES.iter().filter_map(|place| body.pointer(place));
        let is_error = body["type"] == "error" || body["object"] == "error";
        let error = places.find(|error| is_filled(error));
        let error = error.or(is_error.then_some(body))?;
        let codes = ["code", "status", "status_code", "type"].map(|key| &error[key]);
        let status = codes.iter().find_map(|code| {
            let number = code.as_u64().or_else(|| code.as_str()?.parse().ok())?;
            u16::try_from(number)
                .ok()
                .filter(|n| (400..600).contains(n))
        });
        let names = String::from_iter(codes.iter().filter_map(|code| code.as_str()));
        let status = status.unwrap_or(match () {
            () if names.contains("rate_limit") => 429,
            () if REFUSED_CODES.iter().any(|part| names.contains(part)) => 400,
            () => 500,
        });
        let body = serde_json::json!({"error": error}).to_string();
        Some(Self::of_status(status, &body, &HeaderMap::new()))
    }

    pub fn of_status(status: u16, body: &str, headers: &HeaderMap) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let lower = body.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let kind = match status {
            300..=399 | 401..=405 => Kind::Account,
            _ if json["error"]["failed_generation"].is_string() => Kind::Malformed,
            _ if says(ACCOUNT) => Kind::Account,
            413 => Kind::ContextFull,
            _ if says(CONTEXT_FULL) => Kind::ContextFull,
            429 => Kind::RateLimited,
            408 | 409 | 424 | 425 | 498.. => Kind::Transient,
            _ => Kind::Rejected,
        };
        let mut words = Vec::new();
        collect_messages(json, &mut words);
        words.dedup();
        let words = Some(words.join(": ")).filter(|words| !words.is_empty());
        let mut message = format!("HTTP {status}: {}", words.as_deref().unwrap_or(body));
        // OpenAI may name the parameter at fault only here.
        let parameter = json["error"]["param"].as_str();
        if let Some(parameter) = parameter.filter(|name| !message.contains(*name)) {
            message = format!("{message} ({parameter})");
        }
        Self {
            kind,
            message,
            status: Some(status),
            retry_after: retry_after(headers, json),
        }
    }
}

fn collect_messages(value: &Value, words: &mut Vec<String>) {
    match value {
        Value::String(text) => match serde_json::from_str(text) {
            Ok(inner @ Value::Object(_)) => collect_messages(&inner, words),
            _ => words.push(text.clone()),
        },
        Value::Array(values) => values.iter().for_each(|one| collect_messages(one, words)),
        Value::Object(object) => {
            // A validator says apart from its message which field it means.
            words.extend(object.get("loc").map(Value::to_string));
            let inner = MESSAGE_KEYS.iter().filter_map(|&key| object.get(key));
            inner.for_each(|one| collect_messages(one, words));
        }
        _ => {}
    }
}

fn retry_after(headers: &HeaderMap, body: &Value) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let from_date = || {
        let date = chrono::DateTime::parse_from_rfc2822(header("retry-after")?).ok()?;
        Some(
            (date.to_utc() - chrono::Utc::now())
                .as_seconds_f64()
                .max(0.0),
        )
    };
    let from_gemini = || {
        let mut details = body["error"]["details"].as_array()?.iter();
        number(details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'))?)
    };
    let seconds = (header("retry-after-ms").and_then(number))
        .map(|milliseconds| milliseconds / 1000.0)
        .or_else(|| number(header("retry-after")?))
        .or_else(from_date)
        .or_else(|| from_gemini().filter(|&seconds| seconds > 0.0))?;
    Duration::try_from_secs_f64(seconds.min(LONGEST_RETRY_AFTER.as_secs_f64())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wording_counts_where_the_status_misleads() {
        for (status, body, kind) in [
            (
                429,
                r#"{"error":{"code":"insufficient_quota"}}"#,
                Kind::Account,
            ),
            (429, "Request too large for gpt-4o", Kind::ContextFull),
            (429, "Rate limit reached", Kind::RateLimited),
            (
                400,
                r#"{"error":{"code":"model_not_found"}}"#,
                Kind::Account,
            ),
            (400, "a/b is not a valid model ID", Kind::Account),
            (529, "Overloaded", Kind::Transient),
            (400, "Your credit balance is too low", Kind::Account),
            (400, "API key not valid.", Kind::Account),
            (400, "exceeds the available context size", Kind::ContextFull),
            (400, "Invalid schema for function", Kind::Rejected),
            (429, "credit_balance_exhausted", Kind::Account),
            (429, "organization_usage_limit_exceeded", Kind::Account),
            (429, "project_spend_limit_exceeded", Kind::Account),
            (429, "enforced_spend_limit_reached", Kind::Account),
            (429, "exceeded its monthly spending cap", Kind::Account),
            (429, "prepayment credits are depleted", Kind::Account),
            (429, "GenerateRequestsPerDayPerProject", Kind::Account),
            (
                429,
                "GenerateRequestsPerMinutePerProject",
                Kind::RateLimited,
            ),
            (429, "Please reduce the prompt length", Kind::RateLimited),
            (400, "than the maximum model length", Kind::ContextFull),
            (400, "maximum prompt length is 131072", Kind::ContextFull),
            (500, "Context size has been exceeded.", Kind::ContextFull),
        ] {
            let error = ProviderError::of_status(status, body, &HeaderMap::new());
            assert_eq!(error.kind, kind, "{body}");
        }
    }

    #[test]
    fn a_failed_response_is_retried_only_if_the_request_was_not_the_cause() {
        for (code, kind) in [
            ("server_error", Kind::Transient),
            ("rate_limit_exceeded", Kind::RateLimited),
            ("invalid_prompt", Kind::Rejected),
            ("bio_policy", Kind::Rejected),
            ("image_too_small", Kind::Rejected),
        ] {
            let body = serde_json::json!({"error": {"code": code}});
            assert_eq!(ProviderError::within(&body).unwrap().kind, kind, "{code}");
        }
    }

    #[test]
    fn a_cause_is_found_inside_a_routers_own_words() {
        let raw = r#"{"error": {"message": "No seed."}}"#;
        let error =
            serde_json::json!({"code": "400", "message": "Upstream", "metadata": {"raw": raw}});
        let found = ProviderError::within(&serde_json::json!({"choices": [{"error": error}]}));
        assert_eq!(found.unwrap().message, "HTTP 400: Upstream: No seed.");
        assert!(ProviderError::within(&serde_json::json!({"error": {}})).is_none());
    }

    #[test]
    fn a_complaint_has_the_parameter_at_fault_and_no_links() {
        let complaint = |message: &str, parameter: Option<&str>| {
            let body = serde_json::json!({"error": {"message": message, "param": parameter}});
            ProviderError::of_status(400, &body.to_string(), &HeaderMap::new()).complaint()
        };
        let flagged = complaint("Flagged: https://example.com/guides/reasoning", None);
        assert_eq!(flagged, "http 400: flagged:");
        let unnamed = complaint("No 'minimal'.", Some("reasoning.effort"));
        assert_eq!(unnamed, "http 400: no 'minimal'. (reasoning.effort)");
        assert_eq!(complaint("No seed.", Some("seed")), "http 400: no seed.");
    }

    #[test]
    fn every_form_of_retry_after_is_read_and_bounded() {
        let wait = |name: &'static str, value: &str| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            retry_after(&headers, &Value::Null).map(|wait| wait.as_secs_f64())
        };
        assert_eq!(wait("retry-after", "7"), Some(7.0));
        assert_eq!(wait("retry-after-ms", "250"), Some(0.25));
        assert_eq!(
            wait("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"),
            Some(0.0)
        );
        assert_eq!(wait("retry-after", "1e30"), Some(600.0));
        assert_eq!(wait("retry-after", "-1"), None);
        let gemini = serde_json::json!({"error": {"details": [{}, {"retryDelay": "3.5s"}]}});
        let wait = retry_after(&HeaderMap::new(), &gemini);
        assert_eq!(wait, Some(Duration::from_millis(3500)));
        let at_once = serde_json::json!({"error": {"details": [{"retryDelay": "0s"}]}});
        assert_eq!(retry_after(&HeaderMap::new(), &at_once), None);
    }
}
