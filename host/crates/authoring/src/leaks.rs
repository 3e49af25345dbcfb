//! Copies of an answer outside `results/`.

use std::cell::LazyCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use proctor_tasks::mention::{self, Answer, Number};
use serde_json::Value;

use super::files;
use super::reading::{Topic, column_name, undated_digest};
use super::table::Table;
use super::wording::{self, Certainty};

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
        if path.starts_with("metadata") {
            Self::Prose
        } else if files::is_source(path) {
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

    /// Returns each place where the line states it.
    fn find(&self, line: &Line, is_in_header: bool) -> Vec<(Range<usize>, Certainty)> {
        // This is worked out once for a line, which may hold a whole table.
        let is_near =
            LazyCell::new(|| self.topic.shared(line.text) > 0 || self.topic.shared(line.above) > 0);
        // In a table, the other columns' names say nothing of a number.
        let is_headed = |span: &Range<usize>| {
            let names_it = |header| self.topic.shared(column_name(header, line.text, span)) > 0;
            is_in_header && line.columns.is_none_or(names_it)
        };
        let is_on_topic =
            |span: &Range<usize>| line.kind != Kind::Data && (*is_near || is_headed(span));
        let mut found = Vec::new();
        for answer in &self.answers {
            match answer {
                Answer::Number(secret) if secret.is_distinctive() => {
                    let spans = long_number(secret, line, is_on_topic);
                    found.extend(spans.into_iter().map(|span| (span, Certainty::Sure)));
                }
                Answer::Number(secret) if [0.0, 1.0].contains(&secret.value) => {}
                Answer::Number(secret) => found.extend(self.short_number(secret, line)),
                _ => found.extend(self.phrase(answer, line)),
            }
        }
        found
    }

    fn short_number(&self, secret: &Number, line: &Line) -> Vec<(Range<usize>, Certainty)> {
        // Otherwise every 1 would state 100.
        let scales = &secret.scales()[..if secret.digits > 1 { 3 } else { 1 }];
        let judge = |(position, number): (usize, &Number)| {
            let is_alike = number.span.start >= line.prose
                && scales.iter().any(|scale| number.rounds_to(scale));
            let lines = [line.above, line.text];
            let judged =
                is_alike.then(|| wording::of_number(&self.topic, lines, &line.numbers, position));
            Some((number.span.clone(), judged??))
        };
        line.numbers.iter().enumerate().filter_map(judge).collect()
    }

    fn phrase(&self, answer: &Answer, line: &Line) -> Vec<(Range<usize>, Certainty)> {
        let prose = line.text[line.prose..].to_ascii_lowercase();
        let spans: Vec<_> = match answer {
            Answer::Text(phrase) => mention::phrases(&prose, phrase).collect(),
            _ => answer.find(&prose).into_iter().collect(),
        };
        let judge = |span: Range<usize>| {
            let certainty = wording::of_phrase(&self.topic, &line.text[line.prose..], &span)?;
            Some((line.prose + span.start..line.prose + span.end, certainty))
        };
        spans.into_iter().filter_map(judge).collect()
    }
}

struct Line<'a> {
    text: &'a str,
    above: &'a str,
    /// This is the first line, if this one is a row of as many cells.
    columns: Option<&'a str>,
    numbers: Vec<Number>,
    kind: Kind,
    /// The line is prose from here, as a program's line is from its comment.
    prose: usize,
}

/// A statement is a line's mention of one secret.
pub struct Statement<'a> {
    /// This counts from 0.
    pub line: usize,
    pub secret: &'a Secret,
    pub spans: Vec<Range<usize>>,
    pub is_sure: bool,
}

fn long_number(
    secret: &Number,
    line: &Line,
    is_on_topic: impl Fn(&Range<usize>) -> bool,
) -> Vec<Range<usize>> {
    let scales = secret.scales();
    let states = |found: &&Number| {
        (scales.iter()).any(|secret| found.rounds_to(secret) || secret.rounds_to(found))
            && (found.digits.min(secret.digits) >= SURE_DIGITS
                || (found.is_distinctive() && is_on_topic(&found.span)))
    };
    let mut spans: Vec<_> = (line.numbers.iter().filter(states))
        .map(|found| found.span.clone())
        .collect();
    if spans.is_empty() && secret.value.abs() >= 1000.0 && line.text.contains(',') {
        let grouped = Answer::Number(secret.clone()).find(line.text);
        spans.extend(
            grouped.filter(|span| line.text[span.clone()].contains(',') && is_on_topic(span)),
        );
    }
    spans
}

