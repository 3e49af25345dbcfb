//! Builds a new capsule's image, and pins it.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use proctor_core::failure::Fault;
use proctor_sandbox::{ImageSource, LocalImage};

use super::recipe::{LIST_INSTALLED, Recipe};
use super::request::Request;
use super::{dependencies, dockerfile};
use crate::rerun::{Runner, scratch};

/// Writes the capsule's `environment/`. Returns the task's `image` key, if it needs one.
pub async fn make(
    capsule: &Path,
    language: &str,
    request: &Request,
    runner: &Runner,
) -> Result<Option<String>> {
    if request.image.is_some() {
        return Ok(request.image.clone());
    }
    let (code, environment) = (capsule.join("code"), capsule.join("environment"));
    let (python, file) = (request.python.as_deref(), request.environment.clone());
    let recipes = match file.or_else(|| dependencies::find(capsule, language)) {
        Some(file) if is_dockerfile(&file) => {
            ensure!(
                python.is_none(),
                "the Dockerfile chooses Python; leave out --python, or name a list of packages with --environment"
            );
            dockerfile::adopt(&file, capsule)?;
            // A Dockerfile may install anything, so only the image itself pins it.
            let built = build(&environment, runner).await;
            return Ok(Some(
                built
                    .context("cannot build the repository's Dockerfile, which gets its lists of packages and none \
                         of its code; name another file with --environment, or a local --image")?
                    .name,
            ));
        }
        Some(file) => dependencies::recipes(&file, &code, python)?,
        None => dependencies::unlisted(&code, language, python)?,
    };
    let (recipe, image) = build_first(recipes, &environment, runner).await?;
    if !recipe.is_empty() {
        tracing::info!("Pinning the image");
        pin(&recipe, &image, runner).await?.write(&environment)?;
        let pinned = build(&environment, runner).await;
        pinned.context("the packages install, but not once their versions are pinned")?;
    }
    Ok(None)
}

fn is_dockerfile(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.to_lowercase().contains("dockerfile")
}

async fn build(environment: &Path, runner: &Runner) -> Result<LocalImage, Fault> {
    let source = ImageSource::built(environment);
    runner.engine.obtain(&source, &runner.substitutes).await
}

async fn build_first(
    recipes: Vec<Recipe>,
    environment: &Path,
    runner: &Runner,
) -> Result<(Recipe, LocalImage)> {
    for recipe in recipes {
        tracing::info!("Making the image from {}", recipe.description);
        recipe.write(environment)?;
        match build(environment, runner).await {
            Ok(image) => return Ok((recipe, image)),
            Err(Fault::ImageUnavailable(why)) => tracing::warn!("that did not build: {why}"),
            Err(fault) => return Err(fault.into()),
        }
    }
    Err(anyhow!(
        "the repository's packages do not install; try another --python, a list of your own with \
         --environment, or a local --image"
    ))
}

async fn pin(recipe: &Recipe, image: &LocalImage, runner: &Runner) -> Result<Recipe> {
    let workspace = scratch()?;
    let listed = runner
        .run_tool(
            &image.id,
            &workspace,
            "listing the packages",
            LIST_INSTALLED,
        )
        .await;
    // A package may have left a link where a list should be.
    let lists = ["apt.txt", "conda.txt", "requirements.txt"];
    let has_link = lists
        .iter()
        .any(|name| workspace.path().join(name).is_symlink());
    let pinned = (!has_link).then(|| recipe.pinned(workspace.path()));
    workspace.remove().await;
    listed.and(pinned.context("the image does not list its packages"))
}
