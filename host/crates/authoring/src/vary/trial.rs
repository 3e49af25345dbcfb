//! Decides whether one altered capsule makes a sound variant.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proctor_core::digest::Digest;
use proctor_sandbox::Workspace;
use serde::Serialize;
use serde_json::Value;

use super::label::Renaming;
use super::question::{self, Established, Question};
use crate::graders::Graders;
use crate::guessing;
use crate::reading::Output;
use crate::rerun::{Ran, Rerun, Runner, or_reject};
use crate::subject::Subject;
use crate::validation::Validation;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// The published answer fails on the variant.
    Moved,
    /// The question stays, though its answer is not known to have moved.
    Kept,
    /// The variant does not ask it.
    Dropped,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Verdict {
    /// This is the question.
    pub text: String,
    /// This says what became of it.
    pub fate: Fate,
    /// This says why.
    pub reason: String,
    #[serde(skip)]
    pub references: Vec<Value>,
}

pub struct Variant {
    /// There is one for each published question.
    pub verdicts: Vec<Verdict>,
    pub validation: Validation,
    pub results: Workspace,
}

pub struct Trial<'a> {
    pub runner: &'a Runner,
    pub graders: &'a Graders,
    /// This many runs must agree.
    pub runs: u32,
    pub subject: &'a Subject,
    pub questions: &'a [Question<'a>],
    /// This is the output of the unaltered capsule.
    pub original: &'a Output,
    pub folder: &'a Path,
    pub renaming: Option<&'a Renaming>,
}

/// This is what the runs of one altered capsule have shown so far.
struct Evidence {
    /// Each question has its answer in each run, or none if it was dropped.
    answers: Vec<Vec<Value>>,
    /// These figures were the same in every run.
    steady: BTreeMap<PathBuf, Digest>,
}

