//! This crate holds an attempt's workspace, and the containers that work in it.
//!
//! This crate is internal to Proctor, and any release may change it.

mod attempt_folder;
mod client;
mod container;
mod disk;
mod disk_state;
pub mod docker_command;
mod engine;
pub mod limits;
mod link;
mod programs;
#[path = "../supervisor/protocol.rs"]
pub mod protocol;
pub mod recipe;
mod reclaim;
mod reserve;
mod sandbox;
mod share;
mod sibling;
mod sibling_state;
mod socket;
mod space;
mod staging;
mod sweep;
pub mod task_image;
mod tree;
mod workspace;

pub use client::{Client, launch_too_long};
pub use container::Spec;
pub use engine::Engine;
pub use sandbox::Sandbox;
pub use socket::listen;
pub use space::Space;
pub use sweep::{sweep, sweep_folder, sweep_orphans};
pub use workspace::{Workspace, explain_file_error, relative_path};
