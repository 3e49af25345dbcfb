//! Where a file or a mirror is: at a URL, or on this machine.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use url::Url;

#[derive(Clone)]
pub enum Location {
    Web(Url),
    Local(PathBuf),
}

impl Location {
    pub const MIRROR_VARIABLE: &str = "PROCTOR_MIRROR";

    /// Returns the mirror for a command that has no `--mirror`.
    pub fn default_mirror() -> Result<Option<Self>> {
        let value = std::env::var(Self::MIRROR_VARIABLE)
            .ok()
            .filter(|value| !value.is_empty());
        value
            .map(|value| value.parse().context(Self::MIRROR_VARIABLE))
            .transpose()
    }

    /// Returns the places where a mirror may keep its archives, in order.
    pub(crate) fn archive_folders(&self) -> Vec<Self> {
        vec![self.join("capsules"), self.clone()]
    }

    pub fn join(&self, name: &str) -> Self {
        match self {
            Self::Local(folder) => Self::Local(folder.join(name)),
            Self::Web(url) => {
                let mut joined = url.clone();
                joined.set_path(&format!("{}/{name}", url.path().trim_end_matches('/')));
                Self::Web(joined)
            }
        }
    }
}

impl FromStr for Location {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let folder = if text.contains("://") {
            let url = Url::parse(text)?;
            match url.scheme() {
                "http" | "https" => return Ok(Self::Web(url)),
                "file" => url
                    .to_file_path()
                    .ok()
                    .context("a file URL names no host")?,
                _ => bail!("a mirror is a folder, or an http or https URL"),
            }
        } else {
            std::path::absolute(text)?
        };
        ensure!(
            folder.is_dir(),
            "there is no such folder; a mirror is a folder, or an http or https URL"
        );
        Ok(Self::Local(folder))
    }
}

/// A location is shown without the parts of a URL that may be secret.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Web(url) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
            Self::Local(path) => path.display().fmt(f),
        }
    }
}
