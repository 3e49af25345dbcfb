//! Starts a project from a template, which brings its SDK and the interface with it.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use proctor_wasm::World;

use super::Language;

const TEMPLATES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/templates.tar"));

/// Fills a folder that is new, or has only hidden files such as `.git`. Nothing is overwritten.
pub fn create(folder: &Path, language: Language, world: World) -> Result<()> {
    let name = package_name(folder, world);
    let files = template(language, world, &name)?;
    if files.is_empty() {
        let has_one = |other: &&Language| template(**other, world, "").is_ok_and(|t| !t.is_empty());
        let others = Language::value_variants().iter().filter(has_one);
        let others: Vec<String> = others.map(Language::to_string).collect();
        bail!(
            "there is no {world} template for {language}; use --lang {}",
            others.join(" or ")
        );
    }
    ensure!(
        is_vacant(folder).with_context(|| format!("cannot use {}", folder.display()))?,
        "{} is not empty; name a new folder",
        folder.display()
    );
    for (path, text) in files {
        let path = folder.join(path);
        if !path.exists() {
            fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, text))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}

fn is_vacant(folder: &Path) -> std::io::Result<bool> {
    match fs::read_dir(folder) {
        Ok(entries) => Ok(entries
            .flatten()
            .all(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
        Err(error) => Err(error),
    }
}

/// Returns each file's path and text. `cargo package` would drop a manifest or a hidden file, so
/// those are stored as `NAME.in`.
fn template(language: Language, world: World, name: &str) -> Result<Vec<(PathBuf, String)>> {
    let root = format!("{language}/{world}");
    let mut files = Vec::new();
    for entry in tar::Archive::new(TEMPLATES).entries()? {
        let mut entry = entry?;
        let Ok(mut path) = entry.path()?.strip_prefix(&root).map(Path::to_owned) else {
            continue;
        };
        let mut text = String::new();
        entry.read_to_string(&mut text)?;
        if path.extension().is_some_and(|extension| extension == "in") {
            path.set_extension("");
            text = text.replace("{{name}}", name);
        }
        if path.ends_with("gitignore") {
            path.set_file_name(".gitignore");
        }
        files.push((path, text));
    }
    Ok(files)
}

/// Returns the folder's name, as far as a package can have it.
fn package_name(folder: &Path, world: World) -> String {
    let folder = std::path::absolute(folder).unwrap_or_default();
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let words = words.skip_while(|word| !word.starts_with(char::is_alphabetic));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    match words.join("-").to_lowercase() {
        name if name.is_empty() => world.to_string(),
        name => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_valid_package_name() {
        for (folder, name) in [
            ("a/my-agent", "my-agent"),
            ("My \"Agent\" v2/", "my-agent-v2"),
            ("3rd try", "try"),
            ("日本", "agent"),
            ("/", "agent"),
        ] {
            assert_eq!(package_name(Path::new(folder), World::Agent), name);
        }
    }
}
