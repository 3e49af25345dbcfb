//! This shows and fetches the images that tasks need.

use anyhow::Result;
use proctor_core::text;
use proctor_report::format::counted;
use proctor_run::{NeededImage, NeededImages};
use proctor_sandbox::Engine;
use proctor_sandbox::recipe::DEFAULT_IMAGE;
use proctor_tasks::{Selection, TaskSet};

use crate::image_for_args::ImageForArgs;
use crate::output;
use crate::status::Status;

#[derive(clap::Args)]
#[command(next_help_heading = "Images")]
pub struct ImageArgs {
    /// The image for agents' commands, as for `proctor run`
    #[arg(long, value_name = "NAME", default_value = DEFAULT_IMAGE)]
    image: String,
    #[command(flatten)]
    substitutes: ImageForArgs,
}

impl ImageArgs {
    pub async fn needed_by(&self, sets: &[(TaskSet, Selection)]) -> Result<NeededImages> {
        let mut tasks = Vec::new();
        for (set, selection) in sets {
            tasks.extend(selection.tasks(set)?.into_iter().map(|task| (set, task)));
        }
        let tasks = tasks.iter().map(|(set, task)| (*set, task));
        let mut needed = NeededImages::of(tasks, &self.image, self.substitutes.substitutes());
        needed.look_up().await;
        Ok(needed)
    }
}

/// Having no engine is no failure, since a machine that hands its attempts to a cluster needs none.
pub async fn fetch(needed: &NeededImages) -> Result<Status> {
    if needed.images.is_empty() {
        return Ok(Status::Done);
    }
    let engine = match Engine::connect().await {
        Ok(engine) => engine,
        Err(fault) => {
            tracing::warn!("no image was fetched, as {fault}");
            return Ok(Status::Done);
        }
    };
    let (mut ready, all) = (0, needed.images.len());
    for image in &needed.images {
        match engine.obtain(&image.source, &needed.substitutes).await {
            Ok(_) => ready += 1,
            Err(fault) => output::error(&fault.into()),
        }
    }
    output::print(format_args!("Images ready: {ready} of {all}."))?;
    if ready < all {
        tracing::info!(
            "Name another image with --image-for NAME=LOCAL, or fetch the capsules alone with --level easy"
        );
    }
    Ok(Status::done_if(ready == all))
}

pub fn show(needed: &NeededImages) -> Result<()> {
    for image in &needed.images {
        output::print(text::one_line(&describe(image), 400))?;
    }
    let count = |present| {
        let images = needed.images.iter();
        images.filter(|image| image.present == present).count()
    };
    let mut summary = match (needed.images.len(), count(None)) {
        (0, _) => "Images: none.".to_owned(),
        (all, 0) => format!("Images: {all}, with {} missing.", count(Some(false))),
        (all, _) => format!("Images: {all}, and no engine here to say which are missing."),
    };
    if !needed.images_unknown.is_empty() {
        let capsules = counted(needed.images_unknown.len(), "capsule");
        summary += &format!(
            " The medium level also needs the images of {capsules}, which are known once downloaded."
        );
    }
    output::print(summary)
}

fn describe(image: &NeededImage) -> String {
    let is_built = image.bases.is_some() || image.name == DEFAULT_IMAGE;
    let state = match image.present {
        Some(true) => "Present",
        Some(false) if is_built => "To build",
        Some(false) => "To pull",
        None => "Needed",
    };
    match image.bases.as_deref() {
        None | Some([]) => format!("{state}: {}", image.name),
        Some(bases) => format!("{state}: {}, from {}", image.name, bases.join(" and ")),
    }
}
