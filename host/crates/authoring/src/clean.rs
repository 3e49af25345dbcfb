//! Copies a capsule without its leaks.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use crate::cleaning::{self, Scope};
use crate::entry::{self, AnsweredQuestion};
use crate::files;
use crate::leak_search::Leaks;
use crate::limits::CLEANING_PASSES;
use crate::subject::{SCRIPTS, Subject};

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Cleaned {
    /// This is the capsule's id.
    pub capsule: String,
    /// There is a note for each thing that was removed from the files.
    pub removed: Vec<String>,
    /// Each note names a leak that the run may need, whose question went instead.
    pub dropped: Vec<String>,
    /// This is None if no question is left, and the capsule was not copied.
    #[serde(skip)]
    pub entry: Option<Value>,
}

/// Writes the copy in `capsules`, with the author's scripts beside it.
pub fn clean(original: &Subject, capsules: &Path) -> Result<Cleaned> {
    let subject = Subject {
        pristine: capsules.join(&original.capsule.id),
        ..original.clone()
    };
    files::copy(&original.pristine, &subject.pristine)?;
    let cleaned = in_place(&subject)?;
    if cleaned.entry.is_none() {
        files::remove(&subject.pristine)?;
        return Ok(cleaned);
    }
    for script in SCRIPTS.into_iter().filter_map(|kind| original.script(kind)) {
        let copy = capsules.join(script.file_name().unwrap_or_default());
        fs::copy(&script, copy).with_context(|| format!("cannot copy {}", script.display()))?;
    }
    Ok(cleaned)
}

pub(crate) fn in_place(subject: &Subject) -> Result<Cleaned> {
    let (root, secrets, mut removed) = (&subject.pristine, subject.secrets(), Vec::new());
    let mut leaks = Leaks::default();
    for _ in 0..CLEANING_PASSES {
        let pass = cleaning::remove(root, &root.join("results"), &secrets, Scope::Leaks)?;
        leaks = Leaks::of(subject, &secrets)?;
        let is_settled = pass.removed.is_empty() || leaks.sure.is_empty();
        removed.extend(pass.removed);
        if is_settled {
            break;
        }
    }
    let (mut questions, mut dropped) = (Vec::new(), Vec::new());
    for (index, (text, references)) in subject.questions().enumerate() {
        match leaks.answering(text) {
            Some(leak) => dropped.push(leak.description.clone()),
            None => questions.push(AnsweredQuestion {
                text,
                references,
                aliases: subject.aliases.get(index).map_or(&[], Vec::as_slice),
            }),
        }
    }
    Ok(Cleaned {
        capsule: subject.capsule.id.clone(),
        removed,
        dropped,
        entry: (!questions.is_empty()).then(|| entry::of(&subject.capsule, &questions)),
    })
}
