//! Tasks need these images, which the engine may not have yet.

use std::collections::{BTreeMap, BTreeSet};

use proctor_core::task::{Level, Task};
use proctor_sandbox::{Engine, ImageSource, Substitutes, image_name, task_image};
use proctor_tasks::TaskSet;
use serde::Serialize;

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct NeededImages {
    /// The tasks need these images.
    pub images: Vec<NeededImage>,
    /// These capsules name their images only once they have been downloaded.
    pub images_unknown: BTreeSet<String>,
    #[serde(skip)]
    pub substitutes: Substitutes,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct NeededImage {
    /// This is the image's name, or that of its substitute if it has one.
    pub name: String,
    /// An image that is built from a Dockerfile starts from these. One that is pulled has none.
    pub bases: Option<Vec<String>>,
    /// This says whether the engine has it, if an engine was asked.
    pub present: Option<bool>,
    #[serde(skip)]
    pub source: ImageSource,
}

impl NeededImages {
    /// `shell_image` is the one that agents' commands run in. The easy level can do without it.
    pub fn of<'a>(
        tasks: impl IntoIterator<Item = (&'a TaskSet, &'a Task)>,
        shell_image: &str,
        substitutes: Substitutes,
    ) -> Self {
        let (mut sources, mut images_unknown) = (BTreeMap::new(), BTreeSet::new());
        for (set, Task { capsule, level }) in tasks {
            let pristine = set.pristine(capsule);
            if let Some(environment) = &capsule.environment {
                let source = ImageSource::of_environment(environment, &pristine);
                sources.insert(source, capsule.id.clone());
            } else if *level != Level::Easy {
                sources.insert(ImageSource::Named(shell_image.into()), shell_image.into());
            }
            if *level == Level::Medium {
                match task_image::substituted_source(capsule, &pristine, &substitutes) {
                    Some((name, source)) => _ = sources.insert(source, name),
                    None if !pristine.is_dir() => _ = images_unknown.insert(capsule.id.clone()),
                    None => {}
                }
            }
        }
        let needed = |(source, name)| NeededImage::new(name, source, &substitutes);
        let mut images = Vec::from_iter(sources.into_iter().map(needed));
        images.sort_by(|a, b| a.name.cmp(&b.name));
        // One substitute may stand for many names.
        images.dedup_by(|a, b| a.name == b.name && a.bases.is_none() && b.bases.is_none());
        Self {
            images,
            images_unknown,
            substitutes,
        }
    }

    /// Asks this machine's engine which of them it has, if there is an engine.
    pub async fn look_up(&mut self) {
        if !self.images.is_empty()
            && let Ok(engine) = Engine::connect().await
        {
            for image in &mut self.images {
                let present = engine.has_image(&image.source, &self.substitutes).await;
                image.present = Some(present.unwrap_or(false));
            }
        }
    }
}

impl NeededImage {
    fn new(own_name: String, source: ImageSource, substitutes: &Substitutes) -> Self {
        let local = |name: &String| {
            let substitute = image_name::substitute(name, substitutes);
            substitute.unwrap_or(name).to_owned()
        };
        let (name, bases) = match &source {
            ImageSource::Named(name) => (local(name), None),
            ImageSource::Built(build) => {
                (own_name, Some(build.bases().iter().map(local).collect()))
            }
        };
        Self {
            name,
            bases,
            present: None,
            source,
        }
    }
}
