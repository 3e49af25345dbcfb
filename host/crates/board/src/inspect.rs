//! An inspection finds out what a stranger's upload is, and refuses one that could not run.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use axum::http::StatusCode;
use flate2::read::MultiGzDecoder;
use proctor_attempt::bridge::agent_files;
use proctor_core::digest::Digest;
use proctor_core::text;
use proctor_wasm::{Agent, Plugin};
use tempfile::NamedTempFile;
use tokio::task::block_in_place;

use super::DataFolder;
use super::evaluate::AGENT_NAME;
use super::problem::Problem;
use super::store::Kind;
use crate::limits::{BUNDLE_EXPANSION, REFUSAL_CHARACTERS};

/// This file starts a bundle.
const PROGRAM: &str = "run";

pub struct Upload {
    pub kind: Kind,
    pub file: NamedTempFile,
    pub digest: Digest,
}

/// The kind comes from the content. Whatever is not an archive goes to the compiler's checks,
/// unless only its digest is wanted.
pub async fn inspect(
    file: NamedTempFile,
    data: &DataFolder,
    most_bytes: u64,
    only_digest: bool,
) -> Result<Upload, Problem> {
    let bytes = tokio::fs::read(file.path()).await?;
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(refused(anyhow!(
            "it is a zip archive; send a bundle as .tar or .tar.gz"
        )));
    }
    let is_gzip = bytes.starts_with(&[0x1f, 0x8b]);
    let is_tar = !bytes.starts_with(b"\0asm") && bytes.get(257..262) == Some(b"ustar");
    let (kind, digest) = if is_gzip || is_tar {
        let archive: Box<dyn Read> = match is_gzip {
            true => Box::new(MultiGzDecoder::new(&bytes[..])),
            false => Box::new(&bytes[..]),
        };
        let digest = block_in_place(|| repack(archive, file.path(), data, most_bytes))?;
        (Kind::Bundle, digest)
    } else if only_digest {
        (Kind::Component, Digest::of(&bytes))
    } else {
        let agent = Plugin::compile(AGENT_NAME, bytes.into()).await;
        let agent = agent.and_then(Agent::new).map_err(|error| {
            let is_the_hosts = error.root_cause().is::<io::Error>();
            if is_the_hosts {
                error.into()
            } else {
                refused(error)
            }
        })?;
        (Kind::Component, agent.plugin.digest)
    };
    Ok(Upload { kind, file, digest })
}

/// Writes the bundle to `place`, packed as any agent's files are.
fn repack(
    archive: impl Read,
    place: &Path,
    data: &DataFolder,
    most_bytes: u64,
) -> Result<Digest, Problem> {
    let scratch = tempfile::tempdir_in(data.scratch())?;
    let folder = scratch.path().join("files");
    let most_bytes = BUNDLE_EXPANSION * most_bytes;
    let mut archive = archive.take(most_bytes + 1);
    let unpacked = agent_files::unpack(&mut archive, &folder);
    let most = text::size(most_bytes);
    let too_large = || refused(anyhow!("the bundle unpacks to more than {most}"));
    if archive.limit() == 0 {
        return Err(too_large());
    }
    unpacked.map_err(|error| refused(error.context("the bundle is not a sound tar archive")))?;

    let top = top_of(folder)?;
    let program = fs::symlink_metadata(top.join(PROGRAM));
    if !program.is_ok_and(|file| !file.is_dir() && file.permissions().mode() & 0o100 != 0) {
        return Err(refused(anyhow!(
            "a bundle needs an executable file `{PROGRAM}` at its top"
        )));
    }
    let packed = agent_files::pack(&top)?;
    // It has an entry for each folder, which the upload may have left out.
    if packed.len() as u64 > most_bytes {
        return Err(too_large());
    }
    fs::write(place, &packed)?;
    Ok(Digest::of(packed))
}

/// `tar -cf bundle.tar my-agent` puts everything in one folder.
fn top_of(folder: PathBuf) -> io::Result<PathBuf> {
    let entries = fs::read_dir(&folder)?.take(2);
    Ok(match &entries.collect::<io::Result<Vec<_>>>()?[..] {
        [only] if only.file_type()?.is_dir() => only.path(),
        _ => folder,
    })
}

fn refused(error: anyhow::Error) -> Problem {
    let message = text::one_line(&format!("{error:#}"), REFUSAL_CHARACTERS);
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "refused", message)
}
