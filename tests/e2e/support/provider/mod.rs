//! A model provider on loopback that speaks every wire format, with scripted replies and faults.
//!
//! It tests the plumbing. What an agent scores against it says nothing about the agent.
//! It streams when it is asked to, and `models::sdks` has the makers' own clients read those streams.
//!
//! ```ignore
//! let provider = Provider::conversation([
//!     Reply::call("shell", json!({"command": "ls"})),
//!     Reply::text("Done."),
//! ]);
//! // Add `provider.flags(Wire::Anthropic)` to `proctor run`. It needs no key.
//! assert!(provider.requests()[1].last_text().contains("task.txt"));
//! ```

mod bodies;
mod events;
mod reply;
mod request;
mod response;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::Value;
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;

pub use reply::{Cut, Reply, Tokens};
pub use request::Request;

/// These variables shorten how long the host waits through an outage, and through a silence.
pub const OUTAGE_SECONDS: &str = "PROCTOR_OUTAGE_SECONDS";
pub const SILENCE_SECONDS: &str = "PROCTOR_SILENCE_SECONDS";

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
    /// This never listens. It keeps the port while the server is down.
    port: TcpSocket,
    shared: Arc<Shared>,
    runtime: Option<Runtime>,
}

struct Shared {
    answer: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    billed: AtomicU64,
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

    /// Passes the host's checks by itself, so `answer` meets only the agent and the tiny probes.
    pub fn answering(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::answering_all(move |request| match request.is_check() {
            true => Reply::text("OK."),
            false => answer(request),
        })
    }

    /// Leaves the host's checks to `answer` too.
    pub fn answering_all(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let port = TcpSocket::new_v4().unwrap();
        port.bind(([127, 0, 0, 1], 0).into()).unwrap();
        port.set_reuseaddr(true).unwrap();
        let mut provider = Self {
            url: format!("http://{}/v1", port.local_addr().unwrap()),
            port,
            shared: Arc::new(Shared {
                answer: Box::new(answer),
                requests: Mutex::default(),
                billed: AtomicU64::new(0),
            }),
            runtime: None,
        };
        provider.start();
        provider
    }

    /// Resets every connection, and refuses new ones until `start`.
    pub fn stop(&mut self) {
        self.runtime = None;
    }

    pub fn start(&mut self) {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        let _inside = runtime.enter();
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(self.port.local_addr().unwrap()).unwrap();
        let listener = socket.listen(4096).unwrap().tap_io(|connection| {
            // With no lingering, a connection that the server drops is reset.
            let _ = (connection.set_nodelay(true), connection.set_zero_linger());
        });
        let app = Router::new()
            .fallback(serve)
            .layer(DefaultBodyLimit::disable())
            .with_state(self.shared.clone());
        runtime.spawn(async { axum::serve(listener, app).await });
        self.runtime = Some(runtime);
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

    /// All that it has been sent, in order, but for the host's checks.
    pub fn requests(&self) -> Vec<Request> {
        self.received(false)
    }

    pub fn checks(&self) -> Vec<Request> {
        self.received(true)
    }

    fn received(&self, is_check: bool) -> Vec<Request> {
        let requests = self.shared.requests.lock().unwrap();
        let chosen = requests.iter().filter(|one| one.is_check() == is_check);
        chosen.cloned().collect()
    }

    /// Counts the tokens of every reply that its model began, checks and lost replies included.
    pub fn billed(&self) -> u64 {
        self.shared.billed.load(SeqCst)
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        // Unlike a plain drop, this is allowed inside an async test.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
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
    shared.billed.fetch_add(reply.billed(), SeqCst);
    reply.send(&request, number).await
}
