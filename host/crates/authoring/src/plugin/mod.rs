//! From nothing to a component: templates, toolchains, and what the result can do.

mod build;
mod check;
mod component;
mod language;
mod new;
mod program;
mod project;

pub use build::build;
pub use check::Description;
pub use language::Language;
pub use new::create;
