//! How well a piece of text fits a question.

use std::collections::BTreeSet;

use proctor_tasks::mention;

/// Any question has these words.
const COMMON: &str = "a an and are as at be by fig for from how in is it its list name of on or \
    output report result results should that the this to using value was were what which with you";
const SUPERLATIVES: &str = "best worst highest lowest largest smallest greatest most least top \
    maximum minimum max min optimal fastest slowest longest shortest strongest weakest biggest fewest";
const COMPARATIVES: &str = "better worse higher lower larger smaller greater faster slower longer \
    shorter stronger weaker bigger fewer";
/// After these, `lower` names a place that stays.
const ENDS: &str = "bound limit end ci confidence quartile";
/// Words are cut to this length, so that `accuracies` fits `accuracy`.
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
    let words = split(&text).filter(|word| !is_among(word, COMMON));
    words.map(stem).collect()
}

/// Returns the words in lower case, with `max_iter` and `top.models` as one word each.
fn whole_words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
    let words = words.map(|word| word.trim_matches('.').to_lowercase());
    words.filter(|word| !word.is_empty()).collect()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

pub struct Topic {
    stems: BTreeSet<String>,
    /// These are the question's superlatives and comparatives.
    rankings: Vec<String>,
    pub numbers: Vec<f64>,
}

impl Topic {
    pub fn of(question: &str) -> Self {
        // A question about `best_score` asks for the best too.
        let words = whole_words(&question.replace(['_', '.'], " "));
        let ranks = |&(index, word): &(usize, &String)| {
            let is_end = (words.get(index + 1)).is_some_and(|next| is_among(next, ENDS));
            is_among(word, SUPERLATIVES) || (is_among(word, COMPARATIVES) && !is_end)
        };
        let rankings = words.iter().enumerate().filter(ranks);
        let numbers = mention::numbers(question).filter(|number| !number.in_name);
        Self {
            stems: stems(question),
            rankings: rankings.map(|(_, word)| word.clone()).collect(),
            numbers: numbers.map(|number| number.value).collect(),
        }
    }

    /// Counts how many of the question's words the text has.
    pub fn shared(&self, text: &str) -> usize {
        self.stems.intersection(&stems(text)).count()
    }

    /// Says whether the question asks for the best or better of something, and a value's label does
    /// not say that it is that. With other data, another row may be.
    pub fn may_move_from(&self, label: &str) -> bool {
        let ranks = |word: &String| is_among(word, SUPERLATIVES) || self.rankings.contains(word);
        !self.rankings.is_empty() && !whole_words(label).iter().any(ranks)
    }
}
