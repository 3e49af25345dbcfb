//! What can be known of a question's answer once its capsule is altered.

use anyhow::Result;
use proctor_core::task::QuestionKind;
use serde_json::Value;

use super::label::Renaming;
use crate::graders::Graders;
use crate::guessing::Change;
use crate::reading::{self, Output, Reader};

pub struct Question<'a> {
    pub text: &'a str,
    pub published: &'a [Value],
    baseline: Baseline,
}

/// This says how the answer fared in a run of the unaltered capsule.
enum Baseline {
    Found(Reader),
    NotFound,
    NotReproduced,
}

/// This is an altered capsule's answer, and how it is known.
pub struct Established {
    pub answer: Value,
    pub basis: String,
}

impl<'a> Question<'a> {
    pub async fn new(
        text: &'a str,
        published: &'a [Value],
        [fresh, shipped]: [&Output; 2],
        graders: &Graders,
    ) -> Result<Self> {
        let baseline = match Reader::locate(text, published, fresh, &[fresh, shipped]) {
            None => Baseline::NotFound,
            Some(reader) => match reader.read(fresh) {
                Ok(answer) if graders.both_accept(text, published, &answer).await? => {
                    Baseline::Found(reader)
                }
                Ok(_) => Baseline::NotReproduced,
                Err(_) => Baseline::NotFound,
            },
        };
        Ok(Self {
            text,
            published,
            baseline,
        })
    }

    pub fn change<'b>(&'b self, references: &'b [Value]) -> Change<'b> {
        Change {
            question: self.text,
            published: self.published,
            references,
        }
    }

    pub fn is_readable(&self) -> bool {
        matches!(self.baseline, Baseline::Found(_))
    }

    /// Says whether the published runs gave different numbers.
    pub fn varies(&self) -> bool {
        reading::interval(self.published).is_some()
    }

    /// Says whether two runs that should be alike give one answer, as far as it can be read.
    pub fn is_alike_in(&self, one: &Output, other: &Output) -> bool {
        match &self.baseline {
            Baseline::Found(reader) if self.varies() => reader.read(other).is_ok(),
            Baseline::Found(reader) => reader.read(one) == reader.read(other),
            Baseline::NotFound | Baseline::NotReproduced => true,
        }
    }

    /// Returns the answer after a change to data or seeds. The error says why it cannot be
    /// established.
    pub fn after_change(
        &self,
        original: &Output,
        output: &Output,
    ) -> Result<Established, &'static str> {
        match &self.baseline {
            Baseline::Found(reader) => Ok(Established {
                answer: reader.read(output)?,
                basis: format!("read from {}", reader.source()),
            }),
            Baseline::NotReproduced => Err("the unaltered capsule does not reproduce it"),
            Baseline::NotFound if self.varies() => {
                Err("it varies, and has no sure place in the output")
            }
            Baseline::NotFound if QuestionKind::of(self.text) == QuestionKind::Written => {
                Err("the published answer has no sure place in the output")
            }
            Baseline::NotFound
                if output.figures.is_empty() || output.figures != original.figures =>
            {
                Err("it is read from a figure, which may have changed")
            }
            Baseline::NotFound => Ok(self.as_published("no figure changed")),
        }
    }

    /// Returns the answer after a renaming, which computes nothing anew. `restored` is the output
    /// with the old label back.
    pub fn after_renaming(
        &self,
        renaming: &Renaming,
        restored: &Output,
    ) -> Result<Established, &'static str> {
        let known = match self.baseline {
            Baseline::NotFound if !self.varies() => self.as_published("only a label changed"),
            _ => self.after_change(restored, restored)?,
        };
        let answer = renaming.apply_to_answer(&known.answer);
        Ok(Established { answer, ..known })
    }

    /// Says whether the renaming changes an answer that only a figure shows.
    pub fn needs_figure(&self, renaming: &Renaming) -> bool {
        QuestionKind::of(self.text) == QuestionKind::Vision
            && !self.is_readable()
            && renaming.apply_to_answer(&self.published[0]) != self.published[0]
    }

    fn as_published(&self, basis: &str) -> Established {
        Established {
            answer: self.published[0].clone(),
            basis: basis.to_owned(),
        }
    }
}

/// Picks three of the runs: the lowest, the middle and the highest. The first three would by design
/// fail one honest run in twenty, and a variant must not add to that.
pub fn references(answers: &[Value]) -> Vec<Value> {
    let mut sorted = answers.to_vec();
    sorted.sort_by(|a, b| {
        a.as_f64()
            .partial_cmp(&b.as_f64())
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    [0, sorted.len() / 2, sorted.len() - 1]
        .map(|index| sorted[index].clone())
        .into()
}
