//! A capsule's REPRODUCING.md names an image, which the host gets once from the pristine capsule.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use bollard::query_parameters::{BuildImageOptionsBuilder, CreateImageOptionsBuilder};
use futures::TryStreamExt;
use proctor_core::digest::Digest;
use proctor_core::failure::Fault;
use proctor_core::locking::Locked;
use proctor_core::task::Capsule;
use proctor_core::text;
use tokio::sync::OnceCell;

use super::docker_command as arguments;
use super::docker_command::Command;
use crate::limits::IMAGE_TIME;
use crate::{Engine, recipe};

#[derive(Clone, Debug)]
pub struct TaskImage {
    /// REPRODUCING.md has this name for it.
    pub name: String,
    /// The engine has this name for it.
    pub local_name: String,
    pub id: String,
    pub entrypoint: Vec<String>,
    pub command: Vec<String>,
    pub workdir: String,
    pub user: String,
}

impl TaskImage {
    pub fn short_id(&self) -> &str {
        let digits = self.id.trim_start_matches("sha256:");
        digits.get(..12).unwrap_or(digits)
    }

    pub fn answers_to(&self, name: &str) -> bool {
        is_same_name(&self.name, name) || name == self.id || name == self.short_id()
    }
}

pub fn is_same_name(a: &str, b: &str) -> bool {
    a.trim_end_matches(":latest") == b.trim_end_matches(":latest")
}

/// This holds the images of a run's tasks, by pristine folder.
#[derive(Default)]
pub struct TaskImages(Mutex<HashMap<PathBuf, Arc<OnceCell<Option<TaskImage>>>>>);

impl TaskImages {
    /// The result is None if the capsule names no image.
    pub async fn get(
        &self,
        engine: &Engine,
        capsule: &Capsule,
        pristine: &Path,
    ) -> Result<Option<TaskImage>, Fault> {
        let cell = {
            let mut cells = self.0.locked();
            cells.entry(pristine.into()).or_default().clone()
        };
        let image = cell.get_or_try_init(|| obtain(engine, capsule, pristine));
        image.await.cloned()
    }
}

async fn obtain(
    engine: &Engine,
    capsule: &Capsule,
    pristine: &Path,
) -> Result<Option<TaskImage>, Fault> {
    let named = named_image(&Capsule::instructions(pristine).unwrap_or_default());
    let Some(name) = named
        .as_ref()
        .map(|(name, _)| name)
        .or(capsule.image.as_ref())
    else {
        return Ok(None);
    };
    let local_name = async {
        match (&capsule.image, &named) {
            (Some(stand_in), _) if stand_in == recipe::DEFAULT_IMAGE => {
                recipe::ensure(engine).await?;
                Ok(stand_in.clone())
            }
            (Some(stand_in), _) => Ok(stand_in.clone()),
            (None, Some((_, Origin::Built))) => build(engine, &pristine.join("environment")).await,
            (None, _) => pull(engine, name).await.map(|()| name.clone()),
        }
    };
    let inspect = async {
        let local_name = tokio::time::timeout(IMAGE_TIME, local_name).await??;
        let id = engine.image_id(&local_name).await?;
        let id = id.with_context(|| format!("the engine has no image {local_name}"))?;
        let config = engine
            .docker()
            .inspect_image(&id)
            .await?
            .config
            .unwrap_or_default();
        anyhow::Ok(TaskImage {
            name: name.clone(),
            local_name,
            id,
            entrypoint: config.entrypoint.unwrap_or_default(),
            command: config.cmd.unwrap_or_default(),
            workdir: config.working_dir.unwrap_or_default(),
            user: config.user.unwrap_or_default(),
        })
    };
    match inspect.await {
        Ok(image) => Ok(Some(image)),
        Err(error) => {
            engine.probe().await?;
            Err(Fault::ImageUnavailable(format!(
                "cannot get the image of {}: {}. Pull or build it yourself, or name a local one with the task's `image` key",
                capsule.id,
                text::one_line(&format!("{error:#}"), 400)
            )))
        }
    }
}

