//! Proctor evaluates untrusted AI agents on CORE-Bench.
//!
//! A module imports only from the groups above its own.

mod child;
mod digest;
mod failure;
mod limits;
mod locking;
mod mention;
mod storage;
mod text;
mod values;

// Transcripts.
mod transcript;

// Tasks.
mod task;

// Plugins.
mod plugin;

// Containers.
mod sandbox;

// Models.
mod model;

// The gate between an agent and all of the above.
mod bridge;

// Runs.
mod run;

// Reports.
mod report;

// Tools for authors.
mod authoring;

// Pages.
mod web;

// Many machines.
mod cluster;

// The command line.
mod cli;

pub use cli::main;
