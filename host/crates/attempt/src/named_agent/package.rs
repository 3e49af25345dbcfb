//! A recipe's package is installed into the cache once, and is mounted from there.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use proctor_core::digest::Digest;
use proctor_core::storage::{self, Versioned};
use proctor_core::text;
use serde::{Deserialize, Serialize};

use super::pip::{self, Wheel};

/// The container sees the package here, read-only.
const MOUNT: &str = "/agent-package";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// With this, the package's dependencies are installed too, for that version of Python.
    pub python: Option<String>,
    /// The first install fills these in. A worker or a resumed run then gets just these files.
    #[serde(default)]
    pub wheels: Vec<Wheel>,
}

/// A package's first install came to these wheels.
#[derive(Serialize, Deserialize)]
struct Resolution {
    wheels: Vec<Wheel>,
}

impl Versioned for Resolution {
    const VERSION: u32 = 1;
}

impl Package {
    pub(super) fn validate(&self) -> Result<()> {
        pip::requirement(&self.name, &self.version)?;
        let is_version = |python: &String| {
            (python.strip_prefix("3.")).is_some_and(|minor| minor.parse::<u8>().is_ok())
        };
        ensure!(
            self.python.iter().all(is_version),
            "`python` must be a version such as \"3.11\""
        );
        Ok(())
    }

    pub(super) fn set_version(&mut self, version: &str) -> Result<()> {
        if self.version != version {
            version.clone_into(&mut self.version);
            self.wheels.clear();
        }
        self.validate()
    }

    /// This installs the package unless the cache has it, and returns what a container mounts.
    pub async fn install(&mut self) -> Result<(PathBuf, String)> {
        self.validate()?;
        let cache = storage::cache("agents")?;
        if !self.is_in(&cache) {
            let _lock = lock(&cache.join(format!("{}.lock", self.name))).await?;
            // Another process may have held the lock for this very install.
            if !self.is_in(&cache) {
                let installed = self.fetch(&cache).await;
                installed.with_context(|| format!("cannot install {self}"))?;
            }
        }
        Ok((self.folder(&cache), MOUNT.to_owned()))
    }

    /// A package that has no wheels yet takes those of this machine's first install.
    fn is_in(&mut self, cache: &Path) -> bool {
        if self.wheels.is_empty()
            && let Ok(resolution) = Resolution::load(&self.resolution_file(cache))
        {
            self.wheels = resolution.wheels;
        }
        !self.wheels.is_empty() && self.folder(cache).is_dir()
    }

    async fn fetch(&mut self, cache: &Path) -> Result<()> {
        tracing::info!("installing {self} into {}, once", cache.display());
        // The lock is held, so whatever is here was left by an install that was killed.
        let scratch = cache.join(format!("{}.partial", self.name));
        let _ = fs::remove_dir_all(&scratch);
        fs::create_dir(&scratch)?;
        let installed = self.fetch_by_way_of(&scratch, cache).await;
        let _ = fs::remove_dir_all(&scratch);
        installed
    }

    async fn fetch_by_way_of(&mut self, scratch: &Path, cache: &Path) -> Result<()> {
        let python = self.python.as_deref();
        if self.wheels.is_empty() {
            let resolution_file = self.resolution_file(cache);
            self.wheels = pip::resolve(scratch, &self.name, &self.version, python).await?;
            let wheels = self.wheels.clone();
            Resolution { wheels }.save(&resolution_file)?;
        } else {
            pip::reinstall(scratch, &self.wheels, python).await?;
        }
        if !self.folder(cache).is_dir() {
            fs::rename(scratch.join(pip::TARGET), self.folder(cache))?;
        }
        Ok(())
    }

    fn folder(&self, cache: &Path) -> PathBuf {
        cache.join(self.named_by(&self.wheels))
    }

    fn resolution_file(&self, cache: &Path) -> PathBuf {
        cache.join(self.named_by(&(&self.python, std::env::consts::ARCH)) + ".json")
    }

    fn named_by(&self, key: &impl Serialize) -> String {
        let digest = Digest::of(serde_json::to_vec(key).expect("plain data"));
        format!("{}-{}-{digest}", self.name, self.version)
    }
}

impl std::fmt::Display for Package {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [name, version] = [&self.name, &self.version].map(|word| text::one_line(word, 80));
        write!(f, "{name} {version}")
    }
}

async fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).with_context(|| format!("cannot make {}", path.display()))?;
    if file.try_lock().is_err() {
        tracing::info!("waiting for another process that is installing the same package");
        while let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            tokio::time::sleep(crate::limits::INSTALL_LOCK_POLL).await;
        }
    }
    Ok(file)
}
