//! The capsules of a set that are not on this machine yet.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use futures::{StreamExt, stream};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use proctor_core::digest::Digest;
use proctor_core::storage::Versioned;
use proctor_core::task::Capsule;
use proctor_core::text;
use serde::{Deserialize, Serialize};

use super::Location;
use super::claim::{Claim, RECORDS};
use super::transfer::{self, Absent};
use crate::TaskSet;
use crate::archive::{self, NoRoom};
use crate::limits::{AT_ONCE, CAPSULE_BYTES};

/// This download has yet to be made.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Download {
    /// This is the capsule's id.
    pub capsule: String,
    /// Its archive comes from here.
    pub from: String,
    /// This is the archive's size, if the source says.
    pub bytes: Option<u64>,
}

/// A receipt describes the archive that a capsule came from. It outlasts the capsule's folder.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub from: String,
    pub bytes: u64,
    pub sha256: Digest,
}

impl Versioned for Receipt {
    const VERSION: u32 = 1;
}

impl TaskSet {
    /// Returns None for a capsule that Proctor did not fetch.
    pub fn receipt(&self, capsule: &Capsule) -> Option<Receipt> {
        Receipt::load(
            &self
                .folder
                .join(RECORDS)
                .join(&capsule.id)
                .with_added_extension("receipt"),
        )
        .ok()
    }

    /// Returns the digest of a capsule's archive: as it was fetched, or else as it is known to be.
    pub fn archive_digest(&self, capsule: &Capsule) -> Option<Digest> {
        let fetched = self.receipt(capsule).map(|receipt| receipt.sha256);
        fetched.or_else(|| self.published?.archive_digest(&capsule.id))
    }

    /// Returns what `fetch` would do.
    pub async fn downloads<'a>(
        &self,
        capsules: impl IntoIterator<Item = &'a Capsule>,
    ) -> Result<Vec<Download>> {
        let missing = self.missing(capsules);
        if missing.is_empty() {
            return Ok(Vec::new());
        }
        let client = &transfer::client()?;
        let describe = async |id: String| {
            let places = self.archives(&id);
            let (mut from, mut bytes) = (&places[0], None);
            for place in &places {
                bytes = match place {
                    Location::Web(url) => transfer::size(client, url).await,
                    Location::Local(path) => path.metadata().ok().map(|file| file.len()),
                };
                if bytes.is_some() {
                    from = place;
                    break;
                }
            }
            Download {
                capsule: id,
                from: from.to_string(),
                bytes,
            }
        };
        Ok(stream::iter(missing)
            .map(describe)
            .buffered(4 * AT_ONCE)
            .collect()
            .await)
    }

    /// Brings those of these capsules that are missing, if the set has anywhere to bring them from.
    /// One that fails does not stop the others.
    pub async fn fetch<'a>(
        &self,
        capsules: impl IntoIterator<Item = &'a Capsule>,
        bars: &MultiProgress,
    ) -> Result<()> {
        let fetches = stream::iter(self.missing(capsules)).map(|id| async move {
            let fetched = self.fetch_one(&id, bars).await;
            fetched.err().map(|error| format!("\n  {id}: {error:#}"))
        });
        let failures: Vec<_> = fetches.buffer_unordered(AT_ONCE).collect().await;
        let mut failures: Vec<_> = failures.into_iter().flatten().collect();
        failures.sort();
        ensure!(
            failures.is_empty(),
            "some capsules could not be fetched:{}\nThe same command goes on from here. \
             --mirror names another source, and --capsules another folder.{}",
            failures.concat(),
            self.other_sources()
        );
        Ok(())
    }

    fn other_sources(&self) -> String {
        if !self.published.is_some_and(|set| set.version.is_first()) {
            return String::new();
        }
        format!(
            "\nIf v1's host keeps failing: --tasks corebench/v1.1 is the corrected test set, on \
             another host; --capsule runs those that are here; or export a capsule from Code Ocean, \
             with its results, and unpack it as {}.",
            self.folder.join("ID").display()
        )
    }

    fn missing<'a>(&self, capsules: impl IntoIterator<Item = &'a Capsule>) -> Vec<String> {
        let mut seen = HashSet::new();
        let capsules = capsules.into_iter().filter(|capsule| {
            // A variant keeps its id, and the archive of that name is the published capsule.
            let is_altered =
                (self.get(&capsule.id)).is_ok_and(|(_, known)| known.published.is_some());
            !self.archive_folders.is_empty()
                && !is_altered
                && seen.insert(&capsule.id)
                && !self.pristine(capsule).is_dir()
        });
        capsules.map(|capsule| capsule.id.clone()).collect()
    }

    fn archives(&self, id: &str) -> Vec<Location> {
        let folders = self.archive_folders.iter();
        folders
            .map(|folder| folder.join(&format!("{id}.tar.gz")))
            .collect()
    }

    async fn fetch_one(&self, id: &str, bars: &MultiProgress) -> Result<()> {
        let mut claim = Claim::take(&self.folder, id).await?;
        let target = self.folder.join(id);
        if target.is_dir() {
            return Ok(());
        }
        let template =
            "{prefix}  {msg:11} {bar:30.cyan/dim} {bytes}/{total_bytes}  {bytes_per_sec}  {eta}";
        let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(template)?);
        let bar = bars.add(
            bar.with_prefix(id.to_owned())
                .with_finish(ProgressFinish::AndClear),
        );
        if bar.is_hidden() {
            tracing::info!("fetching {id}");
        }
        loop {
            let is_resumed = claim.partial().size() > 0;
            bar.set_message("downloading");
            let (from, archive) = self.find_archive(&claim, id, &bar).await?;
            let (name, target, bar) = (id.to_owned(), target.clone(), bar.clone());
            let known = self.published.and_then(|set| set.archive_digest(id));
            // The lock goes with the work, which cannot be cancelled.
            let installing = move || {
                let installed = claim.install(&name, from, known, &archive, &target, &bar);
                (claim, installed)
            };
            let installed;
            (claim, installed) = tokio::task::spawn_blocking(installing).await?;
            if installed.as_ref().is_err_and(is_for_lack_of_room) {
                return installed;
            }
            claim.partial().discard();
            // The archive's two parts may have come from different files.
            if installed.is_ok() || !is_resumed {
                return installed;
            }
        }
    }

    async fn find_archive(
        &self,
        claim: &Claim,
        id: &str,
        bar: &ProgressBar,
    ) -> Result<(String, std::path::PathBuf)> {
        let places = self.archives(id);
        for place in &places {
            match claim.obtain(place, CAPSULE_BYTES, bar).await {
                Err(error) if error.is::<Absent>() => {}
                obtained => {
                    return Ok((
                        place.to_string(),
                        obtained.with_context(|| place.to_string())?,
                    ));
                }
            }
        }
        let places: Vec<_> = places.iter().map(Location::to_string).collect();
        Err(anyhow!("there is nothing at {}", places.join(" or ")))
    }
}

