//! The place of a number in a run's output. A value is not a place: it may stand in several,
//! which part ways when the data change.

use std::path::{Path, PathBuf};

use proctor_tasks::mention::Number;
use serde_json::Value;

use super::located::Located;
use super::outline::{Outline, Section, column_name, values};
use super::output::Output;
use super::words::{self, Topic};
use crate::limits::PLACES;

/// A word of the question counts for more the nearer it stands to the number.
const BESIDE: usize = 3;
const ON_THE_LINE: usize = 2;
const ABOVE: usize = 1;
/// This many words before a number are beside it.
const LABEL_WORDS: usize = 2;

/// This says how a reference comes from the number that stands for it.
#[derive(Clone, Copy, Debug)]
pub enum Spelling {
    Same,
    /// The point is moved right, and the number is then rounded to so many decimals.
    Rounded {
        shift: i32,
        decimals: usize,
    },
    /// The point is moved right.
    Shifted(i32),
}

impl Spelling {
    /// Returns None unless `found` states `reference` in full.
    pub fn between(found: &Number, reference: &Number) -> Option<Self> {
        if found.equals(reference) {
            return Some(Self::Same);
        }
        [0, 2, -2]
            .into_iter()
            .filter(|_| reference.digits > 1)
            .find_map(|shift| {
                let found = found.shifted(shift);
                let decimals = reference.place.unsigned_abs() as usize;
                match found.equals(reference) {
                    true => Some(Self::Shifted(shift)),
                    false => found
                        .rounds_to(reference)
                        .then_some(Self::Rounded { shift, decimals }),
                }
            })
    }

    fn apply(self, found: &Number) -> Option<f64> {
        let (shifted, decimals) = match self {
            Self::Same => return Some(found.value),
            Self::Rounded { shift, decimals } => (found.shifted(shift), decimals),
            Self::Shifted(shift) => {
                let shifted = found.shifted(shift);
                let decimals = shifted.place.min(0).unsigned_abs() as usize;
                (shifted, decimals)
            }
        };
        format!("{:.*}", decimals.min(400), shifted.value)
            .parse()
            .ok()
    }
}

#[derive(Debug)]
pub struct Place {
    pub file: PathBuf,
    shape: String,
    heading: String,
    section: Section,
    /// This says which it is of the lines with this shape, heading and section, and of how many.
    rank: (usize, usize),
    is_only_of_its_shape: bool,
    /// This says which of the line's numbers it is.
    position: usize,
    /// These other positions hold numbers that the question names. They say which row it is.
    keys: Vec<(usize, f64)>,
    spelling: Spelling,
}

/// Returns the places that fit the question best, among those where `states` finds its answer.
pub fn locate(
    output: &Output,
    topic: &Topic,
    is_distinctive: bool,
    states: impl Fn(&Number) -> Option<Spelling>,
) -> Option<Located<Place>> {
    let (mut best, mut places) = (None, Vec::new());
    for (file, text) in &output.texts {
        if !values(text).any(|number| states(&number).is_some()) {
            continue;
        }
        let outline = Outline::of(text).keyed_by(topic);
        for (index, line) in outline.lines.iter().enumerate() {
            let numbers: Vec<_> = values(line.text).collect();
            let found = numbers
                .iter()
                .enumerate()
                .filter_map(|(position, number)| Some((position, states(number)?)));
            for (position, spelling) in found.take(PLACES + 1) {
                let Some(fit) = fit(topic, file, &outline, index, &numbers, position) else {
                    continue;
                };
                let is_same = matches!(spelling, Spelling::Same);
                if !(fit.is_named || is_distinctive && (is_same || fit.score >= ON_THE_LINE)) {
                    continue;
                }
                let precision = -i64::from(numbers[position].place);
                let merit = Some((fit.score, fit.in_heading, is_same, precision));
                if merit > best {
                    (best, places) = (merit, Vec::new());
                }
                if merit == best && places.len() <= PLACES {
                    places.push(Place::new(topic, file, &outline, index, position, spelling));
                }
            }
        }
    }
    if places.len() > PLACES {
        places.clear();
    }
    let (merit, ..) = best?;
    (is_distinctive || !is_outdone(output, topic, merit)).then_some(Located { merit, places })
}

/// Says whether another number fits the question better. A small one is then where it is by chance.
fn is_outdone(output: &Output, topic: &Topic, merit: usize) -> bool {
    output.texts.iter().any(|(file, text)| {
        let outline = Outline::of(text).keyed_by(topic);
        outline.lines.iter().enumerate().any(|(index, line)| {
            let numbers: Vec<_> = values(line.text).take(PLACES + 1).collect();
            let is_rival = |position: usize| {
                !topic.numbers.contains(&numbers[position].value)
                    && fit(topic, file, &outline, index, &numbers, position)
                        .is_some_and(|fit| fit.score > merit)
            };
            numbers.len() <= PLACES
                && topic.shared(&line.shape) > 0
                && (0..numbers.len()).any(is_rival)
        })
    })
}

