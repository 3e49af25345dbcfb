//! Whether the words around a short answer say that it is one.

use std::ops::Range;

use proctor_tasks::mention::Number;

use crate::limits::LABEL_REACH_WORDS;
use crate::reading::{Topic, column_name, is_common, split_words};

const LINKS: [&str; 6] = [":", "=", " is", " was", " are", " were"];
/// A word that comes before one of these is an item of a list.
const CONJUNCTIONS: [&str; 4] = ["and", "or", "vs", "versus"];
/// A label's words further away than this many bytes are not read.
const REACH_BYTES: usize = 20 * LABEL_REACH_WORDS;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Certainty {
    /// Few of the question's words are there, so a person must judge.
    Possible,
    Sure,
}

/// Judges the number at `position` among a line's `numbers`. `above` is the line before.
pub fn of_number(
    topic: &Topic,
    [above, line]: [&str; 2],
    numbers: &[Number],
    position: usize,
) -> Option<Certainty> {
    let number = &numbers[position];
    // A number that the question names, as in `experiment 2`, is part of the label.
    let is_other = |other: &&Number| !topic.numbers.contains(&other.value);
    let mut earlier = numbers[..position].iter().rev().take(LABEL_REACH_WORDS);
    let start = earlier.find(is_other).map_or(0, |other| other.span.end);
    let next = numbers.get(position + 1).map(|next| next.span.start);
    let before = words_before(&line[start..number.span.start]);
    let after = words_after(
        &line[number.span.end..next.unwrap_or(line.len())],
        next.is_some(),
    );
    let mut label = format!("{before} {after}");
    if line.len() <= REACH_BYTES && split_words(line).next().is_none() {
        label = match numbers.len() {
            1 => words_before(above).to_owned(),
            _ => column_name(above, line, &number.span).to_owned(),
        };
    }
    let shared = topic.shared(&label);
    let is_sure = match shared {
        0 | 1 => {
            number.value.abs() >= 10.0 && number.value % 10.0 != 0.0 || number.value.fract() != 0.0
        }
        _ => 3 * shared >= topic.size() || announces(before),
    };
    let certainty = if is_sure {
        Certainty::Sure
    } else {
        Certainty::Possible
    };
    (topic.is_named_in(&label) || (announces(before) && topic.shared(before) >= 2))
        .then_some(certainty)
}

/// A string is also a word of the subject, so it counts only where it is said to be the answer.
pub fn of_phrase(topic: &Topic, line: &str, span: &Range<usize>) -> Option<Certainty> {
    let before = words_before(&line[..span.start]);
    let after = words_after(&line[span.end..], false);
    let mut neighbours = [split_words(before).last(), split_words(&after).next()]
        .into_iter()
        .flatten();
    let is_listed =
        neighbours.any(|word| CONJUNCTIONS.contains(&word)) || line[span.end..].starts_with(',');
    let is_stated = (announces(before) && topic.shared(before) >= 2)
        || (!is_listed && topic.shared(&after) >= 2 && 2 * topic.shared(&after) >= topic.size());
    is_stated.then_some(Certainty::Sure)
}

fn announces(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t', '*', '"', '\'', '[']);
    LINKS.iter().any(|link| before.ends_with(link))
}

/// Returns the end of the text, within one sentence.
fn words_before(text: &str) -> &str {
    let text = &text[text.floor_char_boundary(text.len().saturating_sub(REACH_BYTES))..];
    let ends = text.rmatch_indices(['.', '!', '?']).map(|(at, _)| at + 1);
    // The point in `No. of motifs` ends no sentence.
    let mut starts = ends.filter(|&at| {
        (text[at..].strip_prefix(' ')).is_some_and(|rest| rest.starts_with(char::is_uppercase))
    });
    &text[starts.next().unwrap_or(0)..]
}

/// Returns the first words of the text, but for those that label the number after it.
fn words_after(text: &str, runs_to_a_number: bool) -> String {
    let near = &text[..text.floor_char_boundary(REACH_BYTES)];
    let clause = near
        .split(['.', '!', '?', ';', ','])
        .next()
        .unwrap_or_default();
    let mut words: Vec<_> = split_words(clause).collect();
    let ends_in_label = announces(clause) || words.last().is_some_and(|last| !is_common(last));
    if runs_to_a_number && clause.len() == text.len() && ends_in_label {
        words.truncate(words.len().saturating_sub(2));
    }
    words.truncate(LABEL_REACH_WORDS / 2);
    words.join(" ")
}
