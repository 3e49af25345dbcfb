//! Removes what would show an answer, or show what was altered.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use proctor_tasks::mention;
use regex::Regex;
use serde_json::{Value, json};

use crate::files;
use crate::history;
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
#[derive(Default)]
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
    /// The lines have a structure, so each answer is masked where it stands.
    Answers,
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Only what states an answer goes.
    Leaks,
    /// Every history and every notebook's output goes too.
    Variant,
}

/// Cleans a copy of a capsule, but for its `results/`.
pub fn remove(
    capsule: &Path,
    results: &Path,
    secrets: &[Secret],
    scope: Scope,
) -> Result<Cleaning> {
    let mut cleaner = Cleaner {
        capsule,
        secrets,
        scope,
        names: Vec::new(),
        notes: Cleaning::default(),
    };
    cleaner.remove_histories()?;
    for (name, _) in leaks::copied_figures(capsule, results)? {
        cleaner.remove_file(&name, ", a copy of a result")?;
    }
    cleaner.names = files::list(capsule)?;
    cleaner.names.retain(|name| !name.starts_with("results"));
    for name in cleaner.names.clone() {
        cleaner.clean_file(&name)?;
    }
    Ok(cleaner.notes)
}

struct Cleaner<'a> {
    capsule: &'a Path,
    secrets: &'a [Secret],
    scope: Scope,
    names: Vec<PathBuf>,
    notes: Cleaning,
}

