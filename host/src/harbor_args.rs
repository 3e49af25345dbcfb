//! These flags are for tasks in Harbor's format.

use anyhow::{Result, ensure};
use proctor_run::{Config, VerifierMode};
use proctor_sandbox::recipe::DEFAULT_IMAGE;

use super::overlay::{set, set_all};

#[derive(clap::Args)]
#[command(next_help_heading = "Harbor's tasks")]
pub struct HarborArgs {
    /// Where a task's tests run, unless it has a separate verifier [default: sealed]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    verifier: Option<VerifierMode>,
    /// Let tasks read this variable of the host's; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = variable_name)]
    task_env: Vec<String>,
}

/// A value would be stored with the run.
fn variable_name(name: &str) -> Result<String, &'static str> {
    match name.is_empty() || name.contains('=') {
        true => Err("give only the name, and set the variable in Proctor's environment"),
        false => Ok(name.to_owned()),
    }
}

impl HarborArgs {
    /// This comes after the other flags, to refuse those that would have no effect.
    pub fn apply(&self, config: &mut Config, names_a_grader: bool) -> Result<()> {
        if config.verifier.is_none() {
            ensure!(
                self.verifier.is_none() && self.task_env.is_empty(),
                "--verifier and --task-env are for tasks in Harbor's format"
            );
            return Ok(());
        }
        let conditions = &mut config.conditions;
        ensure!(
            !names_a_grader && config.grader.options.is_empty() && !conditions.names_results,
            "Harbor's tasks are scored by their own tests; leave out --grader, --grader-option \
             and --name-results"
        );
        ensure!(
            conditions.image == DEFAULT_IMAGE,
            "Harbor's tasks name their own images; replace one with --image-for, not --image"
        );
        set(&mut config.verifier, self.verifier.map(Some));
        set_all(&mut conditions.task_variables, &self.task_env);
        Ok(())
    }
}
