//! The lines of a run's output, and the headings that each stands under.

use std::collections::HashMap;
use std::ops::Range;

use proctor_tasks::mention::{self, Number};

use super::words::{self, Topic};
use crate::limits::HEADING_DEPTH;
use crate::table;

const DELIMITERS: [char; 5] = ['\t', '&', '|', ';', ','];

/// This is a line with its numbers masked, and without the punctuation that changes with them.
pub struct Line<'a> {
    pub text: &'a str,
    pub shape: String,
    /// This is the nearest line above that has words and another shape.
    pub heading: Option<usize>,
    /// This is the nearest line above that has words and no number, or that names a table's columns.
    pub header: Option<usize>,
    /// This is the innermost title that it stands under.
    title: Option<usize>,
}

pub struct Outline<'a> {
    pub lines: Vec<Line<'a>>,
    by_shape: HashMap<String, Vec<usize>>,
    /// Lines of these shapes set something that the question names, as `c = 1.0` does.
    settings: Vec<String>,
}

/// This is what a question names of all that a line stands under.
#[derive(Debug)]
pub struct Section {
    /// These are the titles' shapes.
    titles: Vec<String>,
    keys: Vec<Key>,
}

/// The last line with this shape has this value at this position.
#[derive(Debug)]
pub struct Key(String, usize, f64);

/// Titles of one level look alike: they have one indent, one first mark, and a colon or none.
#[derive(Clone, Copy, PartialEq)]
struct Style(usize, [Option<char>; 3], bool);

/// The `[1]` that R puts before whatever it prints is no value.
pub fn values(line: &str) -> impl Iterator<Item = Number> {
    let index = line.starts_with("[1] ").then_some(1);
    mention::numbers(line).filter(move |number| !number.in_name && Some(number.span.start) != index)
}

fn shape(line: &str) -> String {
    let (mut parts, mut done) = (Vec::new(), 0);
    for number in values(line) {
        parts.extend(words::split(&line[done..number.span.start]).chain(["#"]));
        done = number.span.end;
    }
    parts.extend(words::split(&line[done..]));
    parts.join(" ")
}

/// Returns the header's cell above the number. Cells are counted from the right, as R names no
/// first column.
pub fn column_name<'a>(header: &'a str, line: &str, number: &Range<usize>) -> &'a str {
    if let Some(name) = aligned_name(header, line, number) {
        return name;
    }
    let after_number = &line[number.end..];
    let delimiter = DELIMITERS.into_iter().find(|&c| header.contains(c));
    let name = match delimiter {
        Some(delimiter) => header
            .rsplit(delimiter)
            .nth(after_number.matches(delimiter).count()),
        None => header
            .split_whitespace()
            .nth_back(values(after_number).count()),
    };
    name.unwrap_or_default()
}

/// In a table that R or pandas prints, a name may have spaces, and ends where its numbers do.
fn aligned_name<'a>(header: &'a str, line: &str, number: &Range<usize>) -> Option<&'a str> {
    let start = line[..number.start].trim_end_matches(' ').len();
    let (cell, rest) = (header.get(start..number.end)?, header.get(number.end..)?);
    let is_aligned = start < number.start
        && cell.starts_with(' ')
        && !cell.ends_with(' ')
        && (rest.is_empty() || rest.starts_with(' '))
        && !header.contains(['\t', ',']);
    cell.rsplit("  ")
        .next()
        .map(str::trim)
        .filter(|_| is_aligned)
}

/// A header's names may hold numbers, as `PC1 (86.3%)` does. But none is a number, as a cell below is.
fn is_header_of(line: &str, below: &str) -> bool {
    DELIMITERS.into_iter().any(|delimiter| {
        let has_number =
            |row: &str| (row.split(delimiter)).any(|cell| table::number(cell.trim()).is_some());
        line.contains(delimiter)
            && line.matches(delimiter).count() == below.matches(delimiter).count()
            && has_number(below)
            && !has_number(line)
    })
}

