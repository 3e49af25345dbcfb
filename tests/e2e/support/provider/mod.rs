//! A model provider on loopback that speaks every wire format, with scripted replies and faults.
//!
//! It tests the plumbing. What an agent scores against it says nothing about the agent.
//!
//! ```ignore
//! let provider = Provider::conversation([
//!     Reply::call("shell", json!({"command": "ls"})),
//!     Reply::text("Done."),
//! ]);
//! // Add `provider.flags(Wire::Anthropic)` to `proctor run`. It needs no key.
//! assert!(provider.requests()[1].last_text().contains("task.txt"));
//! ```

mod reply;
mod request;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::{Json, Router};
use serde_json::Value;
use tokio::runtime::Runtime;

pub use reply::{Reply, Tokens};
pub use request::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    /// Chat Completions, which OpenAI-compatible servers speak too.
    OpenAi,
    OpenAiResponses,
    Anthropic,
    Gemini,
}

impl Wire {
    pub const ALL: [Self; 4] = [
        Self::OpenAi,
        Self::OpenAiResponses,
        Self::Anthropic,
        Self::Gemini,
    ];

    /// A model that has a price.
    pub fn model(self) -> &'static str {
        match self {
            Self::OpenAi => "openai/gpt-4o",
            Self::OpenAiResponses => "openai/gpt-5",
            Self::Anthropic => "anthropic/claude-sonnet-4-5",
            Self::Gemini => "gemini/gemini-2.5-flash",
        }
    }

    pub fn key_variable(self) -> &'static str {
        match self {
            Self::OpenAi | Self::OpenAiResponses => "OPENAI_API_KEY",
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Gemini => "GEMINI_API_KEY",
        }
    }
}

/// Serves until it is dropped.
pub struct Provider {
    url: String,
    shared: Arc<Shared>,
    runtime: Option<Runtime>,
}

struct Shared {
    answer: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
}

impl Provider {
    /// Gives the replies in order, whoever asks, and then the last one again and again.
    pub fn script(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        Self::answering(move |_| {
            let mut replies = replies.lock().unwrap();
            match replies.len() {
                1 => replies[0].clone(),
                _ => replies.pop_front().expect("a script has a reply"),
            }
        })
    }

    /// Gives each conversation the replies in order, so any number of attempts can share it.
    pub fn conversation(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Vec::from_iter(replies);
        Self::answering(move |request| replies[request.turn().min(replies.len() - 1)].clone())
    }

    pub fn answering(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            answer: Box::new(answer),
            requests: Mutex::default(),
        });
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        let _inside = runtime.enter();
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(4096).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let app = Router::new()
            .fallback(serve)
            .layer(DefaultBodyLimit::disable())
            .with_state(shared.clone());
        runtime.spawn(async { axum::serve(listener, app).await });
        Self {
            url,
            shared,
            runtime: Some(runtime),
        }
    }

    /// For `--base-url`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The flags that make this the run's chat and vision model.
    pub fn flags(&self, wire: Wire) -> Vec<&str> {
        let mut flags = vec!["--model", wire.model(), "--base-url", &self.url];
        if wire == Wire::OpenAiResponses {
            flags.extend(["--model-option", "api=responses"]);
        }
        flags
    }

    /// All that it has been sent, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        // Unlike a plain drop, this is allowed inside an async test.
        self.runtime.take().unwrap().shutdown_background();
    }
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let request = Request::new(uri.path(), &headers, body);
    let number = {
        let mut requests = shared.requests.lock().unwrap();
        requests.push(request.clone());
        requests.len()
    };
    let reply = match request.flaw() {
        Some(flaw) => Reply::error(400, &flaw),
        None => (shared.answer)(&request),
    };
    reply.send(&request, number).await
}
