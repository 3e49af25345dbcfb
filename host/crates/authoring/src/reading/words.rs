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
/// These say what sort of value is asked for, and not which.
const GENERIC: &str = "number count total amount percentage percent final found many please";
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
    let text = text.replace("^2", "2").replace('²', "2");
    let words = split(&text).flat_map(parts).map(str::to_lowercase);
    let words = words.filter(|word| !word.is_empty() && !is_common(word));
    words.map(|word| stem(&word)).collect()
}

pub fn is_common(word: &str) -> bool {
    is_among(&word.to_lowercase(), COMMON)
}

/// Splits a name such as `maxR2` after its first word, and leaves one such as `kNN` whole.
fn parts(word: &str) -> [&str; 2] {
    let first = word.bytes().take_while(u8::is_ascii_lowercase).count();
    match first >= 3 && word[first..].starts_with(char::is_uppercase) {
        true => word.split_at(first).into(),
        false => [word, ""],
    }
}

/// Says whether a label ends in a name such as `maxR2` or `best_score`.
pub fn names_an_extreme(label: &str) -> bool {
    let mut names = label.rsplit(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
    let name = names.find(|name| !name.is_empty()).unwrap_or_default();
    split(name)
        .next()
        .is_some_and(|first| is_among(&parts(first)[0].to_lowercase(), SUPERLATIVES))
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
    /// These are the stems that set it apart from other questions.
    specific: BTreeSet<String>,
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
            specific: &stems(question) - &stems(GENERIC),
            rankings: rankings.map(|(_, word)| word.clone()).collect(),
            numbers: numbers.map(|number| number.value).collect(),
        }
    }

    /// Counts how many of the question's words the text has.
    pub fn shared(&self, text: &str) -> usize {
        self.stems.intersection(&stems(text)).count()
    }

    /// Counts the words that set the question apart.
    pub fn size(&self) -> usize {
        self.specific.len()
    }

    /// Says whether the text has no word that the question lacks.
    pub fn covers(&self, text: &str) -> bool {
        stems(text).is_subset(&self.stems)
    }

    /// Says whether the text has two of the question's words, or the only one that sets it apart.
    pub fn is_named_in(&self, text: &str) -> bool {
        let stems = stems(text);
        !self.specific.is_disjoint(&stems)
            && (self.specific.len() == 1 || self.stems.intersection(&stems).count() >= 2)
    }

    /// Says whether the question asks for the best or better of something, and a value's label does
    /// not say that it is that. With other data, another row may be.
    pub fn may_move_from(&self, label: &str) -> bool {
        let ranks = |word: &String| is_among(word, SUPERLATIVES) || self.rankings.contains(word);
        !self.rankings.is_empty() && !whole_words(label).iter().any(ranks)
    }
}
