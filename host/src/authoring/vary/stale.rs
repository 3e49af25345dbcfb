//! Removes what would still show a published answer, or show what was altered.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::authoring::files::{self, Text};
use crate::authoring::leaks::{self, Kind, Secret};
use crate::authoring::table::Table;

/// Each holds the capsule's files as they were.
const HISTORIES: [&str; 6] = [
    ".git",
    ".hg",
    ".svn",
    "__pycache__",
    ".ipynb_checkpoints",
    ".Rhistory",
];

/// Cleans a copy of a capsule that has no results, and says what it did and what it left.
pub fn remove(capsule: &Path, results: &Path, secrets: &[Secret]) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for path in files::named(capsule, &HISTORIES)? {
        files::remove(&path)?;
        notes.push(format!("removed {}", path.strip_prefix(capsule)?.display()));
    }
    for (name, _) in leaks::copied_figures(capsule, results)? {
        files::remove(&capsule.join(&name))?;
        notes.push(format!("removed {}, a copy of a result", name.display()));
    }
    for name in files::list(capsule)? {
        let (path, shown) = (capsule.join(&name), name.display());
        let Some(text) = Text::read(&path)? else {
            continue;
        };
        let cleared = files::has_extension(&name, &["ipynb"])
            .then(|| without_outputs(&text.content))
            .flatten();
        if cleared.is_some() {
            notes.push(format!("cleared the outputs of {shown}"));
        }
        let content = cleared.as_deref().unwrap_or(&text.content);
        let kind = Kind::of(&name, content);
        let stale: HashSet<_> = leaks::in_text(content, kind, secrets)
            .into_iter()
            .map(|(line, _)| line)
            .collect();
        if stale.is_empty() && cleared.is_none() {
            continue;
        }
        // Outside data/ a table may be an old result, but it may be an input too.
        let is_table =
            !files::has_extension(&name, &["log", "out"]) && Table::parse(content).is_some();
        let kind = if is_table && kind == Kind::Prose {
            Kind::Data
        } else {
            kind
        };
        let mut kept = String::new();
        for (index, line) in content.split_inclusive('\n').enumerate() {
            if !stale.contains(&index) {
                kept += line;
            } else if let Some(rest) = without_answer(line, kind, secrets) {
                kept += &rest;
                notes.push(format!(
                    "removed an answer from line {} of {shown}",
                    index + 1
                ));
            } else {
                kept += line;
                notes.push(format!(
                    "left an answer in line {} of {shown}, which the run may need",
                    index + 1
                ));
            }
        }
        text.write(&path, &kept)?;
    }
    Ok(notes)
}

/// What can stay of a line that states an answer. None if the answer is part of the code or data.
fn without_answer(line: &str, kind: Kind, secrets: &[Secret]) -> Option<String> {
    match kind {
        Kind::Prose => Some(String::new()),
        Kind::Data => None,
        Kind::Source => {
            let (code, _) = line.split_once('#')?;
            let is_comment = ['"', '\'']
                .iter()
                .all(|&quote| code.matches(quote).count() % 2 == 0);
            let ending = &line[line.trim_end_matches(['\r', '\n']).len()..];
            (is_comment && leaks::in_text(code, kind, secrets).is_empty()).then(|| {
                match code.trim_end() {
                    "" => String::new(),
                    code => format!("{code}{ending}"),
                }
            })
        }
    }
}

/// None if the notebook has no outputs.
fn without_outputs(notebook: &str) -> Option<String> {
    let mut notebook: Value = serde_json::from_str(notebook).ok()?;
    let cells = notebook.get_mut("cells")?.as_array_mut()?;
    let mut cells = cells
        .iter_mut()
        .filter(|cell| cell["outputs"].get(0).is_some())
        .peekable();
    cells.peek()?;
    for cell in cells {
        cell["outputs"] = json!([]);
        cell["execution_count"] = Value::Null;
    }
    serde_json::to_string_pretty(&notebook).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn copies_go_and_the_program_stays() {
        let folder = tempfile::tempdir().unwrap();
        let (capsule, results) = (folder.path().join("capsule"), folder.path().join("results"));
        let notebook = json!({"cells": [{"source": ["fit()"], "outputs": [{"text": ["0.8913"]}]}]});
        for (name, content) in [
            (
                "capsule/README.md",
                "Run it.\r\nThe accuracy is 89.1%.\r\nEnjoy.\r\n",
            ),
            (
                "capsule/code/a.py",
                "# accuracy 0.8913\nfit()  # accuracy 0.891\nassert accuracy == 0.8913\n",
            ),
            ("capsule/code/a.ipynb", &notebook.to_string()),
            ("capsule/code/.git/HEAD", "ref"),
            ("capsule/code/old.png", "picture"),
            ("capsule/code/logo.png", "logo"),
            ("results/new.png", "picture"),
        ] {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let secrets = [Secret::new("Report the accuracy.", &[json!(0.8913)])];
        let notes = remove(&capsule, &results, &secrets).unwrap();

        let read = |name| fs::read_to_string(capsule.join(name)).unwrap();
        assert_eq!(read("README.md"), "Run it.\r\nEnjoy.\r\n");
        assert_eq!(read("code/a.py"), "fit()\nassert accuracy == 0.8913\n");
        assert!(read("code/a.ipynb").contains("fit()") && !read("code/a.ipynb").contains("8913"));
        let exists =
            ["code/.git", "code/old.png", "code/logo.png"].map(|name| capsule.join(name).exists());
        assert_eq!(exists, [false, false, true]);
        assert!(
            notes
                .iter()
                .any(|note| note.starts_with("left an answer in line 3 of code/a.py"))
        );
    }
}
