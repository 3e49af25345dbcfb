//! CORE-Bench's task file.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use proctor_core::task::{BenchmarkVersion, Capsule, Endpoint};
use proctor_core::text;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::References;
#[cfg(feature = "_schemas")]
use super::file_schema::{Answer, ReferenceRun};

const FIELDS: [&str; 3] = ["Computer Science", "Medical Sciences", "Social Sciences"];
pub const LANGUAGES: [&str; 2] = ["Python", "R"];

/// An entry that names no field or language has this one.
const UNKNOWN: &str = "Unknown";
const ANSWER_TYPES: &str =
    "a finite number, a string, a boolean or a list, with no null or NaN in it";

/// A task file is in CORE-Bench's own format: an array with an entry for each capsule.
#[cfg(feature = "_schemas")]
#[derive(schemars::JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
pub struct TaskFile(#[schemars(length(min = 1))] Vec<Record>);

/// This is one capsule's entry. Other keys are ignored, such as `capsule_doi`, and the `validation`
/// that `proctor tasks vary` writes. `results`, `aliases` and `variant` never reach an agent.
#[derive(Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(expecting = "a capsule, such as {\"capsule_id\": ..., \"results\": [...]}")]
struct Record {
    /// This names the capsule's folder. It has up to 100 letters, digits, `-`, `_` and `.`, and
    /// starts with a letter or digit. No two entries have the same.
    #[cfg_attr(
        feature = "_schemas",
        schemars(regex(pattern = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"))
    )]
    capsule_id: String,
    /// The title is for people.
    capsule_title: Option<String>,
    /// This is any field of research, such as `Computer Science`.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = UNKNOWN)))]
    field: Option<String>,
    /// This is `Python` or `R`. Any other fails `proctor tasks check`.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = UNKNOWN)))]
    language: Option<String>,
    /// This says what to run. The agent gets it at the medium and hard levels.
    task_prompt: String,
    /// These are the reference runs, normally three. Each maps every question to its answer. A
    /// question that starts with `fig ` is a vision question.
    #[cfg_attr(
        feature = "_schemas",
        schemars(with = "Vec<ReferenceRun>", length(min = 1))
    )]
    results: Vec<Map<String, Value>>,
    /// This says whether it needs a GPU. Without the key, it does if REPRODUCING.md asks for one.
    gpu: Option<bool>,
    /// This local image stands for the one that REPRODUCING.md names.
    image: Option<String>,
    /// The capsule downloads from these hosts as it runs.
    allow_hosts: Option<Vec<Endpoint>>,
    /// `proctor tasks vary` writes this for a secretly altered capsule.
    variant: Option<Variant>,
    /// "1.1" brings that version's staging, grader, level and time limit. All entries must agree.
    #[cfg_attr(feature = "_schemas", schemars(extend("enum" = ["1", "1.0", "1.1", 1, 1.1, null], "default" = "1")))]
    benchmark_version: Option<Value>,
    /// A question may have a list of other accepted answers. Where its answer is a list, so is each
    /// of those.
    #[cfg_attr(
        feature = "_schemas",
        schemars(with = "Option<HashMap<String, Vec<Answer>>>")
    )]
    aliases: Option<HashMap<String, Vec<Value>>>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Variant {
    /// Each question has its answer in each published run.
    published: HashMap<String, Vec<Value>>,
}

pub fn parse(bytes: &[u8]) -> Result<Vec<(Capsule, References)>> {
    let records: Vec<Record> = text::parse_json(bytes)?;
    ensure!(!records.is_empty(), "it lists no capsule");
    let mut ids = HashSet::new();
    let entries = records.into_iter().enumerate().map(|(index, record)| {
        let place = format!("entry {} ({:?})", index + 1, record.capsule_id);
        let is_new = ids.insert(record.capsule_id.clone());
        ensure!(is_new, "{place}: an earlier entry has the same capsule_id");
        record.split().context(place)
    });
    entries.collect()
}

impl Record {
    fn split(self) -> Result<(Capsule, References)> {
        Capsule::check_id(&self.capsule_id)?;
        let first_run = self.results.first().into_iter().flat_map(Map::keys);
        let questions: Vec<String> = first_run.cloned().collect();
        ensure!(
            !questions.is_empty(),
            "`results` needs at least one reference run, with at least one question"
        );
        for (number, run) in (1..).zip(&self.results) {
            if let Some(extra) = run.keys().find(|key| !self.results[0].contains_key(*key)) {
                bail!("reference run {number} has the question {extra:?}, and the first does not");
            }
        }
        let answers = questions.iter().map(|question| self.answers(question));
        let published = self.variant.as_ref().map(|variant| {
            let runs = questions
                .iter()
                .map(|question| variant.published.get(question));
            runs.map(|runs| runs.cloned().unwrap_or_default()).collect()
        });
        let references = References {
            answers: answers.collect::<Result<_>>()?,
            published,
            aliases: self.aliases(&questions)?,
        };
        warn_of_mixed_types(&self.capsule_id, &questions, &references);
        let capsule = Capsule {
            id: self.capsule_id,
            title: self.capsule_title.unwrap_or_default(),
            field: usual_spelling(self.field, &FIELDS),
            language: usual_spelling(self.language, &LANGUAGES),
            task_prompt: self.task_prompt,
            questions,
            gpu: self.gpu,
            image: self.image,
            allow_hosts: self.allow_hosts.unwrap_or_default(),
            benchmark_version: version(self.benchmark_version)?,
            environment: None,
        };
        Ok((capsule, references))
    }

