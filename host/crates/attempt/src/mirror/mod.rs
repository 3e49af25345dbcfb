//! A mirror makes the verifier's container like the agent's, as far as a filter lets it.
//!
//! It goes from the top down, and enters only what it has seen to be a folder in the verifier's
//! container. So no link of the agent's leads a change past the filter.

mod change;
mod journal;
mod withheld;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use proctor_core::text;
use proctor_sandbox::protocol::{FILE_CHUNK_BYTES, FileInfo, FileRequest};
use proctor_sandbox::{ContainerFiles, Listing, Sandbox};

pub(crate) use self::change::Everything;
pub use self::change::{Change, Filter, name_of, target_of};
pub(crate) use self::journal::Journal;
pub use self::withheld::{Withheld, WithheldReason};
use crate::limits::{COPIED_DEPTH, COPIED_FILES, SETTINGS_FILE_BYTES};

const CHUNK: u64 = FILE_CHUNK_BYTES as u64;

pub struct Mirror<'a> {
    pub from: ContainerFiles<'a>,
    pub to: ContainerFiles<'a>,
    withheld: &'a mut Vec<Withheld>,
    /// The mirror has made these links.
    pub links: Vec<PathBuf>,
    journal: Option<&'a mut Journal>,
    /// A file that has not changed since this second is as the image had it.
    since: u64,
    /// The next is last. Recursion would let an agent's folders overflow the stack.
    steps: Vec<(PathBuf, Step)>,
    files: usize,
    bytes_left: u64,
}

enum Step {
    Compare(Option<FileInfo>, Option<FileInfo>),
    /// The steps before this have emptied the folder, as far as the filter let them.
    ReplaceFolder(Option<FileInfo>),
}

type Found<'a> = Option<&'a FileInfo>;

impl<'a> Mirror<'a> {
    pub fn new(from: &'a Sandbox, to: &'a Sandbox, withheld: &'a mut Vec<Withheld>) -> Self {
        Self {
            from: from.files_as_root(),
            to: to.files_as_root(),
            withheld,
            links: Vec::new(),
            journal: None,
            since: 0,
            steps: Vec::new(),
            files: 0,
            bytes_left: to.spec().limits.disk_bytes,
        }
    }

    pub(crate) fn keeping(self, journal: &'a mut Journal) -> Self {
        let journal = Some(journal);
        Self { journal, ..self }
    }

    /// Both containers must be of one image, and the agent's was made after `created`.
    pub async fn copy_changes(
        &mut self,
        filter: &mut dyn Filter,
        created: SystemTime,
    ) -> Result<()> {
        // A filesystem's clock may lag the host's by a tick.
        self.since = created.duration_since(UNIX_EPOCH)?.as_secs() - 1;
        self.enter(filter, Path::new("/"), true, true).await?;
        self.work(filter).await
    }

    /// `was` is what the verifier's container has at `path`, and `now` is what the agent's has.
    pub async fn copy(
        &mut self,
        filter: &mut dyn Filter,
        path: &Path,
        was: Found<'_>,
        now: Found<'_>,
    ) -> Result<()> {
        self.compare(filter, path, was, now).await?;
        self.work(filter).await
    }

    async fn work(&mut self, filter: &mut dyn Filter) -> Result<()> {
        while let Some((path, step)) = self.steps.pop() {
            match step {
                Step::Compare(was, now) => {
                    (self.compare(filter, &path, was.as_ref(), now.as_ref())).await?;
                }
                // The folder stays for the sake of what may not be removed from it.
                Step::ReplaceFolder(now) if !self.to.list(&path).await?.is_empty() => {
                    if now.is_some() {
                        self.withhold(&path, WithheldReason::Replaced);
                    }
                }
                Step::ReplaceFolder(now) => self.replace(filter, &path, now.as_ref()).await?,
            }
        }
        Ok(())
    }

    /// This makes a step of each file that either container has in the folder.
    async fn enter(
        &mut self,
        filter: &mut dyn Filter,
        folder: &Path,
        was_there: bool,
        is_there: bool,
    ) -> Result<()> {
        ensure!(
            folder.components().count() <= COPIED_DEPTH,
            "folders are nested more than {COPIED_DEPTH} deep"
        );
        let (was, now) = (
            list_if(was_there, self.to, folder),
            list_if(is_there, self.from, folder),
        );
        let (mut was, mut now) = tokio::try_join!(was, now)?;
        // A long path or link takes the memory of several files.
        let weight = |file: &FileInfo| 1 + (folder.as_os_str().len() + file.link.len()) / 256;
        self.files += now.values().map(weight).sum::<usize>();
        ensure!(
            self.files <= COPIED_FILES,
            "there are more than {COPIED_FILES} files to compare"
        );
        filter.learn(folder, &was);
        let names = BTreeSet::from_iter(was.keys().chain(now.keys()).cloned());
        for name in names.into_iter().rev() {
            let step = Step::Compare(was.remove(&name), now.remove(&name));
            self.steps.push((folder.join(name), step));
        }
        Ok(())
    }

