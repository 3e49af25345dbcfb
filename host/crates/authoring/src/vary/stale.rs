//! Removes what would still show a published answer, or show what was altered.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use proctor_tasks::mention;
use serde_json::{Value, json};

use crate::files;
use crate::leaks::{self, Kind, Secret};
use crate::table::Table;
use crate::text_file::TextFile;

/// Each holds the capsule's files as they were.
const HISTORIES: [&str; 6] = [
    ".git",
    ".hg",
    ".svn",
    "__pycache__",
    ".ipynb_checkpoints",
    ".Rhistory",
];

/// There is a note for each thing that was done or left undone.
pub struct Cleaning {
    pub removed: Vec<String>,
    /// These notes name the copies that could not be removed.
    pub left: Vec<String>,
}

/// This says what can go from a file without changing what the capsule computes.
#[derive(Clone, Copy)]
enum Spare {
    Lines,
    Comments,
    Nothing,
}

/// Cleans a copy of a capsule that has no results.
pub fn remove(capsule: &Path, results: &Path, secrets: &[Secret]) -> Result<Cleaning> {
    let (mut removed, mut left) = (Vec::new(), Vec::new());
    for path in files::named(capsule, &HISTORIES)? {
        files::remove(&path)?;
        removed.push(format!("removed {}", path.strip_prefix(capsule)?.display()));
    }
    for (name, _) in leaks::copied_figures(capsule, results)? {
        files::remove(&capsule.join(&name))?;
        removed.push(format!("removed {}, a copy of a result", name.display()));
    }
    let names = files::list(capsule)?;
    for name in &names {
        let (path, shown) = (capsule.join(name), name.display());
        let Some(text) = TextFile::read(&path)? else {
            continue;
        };
        if !text.is_editable() {
            let stale = leaks::in_text(&text.content, Kind::of(name, &text.content), secrets);
            left.extend(stale.iter().map(|(index, _)| {
                let line = index + 1;
                format!("left an answer in line {line} of {shown}, which is not in UTF-8")
            }));
            continue;
        }
        let cleared = files::has_extension(name, &["ipynb"])
            .then(|| without_outputs(&text.content))
            .flatten();
        if cleared.is_some() {
            removed.push(format!("cleared the outputs of {shown}"));
        }
        let content = cleared.as_deref().unwrap_or(&text.content);
        let stale: HashSet<_> = leaks::in_text(content, Kind::of(name, content), secrets)
            .into_iter()
            .map(|(line, _)| line)
            .collect();
        if stale.is_empty() && cleared.is_none() {
            continue;
        }
        let spare = Spare::of(capsule, &names, name, content)?;
        let mut kept = String::new();
        for (index, line) in content.split_inclusive('\n').enumerate() {
            let place = || format!("line {} of {shown}", index + 1);
            if !stale.contains(&index) {
                kept += line;
            } else if let Some(rest) = spare.without_answer(line, secrets) {
                kept += &rest;
                removed.push(format!("removed an answer from {}", place()));
            } else {
                kept += line;
                left.push(format!(
                    "left an answer in {}, which the run may need",
                    place()
                ));
            }
        }
        text.write(&path, &kept)?;
    }
    Ok(Cleaning { removed, left })
}

impl Spare {
    /// A file is an input unless it is known to be something else.
    fn of(capsule: &Path, names: &[PathBuf], name: &Path, content: &str) -> Result<Self> {
        let has_comments = ["py", "r", "rmd", "qmd", "sh", "jl", "yml", "yaml", "toml"];
        Ok(if files::is_readme(name) && !files::is_source(name) {
            Self::Lines
        } else if name.starts_with("data") {
            Self::Nothing
        } else if files::has_extension(name, &has_comments) || name.ends_with("run") {
            Self::Comments
        } else if is_for_people(name)
            // Outside data/ a table may be an old result, but it may be an input too.
            && (files::is_log(name) || Table::parse(content).is_none())
            && !is_named_in_code(capsule, names, name)?
        {
            Self::Lines
        } else {
            Self::Nothing
        })
    }