impl Line<'_> {
    /// Says whether it is a title that is set off by marks, as `== Test ==` is.
    pub fn is_ruled(&self) -> bool {
        Style::of(self).is_some_and(Style::is_ruled)
    }
}

impl Style {
    fn is_ruled(self) -> bool {
        matches!(self.1, [Some('#'), ..] | [_, Some(_), _])
    }

    /// Returns None unless the line is a title: it is ruled, or it has words and states no value.
    fn of(line: &Line) -> Option<Self> {
        let text = line.text.trim();
        let text = (text.strip_prefix("[1] \"")).map_or(text, |rest| rest.trim_end_matches('"'));
        let mut marks = text.chars().take_while(|c| "=-*#~".contains(*c));
        let marks = [marks.next(), marks.next(), marks.next()];
        let (has_colon, states) = (
            text.ends_with(':'),
            text.contains(": ") || text.contains('='),
        );
        let has_number = values(text).any(|number| !text[..number.span.start].ends_with('^'));
        let indent = line.text.len() - line.text.trim_start().len();
        let style = Self(indent, marks, has_colon);
        (line.shape.contains(char::is_alphabetic)
            && (style.is_ruled() || has_colon || !(has_number || states)))
            .then_some(style)
    }
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut lines = lines(text);
        nest(&mut lines);
        let mut by_shape = HashMap::<_, Vec<_>>::new();
        for (index, line) in lines.iter().enumerate() {
            by_shape.entry(line.shape.clone()).or_default().push(index);
        }
        Self {
            lines,
            by_shape,
            settings: Vec::new(),
        }
    }

    /// Finds the settings: lines that recur, with a word of the question and at times its number.
    pub fn keyed_by(mut self, topic: &Topic) -> Self {
        let is_named = |&index: &usize| {
            values(self.lines[index].text).any(|number| topic.numbers.contains(&number.value))
        };
        let recurring = self.by_shape.iter().filter(|(shape, indices)| {
            !topic.numbers.is_empty()
                && indices.len() > 1
                && topic.shared(shape) > 0
                && indices.iter().any(is_named)
                && !indices.iter().all(is_named)
        });
        let mut settings: Vec<_> = recurring.map(|(shape, _)| shape.clone()).collect();
        settings.sort();
        settings.truncate(HEADING_DEPTH);
        self.settings = settings;
        self
    }

    pub fn with_shape(&self, shape: &str) -> &[usize] {
        self.by_shape.get(shape).map_or(&[], Vec::as_slice)
    }

    /// Returns the shape of a line's nearest heading.
    pub fn heading(&self, index: usize) -> &str {
        let heading = self.lines[index].heading;
        heading.map_or("", |heading| &self.lines[heading].shape)
    }

    /// Returns the titles above a line, from the innermost. A table's header is none.
    pub fn titles(&self, index: usize) -> impl Iterator<Item = &Line<'a>> {
        let line = &self.lines[index];
        let header = line.header.filter(|&header| {
            line.shape.ends_with("# #") && self.lines[header].shape.contains(' ')
        });
        std::iter::successors(line.title, |&title| self.lines[title].title)
            .take(HEADING_DEPTH)
            .filter(move |&title| Some(title) != header)
            .map(|title| &self.lines[title])
    }

    fn last_before(&self, index: usize, shape: &str) -> Option<&Line<'a>> {
        let indices = self.with_shape(shape);
        let earlier = &indices[..indices.partition_point(|&other| other < index)];
        Some(&self.lines[*earlier.last()?])
    }

    /// Returns the settings that are in force at a line, and are as the question has them.
    pub fn keys(&self, index: usize, topic: &Topic) -> Vec<Key> {
        let key = |shape: &String| {
            let mut numbers = values(self.last_before(index, shape)?.text).enumerate();
            let (position, number) = numbers.find(|(_, it)| topic.numbers.contains(&it.value))?;
            Some(Key(shape.clone(), position, number.value))
        };
        let others = (self.settings.iter()).filter(|shape| **shape != self.lines[index].shape);
        others.filter_map(key).collect()
    }

    pub fn section(&self, index: usize, topic: &Topic) -> Section {
        let named = self
            .titles(index)
            .filter(|title| topic.shared(title.text) > 0);
        Section {
            titles: named.map(|title| title.shape.clone()).collect(),
            keys: self.keys(index, topic),
        }
    }

    pub fn is_in(&self, index: usize, section: &Section) -> bool {
        let is_above = |shape: &String| self.titles(index).any(|title| title.shape == *shape);
        let holds = |Key(shape, position, value): &Key| {
            let setting = self.last_before(index, shape);
            let number = setting.and_then(|setting| values(setting.text).nth(*position));
            number.is_some_and(|number| number.value == *value)
        };
        section.titles.iter().all(is_above) && section.keys.iter().all(holds)
    }

    /// Says whether a line's title says that it has the best of something, and it is no row among others.
    pub fn is_ranked_by_title(&self, index: usize, topic: &Topic) -> bool {
        let line = &self.lines[index];
        let is_sibling = |&other: &usize| other != index && self.lines[other].title == line.title;
        let alike = self.with_shape(&line.shape);
        let at = alike.partition_point(|&other| other < index);
        (self.titles(index).next()).is_some_and(|title| !topic.may_move_from(title.text))
            && topic.covers(line.text)
            && !alike[at.saturating_sub(1)..].iter().take(3).any(is_sibling)
    }
}

