//! The `packages` list. It is learnt from the pristine image when a connection first needs it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use proctor_core::digest::Digest;
use proctor_core::failure::CallError;
use proctor_core::limits::Limits;
use proctor_core::locking::Locked;
use proctor_core::storage::{self, Versioned};
use proctor_core::task::Endpoint;
use proctor_core::text;
use proctor_core::transcript::{self, Blobs, Call, Event, Reader, Transcript};
use proctor_sandbox::{Engine, Sandbox, Spec, Workspace};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::request::Target;
use super::{Admission, Proxy};
use crate::bridge::{Gate, Policy};
use crate::limits::{LEARNING_MEMORY_BYTES, LEARNING_PAUSE, LEARNING_TIME};

/// Those of one image. The parts are learnt apart, so that no package manager waits for another's host.
#[derive(Default)]
pub struct Registries {
    settings: Memory,
    pip: Memory,
    bioconductor: Memory,
}

/// The downloads that may explain one attempt's connection to an unlisted host, the likeliest first.
/// Bioconductor's is among them only once the attempt has gone there itself.
pub struct Leads(std::sync::Mutex<Vec<Download>>);

impl Default for Leads {
    fn default() -> Self {
        Self(vec![Download::Pip].into())
    }
}

impl Leads {
    fn put_first(&self, download: Download) {
        let mut leads = self.0.locked();
        leads.retain(|&lead| lead != download);
        leads.insert(0, download);
    }
}

impl Registries {
    /// `spec` gives the image and the runtime, and `gate` hears of what could not be learnt.
    pub(super) async fn include(
        &self,
        target: &Target,
        leads: &Leads,
        spec: &Spec,
        gate: &Gate,
        stopping: &CancellationToken,
    ) -> Result<bool, CallError> {
        let named = self.settings.recall(Lesson::Settings, spec, stopping).await;
        let named = named.map_err(|reason| {
            CallError::Failed(format!("the image's settings cannot be read: {reason}"))
        })?;
        if target.is_among(&named.hosts) {
            leads.put_first(match target.is_among(&named.bioconductor) {
                true => Download::Bioconductor,
                false => Download::Pip,
            });
            return Ok(true);
        }
        let downloads = leads.0.locked().clone();
        let mut failures = Vec::new();
        for download in downloads {
            let (memory, name) = match download {
                Download::Pip => (&self.pip, "pip"),
                Download::Bioconductor => (&self.bioconductor, "Bioconductor"),
            };
            match memory.recall(Lesson::Download(download), spec, stopping).await {
                Ok(used) if target.is_among(&used.hosts) => return Ok(true),
                Ok(_) => {}
                Err(reason) => failures.push(format!(
                    "{name} failed in the pristine image too, so the host of its files is not known: {reason}"
                )),
            }
        }
        failures.iter().for_each(|failure| gate.tell(failure));
        Ok(false)
    }
}

type Hosts = BTreeSet<Endpoint>;

#[derive(Default)]
struct Memory(Mutex<Option<(Instant, Result<Learnt, String>)>>);

