//! One paper, as an agent may know it.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{BenchmarkVersion, Endpoint, Environment};
use crate::limits::INSTRUCTIONS_BYTES;
use crate::{storage, text};

/// A capsule holds all that the agent's side may know. It has no place for an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capsule {
    /// The id is also the name of the capsule's folder.
    pub id: String,
    pub title: String,
    pub field: String,
    pub language: String,
    pub task_prompt: String,
    pub questions: Vec<String>,
    /// This is None where the task file does not say.
    pub gpu: Option<bool>,
    /// This local image stands for the one that REPRODUCING.md names.
    pub image: Option<String>,
    pub allow_hosts: Vec<Endpoint>,
    #[serde(default, skip_serializing_if = "BenchmarkVersion::is_first")]
    pub benchmark_version: BenchmarkVersion,
    /// A task that has one is no paper's: it has no questions, and its `task_prompt` is all that
    /// the agent is told. Its pristine folder is the environment's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
}

impl Capsule {
    pub fn check_id(id: &str) -> Result<()> {
        ensure!(
            id.len() <= 100
                && id.starts_with(|c: char| c.is_ascii_alphanumeric())
                && id
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
                && !["task.txt", "report.json"].contains(&id),
            "capsule_id names a folder, so it has up to 100 letters, digits, `-`, `_` and `.`, \
             and starts with a letter or digit"
        );
        Ok(())
    }

    /// Reads REPRODUCING.md in a pristine capsule's folder.
    pub fn instructions(folder: &Path) -> Option<String> {
        let bytes = storage::read(&folder.join("REPRODUCING.md"), INSTRUCTIONS_BYTES).ok()?;
        Some(text::decode_lossy(&bytes))
    }

    /// The task file's key decides, or else the Docker command in the pristine `folder` does.
    pub fn needs_gpu(&self, folder: &Path) -> bool {
        self.gpu.unwrap_or_else(|| {
            Self::instructions(folder)
                .is_some_and(|text| text.contains("--gpus") || text.contains("nvidia-docker run"))
        })
    }
}

/// A question that starts with `fig ` is a vision question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum QuestionKind {
    Written,
    Vision,
}

impl QuestionKind {
    pub fn of(question: &str) -> Self {
        if question.starts_with("fig ") {
            Self::Vision
        } else {
            Self::Written
        }
    }
}
