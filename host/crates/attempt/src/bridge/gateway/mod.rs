//! The gateway serves OpenAI's and Anthropic's APIs in the container, for an agent that is a program.
//!
//! Nothing is forwarded. A request is read into a call, which passes the gate as any other does.

mod completions;
mod handler;
mod messages;
mod request;
mod response;
mod responses;
mod responses_tools;
mod server;

pub use server::{environment, serve};