impl Memory {
    async fn recall(
        &self,
        lesson: Lesson,
        spec: &Spec,
        stopping: &CancellationToken,
    ) -> Result<Learnt, String> {
        const ENDED: &str = "the attempt has ended";
        let mut known = (stopping.run_until_cancelled(self.0.lock()).await).ok_or(ENDED)?;
        if let Some((when, result)) = &*known
            && (result.is_ok() || when.elapsed() < LEARNING_PAUSE)
        {
            return result.clone();
        }
        let result = lesson.cached(spec, stopping).await;
        let result = result.map_err(|error| text::one_line(&format!("{error:#}"), 300));
        // One attempt's end is no reason to refuse another.
        if result.is_ok() || !stopping.is_cancelled() {
            *known = Some((Instant::now(), result.clone()));
        }
        result
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Learnt {
    hosts: Hosts,
    /// Among the hosts in the settings, the one that serves Bioconductor.
    #[serde(default)]
    bioconductor: Hosts,
}

impl Versioned for Learnt {
    const VERSION: u32 = 1;
}

#[derive(Clone, Copy)]
enum Lesson {
    /// The hosts in the package managers' settings.
    Settings,
    /// The hosts that one download connects to.
    Download(Download),
}

#[derive(Clone, Copy, PartialEq)]
enum Download {
    Pip,
    Bioconductor,
}

impl Lesson {
    fn script(self) -> &'static str {
        match self {
            Self::Settings => include_str!("settings.sh"),
            Self::Download(Download::Pip) => include_str!("download.sh"),
            Self::Download(Download::Bioconductor) => include_str!("bioconductor.sh"),
        }
    }

    async fn cached(self, spec: &Spec, stopping: &CancellationToken) -> Result<Learnt> {
        let image = spec.image.trim_start_matches("sha256:");
        let name = format!("{image}-{}.json", Digest::of(self.script()).short());
        let path = storage::cache("registries")?.join(name);
        if let Ok(learnt) = Learnt::load(&path) {
            return Ok(learnt);
        }
        let workspace = Workspace::create()?;
        let learning = stopping.run_until_cancelled(self.learn(spec, &workspace));
        let learnt = learning.await;
        workspace.remove().await;
        let learnt = learnt.context("the attempt has ended")??;
        if let Err(error) = learnt.save(&path) {
            tracing::debug!("{error:#}");
        }
        Ok(learnt)
    }

    async fn learn(self, of: &Spec, workspace: &Workspace) -> Result<Learnt> {
        // Limits of its own, or one run's tight ones would decide what every later run knows.
        let limits = Limits {
            cpus: 1.0,
            memory_bytes: LEARNING_MEMORY_BYTES,
            ..Limits::default()
        };
        let mut spec = Spec {
            image: of.image.clone(),
            runtime: of.runtime.clone(),
            limits: limits.clone(),
            ..Spec::default()
        };
        if let Self::Settings = self {
            let settings = self.run(workspace, spec).await?;
            let marked = (settings.lines()).find_map(|line| line.strip_prefix("bioconductor:"));
            return Ok(Learnt {
                hosts: hosts_in(&settings),
                bioconductor: hosts_in(marked.unwrap_or_default()),
            });
        }
        let folder = workspace.sockets()?;
        let path = folder.join(transcript::FILE_NAME);
        let transcript = Transcript::create(&path, Blobs::at(folder), limits.transcript_bytes)?;
        let denied = BTreeSet::new();
        let gate = Arc::new(Gate::open(Policy { denied, limits }, transcript));
        let _proxy = Proxy::start(gate, Admission::Pristine, workspace, &mut spec)?;
        self.run(workspace, spec).await?;
        Ok(Learnt {
            hosts: hosts_connected_to(&path)?,
            bioconductor: Hosts::new(),
        })
    }

    /// Returns what the script prints.
    async fn run(self, workspace: &Workspace, spec: Spec) -> Result<String> {
        let sandbox = Sandbox::start(&Engine::connect().await?, workspace, spec).await?;
        let output = sandbox.exec(self.script(), LEARNING_TIME).await;
        sandbox.stop().await;
        let output = output?;
        let complaint = output.stderr.lines().next_back().unwrap_or("it was killed");
        ensure!(output.exit_code == Some(0), "{complaint}");
        Ok(output.stdout)
    }
}

fn hosts_in(settings: &str) -> Hosts {
    let settings = settings.replace("\\n", " ");
    let words = settings.split(|c: char| c.is_whitespace() || "'\"()".contains(c));
    let urls = words.filter(|word| word.starts_with("http://") || word.starts_with("https://"));
    urls.filter_map(Endpoint::of_url).collect()
}

fn hosts_connected_to(transcript: &Path) -> Result<Hosts> {
    let mut hosts = Hosts::new();
    for line in Reader::open(transcript)? {
        if let Event::Call { call, .. } = line?.event
            && let Call::Connect { host, port } = call
        {
            hosts.extend(format!("{host}:{port}").parse::<Endpoint>());
        }
    }
    Ok(hosts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_taken_from_each_form_of_setting_without_their_passwords() {
        let printed = r#"  -i, --index-url <url>  Base URL (default https://me:****@index.example/simple). This
            global.extra-index-url='\nhttps://one.example/a\nhttps://me:secret@two.example:8443/b'
            global.find-links='file:///wheels'
            http://debs.example:80
            "channels": ["https://channels.example/main/noarch",
            @CRAN@"#;
        let hosts = Vec::from_iter(hosts_in(printed).into_iter().map(String::from));
        assert_eq!(
            hosts.join(" "),
            "channels.example debs.example index.example one.example two.example:8443"
        );
    }
}
