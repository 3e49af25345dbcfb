//! Makes a repository's own Dockerfile a capsule's `environment/`.

use std::fs;
use std::path::{Component, Path};

use anyhow::{Context, Result};

use crate::files;

/// Copies the Dockerfile, and what it copies from the repository. An export has these in place.
pub fn adopt(dockerfile: &Path, capsule: &Path) -> Result<()> {
    let (code, environment) = (capsule.join("code"), capsule.join("environment"));
    let mut content = files::read_text(dockerfile)
        .with_context(|| format!("cannot read {}", dockerfile.display()))?;
    let joined = content.replace("\\\n", " ");
    let lines = joined
        .lines()
        .filter_map(|line| line.trim().split_once(char::is_whitespace));
    let instructions: Vec<_> = lines
        .map(|(name, rest)| (name.to_uppercase(), rest.trim()))
        .collect();
    if !dockerfile.starts_with(&environment) {
        let copies = instructions
            .iter()
            .filter(|(name, _)| name == "COPY" || name == "ADD");
        for source in copies.flat_map(|(_, arguments)| sources(arguments)) {
            let contexts = [dockerfile.parent().unwrap_or(&code), &code];
            let context = contexts
                .into_iter()
                .rfind(|folder| folder.join(&source).exists());
            if let Some(context) = context {
                fs::create_dir_all(environment.join(&source).parent().unwrap_or(&environment))?;
                copy(&context.join(&source), &environment.join(&source))?;
            }
        }
    }
    // REPRODUCING.md gives the command, which must be able to write the results.
    for (name, reset) in [("ENTRYPOINT", "[]"), ("USER", "root")] {
        if instructions.iter().any(|(found, _)| found == name) {
            content = format!("{}\n{name} {reset}\n", content.trim_end());
        }
    }
    files::remove(&environment.join("Dockerfile"))?;
    files::write(&environment.join("Dockerfile"), &content)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    files::remove(to)?;
    match from.is_dir() {
        true => files::copy(from, to),
        false => Ok(fs::copy(from, to).map(drop)?),
    }
}

/// Returns each source of a `COPY`, up to its first wildcard.
fn sources(arguments: &str) -> Vec<std::path::PathBuf> {
    let list = arguments
        .find("[\"")
        .and_then(|at| serde_json::from_str(&arguments[at..]).ok());
    let mut words: Vec<String> = list.or_else(|| shlex::split(arguments)).unwrap_or_default();
    words.pop();
    words.retain(|word| {
        !word.starts_with("--") && !word.contains("://") && !arguments.contains("--from")
    });
    let fixed = |word: &String| {
        let parts = Path::new(word)
            .components()
            .filter(|part| matches!(part, Component::Normal(_)));
        parts
            .take_while(|part| {
                !part
                    .as_os_str()
                    .to_string_lossy()
                    .contains(['*', '?', '[', '$'])
            })
            .collect()
    };
    words.iter().map(fixed).collect()
}
