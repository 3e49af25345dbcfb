//! A run spends money outside its results too: on checks of its models, and on tries that never ended.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use proctor_core::storage::Versioned;
use proctor_core::transcript::{self, chat::Spend};
use serde::{Deserialize, Serialize};

use crate::folder::{RunFolder, load_if_there};
use crate::manifest::Manifest;
use crate::result::AttemptResult;

const CHECKS: &str = "checks.json";

#[derive(Serialize, Deserialize)]
struct Checks {
    spend: Spend,
}

impl Versioned for Checks {
    const VERSION: u32 = 1;
}

impl RunFolder {
    /// Returns all that the run has spent.
    pub fn spent(&self, manifest: &Manifest) -> Result<Spend> {
        let results = self.results(manifest)?;
        let tries = self.unfinished_tries(manifest, &results)?;
        let ended = results.iter().map(AttemptResult::spend);
        Ok(ended.chain(tries).chain([self.checks()?]).sum())
    }

    /// Reads what each try that was set aside had spent.
    pub fn abandoned(&self) -> Result<Vec<Spend>> {
        let tries = fs::read_dir(self.path().join(Self::ABANDONED)).into_iter();
        let tries = tries.flatten().map(|entry| Ok(entry?.path()));
        // The tries are sorted, since a sum of costs depends on their order.
        let tries: BTreeSet<PathBuf> = tries.collect::<Result<_>>()?;
        let spend = |folder: PathBuf| spend_of(&folder.join(transcript::FILE_NAME));
        Ok(tries.into_iter().map(spend).collect())
    }

    /// Adds to the abandoned tries each one that has called a model, and has none of the `results`.
    pub(crate) fn unfinished_tries(
        &self,
        manifest: &Manifest,
        results: &[AttemptResult],
    ) -> Result<Vec<Spend>> {
        let mut tries = self.abandoned()?;
        if manifest.config.conditions.model.is_some() {
            let ended: HashSet<_> = results.iter().map(|result| &result.id).collect();
            let open = manifest.attempts().filter(|(id, _)| !ended.contains(id));
            let spends = open.map(|(id, _)| spend_of(&self.transcript(&id)));
            tries.extend(spends.filter(|spend| *spend != Spend::default()));
        }
        Ok(tries)
    }

    /// Returns what the checks of the models have cost, over every start of the run and every worker.
    pub fn checks(&self) -> Result<Spend> {
        let checks: Option<Checks> = load_if_there(&self.path().join(CHECKS))?;
        Ok(checks.map(|checks| checks.spend).unwrap_or_default())
    }

    /// The caller keeps other threads from doing this at the same time.
    pub(crate) fn add_check(&self, mut spend: Spend) -> Result<()> {
        if spend.model_calls == 0 {
            return Ok(());
        }
        spend += self.checks()?;
        Checks { spend }.save(&self.path().join(CHECKS))
    }
}

/// A damaged transcript's cost is unknown.
fn spend_of(transcript: &Path) -> Spend {
    transcript::spend(transcript).unwrap_or_else(|error| {
        tracing::warn!("the cost of an abandoned try is unknown: {error:#}");
        Spend {
            cost_usd: None,
            ..Spend::default()
        }
    })
}
