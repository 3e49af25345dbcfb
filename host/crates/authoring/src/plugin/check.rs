//! What a component is and may do, or why a run would refuse it.

use std::fmt;

use anyhow::Result;
use bytes::Bytes;
use proctor_core::digest::Digest;
use proctor_core::text;
use proctor_wasm::{Agent, Grader, Plugin, World};

const PACKAGE: &str = "proctor:eval";

pub struct Description {
    pub world: World,
    /// The version is None if the plugin imports not even a type.
    version: Option<String>,
    calls: Vec<String>,
    wasi: Vec<String>,
    size: u64,
    digest: Digest,
}

impl Description {
    /// Compiles and links it as a run would, and runs none of it.
    pub async fn of(name: &str, bytes: Bytes) -> Result<Self> {
        let plugin = Plugin::compile(name, bytes).await?;
        let world = if plugin.exports(World::Grader) && !plugin.exports(World::Agent) {
            Grader::new(plugin.clone()).map(|_| World::Grader)?
        } else {
            Agent::new(plugin.clone()).map(|_| World::Agent)?
        };
        let (mut version, mut calls, mut wasi) = (None, Vec::new(), Vec::new());
        for (import, functions) in plugin.imports() {
            let (name, release) = import.split_once('@').unwrap_or((&import, ""));
            let (package, interface) = name.split_once('/').unwrap_or_default();
            if package == PACKAGE {
                version = version.max(Some(release.to_owned()));
                calls.extend(
                    functions
                        .iter()
                        .map(|function| format!("{interface}.{function}")),
                );
            } else if let Some(part) = package.strip_prefix("wasi:") {
                wasi.push(part.to_owned());
            }
        }
        for names in [&mut calls, &mut wasi] {
            names.sort();
            names.dedup();
        }
        Ok(Self {
            world,
            version,
            calls,
            wasi,
            size: plugin.bytes.len() as u64,
            digest: plugin.digest,
        })
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |names: &[String], note| match names {
            [] => "none".to_owned(),
            _ => format!("{}{note}", names.join(", ")),
        };
        let version = self.version.as_deref().map(|version| format!("@{version}"));
        writeln!(f, "world      {}", self.world)?;
        writeln!(f, "interface  {PACKAGE}{}", version.unwrap_or_default())?;
        writeln!(f, "calls      {}", list(&self.calls, ""))?;
        writeln!(
            f,
            "WASI       {}",
            list(&self.wasi, " (no files or network behind them)")
        )?;
        writeln!(f, "size       {}", text::size(self.size))?;
        write!(f, "sha256     {}", self.digest)
    }
}
