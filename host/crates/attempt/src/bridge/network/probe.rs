//! A probe runs a script in the pristine image, to learn which hosts its package managers use.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::limits::Limits;
use proctor_core::task::Endpoint;
use proctor_core::text;
use proctor_core::transcript::{self, Blobs, Call, Event, Reader, Transcript};
use proctor_sandbox::{Engine, Sandbox, Spec, Workspace};

use super::admission::Admission;
use super::proxy::Proxy;
use super::registries::{Finding, Hosts};
use crate::bridge::gate::{Gate, Policy};
use crate::limits::{PROBE_MEMORY_BYTES, PROBE_TIME};

#[derive(Clone, Copy)]
pub enum Probe {
    /// This one reads the package managers' settings, and connects to nothing.
    Settings,
    /// This one notes the hosts that one download with pip connects to.
    Pip,
    /// This one does the same for Bioconductor's list of packages.
    Bioconductor,
}

impl Probe {
    pub fn script(self) -> &'static str {
        match self {
            Self::Settings => include_str!("settings.sh"),
            Self::Pip => include_str!("pip.sh"),
            Self::Bioconductor => include_str!("bioconductor.sh"),
        }
    }

    /// A script that fails is a finding. An error means that no container of the image can run.
    pub async fn run(
        self,
        engine: &Engine,
        spec: Spec,
        workspace: &Workspace,
    ) -> Result<Finding, Stop> {
        // A probe has limits of its own, or one run's tight ones would decide what later runs know.
        let limits = Limits {
            cpus: 1.0,
            memory_bytes: PROBE_MEMORY_BYTES,
            ..Limits::default()
        };
        let spec = Spec { limits, ..spec };
        let found = match self {
            Self::Settings => self.read_settings(engine, spec, workspace).await,
            Self::Pip | Self::Bioconductor => self.watch_download(engine, spec, workspace).await,
        };
        let reason = match found {
            Ok(finding) => return Ok(finding),
            Err(Failure::Stop(stop @ (Stop::Fault(_) | Stop::Abort(_)))) => return Err(stop),
            Err(Failure::Call(CallError::Failed(reason))) => reason,
            Err(failure) => failure.to_string(),
        };
        Ok(Finding {
            failure: Some(text::one_line(&reason, 300)),
            ..Finding::default()
        })
    }

    async fn read_settings(
        self,
        engine: &Engine,
        spec: Spec,
        workspace: &Workspace,
    ) -> Result<Finding, Failure> {
        let settings = self.exec(engine, spec, workspace).await?;
        let marked = (settings.lines()).find_map(|line| line.strip_prefix("bioconductor:"));
        Ok(Finding {
            hosts: hosts_in(&settings),
            bioconductor: hosts_in(marked.unwrap_or_default()),
            failure: None,
        })
    }

    async fn watch_download(
        self,
        engine: &Engine,
        mut spec: Spec,
        workspace: &Workspace,
    ) -> Result<Finding, Failure> {
        let folder = workspace.sockets().map_err(abort)?;
        let path = folder.join(transcript::FILE_NAME);
        let (denied, limits) = (BTreeSet::new(), spec.limits.clone());
        let transcript = Transcript::create(&path, Blobs::at(folder), limits.transcript_bytes);
        let gate = Arc::new(Gate::open(
            Policy { denied, limits },
            transcript.map_err(abort)?,
        ));
        let _proxy = Proxy::start(
            gate,
            Arc::default(),
            Admission::Pristine,
            workspace,
            &mut spec,
        )?;
        self.exec(engine, spec, workspace).await?;
        Ok(Finding {
            hosts: hosts_connected_to(&path).map_err(abort)?,
            ..Finding::default()
        })
    }

    /// This returns what the script prints.
    async fn exec(
        self,
        engine: &Engine,
        spec: Spec,
        workspace: &Workspace,
    ) -> Result<String, Failure> {
        let sandbox = Sandbox::start(engine, workspace, spec).await?;
        let output = sandbox.exec(self.script(), PROBE_TIME).await;
        sandbox.stop().await;
        let output = output?;
        if output.exit_code != Some(0) {
            let complaint = output.stderr.lines().next_back().unwrap_or("it was killed");
            return Err(CallError::Failed(complaint.into()).into());
        }
        Ok(output.stdout)
    }
}

pub fn abort(error: impl Into<anyhow::Error>) -> Stop {
    let error = error.into();
    Stop::Abort(format!("cannot learn the image's registries: {error:#}"))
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
