//! The engine is made to have an image: it is pulled or built if it is missing.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use bollard::query_parameters::{BuildImageOptionsBuilder, CreateImageOptionsBuilder};
use futures::TryStreamExt;
use proctor_core::digest::Digest;
use proctor_core::failure::Fault;
use proctor_core::task::Environment;
use proctor_core::text;

use super::engine::{self, Engine};
use super::image_name::{self, Substitutes};
use super::pull_progress::PullProgress;
use super::recipe::{self, DEFAULT_IMAGE};
use super::{credentials, dockerfile};
use crate::limits::IMAGE_TIME;

const DOCKERFILE: &str = "Dockerfile";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ImageSource {
    Named(String),
    Built(Build),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Build {
    /// This folder has the Dockerfile. It is trusted, as a build is not confined.
    pub folder: PathBuf,
    /// These are given as by `--build-arg`.
    pub arguments: BTreeMap<String, String>,
}

/// The engine has this image.
#[derive(Clone, Debug)]
pub struct LocalImage {
    pub name: String,
    pub id: String,
    pub entrypoint: Vec<String>,
    pub command: Vec<String>,
    pub workdir: String,
    pub user: String,
    /// Each is `NAME=VALUE`.
    pub environment: Vec<String>,
}

/// A build's context has each substituted base named by its id.
struct BuildContext {
    archive: Vec<u8>,
    /// The image is named for all that it is built from, so a later run finds it.
    name: String,
    /// The engine gets these bases by itself.
    other_bases: Vec<String>,
}

impl ImageSource {
    pub fn of_environment(environment: &Environment, folder: &Path) -> Self {
        match &environment.image {
            Some(name) => Self::Named(name.clone()),
            None => Self::built(folder),
        }
    }

    pub fn built(folder: impl Into<PathBuf>) -> Self {
        Self::Built(Build {
            folder: folder.into(),
            arguments: BTreeMap::new(),
        })
    }
}

impl Build {
    /// This lists the images that it builds on, as the Dockerfile names them.
    pub fn bases(&self) -> Vec<String> {
        let bases = dockerfile::bases(&self.dockerfile(), &self.arguments);
        bases.into_iter().map(|base| base.name).collect()
    }

    /// The engine says what is wrong with one that cannot be read.
    fn dockerfile(&self) -> String {
        text::decode_lossy(&fs::read(self.folder.join(DOCKERFILE)).unwrap_or_default())
    }
}

impl Engine {
    /// Progress goes to the log. Of several calls for one image, one does the work.
    pub async fn obtain(
        &self,
        source: &ImageSource,
        substitutes: &Substitutes,
    ) -> Result<LocalImage, Fault> {
        let obtain = async {
            let name = match source {
                ImageSource::Named(name) => {
                    let name = image_name::substitute(name, substitutes).unwrap_or(name);
                    self.pull_if_missing(name).await?;
                    name.to_owned()
                }
                ImageSource::Built(build) => self.build_if_missing(build, substitutes).await?,
            };
            self.describe_image(name).await
        };
        let obtained = tokio::time::timeout(IMAGE_TIME, Box::pin(obtain)).await;
        match obtained
            .context("an image took too long to pull or build")
            .flatten()
        {
            Ok(image) => Ok(image),
            Err(error) => {
                self.probe().await?;
                let reason = text::one_line(&format!("{error:#}"), 800);
                Err(Fault::ImageUnavailable(reason))
            }
        }
    }

    /// This says whether `obtain` would find the image, and pulls and builds nothing.
    pub async fn has_image(
        &self,
        source: &ImageSource,
        substitutes: &Substitutes,
    ) -> Result<bool, Fault> {
        let name = match source {
            ImageSource::Named(name) => image_name::substitute(name, substitutes)
                .unwrap_or(name)
                .into(),
            ImageSource::Built(build) => match self.context(build, substitutes).await {
                Ok(context) => context.name,
                Err(_) => return Ok(false),
            },
        };
        match name == DEFAULT_IMAGE {
            true => recipe::is_current(self).await,
            false => Ok(self.image_id(&name).await?.is_some()),
        }
    }

    async fn describe_image(&self, name: String) -> Result<LocalImage> {
        let image = self.docker().inspect_image(&name).await;
        let image =
            image.map_err(|error| anyhow!("cannot use {name}: {}", engine::reason(&error)))?;
        let config = image.config.unwrap_or_default();
        Ok(LocalImage {
            id: image
                .id
                .with_context(|| format!("the engine has no id for {name}"))?,
            name,
            entrypoint: config.entrypoint.unwrap_or_default(),
            command: config.cmd.unwrap_or_default(),
            workdir: config.working_dir.unwrap_or_default(),
            user: config.user.unwrap_or_default(),
            environment: config.env.unwrap_or_default(),
        })
    }

    async fn pull_if_missing(&self, name: &str) -> Result<()> {
        if name == DEFAULT_IMAGE {
            return Ok(recipe::ensure(self).await?);
        }
        let _only_one = self.lock_image(name).await;
        if self.image_id(name).await?.is_some() {
            return Ok(());
        }
        // Whoever has that name on Docker Hub is a stranger.
        let is_own = name.split(':').next() == Some(DEFAULT_IMAGE);
        anyhow::ensure!(!is_own, "the engine has no image {name}");
        tracing::info!("Pulling the image {name}");
        let credentials = credentials::for_image(name).await;
        let has_logged_in = credentials.is_some();
        let mut options = CreateImageOptionsBuilder::new().from_image(name);
        // With no tag, the engine pulls every one.
        if !image_name::has_tag(name) {
            options = options.tag("latest");
        }
        let mut progress = PullProgress::new(name);
        let steps = (self.docker()).create_image(Some(options.build()), None, credentials);
        let pulled = steps.try_for_each(|step| {
            progress.note(step.id, step.status, step.progress_detail);
            std::future::ready(Ok(()))
        });
        (pulled.await).map_err(|error| failed_pull(name, &engine::reason(&error), has_logged_in))
    }

    async fn build_if_missing(&self, build: &Build, substitutes: &Substitutes) -> Result<String> {
        for base in build.bases() {
            if let Some(local) = image_name::substitute(&base, substitutes) {
                self.pull_if_missing(local).await?;
            }
        }
        let context = self.context(build, substitutes).await?;
        let name = context.name.clone();
        let _only_one = self.lock_image(&name).await;
        if self.image_id(&name).await?.is_none() {
            let folder = build.folder.display();
            tracing::info!("Building the image in {folder}");
            let built = self.build(context, &build.arguments).await;
            built.with_context(|| format!("cannot build {folder}"))?;
        }
        Ok(name)
    }

    async fn context(&self, build: &Build, substitutes: &Substitutes) -> Result<BuildContext> {
        let (mut text, mut other_bases) = (build.dockerfile(), Vec::new());
        let mut is_changed = false;
        for base in dockerfile::bases(&text, &build.arguments).into_iter().rev() {
            match image_name::substitute(&base.name, substitutes) {
                Some(local) => {
                    text.replace_range(base.place, &self.describe_image(local.into()).await?.id);
                    is_changed = true;
                }
                None => other_bases.push(base.name),
            }
        }
        let (folder, changed) = (build.folder.clone(), is_changed.then_some(text));
        let archive = tokio::task::spawn_blocking(move || pack(&folder, changed)).await?;
        let archive = archive.with_context(|| format!("cannot read {}", build.folder.display()))?;
        let mut digest = Digest::of(&archive);
        for (name, value) in &build.arguments {
            digest = Digest::of(format!("{digest} {name}={value}"));
        }
        Ok(BuildContext {
            archive,
            name: format!("proctor-task:{digest}"),
            other_bases,
        })
    }

    async fn build(
        &self,
        context: BuildContext,
        arguments: &BTreeMap<String, String>,
    ) -> Result<()> {
        let mut logins = HashMap::new();
        for base in &context.other_bases {
            if image_name::is_same(base, DEFAULT_IMAGE) {
                recipe::ensure(self).await?;
            } else if let Some(login) = credentials::for_image(base).await {
                logins.insert(login.serveraddress.clone().unwrap_or_default(), login);
            }
        }
        let arguments: HashMap<_, _> = arguments.clone().into_iter().collect();
        let options = BuildImageOptionsBuilder::new().dockerfile(DOCKERFILE);
        let options = options.t(&context.name).buildargs(&arguments);
        let options = options.rm(true).forcerm(true).build();
        let archive = Some(bollard::body_full(context.archive.into()));
        let steps = self.docker().build_image(options, Some(logins), archive);

        let bases = context.other_bases.join(", ");
        let (mut progress, mut last_line) = (PullProgress::new(&bases), String::new());
        let built = steps.try_for_each(|step| {
            progress.note(step.id, step.status, step.progress_detail);
            let line = text::one_line(step.stream.unwrap_or_default().trim(), 200);
            if line.starts_with("Step ") || line.starts_with("STEP ") {
                tracing::info!("{line}");
            }
            if !line.is_empty() && !line.starts_with("Removing intermediate") {
                last_line = line;
            }
            std::future::ready(Ok(()))
        });
        let built = built.await;
        built.map_err(|error| anyhow!("{} (after `{last_line}`)", engine::reason(&error)))
    }
}

fn failed_pull(name: &str, reason: &str, has_logged_in: bool) -> anyhow::Error {
    let is_denied = ["auth", "denied"].iter().any(|sign| reason.contains(sign));
    let login = format!("`docker login {}`", image_name::registry(name));
    let advice = match (is_denied, has_logged_in) {
        (true, true) => format!(" (if the name is right, renew your {login})"),
        (true, false) => format!(" (a private image needs {login})"),
        (false, _) => String::new(),
    };
    anyhow!("cannot pull {name}: {reason}{advice}")
}

/// `dockerfile` takes the place of the folder's own.
fn pack(folder: &Path, dockerfile: Option<String>) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    archive.mode(tar::HeaderMode::Deterministic);
    archive.follow_symlinks(false);
    let entries = walkdir::WalkDir::new(folder).min_depth(1);
    for entry in entries.sort_by_file_name() {
        let entry = entry?;
        let name = entry.path().strip_prefix(folder)?;
        match &dockerfile {
            Some(text) if name == Path::new(DOCKERFILE) => {
                let mut header = tar::Header::new_gnu();
                header.set_size(text.len() as u64);
                header.set_mode(0o644);
                archive.append_data(&mut header, name, text.as_bytes())?;
            }
            _ => archive.append_path_with_name(entry.path(), name)?,
        }
    }
    Ok(archive.into_inner()?)
}
