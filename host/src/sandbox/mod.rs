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
mod sibling;
mod slot;
mod socket;
mod tree;
mod workspace;

pub use container::Spec;
pub use disk::Space;
pub use engine::Engine;
pub use session::Sandbox;
pub use sibling::Client;
pub use slot::{sweep, sweep_folder, sweep_orphans};
pub use socket::listen;
pub use workspace::{Workspace, relative_path};
