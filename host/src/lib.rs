//! Proctor evaluates untrusted AI agents on CORE-Bench.
//!
//! A module imports only from the groups above its own.

mod child;
mod digest;
mod failure;
mod limits;
mod storage;
mod text;

// Transcripts.
mod transcript;

// Tasks.

// Plugins.

// Containers.

// Models.

// The gate between an agent and all of the above.

// Runs.

// Reports.

// Tools for authors.

// Pages.

// Many machines.

// The command line.
