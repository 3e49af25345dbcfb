//! `proctor tasks fetch` downloads a set's capsules, as a run would.

use std::sync::Arc;

use anyhow::Result;
use proctor_core::text;
use proctor_run::fetch_selected;
use proctor_tasks::Download;

use crate::interrupt::on_interrupt;
use crate::output::{self, BARS};
use crate::status::Status;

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
        match fetch_selected(&set, &selection, &BARS).await {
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
