//! An attempt's workspace, and the containers that work in it.

mod container;
mod disk;
mod engine;
mod link;
mod programs;
#[path = "../../supervisor/protocol.rs"]
pub mod protocol;
pub mod recipe;
mod session;
mod slot;
mod tree;
mod workspace;

pub use container::Spec;
pub use engine::Engine;
pub use session::Sandbox;
pub use slot::sweep;
pub use workspace::Workspace;
