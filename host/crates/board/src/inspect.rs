//! An inspection finds out what a stranger's upload is, and refuses one that could not run.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};

use anyhow::anyhow;
use flate2::read::MultiGzDecoder;
use proctor_core::digest::Digest;
use proctor_core::text;
use proctor_wasm::limits::COMPONENT_BYTES;
use proctor_wasm::{Agent, Plugin};
use tempfile::NamedTempFile;
use tokio::task::block_in_place;

use super::DataFolder;
use super::bundle::repack;
use super::problem::Problem;
use super::store::Kind;

/// Every uploaded component has this name in its run. A name of the submitter's could be `command`.
pub const AGENT_NAME: &str = "agent.wasm";

/// These archives are known by their first bytes, only so as to say what to send instead.
const OTHER_ARCHIVES: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a zip"),
    (b"BZh", "a bzip2"),
    (b"\xfd7zXZ", "an xz"),
    (b"\x28\xb5\x2f\xfd", "a zstd"),
    (b"7z\xbc\xaf", "a 7z"),
];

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
    let (kind, digest) = match block_in_place(|| archive(&file))? {
        Some(archive) => {
            let digest = block_in_place(|| repack(archive, file.path(), data, most_bytes))?;
            (Kind::Bundle, digest)
        }
        None => (Kind::Component, component(&file, only_digest).await?),
    };
    Ok(Upload { kind, file, digest })
}

/// Instructions are the same however their file was saved.
pub fn instructions(file: NamedTempFile) -> Result<Upload, Problem> {
    let bytes = fs::read(file.path())?;
    let words = text::decode(&bytes);
    let words = words.map_err(|error| Problem::refused(error.context("the instructions")))?;
    let words = words.trim().replace("\r\n", "\n");
    if words.contains('\0') {
        return Err(Problem::refused(anyhow!("the instructions are not text")));
    }
    fs::write(file.path(), &words)?;
    let (kind, digest) = (Kind::Named, Digest::of(words));
    Ok(Upload { kind, file, digest })
}

/// Returns the tar archive that the file holds, if it holds one.
fn archive(file: &NamedTempFile) -> Result<Option<Box<dyn Read + Send>>, Problem> {
    let mut head = Vec::new();
    File::open(file.path())?.take(512).read_to_end(&mut head)?;
    let whole = BufReader::new(File::open(file.path())?);
    if !head.starts_with(b"\0asm") && head.get(257..262) == Some(b"ustar") {
        return Ok(Some(Box::new(whole)));
    }
    if head.starts_with(&[0x1f, 0x8b]) {
        return Ok(Some(Box::new(MultiGzDecoder::new(whole))));
    }
    match OTHER_ARCHIVES
        .iter()
        .find(|(start, _)| head.starts_with(start))
    {
        Some((_, format)) => Err(Problem::refused(anyhow!(
            "it is {format} archive; send a bundle as .tar or .tar.gz, as `tar -czf bundle.tar.gz \
             FOLDER` makes"
        ))),
        None => Ok(None),
    }
}

async fn component(file: &NamedTempFile, only_digest: bool) -> Result<Digest, Problem> {
    if file.as_file().metadata()?.len() > COMPONENT_BYTES {
        return Err(Problem::refused(anyhow!(
            "it is no tar archive, and a component has at most {}",
            text::size(COMPONENT_BYTES)
        )));
    }
    let bytes = tokio::fs::read(file.path()).await?;
    if only_digest {
        return Ok(Digest::of(&bytes));
    }
    let agent = Plugin::compile(AGENT_NAME, bytes.into()).await;
    match agent.and_then(Agent::new) {
        Ok(agent) => Ok(agent.plugin.digest),
        // Such a failure is the host's own.
        Err(error) if error.root_cause().is::<io::Error>() => Err(error.into()),
        Err(error) => Err(Problem::refused(error)),
    }
}
