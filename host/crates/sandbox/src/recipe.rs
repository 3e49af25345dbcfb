//! The default image is built at first need, from the recipe in this crate's `image` folder.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, ensure};
use bollard::errors::Error::DockerResponseServerError;
use bollard::query_parameters::{BuildImageOptionsBuilder, CreateImageOptionsBuilder};
use futures::TryStreamExt;
use proctor_core::failure::Fault;
use proctor_core::{storage, text};
use tokio::process::Command;
use tokio_util::io::ReaderStream;

use super::Engine;

pub const DEFAULT_IMAGE: &str = "proctor-sandbox";

const RECIPE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/image.tar"));
const DOCKERFILE: &str = include_str!("../image/Dockerfile");
const REVISION_LABEL: &str = "proctor.recipe";
/// The engine says nothing while it unpacks a layer.
const PATIENCE: Duration = Duration::from_secs(3600);

/// This builds the default image if it is missing, or comes from an older recipe.
pub async fn ensure(engine: &Engine) -> Result<(), Fault> {
    if is_current(engine).await? {
        return Ok(());
    }
    let _lock = lock_builds().await.map_err(unavailable)?;
    if is_current(engine).await? {
        return Ok(());
    }
    build(engine).await.map_err(unavailable)
}

/// This builds the default image anew, with today's packages.
pub async fn rebuild(engine: &Engine) -> Result<(), Fault> {
    let _lock = lock_builds().await.map_err(unavailable)?;
    build(engine).await.map_err(unavailable)
}

fn unavailable(error: anyhow::Error) -> Fault {
    Fault::ImageUnavailable(format!(
        "cannot build the image {DEFAULT_IMAGE}: {error:#}. Mend that, or name another image with --image"
    ))
}

/// An image with no revision is the operator's own, and is never replaced unasked.
pub(super) async fn is_current(engine: &Engine) -> Result<bool, Fault> {
    let image = match engine.docker().inspect_image(DEFAULT_IMAGE).await {
        Ok(image) => image,
        Err(DockerResponseServerError {
            status_code: 404, ..
        }) => return Ok(false),
        Err(error) => {
            let message = format!("{} did not answer: {error}", engine.name());
            return Err(Fault::EngineDown(message));
        }
    };
    let labels = image.config.and_then(|config| config.labels);
    let found = labels.and_then(|labels| labels.get(REVISION_LABEL)?.parse::<u32>().ok());
    Ok(found.is_none() || found >= revision())
}

fn revision() -> Option<u32> {
    let value = |line: &'static str| line.strip_prefix("LABEL ")?.strip_prefix(REVISION_LABEL);
    let number = DOCKERFILE.lines().find_map(value)?.strip_prefix('=')?;
    number.parse().ok()
}

/// The lock lasts as long as the file is open, so a killed builder holds up nobody.
async fn lock_builds() -> Result<File> {
    let lock = File::create(storage::cache("image")?.join("lock"))?;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(250)).await,
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}

async fn build(engine: &Engine) -> Result<()> {
    let script = storage::unpack_embedded(RECIPE)?.join("bootstrap.sh");
    let log = storage::cache("image")?.join("build.log");
    tracing::info!(
        "Building the image {DEFAULT_IMAGE}, which takes a few minutes. The log is {}",
        log.display()
    );
    let mut probe = Command::new("bash");
    let possible = probe.arg(&script).arg("--possible").status().await;
    let built = if possible.is_ok_and(|status| status.success()) {
        bootstrap(engine, &script, &log).await
    } else {
        build_on_pulled_base(engine, &log).await
    };
    built.map_err(|error| anyhow::anyhow!("{error:#} (see {})", log.display()))
}

async fn bootstrap(engine: &Engine, script: &Path, log: &Path) -> Result<()> {
    // The archive goes through a file, or a bootstrap that failed would be imported as an empty image.
    let archive = tempfile::NamedTempFile::new_in(storage::cache("image")?)?;
    let (reader, writer) = (archive.reopen()?, archive.into_file());
    let mut command = Command::new("bash");
    command.arg(script).stdin(Stdio::null()).stdout(writer);
    let status = command.stderr(File::create(log)?).status().await?;
    if !status.success() {
        let said = String::from_utf8_lossy(&fs::read(log)?).into_owned();
        let cause = said.lines().find(|line| line.starts_with("E: "));
        let cause = cause.or(said.lines().last()).unwrap_or_default();
        anyhow::bail!("the bootstrap failed: {}", text::one_line(cause, 200));
    }

    let options = CreateImageOptionsBuilder::new()
        .from_src("-")
        .repo(DEFAULT_IMAGE)
        .changes(settings());
    let files = ReaderStream::with_capacity(tokio::fs::File::from_std(reader), 1 << 20);
    let docker = engine.docker().clone().with_timeout(PATIENCE);
    let body = Some(bollard::body_try_stream(files));
    let progress = docker.create_image(Some(options.build()), body, None);
    progress.try_collect::<Vec<_>>().await?;
    Ok(())
}

/// These lines of the Dockerfile apply to an imported image too.
fn settings() -> Vec<String> {
    let applies = |line: &&str| matches!(line.split(' ').next(), Some("ENV" | "LABEL" | "CMD"));
    let lines = DOCKERFILE.lines().filter(applies);
    lines.map(str::to_owned).collect()
}

async fn build_on_pulled_base(engine: &Engine, log: &Path) -> Result<()> {
    use std::io::Write;

    let mut log = File::create(log)?;
    let options = BuildImageOptionsBuilder::new()
        .dockerfile("Dockerfile")
        .t(DEFAULT_IMAGE)
        .nocache(true)
        .forcerm(true);
    let docker = engine.docker().clone().with_timeout(PATIENCE);
    let context = Some(bollard::body_full(RECIPE.into()));
    let mut progress = std::pin::pin!(docker.build_image(options.build(), None, context));
    while let Some(step) = progress.try_next().await? {
        log.write_all(step.stream.unwrap_or_default().as_bytes())?;
    }
    ensure!(is_current(engine).await?, "the engine made no image");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_imported_image_gets_the_revision_and_the_environment() {
        let label = format!("LABEL {REVISION_LABEL}={}", revision().unwrap());
        assert!(settings().contains(&label));
        assert!(settings().iter().any(|line| line.starts_with("ENV PATH=")));
        assert!(!settings().iter().any(|line| line.ends_with('\\')));
    }
}