    /// Returns what can stay of a line that states an answer, or None if the answer must stay.
    fn without_answer(self, line: &str, secrets: &[Secret]) -> Option<String> {
        match self {
            Self::Lines => Some(String::new()),
            Self::Nothing => None,
            Self::Comments => {
                let (code, _) = line.split_once('#')?;
                let is_comment = ['"', '\'']
                    .iter()
                    .all(|&quote| code.matches(quote).count() % 2 == 0);
                let ending = &line[line.trim_end_matches(['\r', '\n']).len()..];
                let is_clean = leaks::in_text(code, Kind::Source, secrets).is_empty();
                (is_comment && is_clean).then(|| match code.trim_end() {
                    "" => String::new(),
                    code => format!("{code}{ending}"),
                })
            }
        }
    }
}

fn is_for_people(name: &Path) -> bool {
    files::is_log(name) || files::has_extension(name, &["md", "rst", "txt", "html", "htm", "tex"])
}

fn is_named_in_code(capsule: &Path, names: &[PathBuf], name: &Path) -> Result<bool> {
    let name = name.file_name().unwrap_or_default().to_string_lossy();
    for program in names {
        if program.starts_with("code")
            && !is_for_people(program)
            && let Some(text) = TextFile::read(&capsule.join(program))?
            && mention::phrases(&text.content, &name).next().is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns None if the notebook has no outputs.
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
        let files = [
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
        ];
        files::write_all(folder.path(), &files);
        let secrets = [Secret::new("Report the accuracy.", &[json!(0.8913)])];
        let notes = remove(&capsule, &results, &secrets).unwrap().left;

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

    #[test]
    fn a_copy_in_another_encoding_is_left_whole_and_reported() {
        let folder = tempfile::tempdir().unwrap();
        let capsule = folder.path();
        let logs = [
            ("a.log", b"caf\xe9\naccuracy 0.8913\n".to_vec()),
            ("b.log", files::utf16("café\naccuracy 0.8913\n")),
        ];
        files::write_all(capsule, &logs);
        let secrets = [Secret::new("Report the accuracy.", &[json!(0.8913)])];
        let cleaning = remove(capsule, &capsule.join("results"), &secrets).unwrap();
        assert_eq!(cleaning.left.len(), logs.len());
        for ((name, bytes), note) in logs.iter().zip(cleaning.left) {
            assert_eq!(&fs::read(capsule.join(name)).unwrap(), bytes);
            assert_eq!(
                note,
                format!("left an answer in line 2 of {name}, which is not in UTF-8")
            );
        }
    }

    #[test]
    fn nothing_that_the_code_may_read_is_removed() {
        let inputs = [
            ("data/summary.csv", "model,accuracy\na,0.8913\n"),
            ("data/prior.json", "{\"accuracy\": 0.8913}\n"),
            ("data/notes.txt", "accuracy 0.8913\n"),
            ("code/small.csv", "model,accuracy\na,0.8913\n"),
            ("code/a.do", "local accuracy 0.8913\n"),
            ("code/a.sql", "select 0.8913 as accuracy\n"),
            ("code/a.c", "#define ACCURACY 0.8913\n"),
            ("code/Makefile", "ACCURACY = 0.8913\nall: prior.txt\n"),
            ("code/prior.txt", "accuracy 0.8913\n"),
        ];
        let folder = tempfile::tempdir().unwrap();
        let capsule = folder.path();
        files::write_all(capsule, &inputs);
        files::write_all(capsule, &[("code/old.txt", "accuracy 0.8913\n")]);
        let secrets = [Secret::new("Report the accuracy.", &[json!(0.8913)])];
        let cleaning = remove(capsule, &capsule.join("results"), &secrets).unwrap();
        for (name, content) in inputs {
            assert_eq!(fs::read_to_string(capsule.join(name)).unwrap(), content);
        }
        assert_eq!(cleaning.left.len(), inputs.len());
        assert_eq!(
            cleaning.removed,
            ["removed an answer from line 1 of code/old.txt"]
        );
    }
}