/// Returns where a line of a program turns into a comment.
pub fn comment_start(line: &str) -> Option<usize> {
    let (code, _) = line.split_once('#')?;
    let is_unquoted = |quote| code.matches(quote).count() % 2 == 0;
    ['"', '\'']
        .into_iter()
        .all(is_unquoted)
        .then_some(code.len())
}

/// Returns every secret that each line states. The first line may name the topic for them all.
pub fn statements<'a>(text: &str, kind: Kind, secrets: &'a [Secret]) -> Vec<Statement<'a>> {
    let header = text.lines().next().unwrap_or_default();
    let in_header: Vec<_> =
        (secrets.iter().map(|secret| secret.topic.shared(header) > 0)).collect();
    let delimiters = |line: &str| line.matches([',', '\t']).count();
    let width = delimiters(header);
    let (mut found, mut above) = (Vec::new(), "");
    for (index, text) in text.lines().enumerate() {
        let numbers = mention::numbers(text).filter(|number| !number.in_name);
        let prose = match kind {
            Kind::Prose => Some(0),
            Kind::Source => comment_start(text),
            Kind::Data => None,
        };
        let line = Line {
            text,
            above,
            columns: (width > 0 && delimiters(text) == width).then_some(header),
            numbers: numbers.collect(),
            kind,
            prose: prose.unwrap_or(text.len()),
        };
        for (secret, &is_in_header) in secrets.iter().zip(&in_header) {
            let (spans, certainties): (Vec<_>, Vec<_>) =
                secret.find(&line, is_in_header).into_iter().unzip();
            if !spans.is_empty() {
                found.push(Statement {
                    line: index,
                    secret,
                    spans,
                    is_sure: certainties.contains(&Certainty::Sure),
                });
            }
        }
        above = text;
    }
    found
}

/// Returns the index of each line that surely states a secret, once for each that it states.
pub fn in_text<'a>(text: &str, kind: Kind, secrets: &'a [Secret]) -> Vec<(usize, &'a Secret)> {
    let sure = statements(text, kind, secrets)
        .into_iter()
        .filter(|it| it.is_sure);
    sure.map(|it| (it.line, it.secret)).collect()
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

/// A notebook keeps a text as one string, or as a list of lines.
pub fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        _ => text.as_str().unwrap_or_default().to_owned(),
    }
}

/// Returns a notebook's outputs and prose as its reader sees them, or None if the text is no
/// notebook.
pub fn notebook_prose(text: &str) -> Option<String> {
    let notebook: Value = serde_json::from_str(text).ok()?;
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

    #[test]
    fn a_short_answer_is_found_wherever_it_stands_among_its_words() {
        let secrets = [
            Secret::new("Report the number of motifs found.", &[json!(23)]),
            Secret::new("Report the best kernel.", &[json!("linear")]),
            Secret::new("Report the number of reads.", &[json!(12345)]),
        ];
        for (text, kind, leaks) in [
            ("In all: 23 motifs found!", Kind::Prose, 1),
            ("We found 23 motifs in 5 genes.", Kind::Prose, 1),
            ("Motifs found (23)", Kind::Prose, 1),
            ("| motifs | 23 |", Kind::Prose, 1),
            ("Motifs found\n23", Kind::Prose, 1),
            ("genes,motifs\n4,23", Kind::Prose, 1),
            ("search()  # gives 23 motifs", Kind::Source, 1),
            ("Linear was the best kernel.", Kind::Prose, 1),
            ("A linear fit; the best kernel: linear", Kind::Prose, 1),
            ("12,345 reads", Kind::Prose, 1),
            (
                "Best kernel: linear, with 23 motifs in 12345 reads",
                Kind::Prose,
                3,
            ),
            ("Step 23 motifs found: 4", Kind::Prose, 0),
            ("We look for motifs. It takes 23 minutes.", Kind::Prose, 0),
            ("max_motifs = 23", Kind::Source, 0),
            ("Is radial or linear the best kernel?", Kind::Prose, 0),
        ] {
            assert_eq!(in_text(text, kind, &secrets).len(), leaks, "{text}");
        }
    }

    #[test]
    fn a_round_number_beside_one_word_is_only_a_possible_leak() {
        let secrets = [Secret::new("Report the accuracy.", &[json!(60)])];
        let found = statements("It has an accuracy of 60%.", Kind::Prose, &secrets);
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.is_sure)), [false]);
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
