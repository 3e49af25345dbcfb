//! A journal is a file of what a mirror did, in the supervisor's own frames.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use proctor_core::text;
use proctor_sandbox::ContainerFiles;
use proctor_sandbox::protocol::{FileRequest, Frame, Message};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufStream};

/// The first frame has this version of the format, and the last says how the mirror ended.
const VERSION: u64 = 1;

pub struct Journal {
    file: BufStream<File>,
    is_begun: bool,
}

impl Journal {
    pub fn new(file: std::fs::File) -> Self {
        Self {
            file: BufStream::new(file.into()),
            is_begun: false,
        }
    }

    pub(super) async fn record(&mut self, path: &Path, request: FileRequest) -> Result<()> {
        let path = path.as_os_str().as_bytes().into();
        self.write(Message::File(false, path, request)).await
    }

    /// `damage` says why the changes are not all there.
    pub async fn end(mut self, damage: Option<anyhow::Error>) -> Result<()> {
        let last = damage.map_or(Message::Finish, |error| {
            Message::Failed(text::one_line(&format!("{error:#}"), 400))
        });
        self.write(last).await?;
        Ok(self.file.flush().await?)
    }

    /// This makes the same changes in another container.
    pub async fn replay(mut self, files: ContainerFiles<'_>) -> Result<()> {
        self.file.rewind().await?;
        if !matches!(self.read().await?, Message::Count(VERSION)) {
            bail!("the worker runs another version of Proctor");
        }
        loop {
            match self.read().await? {
                Message::File(_, path, request) => {
                    let path = Path::new(OsStr::from_bytes(&path));
                    let changed = files.change(path, request).await;
                    changed.with_context(|| format!("cannot restore {}", path.display()))?;
                }
                Message::Finish => return Ok(()),
                Message::Failed(reason) => bail!(reason),
                _ => bail!("the worker's journal makes no sense"),
            }
        }
    }

    async fn write(&mut self, message: Message) -> Result<()> {
        let is_first = !std::mem::replace(&mut self.is_begun, true);
        let version = is_first.then_some(Message::Count(VERSION));
        for message in version.into_iter().chain([message]) {
            self.file.write_all(&Frame::from(message).encode()).await?;
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<Message> {
        let length = self.file.read_u32_le().await?;
        let mut bytes = length.to_le_bytes().to_vec();
        // This refuses a frame that is too long, before it is read.
        Frame::decode(&bytes).map_err(std::io::Error::from)?;
        let mut body = (&mut self.file).take(length.into());
        body.read_to_end(&mut bytes).await?;
        let frame = Frame::decode(&bytes).map_err(std::io::Error::from)?;
        Ok(frame
            .context("the worker's journal is cut short")?
            .0
            .message)
    }
}
