//! Brings a repository's files here, and runs none of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use proctor_core::text;
use proctor_sandbox::{ImageSource, Workspace, recipe};
use tokio::process::Command;

use super::request::Request;
use crate::files;
use crate::rerun::{Runner, scratch};

/// `unzip` exits with 1 after a warning, such as of Windows's separators.
const UNPACK: &str = "mkdir unpacked && cd unpacked &&
    if [ \"$(head -c 2 ../archive)\" = PK ]; then unzip -qo ../archive || [ $? = 1 ]; else tar xf ../archive; fi &&
    rm -rf __MACOSX && find . -name '._*' -type f -delete";

/// Makes `target` a copy of the source, with no history.
pub async fn fetch(request: &Request, target: &Path, runner: &Runner) -> Result<()> {
    let (source, path) = (&request.source, Path::new(&request.source));
    let is_bare = path.join("HEAD").is_file() && path.join("objects").is_dir();
    if path.is_dir() && !is_bare {
        copy_folder(request, target)?;
    } else if path.is_file() {
        let workspace = scratch()?;
        let unpacked = unpack(path, target, &workspace, runner).await;
        workspace.remove().await;
        unpacked.with_context(|| format!("{source} must be a zip or tar archive"))?;
    } else if is_bare || source.contains(':') {
        clone(source, target).await?;
    } else {
        bail!("there is no folder or archive {source}; for a git repository, give its whole URL");
    }
    for history in files::named(target, &[".git", ".hg", ".svn"])? {
        files::remove(&history)?;
    }
    ensure!(!files::list(target)?.is_empty(), "{source} has no files");
    Ok(())
}

/// A set may lie inside the repository, and its answers must not be copied.
fn copy_folder(request: &Request, target: &Path) -> Result<()> {
    let root = Path::new(&request.source).canonicalize()?;
    files::copy(&root, target)?;
    for part in [request.task_file(), request.capsules()] {
        if let Ok(part) = part.canonicalize()
            && let Ok(inside) = part.strip_prefix(&root)
        {
            files::remove(&target.join(inside))?;
        }
    }
    Ok(())
}

async fn clone(url: &str, target: &Path) -> Result<()> {
    let mut git = Command::new("git");
    git.args(["clone", "--quiet", "--depth=1", "--", url])
        .arg(target);
    // Git's other protocols run programs that the URL names.
    git.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
    let cloned = git.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let cloned = cloned.context("cannot start git; install it, or give a folder")?;
    let said = text::one_line(&String::from_utf8_lossy(&cloned.stderr), 400);
    ensure!(
        cloned.status.success(),
        "cannot clone the repository: {said}"
    );
    Ok(())
}

/// A stranger's archive is opened in a container.
async fn unpack(
    archive: &Path,
    target: &Path,
    workspace: &Workspace,
    runner: &Runner,
) -> Result<()> {
    fs::copy(archive, workspace.path().join("archive"))?;
    let default = ImageSource::Named(recipe::DEFAULT_IMAGE.into());
    let image = runner.engine.obtain(&default, &runner.substitutes).await?;
    runner
        .run_tool(&image.id, workspace, "unpacking", UNPACK)
        .await?;
    files::copy(&top(workspace.path().join("unpacked"))?, target)
}

/// Most archives hold one folder, with everything in it.
fn top(folder: PathBuf) -> Result<PathBuf> {
    let entries = fs::read_dir(&folder)?.collect::<Result<Vec<_>, _>>()?;
    Ok(match &entries[..] {
        [only] if only.file_type()?.is_dir() && only.file_name() != "code" => only.path(),
        _ => folder,
    })
}
