//! A capsule's REPRODUCING.md names an image, which the host gets once from the pristine capsule.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use proctor_core::failure::Fault;
use proctor_core::locking::Locked;
use proctor_core::task::Capsule;
use tokio::sync::OnceCell;

use super::engine::Engine;
use super::image_name::{self, Substitutes};
use super::images::{Build, ImageSource};
use super::instructions::named_image;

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
        image_name::is_same(&self.name, name) || name == self.id || name == self.short_id()
    }
}

/// This returns the name that a capsule has for its image, and where the image comes from.
pub fn source(capsule: &Capsule, pristine: &Path) -> Option<(String, ImageSource)> {
    let named = named_image(&Capsule::instructions(pristine).unwrap_or_default());
    let (name, build) = match named {
        Some(named) => (named.name, named.build),
        None => (capsule.image.clone()?, None),
    };
    let source = match (&capsule.image, build) {
        (Some(stand_in), _) => ImageSource::Named(stand_in.clone()),
        (None, Some(arguments)) => ImageSource::Built(Build {
            folder: pristine.join("environment"),
            arguments,
        }),
        (None, None) => ImageSource::Named(name.clone()),
    };
    Some((name, source))
}

/// This is as `source`, but a substitute for the capsule's own name comes before a key or a build.
pub fn substituted_source(
    capsule: &Capsule,
    pristine: &Path,
    substitutes: &Substitutes,
) -> Option<(String, ImageSource)> {
    let (name, source) = source(capsule, pristine)?;
    match image_name::substitute(&name, substitutes) {
        Some(_) => Some((name.clone(), ImageSource::Named(name))),
        None => Some((name, source)),
    }
}

/// This holds the images of a run's tasks, by pristine folder.
#[derive(Default)]
pub struct TaskImages {
    substitutes: Substitutes,
    images: Mutex<HashMap<PathBuf, Arc<OnceCell<Option<TaskImage>>>>>,
}

impl TaskImages {
    pub fn new(substitutes: Substitutes) -> Self {
        let images = Mutex::default();
        Self {
            substitutes,
            images,
        }
    }

    /// The result is None if the capsule names no image.
    pub async fn get(
        &self,
        engine: &Engine,
        capsule: &Capsule,
        pristine: &Path,
    ) -> Result<Option<TaskImage>, Fault> {
        let cell = {
            let mut cells = self.images.locked();
            cells.entry(pristine.into()).or_default().clone()
        };
        let image = cell.get_or_try_init(|| self.obtain(engine, capsule, pristine));
        image.await.cloned()
    }

    async fn obtain(
        &self,
        engine: &Engine,
        capsule: &Capsule,
        pristine: &Path,
    ) -> Result<Option<TaskImage>, Fault> {
        let Some((name, source)) = substituted_source(capsule, pristine, &self.substitutes) else {
            return Ok(None);
        };
        match engine.obtain(&source, &self.substitutes).await {
            Ok(image) => Ok(Some(TaskImage {
                name,
                local_name: image.name,
                id: image.id,
                entrypoint: image.entrypoint,
                command: image.command,
                workdir: image.workdir,
                user: image.user,
            })),
            Err(Fault::ImageUnavailable(why)) => Err(Fault::ImageUnavailable(format!(
                "cannot get the image of {}: {why}. Name another with --image-for NAME=LOCAL, or with the task's `image` key",
                capsule.id
            ))),
            Err(fault) => Err(fault),
        }
    }
}
