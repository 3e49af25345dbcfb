//! This crate holds an attempt's workspace, and the containers that work in it.
//!
//! This crate is internal to Proctor, and any release may change it.

mod attempt_folder;
#[path = "../supervisor/cgroup.rs"]
mod cgroup;
mod client;
mod configuration;
mod container;
mod container_files;
mod credentials;
mod discovery;
mod disk;
mod disk_state;
pub mod docker_command;
mod dockerfile;
mod engine;
mod engine_info;
pub mod image_name;
mod images;
mod instructions;
pub mod limits;
mod link;
mod programs;
#[path = "../supervisor/protocol.rs"]
pub mod protocol;
mod pull_progress;
mod read_back;
pub mod recipe;
mod reclaim;
mod reserve;
mod sandbox;
mod session;
mod share;
mod sibling;
mod sibling_state;
mod sibling_volumes;
mod socket;
mod space;
mod spec;
mod staging;
mod sweep;
#[path = "../supervisor/symlinks.rs"]
mod symlinks;
pub mod task_image;
mod tree;
mod volume;
mod workspace;

pub use client::{Client, launch_too_long};
pub use container_files::{ContainerFiles, Listing};
pub use engine::Engine;
pub use engine_info::EngineInfo;
pub use image_name::Substitutes;
pub use images::{Build, ImageSource, LocalImage};
pub use sandbox::Sandbox;
pub use socket::listen;
pub use space::Space;
pub use spec::Spec;
pub use sweep::{sweep, sweep_folder, sweep_orphans};
pub use volume::Volume;
pub use workspace::{Workspace, explain_file_error, relative_path};
