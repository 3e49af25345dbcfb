//! A run's signature is an in-toto statement in a DSSE envelope, over all but what the grader said.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{
    DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes,
};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use proctor_core::digest::Digest;
use proctor_core::{storage, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{InputError, RunFolder, Scores};
use crate::limits::{KEY_FILE_BYTES, RESULT_FILE_BYTES, SIGNATURES};

const FILE_NAME: &str = "signature.json";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:proctor:run:v1";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Serialize, Deserialize)]
struct Signature {
    #[serde(default)]
    keyid: String,
    sig: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Subject>,
    predicate_type: String,
    predicate: Value,
}

#[derive(Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: Digests,
}

#[derive(Serialize, Deserialize)]
struct Digests {
    sha256: Digest,
}

/// Writes `signature.json`, and returns the number of files that it covers.
pub fn sign(folder: &RunFolder, key: &SigningKey) -> Result<usize> {
    let _lock = folder.lock()?;
    let manifest = folder.manifest()?;
    let config = &manifest.config;
    let subject = |(name, sha256)| Subject {
        name,
        digest: Digests { sha256 },
    };
    let statement = Statement {
        kind: STATEMENT_TYPE.into(),
        subject: signed_files(folder)?.into_iter().map(subject).collect(),
        predicate_type: PREDICATE_TYPE.into(),
        predicate: json!({
            "agent": config.conditions.agent.digest,
            "grader": config.grader.digest,
            "tasks": config.tasks.digest,
            "summary": Scores::of_run(folder, &manifest)?.summary,
        }),
    };
    let payload = serde_json::to_vec(&statement)?;
    let envelope = Envelope {
        payload_type: PAYLOAD_TYPE.into(),
        payload: BASE64_STANDARD.encode(&payload),
        signatures: vec![Signature {
            keyid: Digest::of(key.verifying_key()).to_string(),
            sig: BASE64_STANDARD.encode(key.sign(&signed_message(&payload)).to_bytes()),
        }],
    };
    storage::write_atomically(
        &folder.path().join(FILE_NAME),
        &serde_json::to_vec(&envelope)?,
    )?;
    Ok(statement.subject.len())
}

/// Returns the number of files that are as they were signed. The error names each that is not.
pub fn verify(folder: &RunFolder, key: &VerifyingKey) -> Result<usize> {
    let path = folder.path().join(FILE_NAME);
    ensure!(
        path.is_file(),
        "the run is not signed: it has no {FILE_NAME}"
    );
    let statement = open_envelope(&storage::read(&path, RESULT_FILE_BYTES)?, key)
        .with_context(|| format!("{FILE_NAME} is not valid"))?;

    let mut found = signed_files(folder)?;
    let mut problems = Vec::new();
    for Subject { name, digest } in &statement.subject {
        match found.remove(name) {
            Some(sha256) if sha256 == digest.sha256 => {}
            Some(_) => problems.push(format!("{name} has changed")),
            None => problems.push(format!("{name} is missing")),
        }
    }
    problems.extend(found.keys().map(|name| format!("{name} was added")));
    ensure!(
        problems.is_empty(),
        "the run is not as it was signed:\n  {}",
        problems.join("\n  ")
    );
    Ok(statement.subject.len())
}

fn open_envelope(json: &[u8], key: &VerifyingKey) -> Result<Statement> {
    let envelope: Envelope = serde_json::from_slice(json)?;
    ensure!(
        envelope.payload_type == PAYLOAD_TYPE,
        "it holds no in-toto statement"
    );
    ensure!(
        envelope.signatures.len() <= SIGNATURES,
        "it has more than {SIGNATURES} signatures; remove those of other keys"
    );
    let payload = BASE64_STANDARD.decode(envelope.payload)?;
    let message = signed_message(&payload);
    let is_valid = |signature: &Signature| {
        let bytes = BASE64_STANDARD.decode(&signature.sig).unwrap_or_default();
        let signature = ed25519_dalek::Signature::from_slice(&bytes);
        signature
            .and_then(|signature| key.verify_strict(&message, &signature))
            .is_ok()
    };
    ensure!(
        envelope.signatures.iter().any(is_valid),
        "it was signed with another key, or has been changed"
    );
    let statement: Statement = serde_json::from_slice(&payload)?;
    ensure!(
        statement.kind == STATEMENT_TYPE && statement.predicate_type == PREDICATE_TYPE,
        "it is not about a run, or is from a later Proctor"
    );
    Ok(statement)
}

/// This is DSSE's pre-authentication encoding.
fn signed_message(payload: &[u8]) -> Vec<u8> {
    let header = format!(
        "DSSEv1 {} {PAYLOAD_TYPE} {} ",
        PAYLOAD_TYPE.len(),
        payload.len()
    );
    [header.as_bytes(), payload].concat()
}

fn signed_files(folder: &RunFolder) -> Result<BTreeMap<String, Digest>> {
    let mut files = BTreeMap::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(inner) = folders.pop() {
        for entry in fs::read_dir(folder.path().join(&inner))? {
            let entry = entry?;
            let (path, kind) = (inner.join(entry.file_name()), entry.file_type()?);
            match path.to_str() {
                Some(FILE_NAME | RunFolder::GRADING) => {}
                Some(name) if kind.is_file() => {
                    files.insert(name.to_owned(), Digest::of_file(&entry.path())?);
                }
                _ if kind.is_dir() => folders.push(path),
                _ => bail!(
                    "{} is not a plain file, so it is no part of a run",
                    path.display()
                ),
            }
        }
    }
    Ok(files)
}

/// Writes a new private key to `path`, and its public key beside it. Returns the latter's path.
pub fn generate_key(path: &Path) -> Result<PathBuf> {
    let secret_key: [u8; 32] = rand::random();
    // The public key is left out, since OpenSSL cannot read a file that holds it.
    let public_key = None;
    let private = KeypairBytes {
        secret_key,
        public_key,
    }
    .to_pkcs8_pem(LineEnding::LF)?;
    let public = SigningKey::from_bytes(&secret_key).verifying_key();
    let file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path);
    file.and_then(|mut file| file.write_all(private.as_bytes()))
        .with_context(|| format!("cannot write a new key to {}", path.display()))?;
    let public_path = path.with_added_extension("pub");
    storage::write_atomically(
        &public_path,
        public.to_public_key_pem(LineEnding::LF)?.as_bytes(),
    )?;
    Ok(public_path)
}

pub fn read_signing_key(path: &Path) -> Result<SigningKey> {
    ensure!(path.exists(), InputError::NoKey(path.to_owned()));
    SigningKey::from_pkcs8_pem(&read_pem(path)?).map_err(|_| {
        anyhow!(
            "{} is not an unencrypted Ed25519 private key in PKCS#8 PEM",
            path.display()
        )
    })
}

pub fn read_public_key(path: &Path) -> Result<VerifyingKey> {
    VerifyingKey::from_public_key_pem(&read_pem(path)?)
        .map_err(|_| anyhow!("{} is not an Ed25519 public key in PEM", path.display()))
}

fn read_pem(path: &Path) -> Result<String> {
    Ok(text::decode_lossy(&storage::read(path, KEY_FILE_BYTES)?)
        .trim()
        .to_owned())
}
