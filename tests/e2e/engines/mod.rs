//! Proctor behaves the same on each engine, and as Docker would, or else refuses to run.

mod conformance;
mod differential;
mod discovery;
mod read_back;
mod registry;
mod volumes;
