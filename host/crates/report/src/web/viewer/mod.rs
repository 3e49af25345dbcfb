//! The viewer: from runs, to attempts, to each step.
//!
//! Every link is relative, so the same pages work as files and under any URL prefix.

mod address;
mod attempt;
mod compare;
mod files;
mod marks;
mod pages;
mod respond;
mod run;
mod runs;
mod search;
mod site;
mod step;

pub use pages::RunPages;
pub use site::Site;