    async fn compare(
        &mut self,
        filter: &mut dyn Filter,
        path: &Path,
        was: Found<'_>,
        now: Found<'_>,
    ) -> Result<()> {
        if was.iter().chain(&now).any(|file| file.is_foreign) || filter.skips(path) {
            return Ok(());
        }
        let (was, now) = (was.filter(is_plain), now.filter(is_plain));
        match (was, now) {
            (None, None) => Ok(()),
            (Some(was), Some(now)) if was.is_folder() && now.is_folder() => {
                if !has_same_rights(was, now)
                    && self.admits(filter, path, Some(was), Some(now)).await?
                {
                    self.put(path, now, Vec::new(), true).await?;
                }
                match self.is_untouched(was, now) {
                    true => Ok(()),
                    false => self.enter(filter, path, true, true).await,
                }
            }
            (Some(was), Some(now)) if self.is_alike(path, was, now).await? => {
                // Only its time differs, if anything does, which matters to `make`.
                if was.modified != now.modified && !now.is_link() {
                    let change = self.change(filter, path, Some(was), Some(now)).await?;
                    if filter.withholds(&change).is_none() {
                        self.put(path, now, Vec::new(), false).await?;
                    }
                }
                Ok(())
            }
            _ if !self.admits(filter, path, was, now).await? => Ok(()),
            (Some(was), _) if was.is_folder() => {
                (self.steps).push((path.to_owned(), Step::ReplaceFolder(now.cloned())));
                self.enter(filter, path, true, false).await
            }
            _ => self.replace(filter, path, now).await,
        }
    }

    async fn replace(
        &mut self,
        filter: &mut dyn Filter,
        path: &Path,
        now: Found<'_>,
    ) -> Result<()> {
        match now {
            None => self.apply(path, FileRequest::Remove).await,
            Some(now) if now.is_folder() => {
                self.put(path, now, Vec::new(), true).await?;
                self.enter(filter, path, false, true).await
            }
            Some(now) if now.is_link() => {
                self.links.push(path.to_owned());
                self.put(path, now, Vec::new(), true).await
            }
            Some(now) => self.copy_file(path, now).await,
        }
    }

    async fn copy_file(&mut self, path: &Path, file: &FileInfo) -> Result<()> {
        ensure!(
            file.size <= self.bytes_left,
            "they are larger than the limit on the disk"
        );
        self.bytes_left -= file.size;
        for offset in offsets(file) {
            let length = CHUNK.min(file.size - offset);
            let chunk = self.from.read(path, offset, length).await?;
            self.put(path, file, chunk, offset == 0).await?;
        }
        Ok(())
    }

    async fn put(
        &mut self,
        path: &Path,
        file: &FileInfo,
        chunk: Vec<u8>,
        is_first: bool,
    ) -> Result<()> {
        (self.apply(path, FileRequest::Put(file.clone(), chunk, is_first))).await
    }

    async fn apply(&mut self, path: &Path, request: FileRequest) -> Result<()> {
        if let Some(journal) = &mut self.journal {
            journal.record(path, request.clone()).await?;
        }
        let changed = self.to.change(path, request).await;
        changed.with_context(|| format!("cannot write {}", path.display()))
    }

    fn is_untouched(&self, was: &FileInfo, now: &FileInfo) -> bool {
        now.changed < self.since && was.modified == now.modified
    }

    async fn is_alike(&self, path: &Path, was: &FileInfo, now: &FileInfo) -> Result<bool> {
        if !has_same_rights(was, now) || (was.size, &was.link) != (now.size, &now.link) {
            return Ok(false);
        }
        if now.is_link() || self.is_untouched(was, now) {
            return Ok(true);
        }
        for offset in offsets(was) {
            let [was, now] = [self.to, self.from].map(|files| files.read(path, offset, CHUNK));
            let (was, now) = tokio::try_join!(was, now)?;
            if was != now {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn admits(
        &mut self,
        filter: &dyn Filter,
        path: &Path,
        was: Found<'_>,
        now: Found<'_>,
    ) -> Result<bool> {
        let reason = filter.withholds(&self.change(filter, path, was, now).await?);
        if let Some(reason) = reason {
            self.withhold(path, reason);
        }
        Ok(reason.is_none())
    }

    async fn change<'b>(
        &self,
        filter: &dyn Filter,
        path: &'b Path,
        was: Found<'b>,
        now: Found<'b>,
    ) -> Result<Change<'b>> {
        let mut texts = None;
        if filter.reads(path) {
            let both = (text_of(self.to, path, was), text_of(self.from, path, now));
            texts = both.0.await?.zip(both.1.await?).map(Into::into);
        }
        Ok(Change {
            path,
            was,
            now,
            texts,
        })
    }

    pub fn withhold(&mut self, path: &Path, reason: WithheldReason) {
        let path = text::clip(&path.to_string_lossy(), 300).into_owned();
        self.withheld.push(Withheld { reason, path });
    }
}

async fn list_if(is_there: bool, files: ContainerFiles<'_>, folder: &Path) -> Result<Listing> {
    match is_there {
        true => Ok(files.list(folder).await?),
        false => Ok(Listing::new()),
    }
}

/// What is absent has an empty text, and a link or a large file has none.
async fn text_of(
    files: ContainerFiles<'_>,
    path: &Path,
    file: Found<'_>,
) -> Result<Option<String>> {
    Ok(match file {
        Some(file) if file.is_link() || file.size > SETTINGS_FILE_BYTES => None,
        Some(file) if !file.is_folder() => {
            let bytes = files.read(path, 0, SETTINGS_FILE_BYTES).await?;
            Some(text::decode_lossy(&bytes))
        }
        _ => Some(String::new()),
    })
}

/// Pipes, sockets and devices are not copied.
fn is_plain(file: &&FileInfo) -> bool {
    file.is_folder() || file.is_link() || file.is_regular()
}

fn has_same_rights(was: &FileInfo, now: &FileInfo) -> bool {
    (was.mode, was.user, was.group) == (now.mode, now.user, now.group)
}

/// Even an empty file has one chunk.
fn offsets(file: &FileInfo) -> impl Iterator<Item = u64> + use<> {
    (0..file.size.max(1)).step_by(FILE_CHUNK_BYTES)
}
