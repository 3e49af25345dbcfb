//! Searches for an alteration that makes a sound variant of a capsule.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rand::Rng;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::alteration::{self, Alteration, Randomness};
use super::label::{self, Renaming};
use super::question::Question;
use super::relabel;
use super::trial::{Fate, Trial, Variant, Verdict};
use crate::cleaning::{self, Scope};
use crate::entry::{self, AnsweredQuestion};
use crate::files;
use crate::graders::Graders;
use crate::limits::{LABELS, RUNS_AFTER_INSTABILITY};
use crate::reading::Output;
use crate::rerun::{Ran, Runner, or_reject, scratch};
use crate::subject::Subject;
use crate::validation::Validation;
use proctor_core::text;

pub struct Workshop {
    pub runner: Runner,
    pub graders: Graders,
    pub secret: String,
    /// Each alteration gets this many seeds.
    pub tries: u32,
    /// This many runs must agree.
    pub runs: u32,
    /// The variants' folders go here.
    pub capsules: PathBuf,
}

/// This is all that was decided about one capsule.
#[derive(Default, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Decision {
    /// This is the capsule's id.
    pub capsule: String,
    /// This says why there is no variant.
    pub failure: Option<String>,
    /// These alterations were tried, in this order.
    pub tries: Vec<Try>,
    /// This says what became of each question.
    pub questions: Vec<Verdict>,
    /// This says how stable the variant is.
    pub validation: Option<Validation>,
    /// This says what was done about copies of the published answers.
    pub cleaning: Vec<String>,
    /// This is the variant's entry in the task file.
    #[serde(skip)]
    pub entry: Option<Value>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Try {
    /// This is its kind: `script`, `rows`, `cells`, `seeds`, `counts` or `label`.
    pub alteration: &'static str,
    /// This says what was changed.
    pub change: String,
    /// This says why it was rejected, unless it was kept.
    pub rejection: Option<String>,
}

/// This is an altered copy of a capsule.
struct Change {
    description: String,
    renaming: Option<Renaming>,
    /// This says why it could not be made.
    failure: Option<String>,
}

impl Workshop {
    pub async fn vary(&self, subject: &Subject) -> Result<Decision> {
        let mut decision = Decision {
            capsule: subject.capsule.id.clone(),
            ..Decision::default()
        };
        match self.search(subject, &mut decision).await? {
            Ok(entry) => decision.entry = Some(entry),
            Err(reason) => (decision.failure, decision.cleaning) = (Some(reason), Vec::new()),
        }
        Ok(decision)
    }

    async fn search(&self, subject: &Subject, decision: &mut Decision) -> Ran<Value> {
        let original = self.runner.rerun(subject, &subject.pristine).await?;
        let original =
            or_reject!(original.map_err(|why| format!("it does not run unaltered: {why}"))).output;
        let results = subject.pristine.join("results");
        let shipped = Output::read(&results)?;
        let mut questions = Vec::new();
        for (text, published) in subject.questions() {
            questions
                .push(Question::new(text, published, [&original, &shipped], &self.graders).await?);
        }

        let work = scratch()?;
        let (clean, folder) = (work.path().join("clean"), work.path().join("altered"));
        files::copy(&subject.pristine, &clean)?;
        files::remove(&clean.join("results"))?;
        let cleaning::Cleaning { removed, left } =
            cleaning::remove(&clean, &results, &subject.secrets(), Scope::Variant)?;
        if !removed.is_empty() {
            let checked = self.check_cleaning(subject, &clean, &questions, &original);
            or_reject!(checked.await?.map_err(|why| format!(
                "it needs something that a variant cannot keep ({}): {why}",
                text::clip(&removed.join("; "), 300)
            )));
        }
        decision.cleaning = [removed, left].concat();

        let mut is_unstable = false;
        for (alteration, round) in self.plan(subject, &questions) {
            files::remove(&folder)?;
            files::copy(&clean, &folder)?;
            let randomness = Randomness::new(&self.secret, &subject.capsule.id, round);
            let Some(change) = self
                .alter(subject, &folder, &alteration, randomness)
                .await?
            else {
                continue;
            };
            let outcome = match change.failure {
                Some(reason) => Err(reason),
                None => {
                    tracing::info!("{}: trying {}", subject.capsule.id, alteration.name());
                    let trial = Trial {
                        runner: &self.runner,
                        graders: &self.graders,
                        runs: self.runs_to_demand(is_unstable),
                        subject,
                        questions: &questions,
                        original: &original,
                        folder: &folder,
                        renaming: change.renaming.as_ref(),
                    };
                    trial.run(&mut is_unstable).await?
                }
            };
            decision.tries.push(Try {
                alteration: alteration.name(),
                change: change.description,
                rejection: outcome.as_ref().err().cloned(),
            });
            if let Ok(Variant {
                verdicts,
                validation,
                results,
            }) = outcome
            {
                files::copy(results.path(), &folder.join("results"))?;
                let target = self.capsules.join(&subject.capsule.id);
                // A process that was killed may have left part of a copy.
                files::remove(&target)?;
                files::copy(&folder, &target)?;
                let entry = entry(subject, &verdicts, validation, change.renaming.as_ref());
                (decision.questions, decision.validation) = (verdicts, Some(validation));
                return Ok(Ok(entry));
            }
        }
        Ok(Err(match (decision.tries.is_empty(), questions.iter().any(Question::is_readable)) {
            (false, _) => "every alteration was rejected",
            (true, true) => "it has no table, seed, loop count or label to alter; give it an alteration script",
            (true, false) => "no answer is a label, or is reproduced in a sure place; give it an extraction script",
        }
        .into()))
    }

