//! Runs a capsule as its author would, in a fresh container with no network.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use proctor_core::failure::{Failure, Fault, Stop};
use proctor_core::limits::{Limits, processors};
use proctor_core::task::{Capsule, Level, Task};
use proctor_core::{storage, text};
use proctor_sandbox::task_image::TaskImages;
use proctor_sandbox::{Engine, Sandbox, Spec, Workspace, recipe};
use proctor_tasks::TaskSet;
use regex::Regex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::files;
use super::reading::Output;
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

/// This is a capsule of a set, with all that its author knows of it.
pub struct Subject {
    pub capsule: Arc<Capsule>,
    pub pristine: PathBuf,
    /// Each question has its answer in each reference run.
    pub references: Vec<Vec<Value>>,
}

impl Subject {
    pub fn new(set: &TaskSet, capsule: &Arc<Capsule>) -> Result<Self> {
        Ok(Self {
            capsule: capsule.clone(),
            pristine: set.pristine(capsule),
            references: set.get(&capsule.id)?.1.answers.clone(),
        })
    }

    pub fn questions(&self) -> impl Iterator<Item = (&str, &[Value])> {
        let texts = self.capsule.questions.iter().map(String::as_str);
        texts.zip(self.references.iter().map(Vec::as_slice))
    }

    /// The author's own scripts lie beside the capsule, where no agent gets them.
    pub fn script(&self, kind: &str) -> Option<PathBuf> {
        let name = format!("{}.{kind}", self.capsule.id);
        Some(self.pristine.with_file_name(name)).filter(|path| path.is_file())
    }

    /// Returns `run` or `run.sh`. If there are both, it is the one that REPRODUCING.md ends with.
    pub fn entry_point(&self) -> Option<&'static str> {
        static NAMED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:sh +|/)(run(?:\.sh)?)\b").expect("a valid pattern"));
        let instructions = Capsule::instructions(&self.pristine).unwrap_or_default();
        let named = NAMED.captures_iter(&instructions).last();
        let present = ["run.sh", "run"]
            .into_iter()
            .filter(|name| self.pristine.join("code").join(name).is_file());
        present.max_by_key(|name| named.as_ref().is_some_and(|named| &named[1] == *name))
    }
}

pub struct Rerun {
    pub output: Output,
    pub results: Workspace,
    pub time: Duration,
}

/// The inner error is the capsule's doing, and says how. The outer one stops all work.
pub type Ran<T> = Result<Result<T, String>>;

pub struct Runner {
    engine: Engine,
    /// This image stands for every capsule's own.
    image: Option<String>,
    own_images: TaskImages,
    time_limit: Duration,
}

impl Runner {
    pub async fn connect(image: Option<String>, time_limit: Duration) -> Result<Self> {
        Ok(Self {
            engine: Engine::connect().await?,
            image,
            own_images: TaskImages::default(),
            time_limit,
        })
    }

    /// Runs the capsule whose files are in `folder`, which is not changed.
    pub async fn rerun(&self, subject: &Subject, folder: &Path) -> Ran<Rerun> {
        let Some(entry_point) = subject.entry_point() else {
            return Ok(Err(match subject.pristine.is_dir() {
                true => "it has neither code/run nor code/run.sh".into(),
                false => format!("there is no folder {}", subject.pristine.display()),
            }));
        };
        self.in_sandbox(subject, folder, async |sandbox, workspace| {
            let started = Instant::now();
            let run = format!("entry_point={entry_point}; {RUN}");
            if let Err(why) = self
                .exec(sandbox, &format!("code/{entry_point}"), &run)
                .await?
            {
                return Ok(Err(why));
            }
            let time = started.elapsed();
            // Without the text of its PDFs, a capsule only has fewer answers that can be found.
            let _ = self.exec(sandbox, "pdftotext", PDF_TEXT).await?;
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
        self.in_sandbox(subject, folder, async |sandbox, workspace| {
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

    async fn in_sandbox<T>(
        &self,
        subject: &Subject,
        folder: &Path,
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
        let done = done.await;
        workspace.remove().await;
        done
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
        let processors = processors();
        let limits = Limits::default();
        Ok(Spec {
            image: self.image_id(subject).await?,
            gpu: subject.capsule.needs_gpu(&subject.pristine),
            limits: Limits {
                cpus: limits.cpus.min(processors as f64),
                ..limits
            },
            ..Spec::default()
        })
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
    for kind in ["alter", "extract"] {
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
