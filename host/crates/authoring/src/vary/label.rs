//! Renames a label that is an answer.

use std::collections::BTreeSet;

use proctor_tasks::mention;
use rand::Rng;
use rand::seq::IndexedRandom;
use serde_json::Value;

use crate::reading::Output;

/// These are answers that describe a figure, and are in the code for another reason.
const DESCRIPTIONS: &str = "yes true false none red green blue black white grey gray yellow orange \
    purple pink brown cyan magenta violet left right top bottom center upper lower solid dashed \
    dotted circle square triangle increase decrease increasing decreasing positive negative";
const MIN_LETTERS: usize = 3;

/// Returns the answers, and items of answers, that could be labels. They are in lower case.
pub fn candidates(answer: &Value) -> Vec<String> {
    match answer {
        Value::Array(items) => items.iter().flat_map(candidates).collect(),
        Value::String(text) => {
            let label = text.trim().to_ascii_lowercase();
            let describes = DESCRIPTIONS.split_whitespace().any(|word| word == label);
            let is_label = !describes && longest_word(&label).len() >= MIN_LETTERS;
            is_label.then_some(label).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| !word.is_empty())
}

pub fn longest_word(label: &str) -> &str {
    words(label)
        .max_by_key(|word| word.len())
        .unwrap_or_default()
}

/// The two labels have one length, so that columns of fixed width stay aligned.
#[derive(Clone, Debug)]
pub struct Renaming {
    pub old: String,
    pub new: String,
}

impl Renaming {
    /// Makes up a word that sorts where the old one did among the capsule's `vocabulary`,
    /// since colours and positions in a figure often follow the alphabet.
    pub fn invent(old: &str, vocabulary: &BTreeSet<String>, random: &mut impl Rng) -> Option<Self> {
        let word = longest_word(old);
        let sorts_alike = |new: &String| {
            let (low, high) = (word.min(new).to_owned(), word.max(new).to_owned());
            new != word && vocabulary.range(low..=high).all(|other| other == word)
        };
        let stems = (1..word.len()).flat_map(|kept| std::iter::repeat_n(&word[..kept], 20));
        let new = stems
            .map(|stem| complete(stem, word.len(), random))
            .find(sorts_alike)?;
        Some(Self {
            old: old.to_owned(),
            new: old.replacen(word, &new, 1),
        })
    }

    pub fn reversed(&self) -> Self {
        Self {
            old: self.new.clone(),
            new: self.old.clone(),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        mention::phrases(&text.to_ascii_lowercase(), &self.old)
            .next()
            .is_some()
    }

    /// Renames the label in any case, and keeps the case.
    pub fn apply(&self, text: &str) -> String {
        self.apply_where(text, |_| true)
    }

    /// Spares names in the code, which may be a library's.
    pub fn apply_in_quotes(&self, source: &str) -> String {
        let is_quoted = |before: &str| {
            let line = before.rsplit('\n').next().unwrap_or_default();
            // A notebook's own quotes are around each line, and those of its code are escaped.
            ["\"", "'", "\\\""]
                .iter()
                .any(|quote| line.matches(quote).count() % 2 == 1)
        };
        self.apply_where(source, is_quoted)
    }

    fn apply_where(&self, text: &str, applies_after: impl Fn(&str) -> bool) -> String {
        let (mut renamed, mut done) = (String::with_capacity(text.len()), 0);
        for span in mention::phrases(&text.to_ascii_lowercase(), &self.old) {
            if applies_after(&text[..span.start]) {
                renamed += &text[done..span.start];
                let letters = text[span.clone()].chars().zip(self.new.chars());
                renamed.extend(letters.map(|(old, new)| match old.is_ascii_uppercase() {
                    true => new.to_ascii_uppercase(),
                    false => new,
                }));
                done = span.end;
            }
        }
        renamed + &text[done..]
    }

    /// Returns a run's texts and extracted answers, with the old label back.
    pub fn restore(&self, output: &Output) -> Output {
        let back = self.reversed();
        let texts = output
            .texts
            .iter()
            .map(|(name, text)| (back.apply(&name.to_string_lossy()).into(), back.apply(text)));
        let extracted = output
            .extracted
            .iter()
            .map(|(question, answer)| (question.clone(), back.apply_to_answer(answer)));
        Output {
            texts: texts.collect(),
            extracted: extracted.collect(),
            ..Output::default()
        }
    }

    pub fn apply_to_answer(&self, answer: &Value) -> Value {
        match answer {
            Value::String(text) => self.apply(text).into(),
            Value::Array(items) => items
                .iter()
                .map(|item| self.apply_to_answer(item))
                .collect(),
            other => other.clone(),
        }
    }
}

/// Consonants and vowels alternate, and none is easily misread in a figure.
fn complete(stem: &str, length: usize, random: &mut impl Rng) -> String {
    let mut word = stem.to_owned();
    while word.len() < length {
        let follows_vowel = word.ends_with(['a', 'e', 'i', 'o', 'u', 'y']);
        let letters: &[u8] = if follows_vowel {
            b"bdkmnpstvz"
        } else {
            b"aeou"
        };
        word.extend(letters.choose(random).copied().map(char::from));
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;
    use serde_json::json;

    #[test]
    fn a_new_label_sorts_where_the_old_one_did() {
        let vocabulary = ["hybrid", "hydrogen", "hydrotherapy", "hypnosis"]
            .map(String::from)
            .into();
        for seed in 0..50 {
            let mut random = rand_chacha::ChaCha20Rng::seed_from_u64(seed);
            let new = Renaming::invent("hydrotherapy", &vocabulary, &mut random)
                .unwrap()
                .new;
            assert!(
                "hydrogen" < new.as_str() && new.as_str() < "hypnosis",
                "{new}"
            );
            assert!(new != "hydrotherapy" && new.len() == 12, "{new}");
        }
    }

    #[test]
    fn whole_words_are_renamed_in_their_own_case() {
        let (old, new) = ("lasso".into(), "lamut".into());
        let renaming = Renaming { old, new };
        let source = "fit(Lasso(), 'LASSO', lasso_path, \"é lasso\")";
        assert_eq!(
            renaming.apply(source),
            "fit(Lamut(), 'LAMUT', lasso_path, \"é lamut\")"
        );
        assert_eq!(
            renaming.apply_in_quotes(source),
            "fit(Lasso(), 'LAMUT', lasso_path, \"é lamut\")"
        );
        assert_eq!(renaming.reversed().apply(&renaming.apply(source)), source);
    }

    #[test]
    fn a_colour_or_a_number_is_no_label() {
        assert_eq!(
            candidates(&json!(["Blue", "12%", 3, "C", "Usual care"])),
            ["usual care"]
        );
    }
}
