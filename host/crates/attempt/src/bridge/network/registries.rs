//! `--network packages` lets an attempt reach the hosts that were learnt from the pristine image.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use proctor_core::failure::CallError;
use proctor_core::task::Endpoint;
use serde::{Deserialize, Serialize};

use super::request::Target;
use crate::bridge::warnings::Warnings;

pub type Hosts = BTreeSet<Endpoint>;

/// One probe of an image found this.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Finding {
    pub hosts: Hosts,
    /// These hosts, among those in the settings, serve Bioconductor.
    pub bioconductor: Hosts,
    pub failure: Option<String>,
}

/// Each attempt has its own copy.
#[derive(Default)]
pub struct Registries {
    settings: Finding,
    pip: Finding,
    /// Its host may be a store that many share, so it opens only after a visit to Bioconductor.
    bioconductor: Finding,
    has_visited_bioconductor: AtomicBool,
}

impl Registries {
    pub(super) fn new(settings: Finding, pip: Finding, bioconductor: Finding) -> Self {
        Self {
            settings,
            pip,
            bioconductor,
            has_visited_bioconductor: AtomicBool::new(false),
        }
    }

    /// If the target is not included, `warnings` hears of each probe whose failure may be why.
    pub(super) fn include(&self, target: &Target, warnings: &Warnings) -> Result<bool, CallError> {
        if let Some(reason) = &self.settings.failure {
            let message = format!("the image's settings cannot be read: {reason}");
            return Err(CallError::Failed(message));
        }
        if target.is_among(&self.settings.bioconductor) {
            self.has_visited_bioconductor.store(true, Relaxed);
        }
        let mut downloads = vec![("pip", &self.pip)];
        if self.has_visited_bioconductor.load(Relaxed) {
            downloads.push(("Bioconductor", &self.bioconductor));
        }
        if target.is_among(&self.settings.hosts)
            || downloads
                .iter()
                .any(|(_, used)| target.is_among(&used.hosts))
        {
            return Ok(true);
        }
        for (name, download) in downloads {
            if let Some(reason) = &download.failure {
                warnings.add(&format!(
                    "{name} failed in the pristine image too, so the host of its files is not known: {reason}"
                ));
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bioconductors_archive_opens_only_after_a_visit_to_bioconductor() {
        let finding = |host: &str| Finding {
            hosts: [host.parse().unwrap()].into(),
            ..Finding::default()
        };
        let mut settings = finding("bio.example");
        settings.bioconductor = settings.hosts.clone();
        let registries =
            Registries::new(settings, finding("files.example"), finding("old.example"));
        let included = ["files", "old", "bio", "old", "other"].map(|name| {
            let target = Target::parse(&format!("{name}.example:443"), None).unwrap();
            registries.include(&target, &Warnings::default()).unwrap()
        });
        assert_eq!(included, [true, false, true, true, false]);
    }
}
