//! `proctor clean` removes what dead runs left.

use anyhow::Result;
use proctor_sandbox::Engine;

use super::output;
use super::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// Also remove the workspaces that --keep-workspace kept
    #[arg(long)]
    kept: bool,
}

pub async fn run(args: Args) -> Result<Status> {
    let mut dead = proctor_sandbox::sweep_folder("attempts").await;
    if let Ok(engine) = Engine::connect().await {
        match proctor_sandbox::sweep_orphans(&engine).await {
            Ok(count) => dead.removed += count,
            Err(error) => dead.errors.push(error),
        }
    }
    output::print(format_args!(
        "Leftover attempts removed: {}. Running attempts left alone: {}.",
        dead.removed, dead.live
    ))?;
    let mut errors = dead.errors;
    if args.kept {
        let kept = proctor_sandbox::sweep_folder("kept").await;
        output::print(format_args!("Kept workspaces removed: {}.", kept.removed))?;
        errors.extend(kept.errors);
    }
    errors.iter().for_each(output::error);
    Ok(Status::done_if(errors.is_empty()))
}