async fn pull(engine: &Engine, name: &str) -> Result<()> {
    if engine.image_id(name).await?.is_some() {
        return Ok(());
    }
    tracing::info!("Pulling the image {name}");
    let mut options = CreateImageOptionsBuilder::new().from_image(name);
    // With no tag, the engine pulls every one.
    if !name
        .rsplit('/')
        .next()
        .is_some_and(|last| last.contains(':'))
    {
        options = options.tag("latest");
    }
    let progress = engine
        .docker()
        .create_image(Some(options.build()), None, None);
    Ok(progress.try_for_each(async |_| Ok(())).await?)
}

/// The image is named for what it is built from, so a later run finds it.
async fn build(engine: &Engine, environment: &Path) -> Result<String> {
    let folder = environment.to_owned();
    let context = tokio::task::spawn_blocking(move || pack(&folder)).await?;
    let context = context.with_context(|| format!("cannot read {}", environment.display()))?;
    let name = format!("proctor-task:{}", Digest::of(&context));
    if engine.image_id(&name).await?.is_none() {
        tracing::info!("Building the image in {}", environment.display());
        let options = BuildImageOptionsBuilder::new().dockerfile("Dockerfile");
        let options = options.t(&name).rm(true).forcerm(true).build();
        let context = Some(bollard::body_full(context.into()));
        let progress = engine.docker().build_image(options, None, context);
        progress.try_for_each(async |_| Ok(())).await?;
    }
    Ok(name)
}

fn pack(folder: &Path) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    archive.mode(tar::HeaderMode::Deterministic);
    archive.follow_symlinks(false);
    for entry in walkdir::WalkDir::new(folder)
        .min_depth(1)
        .sort_by_file_name()
    {
        let entry = entry?;
        archive.append_path_with_name(entry.path(), entry.path().strip_prefix(folder)?)?;
    }
    Ok(archive.into_inner()?)
}

#[derive(Debug, PartialEq)]
enum Origin {
    Pulled,
    Built,
}

/// This finds the image of the first `docker run` in the instructions, and where they get it from.
fn named_image(instructions: &str) -> Option<(String, Origin)> {
    let joined = instructions.replace("\r\n", "\n").replace("\\\n", " ");
    // A substitution would be cut in two, and its value is of no interest.
    let joined = joined.replace("`pwd`", "$PWD").replace("$(pwd)", "$PWD");
    let joined = joined.replace("$PWD", "/").replace("${PWD}", "/");
    let parse = |line: &str| {
        let (_, arguments) = line.split_once("docker ")?;
        arguments::parse(&shlex::split(arguments)?).ok()
    };
    let lines = joined.split(['\n', '`', ';', '&']);
    let commands: Vec<_> = lines.filter_map(parse).collect();
    let image = commands.iter().find_map(|command| match command {
        Command::Run(run) => Some(&run.image),
        _ => None,
    })?;
    let builds_it = |command: &Command| matches!(command, Command::Build { tags, .. } if tags.iter().any(|tag| is_same_name(tag, image)));
    let is_built = commands.iter().any(builds_it);
    Some((
        image.clone(),
        if is_built {
            Origin::Built
        } else {
            Origin::Pulled
        },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_image_is_found_in_each_form_of_the_instructions() {
        let run = "run --platform linux/amd64 --rm --gpus all \\\r\n  --volume \"$PWD/data\":/data \\\r\n  -v `pwd`/code:/code";
        let pulled = format!(
            "Use `docker run`:\r\n```shell\r\nnvidia-docker {run} host/a:v1 bash run\r\n```"
        );
        assert_eq!(
            named_image(&pulled),
            Some(("host/a:v1".into(), Origin::Pulled))
        );
        let built =
            format!("cd environment && docker build . --tag abc; cd ..\n\ndocker {run} abc");
        assert_eq!(named_image(&built), Some(("abc".into(), Origin::Built)));
        assert_eq!(named_image("Install docker first."), None);
    }
}
