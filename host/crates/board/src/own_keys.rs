//! A submitter's own API key is kept encrypted, in a file of its own, until its run ends.
//!
//! The database is no place for one: its journal and its backups would keep what was erased.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow};
use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use proctor_model::ApiKey;

use super::DataFolder;

/// A file has this byte, a nonce, and then the key under AES-256-GCM.
const VERSION: u8 = 1;

pub struct OwnKeys {
    data: DataFolder,
    cipher: RandomizedNonceKey,
}

impl OwnKeys {
    pub fn open(data: &DataFolder) -> Result<Self> {
        let cipher = RandomizedNonceKey::new(&AES_256_GCM, &data.sealing_key()?);
        let unusable =
            |_| anyhow!("sealing.key must have 32 bytes; delete it to have a new one made");
        Ok(Self {
            data: data.clone(),
            cipher: cipher.map_err(unusable)?,
        })
    }

    /// The id is sealed in, so that the file opens for no other submission.
    pub fn keep(&self, id: i64, key: &str) -> Result<()> {
        let mut sealed = key.as_bytes().to_vec();
        let nonce =
            (self.cipher).seal_in_place_append_tag(Aad::from(id.to_be_bytes()), &mut sealed);
        let nonce = nonce.map_err(|_| anyhow!("cannot encrypt a key"))?;
        let nonce: &[u8; NONCE_LEN] = nonce.as_ref();
        let file = [&[VERSION][..], nonce, &sealed].concat();
        self.data.keep(&file, &self.data.own_key(id))
    }

    pub fn get(&self, id: i64) -> Result<ApiKey> {
        let file = match fs::read(self.data.own_key(id)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            file => file?,
        };
        let key = self.unseal(id, &file);
        key.context("its submitter's key is gone; they resume it by submitting the same again")
    }

    fn unseal(&self, id: i64, file: &[u8]) -> Option<ApiKey> {
        let (nonce, sealed) = file
            .strip_prefix(&[VERSION])?
            .split_first_chunk::<NONCE_LEN>()?;
        let (nonce, mut sealed) = (Nonce::assume_unique_for_key(*nonce), sealed.to_vec());
        let key = (self.cipher).open_in_place(nonce, Aad::from(id.to_be_bytes()), &mut sealed);
        str::from_utf8(key.ok()?).ok()?.parse().ok()
    }
}

#[cfg(test)]
#[test]
fn a_key_opens_only_for_its_submission_and_under_its_servers_key() {
    let folder = tempfile::tempdir().unwrap();
    let data = DataFolder::create(folder.path()).unwrap();
    let keys = OwnKeys::open(&data).unwrap();
    keys.keep(1, "sk-secret").unwrap();
    fs::copy(data.own_key(1), data.own_key(2)).unwrap();
    let reopened = OwnKeys::open(&data).unwrap();
    assert_eq!(
        [1, 2, 3].map(|id| reopened.get(id).is_ok()),
        [true, false, false]
    );
    fs::remove_file(folder.path().join("sealing.key")).unwrap();
    assert!(OwnKeys::open(&data).unwrap().get(1).is_err());
}
