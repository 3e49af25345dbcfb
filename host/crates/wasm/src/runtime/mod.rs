//! The code of the confined child processes: `proctor internal compile` and `proctor internal wasm`.

mod channel;
mod clock;
mod convert;
mod engine;
mod guest;
mod imports;
mod link;
mod program;
mod server;
mod stdio;
mod timers;

pub(crate) use engine::compatibility_hash;
pub use engine::serve_compiler;
pub use server::serve;