impl Trial<'_> {
    /// Sets `is_unstable` if a run disagrees with the first, or fails where that did not.
    pub async fn run(&self, is_unstable: &mut bool) -> Ran<Variant> {
        let first = or_reject!(self.runner.rerun(self.subject, self.folder).await?);
        let established = self.answers(&first.output);
        let answer =
            |known: &Result<Established, _>| known.iter().map(|it| it.answer.clone()).collect();
        let mut evidence = Evidence {
            answers: established.iter().map(answer).collect(),
            steady: first.output.figures.clone(),
        };
        or_reject!(self.screen(&first.output, &evidence.answers).await?);

        let validation = self.demand(&evidence.answers);
        let confirm = async |run: Rerun| self.confirm(&run.output, &mut evidence).await;
        let others =
            self.runner
                .rerun_each(self.subject, self.folder, validation.runs - 1, confirm);
        if let Err(reason) = others.await? {
            *is_unstable = true;
            return Ok(Err(format!("it is unstable: {reason}")));
        }
        let Evidence { answers, steady } = evidence;
        or_reject!(self.resists_guessing(&answers).await?);
        if let Some(renaming) = self.renaming {
            // A figure that differs in every run proves nothing by differing from the original.
            let output = Output {
                figures: steady,
                ..first.output
            };
            or_reject!(self.shows_label(renaming, &output));
        }

        let mut verdicts = Vec::new();
        for ((question, answers), known) in self.questions.iter().zip(&answers).zip(established) {
            verdicts.push(self.verdict(question, answers, known).await?);
        }
        Ok(Ok(Variant {
            verdicts,
            validation,
            results: first.results,
        }))
    }

    /// Where an answer varies, half of the runs only set the interval that tests the others.
    fn demand(&self, answers: &[Vec<Value>]) -> Validation {
        let mut questions = self.questions.iter().zip(answers);
        match questions.any(|(question, answers)| question.varies() && !answers.is_empty()) {
            true => Validation::of(2 * self.runs, self.runs),
            false => Validation::of(self.runs, self.runs - 1),
        }
    }

    async fn confirm(&self, output: &Output, evidence: &mut Evidence) -> Ran<()> {
        (evidence.steady).retain(|name, digest| output.figures.get(name) == Some(digest));
        let questions = self.questions.iter().zip(&mut evidence.answers);
        for ((question, answers), found) in questions.zip(self.answers(output)) {
            if !answers.is_empty() {
                let answer = found.ok().map(|known| known.answer);
                if !self.confirms(question, answers, answer.as_ref()).await? {
                    let (number, text) = (answers.len() + 1, question.text);
                    return Ok(Err(format!("run {number} gave another answer to {text:?}")));
                }
                answers.extend(answer);
            }
        }
        Ok(Ok(()))
    }

    async fn resists_guessing(&self, answers: &[Vec<Value>]) -> Ran<()> {
        let kept = self
            .questions
            .iter()
            .zip(answers)
            .filter(|(_, answers)| !answers.is_empty());
        let kept: Vec<_> = kept
            .map(|(it, answers)| (it, question::references(answers)))
            .collect();
        let changes = Vec::from_iter(kept.iter().map(|(it, references)| it.change(references)));
        let flaw = guessing::flaw(&self.subject.capsule, &changes, self.graders).await?;
        Ok(flaw.map_or(Ok(()), Err))
    }

    fn answers(&self, output: &Output) -> Vec<Result<Established, &'static str>> {
        let questions = self.questions.iter();
        let Some(renaming) = self.renaming else {
            return questions
                .map(|question| question.after_change(self.original, output))
                .collect();
        };
        let restored = renaming.restore(output);
        questions
            .map(|question| question.after_renaming(renaming, &restored))
            .collect()
    }

    /// Checks all that one run can tell, before more are spent.
    async fn screen(&self, output: &Output, answers: &[Vec<Value>]) -> Ran<()> {
        if let Some(renaming) = self.renaming {
            for (question, answers) in self.questions.iter().zip(answers) {
                let Some(answer) = answers.first().filter(|_| !question.varies()) else {
                    continue;
                };
                let restored = renaming.reversed().apply_to_answer(answer);
                if !self
                    .graders
                    .both_accept(question.text, question.published, &restored)
                    .await?
                {
                    return Ok(Err("it changed more than the label".into()));
                }
            }
            or_reject!(self.shows_label(renaming, output));
        }
        self.resists_guessing(answers).await
    }

    fn shows_label(&self, renaming: &Renaming, output: &Output) -> Result<(), &'static str> {
        let reversed = renaming.reversed();
        let is_printed = |label: &Renaming| output.texts.values().any(|text| label.is_in(text));
        let is_redrawn = output.figures.iter().any(|(name, digest)| {
            let name = reversed.apply(&name.to_string_lossy());
            self.original
                .figures
                .get(Path::new(&name))
                .is_some_and(|old| old != digest)
        });
        let is_seen_in_figure = self
            .questions
            .iter()
            .any(|question| question.needs_figure(renaming));
        if is_printed(renaming) {
            Err("the old label is still in the results")
        } else if is_redrawn || (is_printed(&reversed) && !is_seen_in_figure) {
            Ok(())
        } else {
            Err("the new label cannot be shown to reach the results")
        }
    }

    /// An answer that was steady must stay so. One that varies must pass against the first half of the runs.
    async fn confirms(
        &self,
        question: &Question<'_>,
        earlier: &[Value],
        answer: Option<&Value>,
    ) -> anyhow::Result<bool> {
        let Some(answer) = answer else {
            return Ok(false);
        };
        if !question.varies() {
            return Ok(*answer == earlier[0]);
        }
        let Some(half) = earlier.get(..self.runs as usize) else {
            return Ok(answer.is_number());
        };
        self.graders
            .both_accept(question.text, &question::references(half), answer)
            .await
    }

    async fn verdict(
        &self,
        question: &Question<'_>,
        answers: &[Value],
        known: Result<Established, &str>,
    ) -> anyhow::Result<Verdict> {
        let (fate, reason, references) = match known {
            Err(reason) => (Fate::Dropped, reason.to_owned(), Vec::new()),
            Ok(known) => {
                let references = question::references(answers);
                let has_moved = question.change(&references).has_moved(self.graders).await?;
                (
                    if has_moved { Fate::Moved } else { Fate::Kept },
                    known.basis,
                    references,
                )
            }
        };
        Ok(Verdict {
            text: question.text.to_owned(),
            fate,
            reason,
            references,
        })
    }
}
