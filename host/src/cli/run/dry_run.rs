//! `proctor run --dry-run`.

use anyhow::Result;

use super::plan::Plan;
use crate::cli::output;
use crate::cli::tasks::fetch;
use crate::task::Task;
use crate::text;

pub async fn show(plan: &Plan, json: bool) -> Result<()> {
    let manifest = &plan.manifest;
    let attempts = manifest.attempt_count();
    let max_cost_usd = manifest
        .config
        .conditions
        .max_cost_usd()
        .map(|each| each * attempts as f64);
    let capsules = manifest.tasks.iter().map(|task| &*task.capsule);
    let downloads = plan.judge.tasks.downloads(capsules).await?;
    if json {
        let task =
            |task: &Task| serde_json::json!({"capsule": task.capsule.id, "level": task.level});
        let tasks: Vec<_> = manifest.tasks.iter().map(task).collect();
        return output::print_json(&serde_json::json!({
            "tasks": tasks, "attempts": attempts, "max_cost_usd": max_cost_usd,
            "downloads": downloads,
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
    output::print(format_args!(
        "Tasks: {}. Attempts: {attempts}. Cost at most: {}.",
        manifest.tasks.len(),
        output::dollars(max_cost_usd)
    ))
}
