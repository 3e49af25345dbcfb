//! `proctor view` shows runs in a browser.

use std::fs;
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use proctor_report::web::viewer::Site;
use proctor_report::{RunRecord, destination};
use proctor_run::RunFolder;
use tokio::net::TcpListener;

use super::interrupt::on_interrupt;
use super::output;
use super::status::Status;

const USUAL_PORT: u16 = 7878;

#[derive(clap::Args)]
pub struct Args {
    /// Run folders, or folders of them
    #[arg(value_name = "RUN", default_value = "runs")]
    runs: Vec<PathBuf>,
    /// The port on 127.0.0.1 [default: 7878, or any if that is taken]
    #[arg(long, conflicts_with = "out")]
    port: Option<u16>,
    /// Write the pages into a new folder, instead of serving them
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also write the grader's reasons, which may quote the answers
    #[arg(long, requires = "out")]
    with_reasons: bool,
}

pub async fn run(args: Args) -> Result<Status> {
    let mut folders = Vec::new();
    for path in &args.runs {
        for run in runs_at(path)? {
            let folder = RunRecord::checked_folder(&run)?;
            RunRecord::checked_manifest(&folder)?;
            folders.push(folder);
        }
    }
    if let Some(out) = &args.out {
        destination::folder(out, &folders)?;
        Site::for_files(folders, args.with_reasons).write(out)?;
        output::print(out.join("index.html").display())?;
        return Ok(Status::Done);
    }

    let listener = listen(args.port).await?;
    let interrupted = on_interrupt()?;
    output::print(format_args!("http://{}/", listener.local_addr()?))?;
    tracing::info!("Open that address in a browser. Ctrl-C stops the viewer.");
    tokio::select! {
        served = axum::serve(listener, Site::local(folders).router()) => served?,
        () = interrupted.cancelled() => {}
    }
    Ok(Status::Interrupted)
}

/// Finds the run there, or else the runs directly inside it.
fn runs_at(path: &Path) -> Result<Vec<PathBuf>> {
    let is_run = |path: &Path| path.join(RunFolder::MANIFEST).exists();
    if is_run(path) {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut runs = Vec::from_iter(folders.map(|entry| entry.path()).filter(|run| is_run(run)));
    ensure!(
        !runs.is_empty(),
        "there is no run at {}; name a folder that `proctor run` made",
        path.display()
    );
    runs.sort();
    Ok(runs)
}

async fn listen(port: Option<u16>) -> Result<TcpListener> {
    let wanted = port.unwrap_or(USUAL_PORT);
    let mut bound = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted)).await;
    if port.is_none()
        && bound
            .as_ref()
            .is_err_and(|e| e.kind() == ErrorKind::AddrInUse)
    {
        bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
    }
    bound.with_context(|| format!("cannot listen on port {wanted}; name another with --port"))
}
