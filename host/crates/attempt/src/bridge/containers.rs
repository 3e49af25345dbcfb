//! All the containers of a run share an engine, an image and what was learnt of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use proctor_core::failure::{Fault, Stop};
use proctor_core::limits::Limit;
use proctor_core::task::{Environment, Variables};
use proctor_sandbox::task_image::TaskImages;
use proctor_sandbox::{Engine, ImageSource, Spec, Substitutes};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use super::environments::{EnvironmentImage, EnvironmentImages};
use super::network::RegistryCache;
use crate::named_agent::Recipe;

/// An attempt's container used this image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Image {
    /// The image was asked for by this name.
    pub name: String,
    /// This is what the name stood for when the image was first used.
    pub id: String,
}

impl From<&proctor_sandbox::LocalImage> for Image {
    fn from(image: &proctor_sandbox::LocalImage) -> Self {
        let (name, id) = (image.name.clone(), image.id.clone());
        Self { name, id }
    }
}

pub struct Containers {
    image_name: String,
    pub(super) image_for: Substitutes,
    pub(super) runtime: Option<String>,
    waived: BTreeSet<Limit>,
    pub environment: Vec<(String, String)>,
    pub mounts: Vec<(PathBuf, String)>,
    pub recipe: Option<Recipe>,
    /// This says whether a command's output is recorded as it comes.
    pub has_live_output: bool,
    /// A task may read these variables of the host's.
    pub task_variables: BTreeSet<String>,
    environment_images: EnvironmentImages,
    engine: OnceCell<Engine>,
    pub(super) image: OnceCell<Image>,
    pub(super) registries: RegistryCache,
    pub(super) task_images: TaskImages,
    pub(super) clearing: TaskTracker,
}

impl Containers {
    /// `clearing` tracks the work that must end before the run does.
    pub fn new(image_name: String, runtime: Option<String>, clearing: TaskTracker) -> Self {
        Self {
            image_name,
            image_for: Substitutes::new(),
            runtime,
            waived: BTreeSet::new(),
            environment: Vec::new(),
            mounts: Vec::new(),
            recipe: None,
            has_live_output: false,
            task_variables: BTreeSet::new(),
            environment_images: EnvironmentImages::new(clearing.clone()),
            engine: OnceCell::new(),
            image: OnceCell::new(),
            registries: RegistryCache::new(clearing.clone()),
            clearing,
            task_images: TaskImages::default(),
        }
    }

    /// This applies the operator's substitutes for images, and waivers of limits.
    pub fn relaxed(self, image_for: &Substitutes, waived: &BTreeSet<Limit>) -> Self {
        Self {
            image_for: image_for.clone(),
            task_images: TaskImages::new(image_for.clone()),
            waived: waived.clone(),
            ..self
        }
    }

    pub async fn engine(&self) -> Result<&Engine, Fault> {
        let connect = || async { Ok(Engine::connect().await?.waiving(self.waived.clone())) };
        self.engine.get_or_try_init(connect).await
    }

    pub async fn environment_image(
        &self,
        environment: &Environment,
        folder: &Path,
    ) -> Result<Arc<EnvironmentImage>, Fault> {
        let (images, engine) = (&self.environment_images, self.engine().await?);
        (images.get(engine, environment, folder, &self.image_for)).await
    }

    pub fn resolve(&self, variables: &Variables) -> Result<Vec<(String, String)>, Stop> {
        let resolved = variables.resolve(&self.task_variables);
        resolved.map_err(|missing| Stop::Abort(format!("a task cannot run: {missing}")))
    }

    /// This returns the mount of a named agent's package, once it is known to run in the image.
    pub async fn package(&self, image: &Image) -> Result<Option<(PathBuf, String)>, Stop> {
        let Some(recipe) = &self.recipe else {
            return Ok(None);
        };
        let spec = Spec {
            image: image.id.clone(),
            runtime: self.runtime.clone(),
            mounts: self.mounts.clone(),
            ..Spec::default()
        };
        (recipe.prepare(self.engine().await?, &image.name, spec)).await
    }

    /// The name is looked up once, so that a tag that moves during a run changes nothing.
    pub async fn image(&self) -> Result<&Image, Fault> {
        let look_up = || async {
            let source = ImageSource::Named(self.image_name.clone());
            let image = self
                .engine()
                .await?
                .obtain(&source, &self.image_for)
                .await?;
            let (name, id) = (image.name, image.id);
            Ok(Image { name, id })
        };
        self.image.get_or_try_init(look_up).await
    }
}
