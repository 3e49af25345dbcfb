//! Files that travel through a run's object store, as tar archives and never whole in memory.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::PathBuf;

use anyhow::{Context, Result};
use proctor_attempt::Conditions;
use proctor_core::digest::Digest;
use proctor_core::limits::BLOB_BYTES;
use proctor_core::storage;
use proctor_core::task::Level;
use proctor_core::transcript::Blobs;
use tokio::task::spawn_blocking;

/// This archive holds a run's conditions, and the blobs that they name.
pub const CONDITIONS: &str = "conditions.json";

/// Names the file of what a try changed in its task's own container.
pub fn changes_of(key: &str) -> String {
    format!("{key}.changes")
}

/// Makes a file with no name, which goes even if this process is killed.
pub fn spool() -> Result<File> {
    Ok(tempfile::tempfile_in(storage::cache("parcels")?)?)
}

pub struct Archive(pub File);

impl Archive {
    async fn pack(
        fill: impl FnOnce(&mut tar::Builder<File>) -> io::Result<()> + Send + 'static,
    ) -> Result<Self> {
        let pack = move || {
            let mut archive = tar::Builder::new(spool()?);
            archive.mode(tar::HeaderMode::Deterministic);
            archive.follow_symlinks(false);
            fill(&mut archive)?;
            Ok(Self(archive.into_inner()?))
        };
        spawn_blocking(pack).await?
    }

    pub async fn of_conditions(conditions: &Conditions, blobs: &Blobs) -> Result<Self> {
        let json = serde_json::to_vec(conditions)?;
        let (digests, blobs): (Vec<Digest>, _) = (conditions.blobs(), blobs.clone());
        Self::pack(move |archive| {
            let mut header = tar::Header::new_gnu();
            header.set_size(json.len() as u64);
            archive.append_data(&mut header, CONDITIONS, &json[..])?;
            let mut digests = digests.into_iter();
            digests.try_for_each(|digest| {
                archive.append_path_with_name(blobs.path(digest), digest.to_string())
            })
        })
        .await
    }

    /// Unless the level shows them, the capsule's results stay behind: they hold the answers.
    /// With `names_results`, an empty file goes in the place of each.
    pub async fn of_capsule(pristine: PathBuf, level: Level, names_results: bool) -> Result<Self> {
        Self::pack(move |archive| {
            let mut paths = vec![PathBuf::new()];
            while let Some(folder) = paths.pop() {
                for entry in fs::read_dir(pristine.join(&folder))? {
                    let entry = entry?;
                    let (path, kind) = (folder.join(entry.file_name()), entry.file_type()?);
                    let is_special = !(kind.is_file() || kind.is_dir() || kind.is_symlink());
                    let is_withheld = path.starts_with("results") && level.withholds(&path);
                    if is_special || (is_withheld && !names_results) {
                        continue;
                    }
                    if is_withheld && !kind.is_dir() {
                        let mut header = tar::Header::new_gnu();
                        header.set_size(0);
                        header.set_mode(0o644);
                        archive.append_data(&mut header, &path, io::empty())?;
                        continue;
                    }
                    archive.append_path_with_name(entry.path(), &path)?;
                    paths.extend(kind.is_dir().then_some(path));
                }
            }
            Ok(())
        })
        .await
    }

    /// Packs a folder that holds a try's transcript and its blobs.
    pub async fn of_try(folder: PathBuf) -> Result<Self> {
        Self::pack(move |archive| {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                archive.append_path_with_name(entry.path(), entry.file_name())?;
            }
            Ok(())
        })
        .await
    }

    pub async fn unpack(mut self, folder: PathBuf) -> Result<()> {
        let unpack = move || {
            self.0
                .rewind()
                .and_then(|()| tar::Archive::new(self.0).unpack(folder))
        };
        Ok(spawn_blocking(unpack).await??)
    }

    /// Writes the entry called `name` to `path`, and stores each other under its own digest.
    pub async fn unpack_among(
        mut self,
        blobs: Blobs,
        name: &'static str,
        path: PathBuf,
    ) -> Result<()> {
        let unpack = move || {
            self.0.rewind()?;
            for entry in tar::Archive::new(self.0).entries()? {
                let mut entry = entry?;
                if *entry.path_bytes() == *name.as_bytes() {
                    io::copy(&mut entry, &mut File::create(&path)?)?;
                } else {
                    let mut bytes = Vec::new();
                    entry.take(BLOB_BYTES).read_to_end(&mut bytes)?;
                    blobs.put(&bytes)?;
                }
            }
            anyhow::Ok(())
        };
        spawn_blocking(unpack)
            .await?
            .with_context(|| format!("cannot unpack {name}"))
    }
}
