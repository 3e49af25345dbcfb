//! Picks, for each question, the value whose surroundings share most words with it.

use proctor_sdk::Value as Json;

use crate::facts::{self, Fact, Value, words};
use crate::formats;

const FILLER: [&str; 22] = [
    "a", "after", "an", "and", "are", "as", "at", "by", "for", "from", "in", "is", "of", "on",
    "please", "report", "that", "the", "to", "using", "value", "what",
];
const SYNONYMS: [(&str, &str); 4] = [
    ("average", "mean"),
    ("avg", "mean"),
    ("pct", "percent"),
    ("coefficient", "estimate"),
];

// What a word of the question is worth, by where it is found.
const IN_LABEL: i32 = 10;
const IN_LINE: i32 = 6;
const IN_CONTEXT: i32 = 4;
/// For each word of a label that the question lacks.
const STRAY: i32 = -1;
/// For a number that the question itself gives, such as the 3 of "epoch 3".
const GIVEN: i32 = -15;

#[derive(PartialEq)]
enum Wanted {
    Number,
    Text,
    List,
    /// Only a figure has it.
    Nothing,
}

struct Question {
    terms: Vec<String>,
    wanted: Wanted,
    best: (i32, Json),
}

pub struct Matcher(Vec<Question>);

impl Matcher {
    pub fn new(questions: &[String]) -> Self {
        Self(questions.iter().map(|text| Question::new(text)).collect())
    }

    pub fn read(&mut self, name: &str, text: &str) {
        facts::each(name, &formats::plain(name, text), |fact| {
            self.0
                .iter_mut()
                .for_each(|question| question.consider(&fact));
        });
    }

    /// Null where nothing matched.
    pub fn answers(self) -> impl Iterator<Item = Json> {
        self.0.into_iter().map(|question| question.best.1)
    }
}

impl Question {
    fn new(text: &str) -> Self {
        let mut terms = words(text);
        terms.retain(|word| !FILLER.contains(&&**word));
        terms.sort();
        terms.dedup();
        let has = |cues: &[&str]| terms.iter().any(|term| cues.contains(&&**term));
        let wanted = if text.starts_with("fig ") {
            Wanted::Nothing
        } else if has(&["list", "names"]) {
            Wanted::List
        } else if has(&["name", "which", "who"]) {
            Wanted::Text
        } else {
            Wanted::Number
        };
        Self {
            terms,
            wanted,
            best: (1, Json::Null),
        }
    }

    /// A tie goes to the later value, which in a log is the final one.
    fn consider(&mut self, fact: &Fact) {
        let fits = match fact.value {
            Value::Number(_) => self.wanted == Wanted::Number,
            Value::Text(_) => self.wanted == Wanted::Text || self.wanted == Wanted::List,
        };
        if !fits || !self.terms.iter().any(|term| holds(&fact.label, term)) {
            return;
        }
        let score = self.score(fact);
        if score >= self.best.0 {
            self.best = (score, self.answer(&fact.value));
        }
    }

    fn score(&self, fact: &Fact) -> i32 {
        let places = [
            (&fact.label[..], IN_LABEL),
            (fact.line, IN_LINE),
            (fact.context, IN_CONTEXT),
        ];
        let found = self
            .terms
            .iter()
            .filter_map(|term| places.iter().find(|(words, _)| holds(words, term)));
        let strays = fact
            .label
            .iter()
            .filter(|word| !FILLER.contains(&&***word) && !holds(&self.terms, word));
        let given = matches!(fact.value, Value::Number(number) if self.terms.iter().any(|term| term.parse() == Ok(number)));
        found.map(|(_, worth)| worth).sum::<i32>()
            + strays.count() as i32 * STRAY
            + i32::from(given) * GIVEN
    }

    fn answer(&self, value: &Value) -> Json {
        let item = |text: &str| {
            let text = text.trim_matches([' ', '\t', '"', '\'', '[', ']']);
            text.parse()
                .ok()
                .filter(Json::is_number)
                .unwrap_or_else(|| text.into())
        };
        match *value {
            Value::Number(number) => number.into(),
            Value::Text(text) if self.wanted == Wanted::List => text.split(',').map(item).collect(),
            Value::Text(text) => item(text),
        }
    }
}

fn holds(words: &[String], term: &str) -> bool {
    words.iter().any(|word| alike(word, term))
}

/// A word is like its plural, its abbreviation and its synonym: `acc`, `accuracy`; `test`, `testing`.
fn alike(one: &str, other: &str) -> bool {
    let usual = |word| {
        SYNONYMS
            .iter()
            .find(|(synonym, _)| *synonym == word)
            .map_or(word, |(_, usual)| *usual)
    };
    let (one, other) = (usual(one), usual(other));
    let (short, long) = if one.len() < other.len() {
        (one, other)
    } else {
        (other, one)
    };
    let extends = |rest: &str| short.len() >= 3 && rest.chars().all(char::is_alphabetic);
    short == long || long.strip_prefix(short).is_some_and(extends)
}

#[cfg(test)]
mod tests {
    use proctor_sdk::json;

    use super::*;

    fn ask(name: &str, text: &str, question: &str) -> Json {
        let mut matcher = Matcher::new(&[question.into()]);
        matcher.read(name, text);
        matcher.answers().next().unwrap()
    }

    #[test]
    fn reads_a_log() {
        let log = "2031-04-02 v1.2.3\nEpoch 1 - loss: 0.9 - val_acc: 0.61\rEpoch 2 - loss: 4e-1 - val_acc: 0.72\n\
            Trial 1\nF1 score = 71.5%\nTrial 2\nF1 score = -3.\nBest kernel name: radial\nKept columns: ['age', 'dose', 7]";
        for (question, answer) in [
            ("Report the loss.", json!(0.4)),
            ("Report the validation accuracy after epoch 1.", json!(0.61)),
            ("For trial 1, report the F1 score.", json!(71.5)),
            ("For trial 2, report the F1 score.", json!(-3.0)),
            ("Report the name of the best kernel.", json!("radial")),
            (
                "List the columns that were kept.",
                json!(["age", "dose", 7]),
            ),
            ("Report the rainfall.", Json::Null),
            ("fig Report the loss.", Json::Null),
        ] {
            assert_eq!(ask("output", log, question), answer, "{question}");
        }
    }

    #[test]
    fn reads_a_table_in_each_format() {
        for (name, table) in [
            (
                "output",
                "        precision    recall\n   oak       0.11      0.22\n   élm       0.33      0.44\n   ash       0.55      0.66",
            ),
            (
                "a.csv",
                "\"precision\",\"recall\"\r\n\"oak, red\",0.11,0.22\r\n\"élm\",0.33,0.44\r\nash,0.55,0.66",
            ),
            (
                "a.md",
                "| tree | precision | recall |\n|--|--|--|\n| élm | 0.33 | 0.44 |\n| ash | 0.55 | 0.66 |",
            ),
            (
                "a.tex",
                "Tree & Precision & Recall \\\\\n\\hline\n\\textbf{élm} & $0.33$ & 0.44 \\\\\nash & 0.55 & 0.66 \\\\",
            ),
            (
                "a.html",
                "<table><tr><th></th>\n<th>precision</th><th>recall</th></tr>\n<tr><td>élm</td>\n<td>0.33</td><td>0.44</td></tr></table><script>élm precision = 9</script>",
            ),
        ] {
            assert_eq!(
                ask(name, table, "Report the precision for Élm."),
                json!(0.33),
                "{name}"
            );
            assert_eq!(
                ask(name, table, "Report the recall for Élm."),
                json!(0.44),
                "{name}"
            );
        }
    }
}
