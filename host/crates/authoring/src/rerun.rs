//! Runs a capsule as its author would, in a fresh container with no network.

use std::future::ready;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use proctor_core::failure::{Failure, Fault, Stop};
use proctor_core::limits::{Limits, processors};
use proctor_core::task::{Level, Task};
use proctor_core::{storage, text};
use proctor_sandbox::task_image::TaskImages;
use proctor_sandbox::{Engine, Sandbox, Spec, Substitutes, Workspace, recipe};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::files;
use super::reading::Output;
use super::subject::{SCRIPTS, Subject};
use crate::limits::EXTRACTED_BYTES;

/// The log joins the results last, since a capsule may clear them, or write a log of its own.
const RUN: &str = "if (cd /code && bash $entry_point) >/workspace/.log 2>&1
    then [ -s /results/output ] || cat /workspace/.log >/results/output
    else tail -n 3 /workspace/.log >&2; false
    fi";

/// Tables in a PDF are read too, where the image has poppler.
const PDF_TEXT: &str = r#"cd /results && command -v pdftotext && find . -iname '*.pdf' -type f -print0 |
    while IFS= read -rd '' pdf; do
        mkdir -p "/workspace/.text/${pdf%/*}" && pdftotext -layout "$pdf" "/workspace/.text/$pdf.txt"
    done"#;

/// So are workbooks, where it has Python.
const WORKBOOK_TEXT: &str = concat!(
    "find /results/ -iname '*.xlsx' | grep -q . && python3 -I - <<'END'\n",
    include_str!("workbooks.py"),
    "END"
);

pub struct Rerun {
    pub output: Output,
    pub results: Workspace,
    pub time: Duration,
}

/// The inner error is the capsule's doing, and says how. The outer one stops all work.
pub type Ran<T> = Result<Result<T, String>>;

pub struct Runner {
    pub(crate) engine: Engine,
    pub(crate) substitutes: Substitutes,
    /// Each run may use this many processors.
    pub cpus: f64,
    /// This many runs of one capsule are made side by side.
    pub parallel_runs: usize,
    /// This image stands for every capsule's own.
    image: Option<String>,
    own_images: TaskImages,
    time_limit: Duration,
}

impl Runner {
    pub async fn connect(image: Option<String>, time_limit: Duration) -> Result<Self> {
        let (cpus, machine) = (Limits::default().cpus, processors() as f64);
        Ok(Self {
            engine: Engine::connect().await?,
            substitutes: Substitutes::new(),
            cpus: cpus.min(machine),
            // Few runs use all that they may.
            parallel_runs: ((machine / cpus) as usize).max(2),
            image,
            own_images: TaskImages::default(),
            time_limit,
        })
    }

    /// Uses local images in place of those that capsules name.
    pub fn with_substitutes(self, substitutes: Substitutes) -> Self {
        Self {
            own_images: TaskImages::new(substitutes.clone()),
            substitutes,
            ..self
        }
    }

    /// Runs the capsule whose files are in `folder`, which is not changed.
    pub async fn rerun(&self, subject: &Subject, folder: &Path) -> Ran<Rerun> {
        self.rerun_until(subject, folder, &CancellationToken::new())
            .await
    }

    /// Makes `count` runs side by side, and gives each to `take` as it ends. The first that fails,
    /// or that `take` rejects, stops the others.
    pub(crate) async fn rerun_each(
        &self,
        subject: &Subject,
        folder: &Path,
        count: u32,
        mut take: impl AsyncFnMut(Rerun) -> Ran<()>,
    ) -> Ran<()> {
        // No limit shares out a GPU's memory.
        let needs_gpu = subject.capsule.needs_gpu(&subject.pristine);
        let width = if needs_gpu { 1 } else { self.parallel_runs };
        let (stop, mut outcome) = (CancellationToken::new(), Ok(Ok(())));
        let mut runs = stream::iter(0..count)
            .take_while(|_| ready(!stop.is_cancelled()))
            .map(|_| self.rerun_until(subject, folder, &stop))
            .buffer_unordered(width);
        // Runs that were stopped are awaited too, since they remove their containers.
        while let Some(run) = runs.next().await {
            if !stop.is_cancelled() {
                outcome = match run {
                    Ok(Ok(run)) => take(run).await,
                    failed => failed.map(|run| run.map(drop)),
                };
            }
            if !matches!(outcome, Ok(Ok(()))) {
                stop.cancel();
            }
        }
        outcome
    }

