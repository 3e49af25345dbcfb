//! `proctor run --dry-run`.

use anyhow::Result;
use proctor_core::task::Task;
use proctor_core::text;
use proctor_run::limits::RETRY_DELAYS;

use super::plan::Plan;
use crate::output;
use crate::tasks::fetch;

pub async fn show(plan: &Plan, json: bool) -> Result<()> {
    let (manifest, work) = (&plan.manifest, plan.work());
    let attempts = work.len();
    let each = manifest.config.conditions.max_cost_usd();
    let max_cost_usd = each.map(|each| each * attempts as f64);
    // Each try has a budget of its own.
    let with_retries = max_cost_usd.map(|cost| cost * (1 + RETRY_DELAYS.len()) as f64);
    let capsules = work.iter().map(|task| &*task.capsule);
    let downloads = plan.judge.tasks.downloads(capsules).await?;
    if json {
        let task =
            |task: &Task| serde_json::json!({"capsule": task.capsule.id, "level": task.level});
        let tasks: Vec<_> = manifest.tasks.iter().map(task).collect();
        return output::print_json(&serde_json::json!({
            "tasks": tasks, "attempts": attempts, "max_cost_usd": max_cost_usd,
            "max_cost_with_retries_usd": with_retries, "downloads": downloads,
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
