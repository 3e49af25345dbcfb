//! `proctor run --dry-run` shows a plan, and starts nothing.

use anyhow::Result;
use proctor_core::task::Task;
use proctor_core::text;
use proctor_run::Plan;

use crate::output;
use crate::tasks::{fetch, images};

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
        let task =
            |task: &Task| serde_json::json!({"capsule": task.capsule.id, "level": task.level});
        let tasks: Vec<_> = manifest.tasks.iter().map(task).collect();
        return output::print_json(&serde_json::json!({
            "tasks": tasks, "attempts": attempts, "max_cost_usd": max_cost_usd,
            "max_cost_with_retries_usd": with_retries, "downloads": downloads,
            "images": needed.images, "images_unknown": needed.images_unknown,
        }));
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
