//! A spec says what a container has, and a role says what it is for.

use std::path::PathBuf;

use proctor_core::limits::Limits;

use super::protocol::Reclaim;
use super::volume::Volume;

/// An attempt's containers are made from this. The agent has a say only in a sibling's volumes.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub image: String,
    pub runtime: Option<String>,
    pub limits: Limits,
    pub gpu: bool,
    pub environment: Vec<(String, String)>,
    /// Each host path comes with the place where it is mounted read-only.
    pub mounts: Vec<(PathBuf, String)>,
    /// These parts of the workspace are mounted too. The whole is at `/workspace`, unless one is.
    pub volumes: Vec<Volume>,
    /// This folder may hold `proxy.sock` and `gateway.sock`, for the forwarder.
    pub sockets: Option<PathBuf>,
    /// This leaves `/workspace` to the image, and the container can write nothing on the host.
    pub hides_workspace: bool,
}

/// The role says what the supervisor is to do as process 1.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It serves commands.
    Shell,
    /// It runs the command of one `docker run`, and has only the volumes that its spec lists.
    Sibling,
    /// It gives the workspace, or a part of it, to the host's user.
    Reclaim(Reclaim),
}
