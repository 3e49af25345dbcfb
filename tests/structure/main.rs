//! Tests of how the host's source is laid out. They need no Docker.

mod circles;
mod dependencies;
mod graph;
mod imports;
mod links;
mod workspace;