    fn aliases(&self, questions: &[String]) -> Result<Vec<Vec<Value>>> {
        let Some(aliases) = self.aliases.as_ref().filter(|all| !all.is_empty()) else {
            return Ok(Vec::new());
        };
        for (question, answers) in aliases {
            let reference = self.results[0].get(question).with_context(|| {
                format!("`aliases` has the question {question:?}, and `results` does not")
            })?;
            ensure!(
                answers.iter().all(is_answer),
                "an alias for {question:?} must be {ANSWER_TYPES}"
            );
            ensure!(
                !reference.is_array() || answers.iter().all(Value::is_array),
                "the answer to {question:?} is a list, so each of its aliases must be a list too, \
                 as in [[\"a\", \"b\"]]"
            );
        }
        let of_question = |question: &String| aliases.get(question).cloned().unwrap_or_default();
        Ok(questions.iter().map(of_question).collect())
    }

    fn answers(&self, question: &str) -> Result<Vec<Value>> {
        let answer = |(number, run): (u32, &Map<String, Value>)| match run.get(question) {
            Some(answer) if is_answer(answer) => Ok(answer.clone()),
            Some(_) => {
                bail!(
                    "in reference run {number}, the answer to {question:?} must be {ANSWER_TYPES}"
                )
            }
            None => bail!("reference run {number} has no answer to {question:?}"),
        };
        (1..).zip(&self.results).map(answer).collect()
    }
}

/// A version may be written as a string or as a number.
fn version(written: Option<Value>) -> Result<BenchmarkVersion> {
    match written.map(|value| value.to_string()).as_deref() {
        None | Some("1" | "1.0" | "\"1\"" | "\"1.0\"") => Ok(BenchmarkVersion::V1),
        Some("1.1" | "\"1.1\"") => Ok(BenchmarkVersion::V1_1),
        Some(other) => bail!("benchmark_version is {other}; write \"1\" or \"1.1\""),
    }
}

/// A slip such as a decimal comma makes a string of a number. The warning quotes no answer.
fn warn_of_mixed_types(capsule: &str, questions: &[String], references: &References) {
    let kind = |answer: &Value| match answer {
        Value::Number(_) => "a number",
        Value::Bool(_) => "a boolean",
        Value::Array(_) => "a list",
        _ => "a string",
    };
    for (question, runs) in questions.iter().zip(&references.answers) {
        let first = kind(&runs[0]);
        if let Some(odd) = runs.iter().position(|answer| kind(answer) != first) {
            tracing::warn!(
                "{capsule}: the references to {question:?} differ in type: run 1 has {first}, and \
                 run {} has {}; it is graded as {first}",
                odd + 1,
                kind(&runs[odd])
            );
        }
    }
}

fn is_answer(answer: &Value) -> bool {
    !answer.is_object() && !holds_null(answer)
}

/// Python's `NaN` has been read as null, which no report's `NaN` would match.
fn holds_null(answer: &Value) -> bool {
    answer.is_null()
        || answer
            .as_array()
            .is_some_and(|list| list.iter().any(holds_null))
}

fn usual_spelling(name: Option<String>, known: &[&str]) -> String {
    let name = name.as_deref().map_or(UNKNOWN, str::trim);
    let usual = known.iter().find(|known| known.eq_ignore_ascii_case(name));
    usual.unwrap_or(&name).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(id: &str, results: &str) -> String {
        let file =
            format!(r#"[{{"capsule_id": "{id}", "task_prompt": "", "results": {results}}}]"#);
        format!("{:#}", parse(file.as_bytes()).err().unwrap())
    }

    #[test]
    fn a_bad_entry_is_refused_with_its_place_and_cause() {
        for (id, results, cause) in [
            (
                "../up",
                r#"[{"q": 1}]"#,
                "entry 1 (\"../up\"): capsule_id names a folder",
            ),
            ("c", "[]", "at least one reference run"),
            ("c", "[{}]", "at least one question"),
            ("c", r#"[{"q": 1}, {}]"#, "run 2 has no answer to \"q\""),
            (
                "c",
                r#"[{"q": 1}, {"q": 1, "r": 1}]"#,
                "run 2 has the question \"r\"",
            ),
            ("c", r#"[{"q": NaN}]"#, "must be a finite number"),
            ("c", r#"[{"q": [1, [NaN]]}]"#, "no null or NaN in it"),
            ("c", "7", "[0].results: invalid type"),
        ] {
            let message = refusal(id, results);
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn names_take_their_usual_spelling_and_questions_keep_theirs() {
        let file = r#"[{"capsule_id": "c", "task_prompt": "", "language": "PYTHON", "more": 1,
            "field": "social sciences ", "results": [{"z − ": 1, "A": 2}, {"A": 3, "z − ": 4}]}]"#;
        let (capsule, references) = &parse(file.as_bytes()).unwrap()[0];
        assert_eq!(
            [&capsule.language, &capsule.field],
            ["Python", "Social Sciences"]
        );
        assert_eq!(capsule.questions, ["z − ", "A"]);
        assert_eq!(references.answers, [[1, 4], [2, 3]]);
    }
}