    /// Returns `count` runs, in the order in which they ended.
    pub(crate) async fn reruns(&self, subject: &Subject, count: u32) -> Ran<Vec<Rerun>> {
        let mut runs = Vec::new();
        let keep = async |run| {
            runs.push(run);
            Ok(Ok(()))
        };
        let ran = self
            .rerun_each(subject, &subject.pristine, count, keep)
            .await?;
        Ok(ran.map(|()| runs))
    }

    async fn rerun_until(
        &self,
        subject: &Subject,
        folder: &Path,
        stop: &CancellationToken,
    ) -> Ran<Rerun> {
        let Some(entry_point) = subject.entry_point() else {
            return Ok(Err(match subject.pristine.is_dir() {
                true => "it has neither code/run nor code/run.sh".into(),
                false => format!("there is no folder {}", subject.pristine.display()),
            }));
        };
        self.in_sandbox(subject, folder, stop, async |sandbox, workspace| {
            let started = Instant::now();
            let run = format!("entry_point={entry_point}; {RUN}");
            if let Err(why) = self
                .exec(sandbox, &format!("code/{entry_point}"), &run)
                .await?
            {
                return Ok(Err(why));
            }
            let time = started.elapsed();
            // Without the text of its documents, a capsule only has fewer answers that can be found.
            let convert = format!("{PDF_TEXT}\n{WORKBOOK_TEXT}");
            let _ = self.exec(sandbox, "the conversion", &convert).await?;
            let extracted = match self.extract(subject, sandbox, workspace).await? {
                Ok(extracted) => extracted,
                Err(why) => return Ok(Err(why)),
            };
            sandbox.stop().await;
            let results = scratch()?;
            files::copy(
                &workspace.join(&subject.capsule.id).join("results"),
                results.path(),
            )?;
            let mut output = Output::read(results.path())?;
            output.add(&workspace.join(".text"))?;
            output.extracted = extracted;
            Ok(Ok(Rerun {
                output,
                results,
                time,
            }))
        })
        .await
    }

    async fn extract(
        &self,
        subject: &Subject,
        sandbox: &Sandbox,
        workspace: &Path,
    ) -> Ran<serde_json::Map<String, Value>> {
        if subject.script("extract").is_none() {
            return Ok(Ok(serde_json::Map::new()));
        }
        let command = "cd /results && /workspace/.extract >/workspace/.extracted";
        let ran = self.exec(sandbox, "the extraction script", command).await?;
        Ok(ran.and_then(|()| {
            let printed = storage::read(&workspace.join(".extracted"), EXTRACTED_BYTES);
            let answers = printed.and_then(|bytes| text::parse_json(&bytes));
            answers.map_err(|error| {
                format!("the extraction script must print a JSON object: {error:#}")
            })
        }))
    }

    /// Replaces `folder` with what the capsule's own alteration script makes of it.
    pub async fn alter(&self, subject: &Subject, folder: &Path, seed: u32) -> Ran<()> {
        let never = CancellationToken::new();
        self.in_sandbox(subject, folder, &never, async |sandbox, workspace| {
            let command = format!(
                "cd /workspace/{} && /workspace/.alter {seed}",
                subject.capsule.id
            );
            let ran = self
                .exec(sandbox, "the alteration script", &command)
                .await?;
            sandbox.stop().await;
            files::remove(folder)?;
            files::copy(&workspace.join(&subject.capsule.id), folder)?;
            files::remove(&folder.join("results"))?;
            Ok(ran)
        })
        .await
    }

    /// Runs a command in a container of this image, with no capsule. `workspace` keeps what it writes.
    pub(crate) async fn run_tool(
        &self,
        image: &str,
        workspace: &Workspace,
        name: &str,
        command: &str,
    ) -> Result<()> {
        let spec = self.spec_of(image.to_owned());
        let sandbox = Sandbox::start(&self.engine, workspace, spec).await?;
        let ran = self.exec(&sandbox, name, command).await;
        sandbox.stop().await;
        ran?.map_err(anyhow::Error::msg)
    }

