//! Decides whether one altered capsule makes a sound variant.

use std::path::Path;

use proctor_sandbox::Workspace;
use serde::Serialize;
use serde_json::Value;

use super::label::Renaming;
use super::question::{self, Established, Question};
use crate::graders::Graders;
use crate::reading::Output;
use crate::rerun::{Ran, Runner, Subject};

const NOT_MOVED: &str = "no answer moved out of reach of the published one";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Moved,
    Kept,
    Dropped,
}

#[derive(Serialize)]
pub struct Verdict {
    pub text: String,
    pub fate: Fate,
    pub reason: String,
    #[serde(skip)]
    pub references: Vec<Value>,
}

pub struct Variant {
    /// There is one for each published question.
    pub verdicts: Vec<Verdict>,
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

/// Returns from a function that gives a `Ran`, with the reason for a rejection.
macro_rules! or_reject {
    ($outcome:expr) => {
        match $outcome {
            Ok(value) => value,
            Err(reason) => return Ok(Err(reason.to_string())),
        }
    };
}
pub(super) use or_reject;

impl Trial<'_> {
    pub async fn run(&self) -> Ran<Variant> {
        let runner = self.runner;
        let first = or_reject!(runner.rerun(self.subject, self.folder).await?);
        let established = self.answers(&first.output);
        or_reject!(self.screen(&first.output, &established).await?);

        let mut runs: Vec<Vec<Value>> = established
            .iter()
            .map(|known| known.iter().map(|known| known.answer.clone()).collect())
            .collect();
        let varies = self
            .questions
            .iter()
            .zip(&runs)
            .any(|(question, runs)| question.varies() && !runs.is_empty());
        let mut steady = first.output.figures.clone();
        for number in 2..=self.runs * if varies { 2 } else { 1 } {
            let output = or_reject!(runner.rerun(self.subject, self.folder).await?).output;
            steady.retain(|name, digest| output.figures.get(name) == Some(digest));
            for ((question, answers), found) in self
                .questions
                .iter()
                .zip(&mut runs)
                .zip(self.answers(&output))
            {
                if !answers.is_empty() {
                    let answer = found.ok().map(|known| known.answer);
                    if !self.confirms(question, answers, answer.as_ref()).await? {
                        return Ok(Err(format!(
                            "it is unstable: run {number} gave another answer to {:?}",
                            question.text
                        )));
                    }
                    answers.extend(answer);
                }
            }
        }
        if let Some(renaming) = self.renaming {
            // A figure that differs in every run proves nothing by differing from the original.
            let output = Output {
                figures: steady,
                ..first.output
            };
            or_reject!(self.shows_label(renaming, &output));
        }

        let mut verdicts = Vec::new();
        for ((question, answers), known) in self.questions.iter().zip(&runs).zip(established) {
            verdicts.push(self.verdict(question, answers, known).await?);
        }
        if verdicts.iter().all(|verdict| verdict.fate != Fate::Moved) {
            return Ok(Err(NOT_MOVED.into()));
        }
        Ok(Ok(Variant {
            verdicts,
            results: first.results,
        }))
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
    async fn screen(&self, output: &Output, established: &[Result<Established, &str>]) -> Ran<()> {
        let graders = self.graders;
        let mut has_moved = false;
        for (question, known) in self.questions.iter().zip(established) {
            let Ok(Established { answer, .. }) = known else {
                continue;
            };
            if let Some(renaming) = self.renaming.filter(|_| !question.varies()) {
                let restored = renaming.reversed().apply_to_answer(answer);
                if !graders
                    .both_accept(question.text, question.published, &restored)
                    .await?
                {
                    return Ok(Err("it changed more than the label".into()));
                }
            }
            has_moved |= !graders
                .both_accept(question.text, question.published, answer)
                .await?
                && question
                    .is_out_of_reach(std::slice::from_ref(answer), graders)
                    .await?;
        }
        if let Some(renaming) = self.renaming {
            or_reject!(self.shows_label(renaming, output));
        }
        Ok(if has_moved {
            Ok(())
        } else {
            Err(NOT_MOVED.into())
        })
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
                let has_moved = question.is_out_of_reach(&references, self.graders).await?;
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
