//! How well a piece of text fits a question.

use std::collections::BTreeSet;

use crate::mention;

/// Words that any question has.
const COMMON: &str = "a an and are as at be by fig for from how in is it its list name of on or \
    output report result results should that the this to using value was were what which with you";
const SUPERLATIVES: &str = "best worst highest lowest largest smallest greatest most least top \
    maximum minimum max min optimal fastest slowest";
/// So that `accuracies` fits `accuracy`.
const STEM_LETTERS: usize = 6;

pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| word.starts_with(char::is_alphabetic))
}

fn stems(text: &str) -> BTreeSet<String> {
    let stem = |word: &str| {
        let word = word
            .strip_suffix('s')
            .filter(|rest| rest.len() > 2)
            .unwrap_or(word);
        word.chars().take(STEM_LETTERS).collect()
    };
    let text = text.to_lowercase();
    let words =
        split(&text).filter(|word| !COMMON.split_whitespace().any(|common| common == *word));
    words.map(stem).collect()
}

pub struct Topic {
    stems: BTreeSet<String>,
    superlatives: BTreeSet<String>,
    pub numbers: Vec<f64>,
}

impl Topic {
    pub fn of(question: &str) -> Self {
        let all = stems(question);
        let numbers = mention::numbers(question).filter(|number| !number.in_name);
        Self {
            superlatives: &all & &stems(SUPERLATIVES),
            stems: all,
            numbers: numbers.map(|number| number.value).collect(),
        }
    }

    /// How many of the question's words the text has.
    pub fn shared(&self, text: &str) -> usize {
        self.stems.intersection(&stems(text)).count()
    }

    /// Whether the question asks for the best of something, and the text does not say that it is
    /// the best. With other data, another row may be.
    pub fn may_move_from(&self, text: &str) -> bool {
        !self.superlatives.is_empty() && stems(SUPERLATIVES).is_disjoint(&stems(text))
    }
}