fn keys(topic: &Topic, numbers: &[Number], position: usize) -> impl Iterator<Item = (usize, f64)> {
    let before = numbers[..position]
        .iter()
        .map(|number| number.value)
        .enumerate();
    before.filter(|(_, value)| topic.numbers.contains(value))
}

struct Fit {
    score: usize,
    /// This counts the question's words that only the nearest heading has, which breaks a tie.
    in_heading: usize,
    /// This says whether a word of the question is on its line or above its column.
    is_named: bool,
}

/// Returns None where the answer may not stay.
fn fit(
    topic: &Topic,
    file: &Path,
    outline: &Outline,
    index: usize,
    numbers: &[Number],
    position: usize,
) -> Option<Fit> {
    let line = &outline.lines[index];
    let above = |index: Option<usize>| index.map_or("", |index| outline.lines[index].text);
    let span = &numbers[position].span;
    let since = position
        .checked_sub(1)
        .map_or(0, |previous| numbers[previous].span.end);
    let column = column_name(above(line.header), line.text, span);
    // Words further back may name the whole row, and words ahead a later number.
    let label: Vec<_> = words::split(&line.text[since..span.start]).collect();
    let label = label[label.len().saturating_sub(LABEL_WORDS)..].join(" ");
    let is_last = position + 1 == numbers.len();
    let own = if is_last {
        line.text
    } else {
        &line.text[..span.start]
    };
    let beside = format!("{label} {column}");
    let near = format!("{beside} {own}");
    // The rest of a table's header names other numbers.
    let is_row = line.shape.ends_with("# #") && line.heading == line.header;
    let heading = above(line.heading.filter(|_| !is_row));
    let titles = Vec::from_iter(outline.titles(index).map(|title| title.text)).join(" ");
    let around = format!(
        "{near} {} {heading} {titles} {}",
        line.shape,
        file.display()
    );
    let key_count = keys(topic, numbers, position).count() + outline.keys(index, topic).len();
    let [beside_count, near_count, around_count] =
        [&beside, &near, &around].map(|text| topic.shared(text));
    let score = BESIDE * beside_count
        + ON_THE_LINE * (near_count.saturating_sub(beside_count) + key_count)
        + ABOVE * around_count.saturating_sub(near_count);
    // A number that the question names, as in `best R^2`, is part of the label.
    let mut earlier = numbers[..position].iter();
    let other = earlier.rfind(|number| !topic.numbers.contains(&number.value));
    let whole_label = &line.text[other.map_or(0, |other| other.span.end)..span.start];
    let stays = !topic.may_move_from(&format!("{whole_label} {column}"))
        || [whole_label, column]
            .into_iter()
            .any(words::names_an_extreme)
        || outline.is_ranked_by_title(index, topic);
    stays.then_some(Fit {
        score,
        in_heading: topic.shared(&format!("{near} {heading}")) - near_count,
        is_named: near_count > 0,
    })
}

impl Place {
    fn new(
        topic: &Topic,
        file: &Path,
        outline: &Outline,
        index: usize,
        position: usize,
        spelling: Spelling,
    ) -> Self {
        let line = &outline.lines[index];
        let numbers: Vec<_> = values(line.text).collect();
        let mut place = Self {
            file: file.to_owned(),
            shape: line.shape.clone(),
            heading: outline.heading(index).to_owned(),
            section: outline.section(index, topic),
            rank: (0, 0),
            is_only_of_its_shape: outline.with_shape(&line.shape).len() == 1,
            position,
            keys: keys(topic, &numbers, position).collect(),
            spelling,
        };
        let alike = place.alike(outline);
        place.rank = (alike.partition_point(|&other| other < index), alike.len());
        place
    }

    /// Returns the indices of the lines that could be this place.
    fn alike(&self, outline: &Outline) -> Vec<usize> {
        let mut alike = outline.with_shape(&self.shape).to_vec();
        if !(self.is_only_of_its_shape && alike.len() == 1) {
            alike.retain(|&index| {
                outline.heading(index) == self.heading && outline.is_in(index, &self.section)
            });
        }
        alike
    }

    /// Returns the number that stands here in another run's output.
    pub fn read(&self, output: &Output) -> Option<f64> {
        let outline = Outline::of(output.texts.get(&self.file)?);
        let alike = self.alike(&outline);
        let (rank, count) = self.rank;
        let &index = alike.get(rank).filter(|_| alike.len() == count)?;
        let numbers: Vec<_> = values(outline.lines[index].text).collect();
        let has_key = |&(position, key): &(usize, f64)| {
            numbers
                .get(position)
                .is_some_and(|number| number.value == key)
        };
        self.spelling.apply(
            numbers
                .get(self.position)
                .filter(|_| self.keys.iter().all(has_key))?,
        )
    }
}

/// A count is written without a point.
pub fn json_number(value: f64) -> Value {
    let is_whole = value.fract() == 0.0 && value.abs() < 1e15;
    if is_whole {
        (value as i64).into()
    } else {
        value.into()
    }
}
