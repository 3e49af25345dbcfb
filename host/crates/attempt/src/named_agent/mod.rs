//! A named agent is an existing program, which a recipe installs and starts in the container.

mod image_check;
mod package;
mod pip;
pub(crate) mod prompt;
mod recipe;

pub use package::Package;
pub use recipe::Recipe;
