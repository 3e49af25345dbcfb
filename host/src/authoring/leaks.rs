//! Copies of an answer outside `results/`.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::files::{self, Text};
use super::reading::{Topic, undated_digest};
use super::table::Table;
use crate::limits::authoring::HISTORY_BYTES;
use crate::mention::{self, Answer, Number};

/// So many digits in common are no accident, even in a table of data.
const SURE_DIGITS: usize = 7;

/// The answer to one question.
pub struct Secret {
    pub question: String,
    topic: Topic,
    answers: Vec<Answer>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Labels and small numbers belong in a program.
    Source,
    /// Any short number is somewhere in a table.
    Data,
    Prose,
}

impl Kind {
    pub fn of(path: &Path, text: &str) -> Self {
        if files::is_source(path) {
            Self::Source
        } else if path.starts_with("data") && Table::parse(text).is_some() {
            Self::Data
        } else {
            Self::Prose
        }
    }
}

impl Secret {
    pub fn new(question: &str, references: &[Value]) -> Self {
        let mut answers: Vec<_> = references.iter().filter_map(Answer::of).collect();
        answers.dedup();
        Self {
            question: question.to_owned(),
            topic: Topic::of(question),
            answers,
        }
    }

    /// `above` is the line before, and the file's first.
    fn is_in(&self, line: &str, numbers: &[Number], above: [&str; 2], kind: Kind) -> bool {
        let is_on_topic = || {
            [line, above[0], above[1]]
                .iter()
                .any(|text| self.topic.shared(text) > 0)
        };
        self.answers.iter().any(|answer| match answer {
            Answer::Number(secret) if secret.is_distinctive() => {
                secret.scales().iter().any(|secret| {
                    let is_alike =
                        |found: &&Number| found.rounds_to(secret) || secret.rounds_to(found);
                    numbers.iter().filter(is_alike).any(|found| {
                        found.digits.min(secret.digits) >= SURE_DIGITS
                            || (found.is_distinctive() && kind != Kind::Data && is_on_topic())
                    })
                })
            }
            Answer::Number(secret) if [0.0, 1.0].contains(&secret.value) => false,
            _ if kind != Kind::Prose => false,
            // Anything else counts only after words that say what it is.
            _ => answer.find(&line.to_ascii_lowercase()).is_some_and(|span| {
                let before = line[..span.start].trim_end_matches([' ', '\t', '*', '"', '\'', '[']);
                let announces = [":", "=", " is", " was", " are", " were"];
                announces.iter().any(|word| before.ends_with(word))
                    && self.topic.shared(before) >= 2
            }),
        })
    }
}

/// The index of each line that states a secret, with the first that it states.
pub fn in_text<'a>(text: &str, kind: Kind, secrets: &'a [Secret]) -> Vec<(usize, &'a Secret)> {
    let mut above = ["", text.lines().next().unwrap_or_default()];
    let mut found = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let numbers: Vec<_> = mention::numbers(line)
            .filter(|number| !number.in_name)
            .collect();
        let stated = secrets
            .iter()
            .find(|secret| secret.is_in(line, &numbers, above, kind));
        found.extend(stated.map(|secret| (index, secret)));
        above[0] = line;
    }
    found
}

/// The figures of `capsule` that are also in `results`, each with its name there.
pub fn copied_figures(capsule: &Path, results: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let figures = |root: &Path| -> Result<Vec<_>> {
        let names = files::list(root)?.into_iter();
        // A picture among the data that is also a result was an input.
        let names = names.filter(|name| {
            files::is_figure(name) && !name.starts_with("data") && !name.starts_with("results")
        });
        names
            .map(|name| Ok((undated_digest(&root.join(&name))?, name)))
            .collect()
    };
    let originals: std::collections::HashMap<_, _> = figures(results)?.into_iter().collect();
    let copies = figures(capsule)?.into_iter();
    Ok(copies
        .filter_map(|(digest, name)| Some((name, originals.get(&digest)?.clone())))
        .collect())
}

/// The questions whose answers are in any object of a git repository, reachable or not.
pub fn in_history(repository: &Path, secrets: &[Secret]) -> Result<BTreeSet<String>> {
    let mut git = Command::new("git")
        .arg("--git-dir")
        .arg(repository)
        .args(["cat-file", "--batch", "--batch-all-objects"])
        // A partial clone must not reach for its remote.
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start git")?;
    let objects = git.stdout.take().context("git has no output")?;
    let found = in_objects(BufReader::new(objects), secrets);
    let status = git.wait()?;
    let found = found?;
    ensure!(status.success(), "git cannot read it");
    Ok(found)
}

fn in_objects(mut objects: impl BufRead, secrets: &[Secret]) -> Result<BTreeSet<String>> {
    let (mut found, mut total, mut header) = (BTreeSet::new(), 0u64, String::new());
    while objects.read_line(&mut header)? > 0 {
        let size = header
            .split_whitespace()
            .nth(2)
            .and_then(|size| size.parse::<u64>().ok());
        let size = size.context("git cannot read it")?;
        total = total.saturating_add(size);
        ensure!(total <= HISTORY_BYTES, "it is too large to search");
        let mut bytes = Vec::new();
        objects.by_ref().take(size + 1).read_to_end(&mut bytes)?;
        if let Some(Text { content, .. }) = Text::decode(bytes) {
            // An object has no name to go by.
            let kind = if Table::parse(&content).is_some() {
                Kind::Data
            } else {
                Kind::Source
            };
            let stated = in_text(&content, kind, secrets).into_iter();
            found.extend(stated.map(|(_, secret)| secret.question.clone()));
        }
        header.clear();
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_stated_answer_is_told_from_a_coincidence() {
        let secrets = [
            Secret::new("Report the test accuracy.", &[json!(0.891304348)]),
            Secret::new("Report the best kernel.", &[json!("linear")]),
        ];
        for (text, kind, leaks) in [
            ("We reach an accuracy of 89.1%.", Kind::Prose, true),
            ("model,accuracy\na,0.5\nb,0.8913", Kind::Prose, true),
            ("x = 0.8913043", Kind::Source, true),
            ("Best kernel: linear", Kind::Prose, true),
            ("The wind was 89.1 km/h.", Kind::Prose, false),
            ("An accuracy near 0.9.", Kind::Prose, false),
            ("accuracy\n0.891", Kind::Data, false),
            ("best_kernel = 'linear'", Kind::Source, false),
            (
                "We look for the best kernel among linear and radial.",
                Kind::Prose,
                false,
            ),
        ] {
            assert_eq!(!in_text(text, kind, &secrets).is_empty(), leaks, "{text}");
        }
    }
}
