//! Copies of an answer in a git repository.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::files;
use super::leaks::{self, Kind, Secret};
use super::table::Table;
use super::text_file::TextFile;
use crate::limits::HISTORY_BYTES;

struct Object {
    id: Vec<u8>,
    is_tree: bool,
    bytes: Vec<u8>,
}

/// Returns the questions whose answers are in any object, reachable or not.
pub fn answered(repository: &Path, secrets: &[Secret]) -> Result<BTreeSet<String>> {
    let objects = objects(repository)?;
    let trees = objects.iter().filter(|object| object.is_tree);
    let names: HashMap<_, _> = trees.flat_map(entries).collect();
    let mut found = BTreeSet::new();
    for Object { id, bytes, .. } in objects {
        let Some(TextFile { content, .. }) = TextFile::of(&bytes) else {
            continue;
        };
        let name = names.get(&id).map_or(Path::new(""), PathBuf::as_path);
        let kind = if files::is_source(name) {
            Kind::Source
        } else if !files::is_log(name) && Table::parse(&content).is_some() {
            Kind::Data
        } else {
            Kind::Prose
        };
        let prose = leaks::notebook_prose(&content).unwrap_or_default();
        for (text, kind) in [(&content, kind), (&prose, Kind::Prose)] {
            let stated = leaks::in_text(text, kind, secrets).into_iter();
            found.extend(stated.map(|(_, secret)| secret.question.clone()));
        }
    }
    Ok(found)
}

/// Returns the id and the name of each file in a tree. An entry is a mode, a space, the name, a
/// zero and the id.
fn entries(tree: &Object) -> Vec<(Vec<u8>, PathBuf)> {
    let (mut entries, mut rest) = (Vec::new(), tree.bytes.as_slice());
    while let Some(zero) = rest.iter().position(|&byte| byte == 0)
        && let Some((id, after)) = rest[zero + 1..].split_at_checked(tree.id.len())
    {
        let label = String::from_utf8_lossy(&rest[..zero]);
        let (_, name) = label.split_once(' ').unwrap_or_default();
        entries.push((id.to_vec(), PathBuf::from(name)));
        rest = after;
    }
    entries
}

fn objects(repository: &Path) -> Result<Vec<Object>> {
    let mut git = Command::new("git")
        .arg("--git-dir")
        .arg(repository)
        .args(["cat-file", "--batch", "--batch-all-objects"])
        // A partial clone must not reach for its remote.
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start git")?;
    let batch = git.stdout.take().context("git has no output")?;
    let objects = parse(BufReader::new(batch));
    let status = git.wait()?;
    let objects = objects?;
    ensure!(status.success(), "git cannot read it");
    Ok(objects)
}

fn parse(mut batch: impl BufRead) -> Result<Vec<Object>> {
    let (mut objects, mut total, mut header) = (Vec::new(), 0u64, String::new());
    while batch.read_line(&mut header)? > 0 {
        let fields: Vec<_> = header.split_whitespace().collect();
        let size = fields.get(2).and_then(|size| size.parse::<u64>().ok());
        let size = size.context("git cannot read it")?;
        total = total.saturating_add(size);
        ensure!(total <= HISTORY_BYTES, "it is too large to search");
        let mut bytes = Vec::new();
        batch.by_ref().take(size + 1).read_to_end(&mut bytes)?;
        // Git ends each object with a new line of its own.
        bytes.pop();
        objects.push(Object {
            id: hex::decode(fields[0]).context("git cannot read it")?,
            is_tree: fields[1] == "tree",
            bytes,
        });
        header.clear();
    }
    Ok(objects)
}
