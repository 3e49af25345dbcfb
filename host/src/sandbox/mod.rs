//! An attempt's workspace, and the containers that work in it.

mod container;
mod disk;
mod engine;
mod link;
mod programs;
#[path = "../../supervisor/protocol.rs"]
pub mod protocol;
pub mod recipe;
mod reserve;
mod session;
mod sibling;
mod slot;
mod socket;
mod space;
mod staging;
mod tree;
mod workspace;

pub use container::Spec;
pub use engine::Engine;
pub use session::Sandbox;
pub use sibling::{Client, launch_too_long};
pub use slot::{sweep, sweep_folder, sweep_orphans};
pub use socket::listen;
pub use space::Space;
pub use workspace::{Workspace, relative_path};
