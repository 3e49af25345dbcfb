//! `proctor tasks fetch`, and the same step of a run.

use std::sync::Arc;

use anyhow::{Result, ensure};
use proctor_core::task::Capsule;
use proctor_core::text;
use proctor_tasks::{Download, Selection, TaskSet};

use crate::output::{self, BARS};
use crate::{Status, on_interrupt};

#[derive(clap::Args)]
pub struct Args {
    /// Show the downloads, and make none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    sets: super::list::Sets,
}

pub async fn run(args: Args) -> Result<Status> {
    let cancel = on_interrupt()?;
    let fetching = cancel.run_until_cancelled(fetch(&args));
    fetching.await.unwrap_or(Ok(Status::Interrupted))
}

async fn fetch(args: &Args) -> Result<Status> {
    let mut status = Status::Done;
    for (set, selection) in args.sets.open().await? {
        let capsules = selection.capsules(&set)?;
        if args.dry_run {
            show(&set.downloads(capsules.iter().map(Arc::as_ref)).await?)?;
            continue;
        }
        match selected(&set, &selection).await {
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
    Ok(status)
}

/// Fetches the capsules that are selected. One may then prove to need a GPU, and give its place to the next.
pub async fn selected(set: &TaskSet, selection: &Selection) -> Result<Vec<Arc<Capsule>>> {
    let mut capsules = selection.capsules(set)?;
    loop {
        these(set, capsules.iter().map(Arc::as_ref)).await?;
        let fetched = std::mem::replace(&mut capsules, selection.capsules(set)?);
        if fetched == capsules {
            return Ok(capsules);
        }
    }
}

/// Sees that each of these is on this machine.
pub async fn these<'a>(
    set: &TaskSet,
    capsules: impl Iterator<Item = &'a Capsule> + Clone,
) -> Result<()> {
    set.fetch(capsules.clone(), &BARS).await?;
    for folder in capsules.map(|capsule| set.pristine(capsule)) {
        ensure!(
            folder.is_dir(),
            "there is no capsule at {}; name the folder of capsules with --capsules{}",
            folder.display(),
            match set.is_variant() {
                true => "",
                false =>
                    ", or a source of archives with --mirror. \
                          The sets `corebench/train` and `corebench/test` fetch their own",
            }
        );
    }
    Ok(())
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
