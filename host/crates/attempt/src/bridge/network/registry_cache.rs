//! The cache probes an image before any agent runs in it, and keeps the findings on the disk.

use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use proctor_core::digest::Digest;
use proctor_core::failure::Stop;
use proctor_core::storage::{self, Versioned};
use proctor_sandbox::{Engine, Spec, Workspace};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio_util::task::TaskTracker;

use super::environment;
use super::probe::{Probe, abort};
use super::registries::{Finding, Registries};
use crate::bridge::scratch::in_scratch_workspace;
use crate::limits::FAILED_PROBE_TIME;

/// This is for a machine that must not try Bioconductor unless an agent does.
const SKIP_BIOCONDUCTOR: &str = "PROCTOR_NO_BIOCONDUCTOR_PROBE";

static HOST_SETTINGS: LazyLock<String> =
    LazyLock::new(|| Digest::of(environment::host_settings()).short());

/// One cache serves one image.
pub struct RegistryCache {
    /// Each probe has one, at the index `probe as usize`.
    entries: [Mutex<Option<Entry>>; 3],
    clearing: TaskTracker,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    finding: Finding,
    time: SystemTime,
    /// This is a digest of the host's proxies and certificates at that time.
    host_settings: String,
}

impl Versioned for Entry {
    const VERSION: u32 = 1;
}

impl Entry {
    /// A failure is kept too, or a machine with no route would wait for the probe in every run.
    fn is_valid(&self) -> bool {
        let is_recent = self.time.elapsed().is_ok_and(|age| age < FAILED_PROBE_TIME);
        self.finding.failure.is_none() || (is_recent && self.host_settings == *HOST_SETTINGS)
    }
}

impl RegistryCache {
    pub fn new(clearing: TaskTracker) -> Self {
        let entries = Default::default();
        Self { entries, clearing }
    }

    /// `spec` gives the image and the runtime.
    pub async fn get(
        &self,
        engine: &Engine,
        spec: &Spec,
        with_bioconductor: bool,
    ) -> Result<Registries, Stop> {
        let find = |probe| self.find(probe, engine, spec);
        let bioconductor = async {
            let is_skipped =
                std::env::var_os(SKIP_BIOCONDUCTOR).is_some_and(|value| !value.is_empty());
            match with_bioconductor && !is_skipped {
                true => find(Probe::Bioconductor).await,
                false => Ok(Finding::default()),
            }
        };
        let (settings, pip, bioconductor) =
            tokio::try_join!(find(Probe::Settings), find(Probe::Pip), bioconductor)?;
        Ok(Registries::new(settings, pip, bioconductor))
    }

    async fn find(&self, probe: Probe, engine: &Engine, spec: &Spec) -> Result<Finding, Stop> {
        let mut known = self.entries[probe as usize].lock().await;
        let entry = match known.take().filter(Entry::is_valid) {
            Some(entry) => entry,
            None => self.load_or_probe(probe, engine, spec).await?,
        };
        Ok(known.insert(entry).finding.clone())
    }

    async fn load_or_probe(
        &self,
        probe: Probe,
        engine: &Engine,
        spec: &Spec,
    ) -> Result<Entry, Stop> {
        let image = spec.image.trim_start_matches("sha256:");
        let name = format!("{image}-{}.json", Digest::of(probe.script()).short());
        let path = storage::cache("registries").map_err(abort)?.join(name);
        if let Some(entry) = Entry::load(&path).ok().filter(Entry::is_valid) {
            return Ok(entry);
        }
        let entry = Entry {
            finding: self.probe(probe, engine.clone(), spec.clone()).await?,
            time: SystemTime::now(),
            host_settings: HOST_SETTINGS.clone(),
        };
        if let Err(error) = entry.save(&path) {
            tracing::debug!("{error:#}");
        }
        Ok(entry)
    }

    async fn probe(&self, probe: Probe, engine: Engine, spec: Spec) -> Result<Finding, Stop> {
        let work = move |workspace: Arc<Workspace>| async move {
            probe.run(&engine, spec, &workspace).await
        };
        (in_scratch_workspace(&self.clearing, work).await).map_err(abort)?
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_failure_is_kept_only_for_a_while_and_for_the_same_settings() {
        let is_valid = |failure: Option<&str>, age: Duration, host_settings: &str| {
            let finding = Finding {
                failure: failure.map(str::to_owned),
                ..Finding::default()
            };
            let entry = Entry {
                finding,
                time: SystemTime::now() - age,
                host_settings: host_settings.into(),
            };
            entry.is_valid()
        };
        assert!(is_valid(None, FAILED_PROBE_TIME, "other"));
        assert!(is_valid(Some("no route"), Duration::ZERO, &HOST_SETTINGS));
        assert!(!is_valid(
            Some("no route"),
            FAILED_PROBE_TIME,
            &HOST_SETTINGS
        ));
        assert!(!is_valid(Some("no route"), Duration::ZERO, "other"));
    }
}
