//! The two task sets that CORE-Bench's authors publish.

use std::borrow::Cow;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pgp::composed::Message;
use proctor_core::digest::Digest;
use proctor_core::{storage, text};

use super::download::{self, Location};
use crate::limits::TASK_FILE_BYTES;

const TASK_FILES: &str = "https://raw.githubusercontent.com/siegelz/core-bench/db8a3d00c25fc30cf091f6310203b7c715268084/benchmark/dataset";
pub const CAPSULES: &str = "https://corebench.cs.princeton.edu/capsules";
/// The passphrase is published too: the encryption only keeps the answers from crawlers.
const PASSPHRASE: &str = "reproducibility";

pub struct Published {
    name: &'static str,
    file: &'static str,
    sha256: &'static str,
}

const SETS: [Published; 2] = [
    Published {
        name: "corebench/train",
        file: "core_train.json",
        sha256: "3df47f1b3fa1cb60045018eb1a0f1ad4ecf6a53f72318c845a879ce0313b0730",
    },
    Published {
        name: "corebench/test",
        file: "core_test.json.gpg",
        sha256: "cebf204bc8fd0b2e1b6e65ab762b7edbf906313ff3718780492633aeb4d972f2",
    },
];

impl Published {
    pub fn named(name: &str) -> Option<&'static Self> {
        SETS.iter().find(|set| set.name.eq_ignore_ascii_case(name))
    }

    /// The task file is cached as it came, so the test set stays encrypted on disk.
    pub async fn open<Set>(
        &self,
        mirror: Option<&Location>,
        parse: impl Fn(String, &[u8], PathBuf) -> Result<Set>,
    ) -> Result<Set> {
        let folder = storage::cache("corebench")?;
        let path = folder.join(self.file);
        let parse = |bytes: &[u8]| parse(self.name.to_owned(), bytes, folder.join("capsules"));
        // Any other copy lasts only until a mirror is named again.
        let cached = storage::read(&path, TASK_FILE_BYTES).ok();
        let cached = cached.filter(|bytes| mirror.is_none() || self.is_genuine(bytes));
        let (set, bytes) = match cached.and_then(|bytes| Some((parse(&bytes).ok()?, bytes))) {
            Some(cached) => cached,
            None => {
                let from = mirror
                    .cloned()
                    .map_or_else(|| TASK_FILES.parse(), Ok)?
                    .join(self.file);
                let bytes = download::small_file(&from, &folder, self.file, TASK_FILE_BYTES).await;
                let bytes = bytes.with_context(|| {
                    format!(
                        "{} needs a network, or a --mirror that has {}",
                        self.name, self.file
                    )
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
