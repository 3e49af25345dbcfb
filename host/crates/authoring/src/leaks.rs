//! Copies of an answer outside `results/`.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use proctor_tasks::mention::{self, Answer, Number};
use serde_json::Value;

use super::files;
use super::reading::{Topic, undated_digest};
use super::table::Table;

/// So many digits in common are no accident, even in a table of data.
const SURE_DIGITS: usize = 7;

/// A secret is the answer to one question.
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

    /// `above` is the line before. The file's first line may name the topic too.
    fn is_in(
        &self,
        line: &str,
        numbers: &[Number],
        above: &str,
        is_in_header: bool,
        kind: Kind,
    ) -> bool {
        // This is worked out once for a line, which may hold a whole table.
        let is_on_topic = LazyCell::new(|| {
            is_in_header || self.topic.shared(line) > 0 || self.topic.shared(above) > 0
        });
        self.answers.iter().any(|answer| match answer {
            Answer::Number(secret) if secret.is_distinctive() => {
                secret.scales().iter().any(|secret| {
                    let is_alike =
                        |found: &&Number| found.rounds_to(secret) || secret.rounds_to(found);
                    numbers.iter().filter(is_alike).any(|found| {
                        found.digits.min(secret.digits) >= SURE_DIGITS
                            || (found.is_distinctive() && kind != Kind::Data && *is_on_topic)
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

/// Returns the index of each line that states a secret, with the first that it states.
pub fn in_text<'a>(text: &str, kind: Kind, secrets: &'a [Secret]) -> Vec<(usize, &'a Secret)> {
    let header = text.lines().next().unwrap_or_default();
    let in_header: Vec<_> =
        (secrets.iter().map(|secret| secret.topic.shared(header) > 0)).collect();
    let (mut found, mut above) = (Vec::new(), "");
    for (index, line) in text.lines().enumerate() {
        let numbers: Vec<_> = mention::numbers(line)
            .filter(|number| !number.in_name)
            .collect();
        let stated = secrets
            .iter()
            .zip(&in_header)
            .find(|&(secret, &is_in_header)| {
                secret.is_in(line, &numbers, above, is_in_header, kind)
            });
        found.extend(stated.map(|(secret, _)| (index, secret)));
        above = line;
    }
    found
}

/// Returns the figures of `capsule` that are also in `results`, each with its name there.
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

/// Returns a notebook's outputs and prose as its reader sees them, or None if the text is no
/// notebook.
pub fn notebook_prose(text: &str) -> Option<String> {
    let notebook: Value = serde_json::from_str(text).ok()?;
    let joined = |text: &Value| -> String {
        match text {
            Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
            _ => text.as_str().unwrap_or_default().to_owned(),
        }
    };
    let mut parts = Vec::new();
    for cell in notebook["cells"].as_array()? {
        let source = joined(&cell["source"]);
        // The words of a cell's last line say what its bare result is.
        let last = source.lines().next_back().unwrap_or_default();
        let mut name = Some(last.replace(|c: char| !c.is_alphabetic(), " "));
        if cell["cell_type"] == "markdown" {
            parts.push(source);
        }
        for output in cell["outputs"].as_array().into_iter().flatten() {
            let data = &output["data"];
            let texts = [&output["text"], &data["text/plain"], &data["text/markdown"]];
            parts.extend(name.take());
            parts.extend(
                texts
                    .map(joined)
                    .into_iter()
                    .filter(|text| !text.is_empty()),
            );
        }
    }
    Some(parts.join("\n"))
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

    /// This test would not end if a line were reread for each number, or the first for each later
    /// one.
    #[test]
    fn a_long_line_of_near_misses_is_read_once() {
        let secrets = [Secret::new("Report the accuracy.", &[json!(0.8913)])];
        let text = "wind 0.891 ".repeat(20_000) + &"\n0.891".repeat(20_000) + "\naccuracy 0.891";
        let found = in_text(&text, Kind::Prose, &secrets);
        assert_eq!(
            Vec::from_iter(found.iter().map(|(line, _)| *line)),
            [20_001]
        );
    }
}
