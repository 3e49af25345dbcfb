//! `proctor run --dry-run` shows a plan, and starts nothing.

use anyhow::Result;
use proctor_core::task::{Level, Task};
use proctor_core::text;
use proctor_run::{NeededImages, Plan};
use proctor_tasks::Download;
use serde::Serialize;

use crate::output;
use crate::tasks::{fetch, images};

/// This is what a run would do, as `--dry-run` shows it.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct DryRun<'a> {
    /// The run has these tasks.
    tasks: Vec<PlannedTask<'a>>,
    /// This many attempts are still to be made.
    attempts: usize,
    /// They can cost at most this with no retry, if that has a known bound.
    max_cost_usd: Option<f64>,
    /// They can cost this if faults make each start again, since each try has its own budget.
    max_cost_with_retries_usd: Option<f64>,
    /// These capsules would be downloaded.
    downloads: Vec<Download>,
    #[serde(flatten)]
    needed: NeededImages,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct PlannedTask<'a> {
    /// This is the capsule's id.
    capsule: &'a str,
    /// This is the task's level.
    level: Level,
}

/// A cluster's workers have images of their own, so `is_local` says whether to ask this engine.
pub async fn show(plan: &Plan, is_local: bool, json: bool) -> Result<()> {
    let (manifest, attempts) = (plan.manifest(), plan.work().len());
    let (max_cost_usd, with_retries) = (plan.max_cost_usd(), plan.max_cost_with_retries_usd());
    let downloads = plan.downloads().await?;
    let mut needed = plan.images();
    if is_local {
        needed.look_up().await;
    }
    if json {
        let tasks = manifest.tasks.iter().map(|task| PlannedTask {
            capsule: &task.capsule.id,
            level: task.level,
        });
        return output::print_json(&DryRun {
            tasks: tasks.collect(),
            attempts,
            max_cost_usd,
            max_cost_with_retries_usd: with_retries,
            downloads,
            needed,
        });
    }
    for Task { capsule, level } in &manifest.tasks {
        let title = text::one_line(&capsule.title, 70);
        output::print(format_args!(
            "{}  {:6}  {title}",
            capsule.id,
            level.to_string()
        ))?;
    }
    output::print("")?;
    fetch::show(&downloads)?;
    images::show(&needed)?;
    let retries = with_retries.filter(|&cost| cost > 0.0).map(|cost| {
        let cost = output::dollars(Some(cost));
        format!(", or {cost} if faults make every attempt start again")
    });
    output::print(format_args!(
        "Tasks: {}. Attempts: {attempts}. Cost at most: {}{}.",
        manifest.tasks.len(),
        output::dollars(max_cost_usd),
        retries.unwrap_or_default()
    ))
}