    /// An unstable try shows that chance has a part in the capsule, which a few runs can miss.
    fn runs_to_demand(&self, was_unstable: bool) -> u32 {
        match was_unstable {
            true => RUNS_AFTER_INSTABILITY.max(2 * self.runs),
            false => self.runs,
        }
    }

    /// Says whether the cleaned copy still gives the `original` answers and figures.
    async fn check_cleaning(
        &self,
        subject: &Subject,
        clean: &Path,
        questions: &[Question<'_>],
        original: &Output,
    ) -> Ran<()> {
        let cleaned = or_reject!(self.runner.rerun(subject, clean).await?).output;
        let mut questions = questions.iter();
        if let Some(question) = questions.find(|it| !it.is_alike_in(original, &cleaned)) {
            return Ok(Err(format!("the answer to {:?} changed", question.text)));
        }
        if cleaned.figures == original.figures {
            return Ok(Ok(()));
        }
        // A figure that differs in every run proves nothing by differing now.
        let again = or_reject!(self.runner.rerun(subject, &subject.pristine).await?).output;
        let changed = original.figures.iter().find(|&(name, digest)| {
            match (again.figures.get(name), cleaned.figures.get(name)) {
                (Some(again), Some(cleaned)) => again == digest && cleaned != digest,
                (again, _) => again.is_some(),
            }
        });
        Ok(changed.map_or(Ok(()), |(name, _)| {
            Err(format!("results/{} changed", name.display()))
        }))
    }

    /// Labels come last: a new one can be read from the code, while a new number takes a run.
    fn plan(&self, subject: &Subject, questions: &[Question]) -> Vec<(Alteration, u32)> {
        let (mut own, mut general, mut loops) = (Vec::new(), Vec::new(), Vec::new());
        if questions.iter().any(Question::is_readable) {
            own.extend(subject.script("alter").map(|_| Alteration::Script));
            general.extend([Alteration::Rows, Alteration::Cells, Alteration::Seeds]);
            loops.push(Alteration::Counts);
        }
        let mut labels = Vec::new();
        for label in questions
            .iter()
            .flat_map(|question| label::candidates(&question.published[0]))
        {
            let label = Alteration::Label(label);
            if labels.len() < LABELS && !labels.contains(&label) {
                labels.push(label);
            }
        }
        let mut plan = Vec::new();
        for group in [own, general, loops, labels] {
            for round in 0..self.tries {
                plan.extend(group.iter().map(|alteration| (alteration.clone(), round)));
            }
        }
        plan
    }

    /// Returns None if the capsule has nothing of the kind to alter.
    async fn alter(
        &self,
        subject: &Subject,
        folder: &Path,
        alteration: &Alteration,
        randomness: Randomness,
    ) -> Result<Option<Change>> {
        let (action, changed, renaming) = match alteration {
            Alteration::Script => {
                // R takes no larger seed.
                let seed = randomness.rng("script").next_u32() >> 1;
                let ran = self.runner.alter(subject, folder, seed).await?;
                return Ok(Some(Change {
                    description: "ran its alteration script".into(),
                    renaming: None,
                    failure: ran.err(),
                }));
            }
            Alteration::Rows => (
                "left out rows of".into(),
                alteration::tables(folder, alteration, randomness)?,
                None,
            ),
            Alteration::Cells => (
                "perturbed cells of".into(),
                alteration::tables(folder, alteration, randomness)?,
                None,
            ),
            Alteration::Seeds => (
                "changed the seeds in".into(),
                alteration::seeds(folder, &subject.capsule, randomness)?,
                None,
            ),
            Alteration::Counts => (
                "lowered loop counts in".into(),
                alteration::counts(folder, &subject.capsule, randomness)?,
                None,
            ),
            Alteration::Label(old) => {
                let Some(renaming) = relabel::invent(folder, old, randomness)? else {
                    return Ok(None);
                };
                if let Some(obstacle) = relabel::obstacle(folder, &subject.capsule, &renaming)? {
                    // No other seed would do better, so it is said once.
                    return Ok((randomness.round == 0).then(|| Change {
                        description: format!("renaming {old:?}"),
                        renaming: None,
                        failure: Some(obstacle),
                    }));
                }
                (
                    format!("renamed {old:?} in"),
                    relabel::rename(folder, &renaming, randomness)?,
                    Some(renaming),
                )
            }
        };
        let names: Vec<_> = changed.iter().map(|name| name.to_string_lossy()).collect();
        let description = format!("{action} {}", text::clip(&names.join(", "), 200));
        Ok((!names.is_empty()).then_some(Change {
            description,
            renaming,
            failure: None,
        }))
    }
}

fn entry(
    subject: &Subject,
    verdicts: &[Verdict],
    validation: Validation,
    renaming: Option<&Renaming>,
) -> Value {
    let (mut questions, mut published) = (Vec::new(), Map::new());
    for (index, verdict) in verdicts.iter().enumerate() {
        let old = &subject.references[index];
        if verdict.fate != Fate::Dropped {
            // An alias is another spelling of the old answer.
            let aliases = subject
                .aliases
                .get(index)
                .filter(|_| verdict.references[0] == old[0]);
            questions.push(AnsweredQuestion {
                text: &verdict.text,
                references: &verdict.references,
                aliases: aliases.map_or(&[], Vec::as_slice),
            });
            published.insert(verdict.text.clone(), json!(old));
        }
    }
    let mut entry = entry::of(&subject.capsule, &questions);
    if let Some(renaming) = renaming {
        entry["capsule_title"] = renaming.apply(&subject.capsule.title).into();
    }
    entry["variant"] = json!({"published": published});
    entry["validation"] = json!(validation);
    entry
}
