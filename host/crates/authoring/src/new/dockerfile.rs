//! Makes a repository's own Dockerfile a capsule's `environment/`.

use std::fs;
use std::path::{Component, Path};

use anyhow::{Context, Result};

use crate::{files, setup};

/// Copies the Dockerfile, and the lists of packages that it copies. An export has these in place.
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

/// A build is not confined, and its image is never cleaned of answers. So it gets none of the
/// repository's programs or data: a file that `COPY` names is there, and empty.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let is_list = |name: &Path| setup::lists_dependencies(name) && !name.ends_with("setup.py");
    if from.is_dir() {
        fs::create_dir_all(to)?;
        let mut lists = files::list(from)?.into_iter().filter(|name| is_list(name));
        return lists.try_for_each(|name| copy(&from.join(&name), &to.join(&name)));
    }
    files::remove(to)?;
    files::write(to, "")?;
    if is_list(Path::new(from.file_name().unwrap_or_default())) {
        fs::copy(from, to)?;
    }
    Ok(())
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

#[cfg(test)]
#[test]
fn a_build_gets_the_lists_of_packages_and_no_program() {
    let folder = tempfile::tempdir().unwrap();
    let capsule = folder.path();
    let dockerfile =
        "FROM a\nCOPY main.py /\nCOPY . /app\nRUN pip install -r /app/pins/requirements.txt\n";
    let repository = [
        ("code/Dockerfile", dockerfile),
        ("code/README.md", "The accuracy is 0.8913."),
        ("code/main.py", "fit()"),
        ("code/pins/requirements.txt", "six"),
        ("code/setup.py", "setup()"),
    ];
    files::write_all(capsule, &repository);
    adopt(&capsule.join("code/Dockerfile"), capsule).unwrap();
    let environment = capsule.join("environment");
    let read = |name| files::read_text(&environment.join(name)).unwrap();
    let contents = Vec::from_iter(files::list(&environment).unwrap().into_iter().map(read));
    assert_eq!(contents, [dockerfile, "", "six"]);
}
