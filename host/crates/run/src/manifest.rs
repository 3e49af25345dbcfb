//! The manifest, `run.json`, says what a run is to do and under which conditions.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use proctor_attempt::AttemptId;
use proctor_core::digest::Digest;
use proctor_core::storage::Versioned;
use proctor_core::task::{Capsule, Level, Task};
use serde::{Deserialize, Serialize};

use super::Config;
use crate::limits::REPEATS;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// This release began the run.
    pub proctor: String,
    pub name: String,
    pub created: DateTime<Utc>,
    pub config: Config,
    /// An agent that is a program in the container is not: its calls are recorded, but cannot be
    /// made again.
    pub replayable: bool,
    /// Each is attempted `config.repeats` times.
    pub tasks: Vec<Task>,
    /// These were selected, but not attempted.
    pub skipped: Vec<Skipped>,
    /// This holds the id of each image that an attempt has used, by its name.
    pub images: BTreeMap<String, String>,
    /// This holds the digest of each capsule's archive, by its id, where Proctor fetched it.
    #[serde(default)]
    pub archives: BTreeMap<String, Digest>,
    /// The whole run may spend this much. It decides no result, so a resumed run may change it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_limit_usd: Option<f64>,
}

/// This task was selected, but not attempted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Skipped {
    /// This is the capsule's id.
    pub capsule: String,
    /// This is the task's level.
    pub level: Level,
    /// This says why it could not run.
    pub reason: String,
}

impl Versioned for Manifest {
    const VERSION: u32 = 1;
}

impl Manifest {
    /// The id tells this run from any other, and stays the same when it is resumed.
    pub fn id(&self) -> String {
        let json = serde_json::to_vec(&(self.created, &self.name)).expect("plain data");
        Digest::of(json).short()
    }

    pub(crate) fn new(name: String, config: Config, tasks: Vec<Task>) -> Self {
        Self {
            proctor: env!("CARGO_PKG_VERSION").to_owned(),
            name,
            created: Utc::now(),
            replayable: !config.conditions.agent_is_program(),
            config,
            tasks,
            skipped: Vec::new(),
            images: BTreeMap::new(),
            archives: BTreeMap::new(),
            cost_limit_usd: None,
        }
    }

    /// A run may come from a stranger, and its ids become paths.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.config.repeats <= REPEATS,
            "it has more than {REPEATS} repeats"
        );
        let mut ids = self.tasks.iter().map(|task| &task.capsule.id);
        ids.try_for_each(|id| Capsule::check_id(id))
    }

    /// Sets aside the tasks that cannot run here.
    pub(crate) fn skip(&mut self, reason: &str, cannot_run: impl Fn(&Task) -> bool) {
        let skipped = self.tasks.extract_if(.., |task| cannot_run(task));
        self.skipped.extend(skipped.map(|task| Skipped {
            capsule: task.capsule.id.clone(),
            level: task.level,
            reason: reason.to_owned(),
        }));
    }

    /// Lists every attempt of the run, a whole repeat at a time.
    pub fn attempts(&self) -> impl Iterator<Item = (AttemptId, &Task)> {
        (1..=self.config.repeats).flat_map(|repeat| {
            let tasks = self.tasks.iter();
            tasks.map(move |task| (AttemptId::new(task, repeat), task))
        })
    }

    /// Describes the network policy in words, to show beside any score.
    pub fn network(&self) -> String {
        let policy = self.config.conditions.network_in_force();
        policy.describe(&self.tasks)
    }

    pub fn attempt_count(&self) -> usize {
        self.tasks.len() * self.config.repeats as usize
    }
}