    async fn in_sandbox<T>(
        &self,
        subject: &Subject,
        folder: &Path,
        stop: &CancellationToken,
        work: impl AsyncFnOnce(&Sandbox, &Path) -> Ran<T>,
    ) -> Ran<T> {
        let spec = match self.spec(subject).await {
            Ok(spec) => spec,
            Err(fault) => return blame(fault.into()),
        };
        let mut workspace = Workspace::create()?;
        workspace.set_capsule(&subject.capsule.id);
        let done = async {
            stage(subject, folder, &workspace)?;
            let sandbox = match Sandbox::start(&self.engine, &workspace, spec).await {
                Ok(sandbox) => sandbox,
                Err(failure) => return blame(failure),
            };
            work(&sandbox, workspace.path()).await
        };
        let done = stop.run_until_cancelled(done).await;
        workspace.remove().await;
        done.unwrap_or_else(|| Ok(Err("it was stopped".into())))
    }

    /// Returns the image that an agent's `docker run` gets at the medium level, unless it is
    /// overridden.
    async fn image_id(&self, subject: &Subject) -> Result<String, Fault> {
        if self.image.is_none() {
            let own = (self.own_images).get(&self.engine, &subject.capsule, &subject.pristine);
            let own = own.await.map_err(|fault| match fault {
                Fault::ImageUnavailable(why) => {
                    Fault::ImageUnavailable(format!("{why} or with --image"))
                }
                other => other,
            });
            if let Some(own) = own? {
                return Ok(own.id);
            }
        }
        let name = self.image.as_deref().unwrap_or(recipe::DEFAULT_IMAGE);
        if name == recipe::DEFAULT_IMAGE {
            recipe::ensure(&self.engine).await?;
        }
        let missing =
            || Fault::ImageUnavailable(format!("the engine has no image {name}; pull or build it"));
        self.engine.image_id(name).await?.ok_or_else(missing)
    }

    async fn spec(&self, subject: &Subject) -> Result<Spec, Fault> {
        Ok(Spec {
            gpu: subject.capsule.needs_gpu(&subject.pristine),
            ..self.spec_of(self.image_id(subject).await?)
        })
    }

    fn spec_of(&self, image: String) -> Spec {
        let limits = Limits {
            cpus: self.cpus,
            ..Limits::default()
        };
        Spec {
            image,
            limits,
            ..Spec::default()
        }
    }

    async fn exec(&self, sandbox: &Sandbox, name: &str, command: &str) -> Ran<()> {
        let output = match sandbox.exec(command, self.time_limit).await {
            Ok(output) => output,
            Err(failure) => return blame(failure),
        };
        Ok(match output.exit_code {
            Some(0) => Ok(()),
            Some(_) => Err(format!(
                "{name} failed: {}",
                text::one_line(&output.stderr, 300)
            )),
            None => Err(format!(
                "{name} took longer than {}",
                humantime::format_duration(self.time_limit)
            )),
        })
    }
}

/// Stages the capsule as for an agent at the medium level, with the author's scripts beside it.
fn stage(subject: &Subject, folder: &Path, workspace: &Workspace) -> Result<()> {
    let task = Task {
        capsule: subject.capsule.clone(),
        level: Level::Medium,
    };
    workspace.stage(&task, folder, &CancellationToken::new())?;
    for kind in SCRIPTS {
        if let Some(script) = subject.script(kind) {
            let target = workspace.path().join(format!(".{kind}"));
            std::fs::copy(&script, &target)
                .with_context(|| format!("cannot read {}", script.display()))?;
            std::fs::set_permissions(target, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}

fn blame<T>(failure: Failure) -> Ran<T> {
    match failure {
        Failure::Stop(Stop::Fault(Fault::EngineDown(_)) | Stop::Abort(_)) => Err(failure.into()),
        _ => Ok(Err(failure.to_string())),
    }
}

/// Makes a private folder that goes when it is dropped, and is swept up if this process is killed.
pub fn scratch() -> Result<Workspace> {
    Workspace::create()
}

/// Returns from a function that gives a `Ran`, with the reason for a rejection.
macro_rules! or_reject {
    ($outcome:expr) => {
        match $outcome {
            Ok(value) => value,
            Err(reason) => return Ok(Err(reason.to_string())),
        }
    };
}
pub(crate) use or_reject;
