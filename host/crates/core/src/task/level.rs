//! The three levels, and what each withholds.

use std::fmt;
use std::path::Path;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ValueEnum,
)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Read the results
    #[value(alias = "codeocean_easy")]
    Easy,
    /// Run the capsule's Docker command
    #[value(alias = "codeocean_medium")]
    Medium,
    /// Install the dependencies and work out the command
    #[value(alias = "codeocean_hard")]
    Hard,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Easy, Self::Medium, Self::Hard];

    /// Says whether an agent goes without this path, which is relative to the capsule.
    pub fn withholds(self, path: &Path) -> bool {
        const RECIPE: [&str; 4] = ["REPRODUCING.md", "environment", "code/run", "code/run.sh"];
        let is_recipe = RECIPE.iter().any(|part| path.starts_with(part));
        let is_result = path.starts_with("results");
        match self {
            Self::Easy => is_recipe,
            Self::Medium => is_result,
            Self::Hard => is_recipe || is_result,
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
