//! Ghostscript makes a PDF of a PostScript figure, which is a program and may be hostile.
//!
//! Each figure gets a fresh container, which has no network and none of the attempt's files.

use std::fmt::Display;
use std::sync::Arc;

use proctor_core::failure::{CallError, Failure, Fault};
use proctor_core::limits::Limits;
use proctor_core::text;
use proctor_core::transcript::Output;
use proctor_sandbox::{Engine, Sandbox, Spec, Workspace};
use tokio::sync::OnceCell;

use super::containers::Containers;
use super::gate::Gate;
use super::scratch::in_scratch_workspace;
use crate::allowance::Wait;
use crate::limits::{
    GHOSTSCRIPT_DISK_BYTES, GHOSTSCRIPT_MEMORY_BYTES, GHOSTSCRIPT_TIME, PICTURE_FILE_BYTES,
};

/// The page is cut to an EPS's bounding box, its images lose nothing, and all its fonts are
/// embedded. A figure may write files only in `TMPDIR`, which counts as the container's memory.
const COMMAND: &str = "TMPDIR=/dev/shm gs -q -dSAFER -dEPSCrop -sDEVICE=pdfwrite \
    -dAutoRotatePages=/None -dAutoFilterColorImages=false -dColorImageFilter=/FlateEncode \
    -dAutoFilterGrayImages=false -dGrayImageFilter=/FlateEncode -o figure.pdf \
    -c '<< /NeverEmbed [] >> setdistillerparams'";
const TURN_CLOCKWISE: &str = "-c '<< /Orientation 3 >> setpagedevice'";
/// A figure's comments and prolog are within this many bytes of its start.
const HEADER_BYTES: usize = 8192;
const COMMAND_NOT_FOUND: i32 = 127;

/// Each attempt has its own.
pub struct Ghostscript {
    containers: Arc<Containers>,
    gate: Arc<Gate>,
    /// A failure is kept too, since the attempt's clock stands for each try at building the image.
    prepared: OnceCell<Result<(Engine, Spec), Fault>>,
}

impl Ghostscript {
    pub fn new(containers: Arc<Containers>, gate: Arc<Gate>) -> Self {
        Self {
            containers,
            gate,
            prepared: OnceCell::new(),
        }
    }

    /// No failure here is a fault, or an agent could earn a second try with a figure.
    pub async fn make_pdf(&self, name: &str, postscript: Vec<u8>) -> Result<Vec<u8>, CallError> {
        let prepare = || self.gate.clock.stop_for(Wait::Image, self.prepare());
        let prepared = self.prepared.get_or_init(prepare).await.clone();
        let (engine, spec) = prepared.map_err(|fault| unavailable(name, fault))?;
        let (name, postscript) = (name.to_owned(), encapsulate(postscript));
        let work = |workspace: Arc<Workspace>| async move {
            workspace.write("figure.ps", &postscript).await?;
            let sandbox = Sandbox::start(&engine, &workspace, spec).await;
            let sandbox = sandbox.map_err(|failure| unavailable(&name, failure))?;
            check(&name, run(sandbox, &command(&postscript)).await)?;
            let pdf = workspace.read("figure.pdf", 0, PICTURE_FILE_BYTES + 1);
            pdf.await
        };
        let done = in_scratch_workspace(&self.containers.clearing, work).await;
        done.map_err(|error| CallError::Failed(format!("{error:#}")))?
    }

    async fn prepare(&self) -> Result<(Engine, Spec), Fault> {
        let limits = Limits {
            cpus: 1.0,
            memory_bytes: GHOSTSCRIPT_MEMORY_BYTES,
            disk_bytes: GHOSTSCRIPT_DISK_BYTES,
            ..Limits::default()
        };
        let spec = Spec {
            image: self.containers.image().await?.id.clone(),
            runtime: self.containers.runtime.clone(),
            limits,
            ..Spec::default()
        };
        Ok((self.containers.engine().await?.clone(), spec))
    }
}

fn command(postscript: &[u8]) -> String {
    match is_sideways(postscript) {
        true => format!("{COMMAND} {TURN_CLOCKWISE} -f figure.ps"),
        false => format!("{COMMAND} -f figure.ps"),
    }
}

/// A single page is marked as EPS, so that it is cut to its bounding box. On paper of the usual
/// size, a wide figure would lose its sides.
fn encapsulate(mut postscript: Vec<u8>) -> Vec<u8> {
    let lines = header(&postscript);
    if postscript.starts_with(b"%!PS-Adobe-3.0\n") && lines.iter().any(|line| line == "%%pages: 1")
    {
        let end = lines[0].len();
        postscript.splice(end..end, *b" EPSF-3.0");
    }
    postscript
}

/// A landscape figure lies on its side, and R makes one by default. Ghostscript would guess from
/// the direction of the text, which misleads it in a plot.
fn is_sideways(postscript: &[u8]) -> bool {
    // In an EPS, R leaves out the comment, and only its procedure for beginning a page tells.
    header(postscript).iter().any(|line| {
        line.starts_with("%%orientation: landscape")
            || (line.starts_with("/bp ") && line.contains(" 90 rotate "))
    })
}

/// Returns the first lines, in lower case.
fn header(postscript: &[u8]) -> Vec<String> {
    let start = String::from_utf8_lossy(&postscript[..postscript.len().min(HEADER_BYTES)]);
    Vec::from_iter(start.split(['\n', '\r']).map(str::to_ascii_lowercase))
}

async fn run(sandbox: Sandbox, command: &str) -> Result<Output, Failure> {
    let output = tokio::select! {
        output = sandbox.exec(command, GHOSTSCRIPT_TIME) => output,
        stop = sandbox.watch_disk() => Err(stop.into()),
    };
    sandbox.stop().await;
    output
}

fn check(name: &str, output: Result<Output, Failure>) -> Result<(), CallError> {
    let cause = match output {
        Err(failure) => failure.to_string(),
        Ok(output) => match output.exit_code {
            Some(0) => return Ok(()),
            Some(COMMAND_NOT_FOUND) => {
                let remedy = "the run's image has no `gs`, so add the package ghostscript to it";
                return Err(unavailable(name, remedy));
            }
            Some(_) => text::one_line(&(output.stdout + &output.stderr), 200),
            None => {
                let time = humantime::format_duration(GHOSTSCRIPT_TIME);
                format!("it took longer than {time}")
            }
        },
    };
    let name = text::clip(name, 200);
    Err(CallError::Invalid(format!(
        "{name}: Ghostscript cannot draw it: {cause}"
    )))
}

/// The operator is told as well, since the agent can do nothing about it.
fn unavailable(name: &str, cause: impl Display) -> CallError {
    let cause = format!("PostScript is drawn by Ghostscript in a container, which failed: {cause}");
    tracing::warn!("a figure cannot be shown: {cause}");
    CallError::Failed(format!("{}: {cause}", text::clip(name, 200)))
}
