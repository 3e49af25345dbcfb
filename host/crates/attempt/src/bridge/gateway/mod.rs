//! The gateway serves OpenAI's and Anthropic's APIs in the container, for an agent that is a program.
//!
//! A request is cut down to an allow-list, and passes the gate as a call. It goes on as it is to a
//! model of the same API, and is translated for any other.

mod allow_list;
mod attachments;
mod body;
mod completions;
mod delivery;
mod endpoint;
mod environment;
mod handler;
mod messages;
mod notices;
mod repeats;
mod request;
mod response;
mod responses;
mod responses_tools;
mod server;

pub use environment::environment;
pub use server::serve;
