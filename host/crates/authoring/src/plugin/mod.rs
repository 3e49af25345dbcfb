//! From nothing to a component: templates, toolchains, and what the result can do.

mod build;
mod check;
mod component;
mod new;
mod program;
mod project;

use std::fmt;

use clap::ValueEnum;

pub use build::build;
pub use check::Description;
pub use new::create;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Language {
    Rust,
    Python,
    Go,
    C,
    #[value(name = "javascript", alias = "js")]
    JavaScript,
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
