//! Turns a paper's repository into a task.

mod dependencies;
mod dockerfile;
mod draft;
mod image;
mod layout;
mod recipe;
mod request;
mod source;

pub use draft::{Choice, Draft};
pub use request::Request;