impl Claim {
    /// The capsule's folder appears whole, or not at all.
    fn install(
        &self,
        id: &str,
        from: String,
        known: Option<Digest>,
        archive: &Path,
        target: &Path,
        bar: &ProgressBar,
    ) -> Result<()> {
        bar.set_message("checking");
        let file = File::open(archive).with_context(|| format!("cannot read {from}"))?;
        let receipt = Receipt {
            bytes: file.metadata()?.len(),
            sha256: Digest::of_file(archive)?,
            from,
        };
        if let Some(known) = known {
            ensure!(
                known == receipt.sha256,
                "{} has SHA-256 {}, but the published archive has {known}; to use it even so, unpack it yourself as {}",
                receipt.from,
                receipt.sha256,
                target.display()
            );
        }
        let recorded = self.stem.with_added_extension("receipt");
        if recorded.exists() {
            let earlier = Receipt::load(&recorded)?.sha256;
            ensure!(
                earlier == receipt.sha256,
                "{} has SHA-256 {}, but it had {earlier} when it was last fetched; to accept the change, delete {}",
                receipt.from,
                receipt.sha256,
                recorded.display()
            );
        }

        bar.set_message("unpacking");
        bar.set_length(receipt.bytes);
        bar.reset();
        let unpacked = self.stem.with_added_extension("unpacking");
        let _ = fs::remove_dir_all(&unpacked);
        fs::create_dir(&unpacked)?;
        let room = transfer::room(&unpacked)?.min(CAPSULE_BYTES);
        let left_out = archive::unpack(BufReader::new(bar.wrap_read(file)), id, &unpacked, room)
            .inspect_err(|_| drop(fs::remove_dir_all(&unpacked)))
            .with_context(|| format!("cannot unpack {}", receipt.from))?;
        if left_out > 0 {
            tracing::warn!(
                "{id}: special files and links that lead outside it were left out ({left_out})"
            );
        }
        receipt.save(&recorded)?;
        fs::rename(&unpacked, target)
            .with_context(|| format!("cannot make {}", target.display()))?;
        tracing::info!(
            "fetched {id}  {}  SHA-256 {}",
            text::size(receipt.bytes),
            receipt.sha256.short()
        );
        Ok(())
    }
}

fn is_for_lack_of_room(error: &anyhow::Error) -> bool {
    let kind = error
        .downcast_ref::<std::io::Error>()
        .map(std::io::Error::kind);
    error.is::<NoRoom>() || kind == Some(std::io::ErrorKind::StorageFull)
}
