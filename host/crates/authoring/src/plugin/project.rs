//! A plugin's folder. Its files say what it is, so it needs no manifest of Proctor's.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use proctor_wasm::World;

use super::Language;

/// A Rust project's world is in its source, and shows once it is built.
const MARKS: [(&str, Language, Option<World>); 6] = [
    ("Cargo.toml", Language::Rust, None),
    ("agent.py", Language::Python, Some(World::Agent)),
    ("grader.py", Language::Python, Some(World::Grader)),
    ("go.mod", Language::Go, Some(World::Agent)),
    ("agent.c", Language::C, Some(World::Agent)),
    ("agent.js", Language::JavaScript, Some(World::Agent)),
];

pub struct Project {
    /// The path is absolute, since tools run inside it.
    pub folder: PathBuf,
    pub language: Language,
    world: Option<World>,
}

impl Project {
    pub fn open(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        let found = MARKS
            .iter()
            .filter(|(file, ..)| folder.join(file).is_file());
        match found.collect::<Vec<_>>()[..] {
            [&(_, language, world)] => Ok(Self {
                folder: std::path::absolute(folder)?,
                language,
                world,
            }),
            [] => bail!(
                "{shown} is not a plugin's folder: it has none of {}; start one with \
                 `proctor plugin new`",
                MARKS.map(|(file, ..)| file).join(", ")
            ),
            [(first, ..), (second, ..), ..] => {
                bail!("{shown} has both {first} and {second}; keep one plugin in a folder")
            }
        }
    }

    /// Returns the name of the world in `wit/`.
    pub fn world(&self) -> String {
        self.world.unwrap_or(World::Agent).to_string()
    }

    /// Makes a folder under `build/`, which holds all that can be made again.
    pub fn scratch(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join("build").join(name);
        fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(path)
    }
}
