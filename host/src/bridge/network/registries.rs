//! The `packages` list. It is learnt from the pristine image when a connection first needs it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::request::Target;
use super::{Admission, Proxy};
use crate::bridge::{Gate, Policy};
use crate::digest::Digest;
use crate::failure::CallError;
use crate::limits::Limits;
use crate::limits::network::{LEARNING_MEMORY_BYTES, LEARNING_PAUSE, LEARNING_TIME};
use crate::sandbox::{Engine, Sandbox, Spec, Workspace};
use crate::storage::{self, Versioned};
use crate::task::Endpoint;
use crate::text;
use crate::transcript::{self, Blobs, Call, Event, Reader, Transcript};

/// Those of one image. The two parts are learnt apart, so that apt never waits for pip's index.
#[derive(Default)]
pub struct Registries {
    settings: Memory,
    download: Memory,
}

impl Registries {
    /// `spec` gives the image and the runtime, and `gate` hears of what could not be learnt.
    pub(super) async fn include(
        &self,
        target: &Target,
        spec: &Spec,
        gate: &Gate,
        stopping: &CancellationToken,
    ) -> Result<bool, CallError> {
        let named = self.settings.recall(Lesson::Settings, spec, stopping).await;
        let named = named.map_err(|reason| {
            CallError::Failed(format!("the image's settings cannot be read: {reason}"))
        })?;
        if target.is_among(&named) {
            return Ok(true);
        }
        match self.download.recall(Lesson::Download, spec, stopping).await {
            Ok(used) => Ok(target.is_among(&used)),
            Err(reason) => {
                gate.tell(&format!(
                    "pip failed in the pristine image too, so the host of its files is not known: {reason}"
                ));
                Ok(false)
            }
        }
    }
}

type Hosts = BTreeSet<Endpoint>;

#[derive(Default)]
struct Memory(Mutex<Option<(Instant, Result<Hosts, String>)>>);

impl Memory {
    async fn recall(
        &self,
        lesson: Lesson,
        spec: &Spec,
        stopping: &CancellationToken,
    ) -> Result<Hosts, String> {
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

#[derive(Serialize, Deserialize)]
struct Learnt {
    hosts: Hosts,
}

impl Versioned for Learnt {
    const VERSION: u32 = 1;
}

#[derive(Clone, Copy)]
enum Lesson {
    /// The hosts in the package managers' settings.
    Settings,
    /// The hosts that pip connects to for one download.
    Download,
}

impl Lesson {
    fn script(self) -> &'static str {
        match self {
            Self::Settings => include_str!("settings.sh"),
            Self::Download => include_str!("download.sh"),
        }
    }

    async fn cached(self, spec: &Spec, stopping: &CancellationToken) -> Result<Hosts> {
        let image = spec.image.trim_start_matches("sha256:");
        let name = format!("{image}-{}.json", Digest::of(self.script()).short());
        let path = storage::cache("registries")?.join(name);
        if let Ok(Learnt { hosts }) = Learnt::load(&path) {
            return Ok(hosts);
        }
        let workspace = Workspace::create()?;
        let learning = stopping.run_until_cancelled(self.learn(spec, &workspace));
        let hosts = learning.await;
        workspace.remove().await;
        let hosts = hosts.context("the attempt has ended")??;
        let learnt = Learnt { hosts };
        if let Err(error) = learnt.save(&path) {
            tracing::debug!("{error:#}");
        }
        Ok(learnt.hosts)
    }

    async fn learn(self, of: &Spec, workspace: &Workspace) -> Result<Hosts> {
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
            return Ok(hosts_in(&self.run(workspace, spec).await?));
        }
        let folder = workspace.sockets()?;
        let path = folder.join(transcript::FILE_NAME);
        let transcript = Transcript::create(&path, Blobs::at(folder), limits.transcript_bytes)?;
        let denied = BTreeSet::new();
        let gate = Arc::new(Gate::open(Policy { denied, limits }, transcript));
        let _proxy = Proxy::start(gate, Admission::Pristine, workspace, &mut spec)?;
        self.run(workspace, spec).await?;
        hosts_connected_to(&path)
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
