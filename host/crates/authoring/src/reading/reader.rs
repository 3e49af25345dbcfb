//! Where an answer stands, so that it can be read from another run.

use proctor_tasks::mention::{Answer, Number};
use serde_json::Value;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::located::best;
use super::number::{self, Spelling, json_number};
use super::output::Output;
use super::phrase;
use super::words::Topic;

/// This says where the answer to one question stands. With several places, all must agree.
#[derive(Debug)]
pub enum Reader {
    Numbers(Vec<number::Place>),
    Phrases(Vec<phrase::Place>),
    /// The capsule's own extraction script answers this question.
    Script(String),
}

impl Reader {
    /// Looks for one of `references` in each of `outputs`, and for a value near them in a `fresh`
    /// run's, and takes the place that fits the question best.
    pub fn locate(
        question: &str,
        references: &[Value],
        fresh: &Output,
        outputs: &[&Output],
    ) -> Option<Self> {
        if fresh.extracted.contains_key(question) {
            return Some(Self::Script(question.to_owned()));
        }
        let topic = Topic::of(question);
        let numbers: Vec<_> = references.iter().filter_map(as_number).collect();
        let Some(first) = numbers.first() else {
            let reference = references.first()?;
            let found = outputs
                .iter()
                .map(|output| phrase::locate(output, &topic, reference));
            return best(found).map(Self::Phrases);
        };
        let states = |found: &Number| {
            numbers
                .iter()
                .find_map(|number| Spelling::between(found, number))
        };
        let exact = outputs
            .iter()
            .map(|output| number::locate(output, &topic, first.is_distinctive(), states));
        // An answer that varies need not be any of its references.
        let near = interval(references).into_iter().map(|(mean, reach)| {
            let is_near =
                |found: &Number| ((found.value - mean).abs() <= reach).then_some(Spelling::Same);
            number::locate(fresh, &topic, false, is_near)
        });
        best(exact.chain(near)).map(Self::Numbers)
    }

    /// The error says why there is no answer.
    pub fn read(&self, output: &Output) -> Result<Value, &'static str> {
        let found: Option<Vec<Value>> = match self {
            Self::Numbers(places) => places
                .iter()
                .map(|place| place.read(output).map(json_number))
                .collect(),
            Self::Phrases(places) => places.iter().map(|place| place.read(output)).collect(),
            Self::Script(question) => {
                let answer = output
                    .extracted
                    .get(question)
                    .filter(|answer| !answer.is_null());
                return answer
                    .cloned()
                    .ok_or("the extraction script gave no answer");
            }
        };
        match found.as_deref() {
            Some([first, rest @ ..]) if rest.iter().all(|other| other == first) => {
                Ok(first.clone())
            }
            Some(_) => Err("the places where it stood now disagree"),
            None => Err("the place where it stood is gone"),
        }
    }

    pub fn source(&self) -> String {
        let file = match self {
            Self::Numbers(places) => places.first().map(|place| &place.file),
            Self::Phrases(places) => places.first().map(|place| &place.file),
            Self::Script(_) => None,
        };
        file.map_or("the extraction script".into(), |file| {
            format!("results/{}", file.display())
        })
    }
}

fn as_number(value: &Value) -> Option<Number> {
    match Answer::of(value)? {
        Answer::Number(number) => Some(number),
        _ => None,
    }
}

/// Returns the mean and half the width of the 95% prediction interval, for numbers that are not all
/// the same.
pub fn interval(references: &[Value]) -> Option<(f64, f64)> {
    let values: Vec<f64> = references
        .iter()
        .map(Value::as_f64)
        .collect::<Option<_>>()?;
    values.iter().find(|&&value| value != values[0])?;
    let count = values.len() as f64;
    let t = StudentsT::new(0.0, 1.0, count - 1.0)
        .ok()?
        .inverse_cdf(0.975);
    let reach = t * values.iter().std_dev() * (1.0 + 1.0 / count).sqrt();
    Some((values.iter().mean(), reach))
}
