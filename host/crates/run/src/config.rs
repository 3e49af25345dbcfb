//! A configuration holds all that decides a run's results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use proctor_attempt::bridge::NetworkPolicy;
use proctor_attempt::{Conditions, PluginConfig};
use proctor_core::digest::Digest;
use proctor_core::limits::Limits;
use proctor_core::text;
use proctor_sandbox::recipe::DEFAULT_IMAGE;
use proctor_tasks::{Selection, TaskSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::verifier_mode::VerifierMode;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub conditions: Conditions,
    pub grader: PluginConfig,
    pub tasks: TaskSetConfig,
    pub selection: Selection,
    pub repeats: u32,
    /// A set whose tasks have tests of their own has this, and its grader is not used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verifier: Option<VerifierMode>,
    /// Only the operator's own run of the oracle has this, since anyone can submit that component.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gives_solution: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskSetConfig {
    pub source: String,
    pub digest: Digest,
    /// The capsules are in this folder, if it is not the set's own.
    pub capsules: Option<PathBuf>,
    /// Scores on variants are never ranked against those on a full set.
    #[serde(default)]
    pub variant: bool,
}

impl Config {
    /// Configures every task once, under the set's own defaults and else the paper's limits.
    pub fn new(agent: PluginConfig, grader: PluginConfig, tasks: &TaskSet) -> Self {
        let mut limits = Limits::default();
        if let Some(time) = tasks.defaults.time_limit {
            limits.seconds = time.as_secs_f64();
        }
        Self {
            conditions: Conditions {
                agent,
                agent_files: None,
                recipe: None,
                model: None,
                names_results: false,
                limits,
                denied: BTreeSet::new(),
                network: NetworkPolicy::default(),
                image: DEFAULT_IMAGE.to_owned(),
                image_for: BTreeMap::new(),
                task_variables: BTreeSet::new(),
                runtime: None,
                waived: BTreeSet::new(),
            },
            grader,
            tasks: tasks.into(),
            selection: Selection {
                levels: tasks.defaults.level.into_iter().collect(),
                ..Selection::default()
            },
            repeats: 1,
            verifier: tasks.has_tests().then_some(VerifierMode::Sealed),
            gives_solution: false,
        }
    }

    /// Names what scores the attempts: the grader, or the tasks' own tests and where they run.
    pub fn scorer(&self) -> String {
        let tests = self.verifier.map(|mode| format!("{mode} tests"));
        tests.unwrap_or_else(|| self.grader.name.clone())
    }

    /// Describes each setting that differs in `other`. Where a file is kept is no difference.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let settings = |config: &Self| {
            let mut config = config.clone();
            config.conditions.agent.name.clear();
            if let Some(model) = &mut config.conditions.model {
                model.concurrency = std::num::NonZeroU32::MIN;
            }
            config.grader.name.clear();
            config.tasks.source.clear();
            config.tasks.capsules = None;
            let selection = &mut config.selection;
            for name in [&mut selection.language, &mut selection.field]
                .into_iter()
                .flatten()
            {
                *name = name.trim().to_ascii_lowercase();
            }
            serde_json::to_value(config).expect("plain data")
        };
        let mut differences = Vec::new();
        compare("", &settings(self), &settings(other), &mut differences);
        differences
    }
}

fn compare(path: &str, was: &Value, now: &Value, differences: &mut Vec<String>) {
    if let (Value::Object(was), Value::Object(now)) = (was, now) {
        for key in was.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
            let [was, now] = [was, now].map(|side| side.get(key).unwrap_or(&Value::Null));
            compare(&format!("{path}.{key}"), was, now, differences);
        }
    } else if was != now {
        let [was, now] = [was, now].map(|value| text::one_line(&value.to_string(), 70));
        let name = path
            .trim_start_matches(".conditions")
            .trim_start_matches('.');
        differences.push(format!("{name} was {was} and is now {now}"));
    }
}

impl TaskSetConfig {
    /// Opens the set from where the run had it, or from `moved_to`. It must be the same set.
    pub async fn open(&self, moved_to: Option<&str>) -> Result<TaskSet> {
        let source = moved_to.map_or_else(|| self.checked_source(), Ok)?;
        self.confirm(TaskSet::open(source, self.capsules.as_deref()).await?)
    }

    /// A stranger's run could name a terminal or a pipe, from which a read would never return.
    pub fn checked_source(&self) -> Result<&str> {
        let (source, path) = (&self.source, Path::new(&self.source));
        ensure!(
            TaskSet::is_name(source)
                || TaskSet::is_harbor_folder(path)
                || path
                    .metadata()
                    .is_ok_and(|file| file.is_file() && file.len() > 0),
            "the run's task file {source} is not here; name that set with --tasks"
        );
        Ok(source)
    }

    /// Returns `tasks`, if it is the set that the run had.
    pub fn confirm(&self, tasks: TaskSet) -> Result<TaskSet> {
        let source = &tasks.source;
        ensure!(
            tasks.digest == self.digest,
            "{source} does not hold the tasks and answers that the run had; name that set with --tasks"
        );
        Ok(tasks)
    }
}

impl From<&TaskSet> for TaskSetConfig {
    fn from(tasks: &TaskSet) -> Self {
        Self {
            source: tasks.source.clone(),
            digest: tasks.digest,
            capsules: None,
            variant: tasks.is_variant(),
        }
    }
}
