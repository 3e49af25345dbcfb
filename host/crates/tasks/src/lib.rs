//! Task sets: their files, their downloads and their reference answers.
//!
//! This crate is internal to Proctor, and any release may change it.

mod archive;
mod download;
mod file;
pub mod limits;
pub mod mention;
mod published;
mod references;
mod selection;
mod set;

pub use download::{Download, Location};
pub use file::{FIELDS, LANGUAGES};
pub use references::References;
pub use selection::Selection;
pub use set::TaskSet;
