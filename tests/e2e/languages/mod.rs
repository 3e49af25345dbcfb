//! Plugins in each language, from `proctor plugin new` to a graded run.

mod commands;
mod conformance;
mod fixtures;
mod project;
mod templates;
mod wasi_http;