impl Section {
    /// Counts the words and settings that it shares with the question.
    pub fn weight(&self, topic: &Topic) -> usize {
        topic.shared(&self.titles.join(" ")) + self.keys.len()
    }
}

fn lines(text: &str) -> Vec<Line<'_>> {
    let mut lines: Vec<Line> = Vec::new();
    let (mut worded, mut header) = (None::<usize>, None);
    for (text, below) in text.lines().zip(text.lines().skip(1).chain([""])) {
        let shape = shape(text);
        let heading = worded.and_then(|above| match lines[above].shape == shape {
            true => lines[above].heading,
            false => Some(above),
        });
        let (has_words, has_numbers) = (shape.contains(char::is_alphabetic), shape.contains('#'));
        lines.push(Line {
            text,
            shape,
            heading,
            header,
            title: None,
        });
        if has_words {
            worded = Some(lines.len() - 1);
            // LaTeX rules stand between a header and its rows.
            if (!has_numbers || is_header_of(text, below)) && !text.trim_start().starts_with('\\') {
                header = worded;
            }
        }
    }
    lines
}

/// Titles that follow each other nest. Together they replace as many levels, from one in the style
/// of their first. Ruled titles outrank the others, so only one of those replaces another.
fn nest(lines: &mut [Line]) {
    let filled = (0..lines.len()).filter(|&index| !lines[index].shape.is_empty());
    let styled: Vec<_> = filled
        .map(|index| (index, Style::of(&lines[index])))
        .collect();
    let mut open: Vec<(usize, Style)> = Vec::new();
    for run in styled.chunk_by(|a, b| a.1.is_some() == b.1.is_some()) {
        let within_ruled = |end: usize| {
            let ruled = open[..end].iter().rposition(|(_, style)| style.is_ruled());
            ruled.map_or(0, |level| level + 1)
        };
        let ruled = (run.iter()).position(|(_, style)| style.is_some_and(Style::is_ruled));
        let (first, floor) = ruled.map_or((0, within_ruled(open.len())), |at| (at, 0));
        let alike = || (floor..open.len()).filter(|&level| Some(open[level].1) == run[first].1);
        let fitting = alike().rfind(|level| level + run.len() - first <= open.len());
        let kept = (fitting.or_else(|| alike().next())).map_or(open.len(), |level| {
            level.saturating_sub(first).max(within_ruled(level))
        });
        open.truncate(kept);
        for &(index, style) in run {
            lines[index].title = open.last().map(|&(title, _)| title);
            open.extend(style.map(|style| (index, style)));
            if open.len() > HEADING_DEPTH {
                open.remove(0);
            }
        }
    }
}
