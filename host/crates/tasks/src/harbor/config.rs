//! `task.toml`. As in Harbor, a key that is not known is ignored.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

pub type Table = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub task: Package,
    pub metadata: toml::Table,
    pub agent: Phase,
    pub verifier: Phase,
    pub environment: Machine,
    pub solution: Phase,
    pub steps: Vec<IgnoredAny>,
    pub artifacts: Vec<Artifact>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Package {
    pub description: String,
}

/// This is `[agent]`, `[verifier]` or `[solution]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Phase {
    pub timeout_sec: Option<f64>,
    pub user: Option<User>,
    pub env: Table,
    pub network_mode: Option<NetworkMode>,
    pub allowed_hosts: Vec<String>,
    pub environment_mode: Option<EnvironmentMode>,
    pub environment: Option<Machine>,
    pub collect: Vec<Collect>,
}

/// This is `[environment]`, or the verifier's own.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub docker_image: Option<String>,
    pub build_timeout_sec: Option<f64>,
    pub os: Option<String>,
    pub cpus: Option<f64>,
    pub memory_mb: Option<u64>,
    pub memory: Option<String>,
    pub storage_mb: Option<u64>,
    pub storage: Option<String>,
    pub gpus: u32,
    pub tpu: Option<IgnoredAny>,
    pub mcp_servers: Vec<IgnoredAny>,
    pub env: Table,
    pub healthcheck: Option<Healthcheck>,
    pub workdir: Option<String>,
    pub network_mode: Option<NetworkMode>,
    pub allowed_hosts: Vec<String>,
    pub allow_internet: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NetworkMode {
    Public,
    NoNetwork,
    Allowlist,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EnvironmentMode {
    Shared,
    Separate,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a user's name or number")]
pub enum User {
    Name(String),
    Number(u32),
}

impl User {
    pub fn name(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
            Self::Number(number) => number.to_string(),
        }
    }
}

#[derive(Deserialize)]
pub struct Healthcheck {
    pub command: String,
    pub interval_sec: Option<f64>,
    pub timeout_sec: Option<f64>,
    pub start_period_sec: Option<f64>,
    pub retries: Option<u32>,
}

#[derive(Deserialize)]
pub struct Collect {
    pub command: String,
    pub timeout_sec: Option<f64>,
    pub user: Option<User>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a path, or a table with `source`")]
pub enum Artifact {
    Path(String),
    Table {
        source: String,
        #[serde(default)]
        exclude: Vec<String>,
    },
}
