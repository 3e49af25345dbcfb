//! One file from a server, taken up again wherever it was broken off.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::ProgressBar;
use proctor_core::storage::Versioned;
use proctor_core::text;
use reqwest::header::{
    CONTENT_LENGTH, CONTENT_RANGE, ETAG, HeaderName, IF_RANGE, LAST_MODIFIED, RANGE,
};
use reqwest::{Client, Response, StatusCode};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use url::Url;

use crate::limits::{RESERVE_BYTES, RETRY_DELAYS, SILENCE, SIZE_QUERY};

#[derive(Debug, thiserror::Error)]
#[error("it is not there")]
pub struct Absent;

/// Another try may get further.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Broken(anyhow::Error);

impl From<reqwest::Error> for Broken {
    fn from(error: reqwest::Error) -> Self {
        Self(error.without_url().into())
    }
}

/// An edition is kept beside a partial file, so that the server can tell whether it still has the
/// same one.
#[derive(Serialize, Deserialize)]
struct Edition {
    validator: Option<String>,
}

impl Versioned for Edition {
    const VERSION: u32 = 1;
}

/// This file is being downloaded. Its owner holds a lock.
pub struct Partial {
    pub path: PathBuf,
}

impl Partial {
    pub fn size(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    pub fn discard(&self) {
        let _ = fs::remove_file(&self.path);
        let _ = fs::remove_file(self.edition());
    }

    fn edition(&self) -> PathBuf {
        self.path.with_added_extension("json")
    }

    pub async fn complete(&self, url: &Url, limit: u64, bar: &ProgressBar) -> Result<()> {
        let client = client()?;
        let mut delays = RETRY_DELAYS.iter();
        let mut furthest = self.size();
        loop {
            let error = match self.go_on(&client, url, limit, bar).await {
                Err(error) if error.is::<Broken>() => error,
                ended => return ended,
            };
            if self.size() > furthest {
                (furthest, delays) = (self.size(), RETRY_DELAYS.iter());
            }
            let Some(&delay) = delays.next() else {
                return Err(error);
            };
            tracing::debug!("a download stopped, and will go on: {error}");
            tokio::time::sleep(delay).await;
        }
    }

    async fn go_on(&self, client: &Client, url: &Url, limit: u64, bar: &ProgressBar) -> Result<()> {
        let (mut response, mut size) = self.request(client, url).await?;
        let room = room(self.path.parent().unwrap_or(&self.path))?;
        let most = limit.min(size.saturating_add(room));
        let too_large = || match most == limit {
            true => format!("it is larger than the limit of {}", text::size(limit)),
            false => format!("there is room for only {}", text::size(most)),
        };
        if let Some(length) = response
            .content_length()
            .map(|rest| rest.saturating_add(size))
        {
            ensure!(length <= most, too_large());
            bar.set_length(length);
        }
        bar.set_position(size);
        bar.reset_eta();

        let writing = || format!("cannot write {}", self.path.display());
        let file = fs::File::options()
            .create(true)
            .append(true)
            .open(&self.path);
        let mut file = tokio::fs::File::from_std(file.with_context(writing)?);
        while let Some(chunk) = response.chunk().await.map_err(Broken::from)? {
            size += chunk.len() as u64;
            ensure!(size <= most, too_large());
            file.write_all(&chunk).await.with_context(writing)?;
            file.flush().await.with_context(writing)?;
            bar.set_position(size);
        }
        Ok(())
    }

    /// Requests the rest of the file, and returns it with the place where it starts.
    async fn request(&self, client: &Client, url: &Url) -> Result<(Response, u64)> {
        let start = self.size();
        let mut request = client.get(url.clone());
        if start > 0 {
            request = request.header(RANGE, format!("bytes={start}-"));
            if let Ok(Edition {
                validator: Some(validator),
            }) = Edition::load(&self.edition())
            {
                request = request.header(IF_RANGE, validator);
            }
        }
        let response = request.send().await.map_err(Broken::from)?;
        let status = response.status();
        let refusal = || anyhow!("the server answered {status}");
        let range = header(&response, CONTENT_RANGE).unwrap_or_default();
        match status {
            StatusCode::OK => {
                self.discard();
                let tag = header(&response, ETAG).filter(|tag| !tag.starts_with("W/"));
                let validator = tag.or(header(&response, LAST_MODIFIED)).map(str::to_owned);
                Edition { validator }.save(&self.edition())?;
                Ok((response, 0))
            }
            StatusCode::PARTIAL_CONTENT if range.starts_with(&format!("bytes {start}-")) => {
                Ok((response, start))
            }
            StatusCode::RANGE_NOT_SATISFIABLE if range == format!("bytes */{start}") => {
                let nothing_more = hyper::Response::new(Vec::new());
                Ok((nothing_more.into(), start))
            }
            StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE => {
                self.discard();
                Err(Broken(refusal()).into())
            }
            StatusCode::NOT_FOUND | StatusCode::GONE => Err(Absent.into()),
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
                Err(Broken(refusal()).into())
            }
            _ if status.is_server_error() => Err(Broken(refusal()).into()),
            _ => Err(refusal()),
        }
    }
}

pub fn client() -> Result<Client> {
    let client = Client::builder().user_agent(concat!("proctor/", env!("CARGO_PKG_VERSION")));
    // Some servers label a `.gz` file as an encoding of what is in it.
    Ok(client
        .no_gzip()
        .connect_timeout(SILENCE)
        .read_timeout(SILENCE)
        .build()?)
}

/// Returns None if the server does not say.
pub async fn size(client: &Client, url: &Url) -> Option<u64> {
    let response = client
        .head(url.clone())
        .timeout(SIZE_QUERY)
        .send()
        .await
        .ok()?;
    header(&response.error_for_status().ok()?, CONTENT_LENGTH)?
        .parse()
        .ok()
}

/// Returns how much may still be written to the filesystem of `folder`.
pub fn room(folder: &Path) -> Result<u64> {
    let filesystem = rustix::fs::statvfs(folder)?;
    Ok(filesystem
        .f_bavail
        .saturating_mul(filesystem.f_frsize)
        .saturating_sub(RESERVE_BYTES))
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}
