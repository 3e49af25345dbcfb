//! A recipe says where a program comes from, and how it is started.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use proctor_core::transcript::Options;
use proctor_core::{storage, text};
use serde::{Deserialize, Serialize};

use super::package::Package;
use crate::limits::RECIPE_BYTES;

const FORMAT: u32 = 1;
const BUILT_IN: [(&str, &str); 3] = [
    (
        "claude-code",
        include_str!("../../recipes/claude-code.toml"),
    ),
    ("codex", include_str!("../../recipes/codex.toml")),
    (
        "mini-swe-agent",
        include_str!("../../recipes/mini-swe-agent.toml"),
    ),
];

/// A run stores its recipe whole, so a later release resumes it as it began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    format: Option<u32>,
    /// These bash commands succeed in an image that the program can run in.
    pub check: Option<String>,
    /// These bash commands run the program.
    pub command: String,
    pub package: Option<Package>,
}

impl Recipe {
    /// The option of this name is added to the task's prompt.
    pub const INSTRUCTIONS: &str = "instructions";

    pub fn names() -> [&'static str; 3] {
        BUILT_IN.map(|(name, _)| name)
    }

    /// This never reads a file, so the name may be a stranger's.
    pub fn built_in(name: &str) -> Option<Self> {
        let (_, toml) = BUILT_IN.iter().find(|(own, _)| *own == name)?;
        Some(Self::parse(toml.as_bytes()).expect("the built-in recipes are tested"))
    }

    /// This takes a built-in's name or a `.toml` file. Anything else is no recipe.
    pub fn find(name: &str) -> Result<Option<Self>> {
        if !name.to_ascii_lowercase().ends_with(".toml") {
            return Ok(Self::built_in(name));
        }
        let recipe = Self::parse(&storage::read(Path::new(name), RECIPE_BYTES)?);
        (recipe.map(Some)).with_context(|| format!("{name} is not a valid recipe"))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let recipe: Self = toml::from_str(&text::decode(bytes)?.replace("\r\n", "\n"))?;
        ensure!(
            recipe.format.is_none_or(|format| format <= FORMAT),
            "this Proctor reads recipes up to format {FORMAT}; upgrade Proctor"
        );
        ensure!(!recipe.command.trim().is_empty(), "its `command` is empty");
        recipe.package.iter().try_for_each(Package::validate)?;
        Ok(recipe)
    }

    /// This is the version of the package, if there is one.
    pub fn version(&self) -> Option<&str> {
        Some(&self.package.as_ref()?.version)
    }

    pub fn needs_model(&self) -> bool {
        self.command.contains("PROCTOR_MODEL")
    }

    /// A resumed run that names its agent again still gets the files that it began with.
    pub(crate) fn keep_wheels_of(&mut self, earlier: &Self) {
        if let (Some(now), Some(was)) = (&mut self.package, &earlier.package)
            && (&now.name, &now.version) == (&was.name, &was.version)
        {
            now.wheels.clone_from(&was.wheels);
        }
    }

    /// This applies `version`, and refuses an option that no recipe takes.
    pub fn apply(&mut self, options: &Options) -> Result<()> {
        for (key, value) in options {
            match (key.as_str(), &mut self.package) {
                (Self::INSTRUCTIONS, _) => {}
                ("version", Some(package)) => package.set_version(value.trim())?,
                ("version", None) => bail!("the recipe has no [package], so it has no `version`"),
                _ => bail!(
                    "a named agent has no option {:?}; it takes `instructions` and `version`",
                    text::clip(key, 80)
                ),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_built_in_recipe_has_a_version_and_a_check() {
        for name in Recipe::names() {
            let recipe = Recipe::built_in(name).unwrap();
            assert!(recipe.version().is_some() && recipe.check.is_some() && recipe.needs_model());
        }
    }

    #[test]
    fn a_package_is_a_name_and_never_a_path_a_link_or_a_flag() {
        for (name, version) in [
            ("./here", "1"),
            ("a @ https://example.invalid/a.whl", "1"),
            ("--editable", "1"),
            ("a", "1 --no-binary :all:"),
            ("a", "1.tar.gz"),
            ("a", "1.*"),
            ("a", ""),
        ] {
            let toml = format!("command = 'x'\n[package]\nname = '{name}'\nversion = '{version}'");
            assert!(Recipe::parse(toml.as_bytes()).is_err(), "{name} {version}");
        }
    }
}
