//! The place of a string or a list in a run's output: a line that says what it is, and then says it.

use std::cell::LazyCell;
use std::path::PathBuf;

use proctor_tasks::mention::{self, Answer};
use regex::Regex;
use serde_json::Value;

use super::located::Located;
use super::number::json_number;
use super::outline::{Outline, Section};
use super::output::Output;
use super::words::Topic;
use crate::limits::PLACES;

#[derive(Debug)]
pub struct Place {
    pub file: PathBuf,
    /// This matches the whole line, and captures the answer.
    line: Regex,
    /// This tells apart several lines that match.
    section: Section,
    /// This is what stands between the items of a list.
    separator: Option<String>,
    has_numbers: bool,
}

/// Returns the places that fit the question best.
pub fn locate(output: &Output, topic: &Topic, reference: &Value) -> Option<Located<Place>> {
    let answer = Answer::of(reference)?;
    let mut found = Vec::new();
    for (file, text) in &output.texts {
        let outline = LazyCell::new(|| Outline::of(text).keyed_by(topic));
        for (index, line) in text.lines().enumerate() {
            let Some(spans) = answer.find_items(&line.to_ascii_lowercase()) else {
                continue;
            };
            let before = &line[..spans[0].start];
            let fit = topic.shared(before);
            if fit > 0 && !topic.may_move_from(before) {
                let section = outline.section(index, topic);
                found.push(((fit, section.weight(topic)), file, line, spans, section));
            }
        }
    }
    let best @ (merit, _) = found.iter().map(|(fit, ..)| *fit).max()?;
    found.retain(|(fit, ..)| *fit == best);
    let places = found
        .into_iter()
        .take(PLACES)
        .filter_map(|(_, file, line, spans, section)| {
            let (before, after) = (&line[..spans[0].start], &line[spans.last()?.end..]);
            let separator = match &spans[..] {
                [first, second, ..] => Some(line[first.end..second.start].trim().to_owned()),
                _ => reference.is_array().then(|| ",".to_owned()),
            };
            let place = Place {
                file: file.clone(),
                line: Regex::new(&format!(r"^{}(\S.*?){}$", pattern(before), pattern(after)))
                    .ok()?,
                section,
                separator,
                has_numbers: reference[0].is_number(),
            };
            (Answer::of(&place.read(output)?)? == answer).then_some(place)
        });
    let places = places.collect();
    Some(Located { merit, places })
}

/// Matches the text with any numbers and any spacing.
fn pattern(text: &str) -> String {
    let literal = |text: &str| {
        let parts = text.split_whitespace().map(regex::escape);
        parts.fold(r"\s*".to_owned(), |pattern, part| pattern + &part + r"\s*")
    };
    let (mut pattern, mut done) = (String::new(), 0);
    for number in mention::numbers(text).filter(|number| !number.in_name) {
        pattern += &literal(&text[done..number.span.start]);
        pattern += r"[-−]?[0-9.]+(?:[eE][-+]?[0-9]+)?";
        done = number.span.end;
    }
    pattern + &literal(&text[done..])
}

impl Place {
    /// Returns what stands here in another run's output, if just one line fits.
    pub fn read(&self, output: &Output) -> Option<Value> {
        let whole = output.texts.get(&self.file)?;
        let capture = |(index, line)| Some((index, self.line.captures(line)?.get(1)?.as_str()));
        let mut found: Vec<(usize, &str)> = whole.lines().enumerate().filter_map(capture).collect();
        if found.len() > 1 {
            let outline = Outline::of(whole);
            found.retain(|&(index, _)| outline.is_in(index, &self.section));
        }
        let [(_, text)] = found[..] else {
            return None;
        };
        let items: Vec<_> = match self.separator.as_deref() {
            None => return Some(text.into()),
            Some("") => text.split_whitespace().collect(),
            Some(separator) => text.split(separator).map(str::trim).collect(),
        };
        let item = |item: &str| match self.has_numbers {
            true => item.parse().ok().map(json_number),
            false => Some(item.into()),
        };
        items.into_iter().map(item).collect()
    }
}
