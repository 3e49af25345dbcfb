//! A board whose tasks have tests of their own says where those run, and with which images.

use anyhow::{Result, bail, ensure};
use proctor_core::task::Task;
use proctor_run::{Config, VerifierMode, missing_input};
use proctor_sandbox::image_name;
use proctor_tasks::TaskSet;

use super::settings::BoardSettings;

pub fn configure(settings: &BoardSettings, config: &mut Config) -> Result<()> {
    if config.verifier.is_none() {
        ensure!(
            settings.verifier.is_none() && settings.image_for.is_empty(),
            "`verifier` and `image_for` are for tasks in Harbor's format"
        );
        return Ok(());
    }
    ensure!(
        settings.grader.is_none() && settings.grader_options.is_empty() && settings.image.is_none(),
        "Harbor's tasks have their own tests and images; take out `grader`, `grader_options` and \
         `image`"
    );
    match settings.verifier {
        Some(VerifierMode::Separate) => bail!("`verifier` is \"sealed\" or \"shared\""),
        Some(VerifierMode::Shared) => {
            tracing::warn!("with verifier = \"shared\", any submitter can take over the tests");
        }
        _ => {}
    }
    let mut names = settings.image_for.iter().flat_map(|(a, b)| [a, b]);
    if let Some(name) = names.find(|name| !image_name::is_valid(name)) {
        bail!("`image_for` has {name:?}, which is no image's name");
    }
    config.verifier = settings.verifier.or(config.verifier);
    config.conditions.image_for = settings.image_for.clone();
    Ok(())
}

/// A board skips no task that it has chosen, and gives a stranger's container no variable.
pub fn check_inputs(set: &TaskSet, config: &Config, tasks: &[Task]) -> Result<()> {
    let mut tasks = tasks.iter();
    match tasks.find(|task| missing_input(set, config, task).is_some()) {
        Some(task) => bail!(
            "{} needs a variable of the host's, which a board gives to no task; choose the others \
             with `only`",
            task.capsule.id
        ),
        None => Ok(()),
    }
}