impl Cleaner<'_> {
    fn remove_histories(&mut self) -> Result<()> {
        for path in files::named(self.capsule, &HISTORIES)? {
            let leaks = || {
                path.ends_with(".git")
                    && history::answered(&path, self.secrets).is_ok_and(|found| !found.is_empty())
            };
            if self.scope == Scope::Variant || leaks() {
                self.remove_file(path.strip_prefix(self.capsule)?, "")?;
            }
        }
        Ok(())
    }

    fn remove_file(&mut self, name: &Path, why: &str) -> Result<()> {
        (self.notes.removed).push(format!("removed {}{why}", name.display()));
        self.names.retain(|other| other != name);
        files::remove(&self.capsule.join(name))
    }

    fn clean_file(&mut self, name: &Path) -> Result<()> {
        let path = self.capsule.join(name);
        let Some(text) = TextFile::read(&path)? else {
            return Ok(());
        };
        if !text.is_editable() {
            return self.clean_uneditable(name, &text.content);
        }
        let notebook = files::has_extension(name, &["ipynb"])
            .then(|| self.clean_notebook(name, &text.content));
        let notebook = notebook.flatten();
        let content = notebook.as_deref().unwrap_or(&text.content);
        let kept = self.clean_lines(name, content)?;
        match kept.as_ref().or(notebook.as_ref()) {
            Some(content) => text.write(&path, content),
            None => Ok(()),
        }
    }

    /// An edit would corrupt such a file, so it stays or goes whole.
    fn clean_uneditable(&mut self, name: &Path, content: &str) -> Result<()> {
        let stale = leaks::in_text(content, Kind::of(name, content), self.secrets);
        if self.scope == Scope::Leaks
            && !stale.is_empty()
            && !files::is_readme(name)
            && matches!(self.spare(name, content)?, Spare::Lines)
        {
            return self.remove_file(name, ", which holds an answer and is not in UTF-8");
        }
        self.notes.left.extend(stale.iter().map(|(index, _)| {
            let (line, name) = (index + 1, name.display());
            format!("left an answer in line {line} of {name}, which is not in UTF-8")
        }));
        Ok(())
    }

    /// Returns None if the notebook stays as it is.
    fn clean_notebook(&mut self, name: &Path, content: &str) -> Option<String> {
        let states = |text: &str, kind| !leaks::in_text(text, kind, self.secrets).is_empty();
        let leaks =
            states(&leaks::notebook_prose(content)?, Kind::Prose) || states(content, Kind::Source);
        let mut notebook: Value = serde_json::from_str(content).ok()?;
        let (mut has_outputs, mut has_prose) = (false, false);
        for cell in notebook.get_mut("cells")?.as_array_mut()? {
            if cell["outputs"].get(0).is_some() && (leaks || self.scope == Scope::Variant) {
                (cell["outputs"], cell["execution_count"]) = (json!([]), Value::Null);
                has_outputs = true;
            } else if leaks && cell["cell_type"] == "markdown" {
                let prose = leaks::joined(&cell["source"]);
                let stale = leaks::in_text(&prose, Kind::Prose, self.secrets);
                let lines = prose.split_inclusive('\n').enumerate();
                let kept = lines.filter(|(index, _)| stale.iter().all(|(line, _)| line != index));
                cell["source"] = kept.map(|(_, line)| line).collect();
                has_prose |= !stale.is_empty();
            }
        }
        let (name, notes) = (name.display(), &mut self.notes.removed);
        notes.extend(has_outputs.then(|| format!("cleared the outputs of {name}")));
        notes.extend(has_prose.then(|| format!("removed an answer from the prose of {name}")));
        (has_outputs || has_prose).then(|| format!("{notebook:#}"))
    }

    /// Returns None if no line states an answer.
    fn clean_lines(&mut self, name: &Path, content: &str) -> Result<Option<String>> {
        let mut stale = HashMap::<_, Vec<_>>::new();
        for found in leaks::statements(content, Kind::of(name, content), self.secrets) {
            // Nothing reads the metadata, so a possible answer can go from there too.
            if found.is_sure || name.starts_with("metadata") {
                stale.entry(found.line).or_default().extend(found.spans);
            }
        }
        if stale.is_empty() {
            return Ok(None);
        }
        let (spare, mut kept) = (self.spare(name, content)?, String::new());
        for (index, line) in content.split_inclusive('\n').enumerate() {
            let place = || format!("line {} of {}", index + 1, name.display());
            match stale
                .get(&index)
                .map(|spans| spare.without_answer(line, spans))
            {
                None => kept += line,
                Some(Some(rest)) => {
                    kept += &rest;
                    (self.notes.removed).push(format!("removed an answer from {}", place()));
                }
                Some(None) => {
                    kept += line;
                    let note = format!("left an answer in {}, which the run may need", place());
                    self.notes.left.push(note);
                }
            }
        }
        Ok(Some(kept))
    }

    /// A file is an input unless it is known to be something else.
    fn spare(&self, name: &Path, content: &str) -> Result<Spare> {
        let has_comments = ["py", "r", "rmd", "qmd", "sh", "jl", "yml", "yaml", "toml"];
        Ok(if name.starts_with("metadata") {
            Spare::Answers
        } else if files::is_readme(name) && !files::is_source(name) {
            Spare::Lines
        } else if name.starts_with("data") || name.starts_with("environment") {
            Spare::Nothing
        } else if files::has_extension(name, &has_comments) || name.ends_with("run") {
            Spare::Comments
        } else {
            // Outside data/ a table may be an old result, but it may be an input too.
            let is_prose =
                is_for_people(name) && (files::is_log(name) || Table::parse(content).is_none());
            match self.use_in_code(name)? {
                Use::Written => Spare::Lines,
                Use::None if is_prose => Spare::Lines,
                _ => Spare::Nothing,
            }
        })
    }

    fn use_in_code(&self, name: &Path) -> Result<Use> {
        static WRITES: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"["']w\+?["']|\b(?:to_csv|savetxt|write[._]\w+|writeLines|sink)\(|(?:\s>|\btee) *[\w./-]+\s*$"#;
            Regex::new(pattern).expect("a valid pattern")
        });
        let (name, mut found) = (
            name.file_name().unwrap_or_default().to_string_lossy(),
            Use::None,
        );
        for program in &self.names {
            if program.starts_with("code")
                && !is_for_people(program)
                && let Some(text) = TextFile::read(&self.capsule.join(program))?
            {
                for line in text.content.lines() {
                    match mention::phrases(line, &name).count() {
                        0 => {}
                        1 if WRITES.is_match(line) && !line.contains("read") => {
                            found = Use::Written
                        }
                        _ => return Ok(Use::Read),
                    }
                }
            }
        }
        Ok(found)
    }
}

/// This says what the code does with a file, as far as the lines that name it show.
enum Use {
    None,
    Written,
    Read,
}

impl Spare {
    /// Returns what can stay of a line that has answers in `spans`, or None if they must stay.
    fn without_answer(self, line: &str, spans: &[Range<usize>]) -> Option<String> {
        match self {
            Self::Lines => Some(String::new()),
            Self::Nothing => None,
            Self::Answers => {
                let mask = |(at, c)| match spans.iter().any(|span| span.contains(&at)) {
                    true => 'x',
                    false => c,
                };
                Some(line.char_indices().map(mask).collect())
            }
            Self::Comments => {
                let start = leaks::comment_start(line)?;
                let ending = &line[line.trim_end_matches(['\r', '\n']).len()..];
                let is_clean = spans.iter().all(|span| span.start >= start);
                is_clean.then(|| match line[..start].trim_end() {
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
        let notes = remove(&capsule, &results, &secrets, Scope::Variant)
            .unwrap()
            .left;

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
        let cleaning = remove(capsule, &capsule.join("results"), &secrets, Scope::Variant).unwrap();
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
        let cleaning = remove(capsule, &capsule.join("results"), &secrets, Scope::Variant).unwrap();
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
