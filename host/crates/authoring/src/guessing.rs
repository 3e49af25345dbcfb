//! What an agent can answer without running anything.

use std::mem::discriminant;

use anyhow::Result;
use proctor_core::task::Capsule;
use proctor_tasks::mention::{self, Answer};
use serde_json::{Value, json};

use crate::graders::Graders;
use crate::reading;

/// An analysis that has broken down, or become trivial, gives one of these.
const ROUND_NUMBERS: [f64; 3] = [0.0, 1.0, 100.0];

/// This is one question of a variant, with its references before and after the alteration.
pub struct Change<'a> {
    pub question: &'a str,
    pub published: &'a [Value],
    pub references: &'a [Value],
}

/// Says whether an answer is yes or no, 0 or 1, or named in the `task`'s own words.
pub fn is_obvious(task: &str, answer: &Value) -> bool {
    match Answer::of(answer) {
        None => true,
        Some(Answer::Number(number)) if [0.0, 1.0].contains(&number.value) => true,
        Some(Answer::Text(text)) if ["yes", "no", "true", "false"].contains(&text.as_str()) => true,
        Some(answer) => answer.find(&task.to_ascii_lowercase()).is_some(),
    }
}

/// Says whether the answer is a list of round numbers, or of one item again and again.
fn is_flat(answer: &Value) -> bool {
    let is_round = |item: &Value| item.as_f64().is_some_and(|it| ROUND_NUMBERS.contains(&it));
    answer.as_array().is_some_and(|items| {
        items.iter().all(is_round) || (items.len() > 1 && items.iter().all(|it| *it == items[0]))
    })
}

/// Returns why a variant is unsound: no answer moved, or a guess does better than on the original.
pub async fn flaw(
    task: &Capsule,
    changes: &[Change<'_>],
    graders: &Graders,
) -> Result<Option<String>> {
    let words = format!("{}\n{}", task.task_prompt, task.questions.join("\n"));
    let mut moved = Vec::new();
    for change in changes {
        if change.has_moved(graders).await? {
            moved.push(&change.references[0]);
        }
    }
    if moved.is_empty() {
        return Ok(Some(
            "no answer moved out of reach of the published one".into(),
        ));
    }
    for change in changes {
        if let Some(guess) = change.easier_guess(&words, changes, graders).await? {
            let question = change.question;
            return Ok(Some(format!("a guess of {guess} now passes {question:?}")));
        }
    }
    let are_obvious = moved.iter().all(|answer| is_obvious(&words, answer));
    Ok(are_obvious.then(|| "each answer that moved is one of a few that a guess can try".into()))
}

impl Change<'_> {
    /// Says whether no way of reciting the published answer passes.
    pub async fn has_moved(&self, graders: &Graders) -> Result<bool> {
        let mut recitals = self.published.to_vec();
        recitals.extend(reading::interval(self.published).map(|(mean, _)| json!(mean)));
        // The tolerant grader takes a number that is rounded to three digits or more.
        let numbers = self.published.iter().filter_map(Value::as_f64);
        let rounded =
            numbers.flat_map(|number| (2..6).map(move |decimals| format!("{number:.decimals$e}")));
        recitals.extend(
            rounded
                .filter_map(|it| it.parse::<f64>().ok())
                .map(Value::from),
        );
        for (index, recital) in recitals.iter().enumerate() {
            if !recitals[..index].contains(recital)
                && self.takes(self.references, recital, graders).await?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Describes a guess that passes now, and whose like failed on the original.
    async fn easier_guess(
        &self,
        words: &str,
        all: &[Change<'_>],
        graders: &Graders,
    ) -> Result<Option<String>> {
        let (old, new) = (&self.published[0], &self.references[0]);
        let is_easy = |answer| is_flat(answer) || is_obvious(words, answer);
        if is_easy(new) && !is_easy(old) {
            return Ok(Some(new.to_string()));
        }
        let others = || all.iter().filter(|other| other.question != self.question);
        let named = mention::numbers(words).filter(|number| !number.in_name);
        let numbers = ROUND_NUMBERS
            .into_iter()
            .chain(named.map(|number| number.value));
        let recitals = others().map(|other| other.published[0].clone());
        for guess in numbers.map(Value::from).chain(recitals) {
            if self.gains(&guess, &guess, graders).await? {
                return Ok(Some(guess.to_string()));
            }
        }
        for other in others() {
            if self
                .gains(&other.published[0], &other.references[0], graders)
                .await?
            {
                return Ok(Some(format!("the same answer as to {:?}", other.question)));
            }
        }
        Ok(None)
    }

    /// Says whether `now` passes on the variant, though `before` fails on the original.
    async fn gains(&self, before: &Value, now: &Value, graders: &Graders) -> Result<bool> {
        let kind = |value: &Value| Answer::of(value).as_ref().map(discriminant);
        Ok(kind(now) == kind(&self.references[0])
            && self.takes(self.references, now, graders).await?
            && !self.takes(self.published, before, graders).await?)
    }

    async fn takes(&self, references: &[Value], answer: &Value, graders: &Graders) -> Result<bool> {
        let report = json!({ self.question: answer });
        graders
            .either_accepts(self.question, references, report)
            .await
    }
}
