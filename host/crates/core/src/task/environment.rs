//! A task may bring a container of its own, in place of a capsule in a workspace.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::limits::{LEAST_CPUS, LEAST_MEMORY_BYTES, Limits};

/// An environment says how a container is made and used. Whatever is None is left to the image or
/// to the operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    /// With none, the image is built from the Dockerfile in the environment's folder.
    pub image: Option<String>,
    /// This says whether the environment's folder is copied into the working folder.
    pub copies_folder: bool,
    pub build_seconds: Option<f64>,
    pub workdir: Option<String>,
    pub user: Option<String>,
    pub variables: Variables,
    /// These folders are made at the start, and every user may write to them.
    pub open_folders: Vec<String>,
    pub healthcheck: Option<Healthcheck>,
    pub seconds: Option<f64>,
    pub cpus: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub disk_bytes: Option<u64>,
    pub gpu: bool,
    /// Of what the operator allows, only these hosts may be reached. One may start with `*.`.
    pub only_hosts: Option<Vec<String>>,
}

/// A container is ready once this command succeeds in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Healthcheck {
    pub command: String,
    pub interval_seconds: f64,
    pub timeout_seconds: f64,
    /// No failure counts until this long after the start.
    pub grace_seconds: f64,
    pub retries: u32,
}

impl Environment {
    /// Returns what the environment asks for, within the operator's limits.
    pub fn limits(&self, most: &Limits) -> Limits {
        let memory_bytes = self.memory_bytes.unwrap_or(u64::MAX);
        Limits {
            seconds: most.seconds.min(self.seconds.unwrap_or(f64::MAX)),
            cpus: most.cpus.min(self.cpus.unwrap_or(f64::MAX).max(LEAST_CPUS)),
            memory_bytes: most.memory_bytes.min(memory_bytes.max(LEAST_MEMORY_BYTES)),
            disk_bytes: most.disk_bytes.min(self.disk_bytes.unwrap_or(u64::MAX)),
            ..most.clone()
        }
    }
}

/// A value that is `${NAME}` or `${NAME:-DEFAULT}` asks for one of the host's variables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variables(pub BTreeMap<String, String>);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("it needs the host's variable {0}; set that, and name it with --task-env")]
pub struct MissingVariable(String);

impl Variables {
    /// Returns these, with `others` laid over them.
    pub fn with(&self, others: &Self) -> Self {
        let all = self.0.iter().chain(&others.0);
        Self(all.map(|(k, v)| (k.clone(), v.clone())).collect())
    }

    /// Reads none of the host's variables but those that the operator `named`.
    pub fn resolve(
        &self,
        named: &BTreeSet<String>,
    ) -> Result<Vec<(String, String)>, MissingVariable> {
        let resolve = |value: &String| {
            let Some(inner) = value.strip_prefix("${").and_then(|v| v.strip_suffix('}')) else {
                return Ok(value.clone());
            };
            let (name, default) = match inner.split_once(":-") {
                Some((name, default)) => (name, Some(default.to_owned())),
                None => (inner, None),
            };
            if name.is_empty() || name.contains(['}', ':']) {
                return Ok(value.clone());
            }
            let hosts = named.get(name).and_then(|name| std::env::var(name).ok());
            hosts.or(default).ok_or(MissingVariable(name.into()))
        };
        let all = self.0.iter();
        all.map(|(name, value)| Ok((name.clone(), resolve(value)?)))
            .collect()
    }
}
