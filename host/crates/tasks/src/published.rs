//! The task sets that CORE-Bench's authors publish.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pgp::composed::Message;
use proctor_core::digest::Digest;
use proctor_core::task::{BenchmarkVersion, Capsule};
use proctor_core::{storage, text};

use super::download::{self, Location};
use crate::limits::TASK_FILE_BYTES;
use crate::test_capsules;

const V1_TASK_FILES: &str = "https://raw.githubusercontent.com/siegelz/core-bench/db8a3d00c25fc30cf091f6310203b7c715268084/benchmark/dataset";
const V1_HOST: &str = "https://corebench.cs.princeton.edu";
const MAINLINE: &str =
    "https://huggingface.co/datasets/agent-evals/core-bench-v1.1-mainline/resolve/main";
const EXTENDED: &str =
    "https://huggingface.co/datasets/agent-evals/core-bench-v1.1-ood/resolve/main";
const V1_TEST: &str = "corebench/test";
/// The passphrase is published too: the encryption only keeps the answers from crawlers.
const PASSPHRASE: &str = "reproducibility";

pub struct Published {
    pub name: &'static str,
    pub version: BenchmarkVersion,
    /// A mirror and the cache keep the set in this folder, since a capsule's id may be in several
    /// versions with other files.
    subfolder: Option<&'static str>,
    /// The task file is in this folder.
    task_files: &'static str,
    /// The folder `capsules` is in this one.
    host: &'static str,
    file: &'static str,
    sha256: &'static str,
}

pub static SETS: [Published; 4] = [
    Published {
        name: "corebench/v1.1",
        version: BenchmarkVersion::V1_1,
        subfolder: Some("v1.1"),
        task_files: MAINLINE,
        host: MAINLINE,
        file: "core_test.json",
        sha256: "d4aa5ebb984df7f293e04f2dd120722f172fddea6fcb54a0c928e09bc6ef837d",
    },
    Published {
        name: "corebench/extended",
        version: BenchmarkVersion::V1_1,
        subfolder: Some("extended"),
        task_files: EXTENDED,
        host: EXTENDED,
        file: "core_test.json",
        sha256: "ad09c0cc164fd6d73b3891e2c42e8e04eee28aed861cb5a8e57a2a9f74f668c5",
    },
    Published {
        name: "corebench/train",
        version: BenchmarkVersion::V1,
        subfolder: None,
        task_files: V1_TASK_FILES,
        host: V1_HOST,
        file: "core_train.json",
        sha256: "3df47f1b3fa1cb60045018eb1a0f1ad4ecf6a53f72318c845a879ce0313b0730",
    },
    Published {
        name: V1_TEST,
        version: BenchmarkVersion::V1,
        subfolder: None,
        task_files: V1_TASK_FILES,
        host: V1_HOST,
        file: "core_test.json.gpg",
        sha256: "cebf204bc8fd0b2e1b6e65ab762b7edbf906313ff3718780492633aeb4d972f2",
    },
];

impl Published {
    pub fn named(name: &str) -> Option<&'static Self> {
        SETS.iter().find(|set| set.name.eq_ignore_ascii_case(name))
    }

    /// Recognises a task file of v1.1, which does not say its version.
    pub fn v1_1_name_of(bytes: &[u8]) -> Option<&'static str> {
        let mut later = SETS.iter().filter(|set| !set.version.is_first());
        Some(later.find(|set| set.is_genuine(bytes))?.name)
    }

    /// Returns the places where a capsule's archive is looked for, in order.
    pub fn archive_folders(&self, mirror: Option<&Location>) -> Result<Vec<Location>> {
        Ok(match mirror {
            Some(mirror) => self.within(mirror).archive_folders(),
            None => vec![self.host.parse::<Location>()?.join("capsules")],
        })
    }

    /// Adds what the authors' harness knows of a capsule, and their task file does not say.
    pub fn complete(&self, capsule: &mut Capsule) {
        if self.version == BenchmarkVersion::V1_1 {
            capsule.benchmark_version = self.version;
            // The authors ran every capsule that they do not mark without a GPU.
            capsule.gpu.get_or_insert(false);
        } else if self.name == V1_TEST && test_capsules::needs_gpu(&capsule.id) {
            capsule.gpu.get_or_insert(true);
        }
    }

    pub fn archive_digest(&self, id: &str) -> Option<Digest> {
        test_capsules::archive_digest(id).filter(|_| self.name == V1_TEST)
    }

    /// The task file is cached as it came, so v1's test set stays encrypted on disk.
    pub async fn open<Set>(
        &self,
        mirror: Option<&Location>,
        parse: impl Fn(&[u8], PathBuf) -> Result<Set>,
    ) -> Result<Set> {
        let folder = match self.subfolder {
            Some(name) => storage::cache(&format!("corebench/{name}"))?,
            None => storage::cache("corebench")?,
        };
        let path = folder.join(self.file);
        let parse = |bytes: &[u8]| parse(bytes, folder.join("capsules"));
        // Any other copy lasts only until a mirror is named again.
        let cached = storage::read(&path, TASK_FILE_BYTES).ok();
        let cached = cached.filter(|bytes| mirror.is_none() || self.is_genuine(bytes));
        let (set, bytes) = match cached.and_then(|bytes| Some((parse(&bytes).ok()?, bytes))) {
            Some(cached) => cached,
            None => {
                let from = mirror.map(|mirror| self.within(mirror));
                let from = from.map_or_else(|| self.task_files.parse(), Ok)?;
                let from = from.join(self.file);
                let bytes = download::small_file(&from, &folder, self.file, TASK_FILE_BYTES).await;
                let bytes = bytes.with_context(|| {
                    let file = Path::new(self.subfolder.unwrap_or_default()).join(self.file);
                    let (name, file) = (self.name, file.display());
                    format!("{name} needs a network, or a --mirror that has {file}")
                })?;
                let set = parse(&bytes).with_context(|| format!("cannot use {from}"))?;
                storage::write_atomically(&path, &bytes)?;
                (set, bytes)
            }
        };
        if !self.is_genuine(&bytes) {
            tracing::warn!(
                "{} is not the file that CORE-Bench's authors published, so scores may not compare with theirs",
                path.display()
            );
        }
        Ok(set)
    }

    /// Returns the set's own part of a mirror.
    fn within(&self, mirror: &Location) -> Location {
        (self.subfolder).map_or_else(|| mirror.clone(), |name| mirror.join(name))
    }

    fn is_genuine(&self, bytes: &[u8]) -> bool {
        Digest::of(bytes).to_string() == self.sha256
    }
}

/// Returns a task file as it is, or decrypted in memory if it is an OpenPGP message.
pub fn decrypt(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    // A message starts with a packet that holds a passphrase's key, in the old framing or the new,
    // or else with ASCII armour.
    if !matches!(bytes, [0x8c | 0xc3, ..]) && !bytes.starts_with(b"-----BEGIN PGP MESSAGE") {
        return Ok(bytes.into());
    }
    let open = || -> Result<Vec<u8>> {
        let (message, _) = Message::from_reader(bytes)?;
        let message = message
            .decrypt_with_password(&PASSPHRASE.into())?
            .decompress()?;
        let mut clear = Vec::new();
        message.take(TASK_FILE_BYTES + 1).read_to_end(&mut clear)?;
        Ok(clear)
    };
    let clear = open()
        .context("it is encrypted, and is damaged or does not open with CORE-Bench's passphrase")?;
    ensure!(
        clear.len() as u64 <= TASK_FILE_BYTES,
        "it is larger than the limit of {}",
        text::size(TASK_FILE_BYTES)
    );
    Ok(clear.into())
}
