//! `proctor image` builds the default image.

use anyhow::{Context, Result};
use proctor_sandbox::Engine;
use proctor_sandbox::recipe::{self, DEFAULT_IMAGE};

use super::output;
use super::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// Build it even if it is current, to get today's packages
    #[arg(long)]
    rebuild: bool,
}

pub async fn run(args: Args) -> Result<Status> {
    let engine = Engine::connect().await?;
    if args.rebuild {
        recipe::rebuild(&engine).await?;
    } else {
        recipe::ensure(&engine).await?;
    }
    let id = engine.image_id(DEFAULT_IMAGE).await?;
    let id = id.context("the image was removed as soon as it was built")?;
    output::print(format_args!("{DEFAULT_IMAGE} {id}"))?;
    Ok(Status::Done)
}
