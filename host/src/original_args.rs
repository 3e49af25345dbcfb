//! These flags of the original harness are more than another name for one of ours.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::config_args::ConfigArgs;

#[derive(clap::Args)]
pub struct OriginalArgs {
    #[arg(long = "agent_dir", hide = true, conflicts_with_all = ["agent", "agent_files", "agent_option"])]
    agent_dir: Option<PathBuf>,
    #[arg(long = "agent_script", hide = true)]
    agent_script: Option<String>,
    #[arg(long, hide = true)]
    platform: Option<String>,
    #[arg(long = "keep_vm", hide = true)]
    keep_vm: bool,
    #[arg(long, hide = true)]
    verbose: bool,
}

impl OriginalArgs {
    /// Says in `flags` what these mean, or refuses them with what to do instead.
    pub fn translate(&self, flags: &mut ConfigArgs, resume: Option<&Path>) -> Result<()> {
        ensure!(
            self.platform.as_ref().is_none_or(|name| name == "local"),
            "Proctor starts no machines, so --platform can only be `local`; to use many, start \
             `proctor worker` on each and give the run --cluster URL"
        );
        ensure!(
            !self.keep_vm,
            "Proctor starts no machines, so there is none for --keep_vm to keep; --keep-workspace \
             keeps each attempt's files"
        );
        if let Some(file) = resume.filter(|path| path.is_file()) {
            bail!(
                "{} is a file, and only a run's folder can be resumed; `proctor grade` reads a result \
                 file of the original harness, and --capsule runs the capsules that it lacks",
                file.display()
            );
        }
        if self.verbose {
            tracing::info!(
                "--verbose adds nothing here; `proctor view` shows each step as it happens"
            );
        }
        match (&self.agent_dir, &self.agent_script) {
            (None, None) => {}
            (Some(folder), Some(script)) => {
                ensure!(
                    folder.join(script).is_file(),
                    "there is no {script} in {}; --agent_script names a script in --agent_dir",
                    folder.display()
                );
                flags.agent_files = Some(folder.clone());
                flags.agent_option = vec![("command".to_owned(), command(script)?)];
            }
            _ => bail!(
                "--agent_dir and --agent_script go together; for the paper's agents, give \
                 --agent core-agent or --agent autogpt instead"
            ),
        }
        Ok(())
    }
}

/// The original's agents start in a copy of their own folder, with the task under `environment/`.
fn command(script: &str) -> Result<String> {
    let script = shlex::try_quote(script).context("bad --agent_script")?;
    Ok(format!(
        "cd \"$(mktemp -d)\" && cp -R /agent/. . && chmod -R u+w . && rm -rf environment && \
         ln -s /workspace environment && bash ./{script}"
    ))
}
