//! A capsule that has run, and waits for its questions.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use proctor_sandbox::Workspace;
use proctor_tasks::TaskSet;
use proctor_tasks::mention::{self, Answer};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::request::Request;
use super::{image, layout, source};
use crate::clean::{self, Cleaned};
use crate::leak_search::Leaks;
use crate::leaks::Secret;
use crate::limits::{REFERENCE_RUNS, SUGGESTIONS};
use crate::reading::{self, Offer, Output};
use crate::rerun::{Rerun, Runner, scratch};
use crate::subject::Subject;
use crate::{files, guessing, record};

/// Nothing is written to the set until [`Draft::save`].
pub struct Draft {
    pub choices: Vec<Choice>,
    entry: Value,
    runs: Vec<Rerun>,
    work: Workspace,
}

#[derive(Serialize)]
pub struct Choice {
    pub question: String,
    pub answer: Value,
    /// This says why it may make a poor question.
    pub caution: Option<&'static str>,
    pub suggested: bool,
}

impl Draft {
    /// Lays the capsule out, builds its image and runs it.
    pub async fn make(request: &Request, runner: &Runner) -> Result<Self> {
        let id = request.capsule_id()?;
        request.entries(&id)?;
        let work = scratch()?;
        let (files, capsule) = (
            work.path().join("source"),
            work.path().join("capsules").join(&id),
        );
        source::fetch(request, &files, runner).await?;
        let layout = layout::make(&files, &capsule, &id, request)?;
        let image = image::make(&capsule, layout.language, request, runner).await?;
        let entry = json!({
            "capsule_id": id, "capsule_title": layout.title, "field": request.field,
            "language": layout.language, "task_prompt": layout.prompt, "image": image,
            // A task file needs a question, and none is known yet.
            "results": [{"": 0}],
        });
        let subject = open(&entry, &work.path().join("capsules"))?;
        tracing::info!("Running the capsule {REFERENCE_RUNS} times");
        let runs = runner.reruns(&subject, REFERENCE_RUNS).await?.map_err(|why| {
            anyhow!("{why}. It has no network as it runs. --command changes what is run, and --environment what is installed")
        })?;
        record::replace_results(runs[0].results.path(), &capsule)?;
        let offers = reading::offers(&Vec::from_iter(runs.iter().map(|run| &run.output)));
        let choices = choices(offers, &subject)?;
        Ok(Self {
            choices,
            entry,
            runs,
            work,
        })
    }

    /// Names the files that the capsule wrote.
    pub fn results(&self) -> Result<Vec<String>> {
        let names = files::list(self.runs[0].results.path())?;
        Ok(names
            .iter()
            .map(|name| name.display().to_string())
            .collect())
    }

    /// Adds the capsule to the set, with these questions and without its leaks.
    pub fn save(
        mut self,
        request: &Request,
        questions: &[(String, Value)],
    ) -> Result<(Subject, Cleaned)> {
        ensure!(!questions.is_empty(), "a task needs a question");
        self.entry["results"] = self.references(questions)?;
        let draft = open(&self.entry, &self.work.path().join("capsules"))?;
        let cleaned = clean::in_place(&draft)?;
        let Some(Value::Object(entry)) = &cleaned.entry else {
            bail!(
                "each answer is in a file that the run may need, so pick others: {}",
                cleaned.dropped.join("; ")
            );
        };
        let mut entries = request.entries(&draft.capsule.id)?;
        entries.push(entry.clone());
        let (subject, task_file) = (
            open(&json!(entry), &request.capsules())?,
            request.task_file(),
        );
        let saved = files::copy(&draft.pristine, &subject.pristine).and_then(|()| {
            // A link to the file stays a link.
            files::write_json(&fs::canonicalize(&task_file).unwrap_or(task_file), &entries)
        });
        if saved.is_err() {
            let _ = files::remove(&subject.pristine);
        }
        saved.map(|()| (subject, cleaned))
    }

    fn references(&self, questions: &[(String, Value)]) -> Result<Value> {
        let mut runs = vec![Map::new(); self.runs.len()];
        for (text, answer) in questions {
            let given = std::slice::from_ref(answer);
            let recorded = record::read(text, given, &Output::default(), &self.runs).ok();
            let recorded = recorded.with_context(|| {
                format!("{answer} has no sure place in the output of every run as the answer to {text:?}; use the output's own words, or start with `fig ` if only a figure shows it")
            })?;
            for (run, answer) in runs.iter_mut().zip(recorded.answers) {
                run.insert(text.clone(), answer);
            }
        }
        Ok(json!(runs))
    }
}

fn open(entry: &Value, capsules: &Path) -> Result<Subject> {
    let file = json!([entry]).to_string();
    let set = TaskSet::parse(
        "of the new task".into(),
        file.as_bytes(),
        std::path::absolute(capsules)?,
    )?;
    Subject::new(&set, &set.capsules()[0])
}

/// Suggests answers that are hard to guess and not to be read off the code, and of those the last.
fn choices(mut offers: Vec<Offer>, subject: &Subject) -> Result<Vec<Choice>> {
    offers.retain(|offer| !guessing::is_obvious(&offer.question, &offer.answer));
    let secret = |it: &Offer| Secret::new(&it.question, std::slice::from_ref(&it.answer));
    let leaks = Leaks::of(subject, &Vec::from_iter(offers.iter().map(secret)))?;
    let literals = literals(&subject.pristine)?;
    let choice = |Offer { question, answer }| {
        let is_literal = answer
            .as_f64()
            .is_some_and(|it| literals.contains(&it.to_bits()));
        let cautions = [
            (
                is_literal,
                "the code has this number, so it may be a setting",
            ),
            (
                !Answer::of(&answer).is_some_and(|it| it.is_distinctive()),
                "it is short, so it may be guessed",
            ),
            (
                leaks.answering(&question).is_some(),
                "the repository states it",
            ),
        ];
        let rank = cautions.map(|(applies, _)| applies);
        let caution = cautions
            .into_iter()
            .find_map(|(applies, why)| applies.then_some(why));
        (
            rank,
            Choice {
                question,
                answer,
                caution,
                suggested: false,
            },
        )
    };
    let (ranks, mut choices): (Vec<_>, Vec<_>) = offers.into_iter().map(choice).unzip();
    let best = ranks.iter().min();
    let equals = choices
        .iter_mut()
        .zip(&ranks)
        .filter(|(_, rank)| Some(*rank) == best);
    let mut answers = HashSet::new();
    let different = equals
        .rev()
        .filter(|(choice, _)| answers.insert(choice.answer.to_string()));
    different
        .take(SUGGESTIONS)
        .for_each(|(choice, _)| choice.suggested = true);
    Ok(choices)
}

/// Returns the bits of each number in the capsule's programs.
fn literals(capsule: &Path) -> Result<HashSet<u64>> {
    let mut literals = HashSet::new();
    for name in files::list(capsule)? {
        if name.starts_with("code")
            && files::is_source(&name)
            && !files::has_extension(&name, &["ipynb"])
        {
            let code = files::read_text(&capsule.join(name)).unwrap_or_default();
            literals.extend(mention::numbers(&code).map(|number| number.value.to_bits()));
        }
    }
    Ok(literals)
}
