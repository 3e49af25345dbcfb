//! `proctor tasks fetch` downloads a set's capsules and images, as a run would.

use std::sync::Arc;

use anyhow::Result;
use proctor_core::text;
use proctor_run::fetch_selected;
use proctor_tasks::Download;

use super::images::{self, ImageArgs};
use crate::interrupt::on_interrupt;
use crate::output::{self, BARS};
use crate::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// Show the downloads and images, and fetch none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    sets: super::list::Sets,
    #[command(flatten)]
    images: ImageArgs,
}

pub async fn run(args: Args) -> Result<Status> {
    let cancel = on_interrupt()?;
    let fetching = cancel.run_until_cancelled(fetch(&args));
    fetching.await.unwrap_or(Ok(Status::Interrupted))
}

async fn fetch(args: &Args) -> Result<Status> {
    let (sets, mut status) = (args.sets.open().await?, Status::Done);
    for (set, selection) in &sets {
        let capsules = selection.capsules(set)?;
        if args.dry_run {
            show(&set.downloads(capsules.iter().map(Arc::as_ref)).await?)?;
            continue;
        }
        match fetch_selected(set, selection, &BARS).await {
            Ok(capsules) => output::print(format_args!(
                "{}: capsules ready in {}: {}",
                set.source,
                set.folder.display(),
                capsules.len()
            ))?,
            Err(error) => {
                output::error(&error);
                status = Status::Failed;
            }
        }
    }
    // A capsule names its image, so the images come second.
    let needed = args.images.needed_by(&sets).await?;
    if args.dry_run {
        images::show(&needed)?;
    } else if !matches!(images::fetch(&needed).await?, Status::Done) {
        status = Status::Failed;
    }
    Ok(status)
}

pub fn show(downloads: &[Download]) -> Result<()> {
    for Download {
        capsule,
        from,
        bytes,
    } in downloads
    {
        let size = bytes.map_or("unknown size".into(), text::size);
        output::print(format_args!(
            "{capsule}  {size:>12}  {}",
            text::printable(from)
        ))?;
    }
    let sizes = || downloads.iter().map(|download| download.bytes);
    let total = text::size(sizes().flatten().fold(0, u64::saturating_add));
    output::print(match (downloads.len(), sizes().flatten().count()) {
        (0, _) => "Downloads: none.".to_owned(),
        (count, 0) => format!("Downloads: {count}, of unknown size."),
        (count, known) if known < count => format!("Downloads: {count}, of more than {total}."),
        (count, _) => format!("Downloads: {count}, of {total}."),
    })
}
