//! An attempt's workspace, and the containers that work in it.
//!
//! This crate is internal to Proctor, and any release may change it.

mod container;
mod disk;
pub mod docker_command;
mod engine;
pub mod limits;
mod link;
mod programs;
#[path = "../supervisor/protocol.rs"]
pub mod protocol;
pub mod recipe;
mod reserve;
mod session;
mod sibling;
mod slot;
mod socket;
mod space;
mod staging;
pub mod task_image;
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
