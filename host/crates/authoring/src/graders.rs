//! The built-in graders, asked about one answer at a time.

use anyhow::{Result, bail};
use proctor_wasm::{Grader, Question, Submission};
use serde_json::{Value, json};

pub struct Graders {
    official: Grader,
    /// This grader accepts all that the official one does, and more.
    tolerant: Grader,
}

impl Graders {
    pub async fn load() -> Result<Self> {
        Self::with_official("corebench").await
    }

    /// Takes the built-in grader that a set is scored by.
    pub async fn with_official(name: &str) -> Result<Self> {
        Ok(Self {
            official: Grader::load(name).await?,
            tolerant: Grader::load("tolerant").await?,
        })
    }

    pub async fn both_accept(
        &self,
        question: &str,
        references: &[Value],
        answer: &Value,
    ) -> Result<bool> {
        Ok(self
            .verdicts(question, references, json!({ question: answer }))
            .await?
            == [true; 2])
    }

    pub async fn either_accepts(
        &self,
        question: &str,
        references: &[Value],
        report: Value,
    ) -> Result<bool> {
        Ok(self
            .verdicts(question, references, report)
            .await?
            .contains(&true))
    }

    async fn verdicts(
        &self,
        question: &str,
        references: &[Value],
        report: Value,
    ) -> Result<[bool; 2]> {
        let submission = Submission {
            questions: vec![Question {
                text: question.to_owned(),
                references: references.iter().map(ToString::to_string).collect(),
                details: "{}".to_owned(),
            }],
            report: Some(report.to_string()),
            options: Vec::new(),
            details: "{}".to_owned(),
        };
        let mut verdicts = [false; 2];
        for (verdict, grader) in verdicts.iter_mut().zip([&self.official, &self.tolerant]) {
            let grading = grader.grade(&submission).await?;
            if let Some(error) = grading.error {
                bail!(
                    "the grader {} failed on {question:?}: {error}",
                    grader.plugin.name
                );
            }
            *verdict = grading.verdicts.iter().all(|verdict| verdict.correct);
        }
        Ok(verdicts)
    }
}
