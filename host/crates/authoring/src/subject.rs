//! A capsule of a set, with all that its author knows of it.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use proctor_core::task::Capsule;
use proctor_tasks::TaskSet;
use regex::Regex;
use serde_json::Value;

use crate::leaks::Secret;

/// These are the extensions of the author's own scripts.
pub const SCRIPTS: [&str; 2] = ["alter", "extract"];

#[derive(Clone)]
pub struct Subject {
    pub capsule: Arc<Capsule>,
    pub pristine: PathBuf,
    /// Each question has its answer in each reference run.
    pub references: Vec<Vec<Value>>,
    /// Each question has its other accepted answers. This is empty if none has any.
    pub aliases: Vec<Vec<Value>>,
    /// A variant also has the references of the capsule that it was made from.
    pub published: Option<Vec<Vec<Value>>>,
}

impl Subject {
    pub fn new(set: &TaskSet, capsule: &Arc<Capsule>) -> Result<Self> {
        let references = set.get(&capsule.id)?.1.clone();
        Ok(Self {
            capsule: capsule.clone(),
            pristine: set.pristine(capsule),
            references: references.answers,
            aliases: references.aliases,
            published: references.published,
        })
    }

    pub fn questions(&self) -> impl Iterator<Item = (&str, &[Value])> {
        let texts = self.capsule.questions.iter().map(String::as_str);
        texts.zip(self.references.iter().map(Vec::as_slice))
    }

    pub(crate) fn secrets(&self) -> Vec<Secret> {
        let secret = |(question, references)| Secret::new(question, references);
        self.questions().map(secret).collect()
    }

    /// The author's own scripts lie beside the capsule, where no agent gets them.
    pub fn script(&self, kind: &str) -> Option<PathBuf> {
        let name = format!("{}.{kind}", self.capsule.id);
        Some(self.pristine.with_file_name(name)).filter(|path| path.is_file())
    }

    /// Returns `run` or `run.sh`. If there are both, it is the one that REPRODUCING.md ends with.
    pub fn entry_point(&self) -> Option<&'static str> {
        static NAMED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:sh +|/)(run(?:\.sh)?)\b").expect("a valid pattern"));
        let instructions = Capsule::instructions(&self.pristine).unwrap_or_default();
        let named = NAMED.captures_iter(&instructions).last();
        let present = ["run.sh", "run"]
            .into_iter()
            .filter(|name| self.pristine.join("code").join(name).is_file());
        present.max_by_key(|name| named.as_ref().is_some_and(|named| &named[1] == *name))
    }
}
