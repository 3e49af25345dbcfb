//! This table closes `run` and `grade`.

use std::fmt::Write;

use anyhow::Result;
use comfy_table::CellAlignment;
use proctor_core::task::Level;
use proctor_core::text;
use proctor_run::{AttemptResult, Scores};

use super::output::{self, dollars};

/// A longer run shows only its totals.
const MOST_ROWS: usize = 60;

pub fn print(scores: &Scores, json: bool) -> Result<()> {
    if json {
        return output::print_json(scores);
    }
    let mut rows = Vec::new();
    if scores.attempts.len() <= MOST_ROWS {
        for attempt in &scores.attempts {
            let passed = if attempt.passed { "yes" } else { "no" };
            let mut row = totals(&attempt.id.capsule, attempt.id.level, &[attempt]);
            let flags: String = attempt
                .flags
                .iter()
                .map(|flag| format!(", {flag}"))
                .collect();
            (row[2], row[3]) = (passed.to_owned(), attempt.marks());
            let errors = attempt
                .provider_errors
                .first()
                .map_or("", |_| ", provider error");
            row.push(format!("{}{errors}{flags}", attempt.ending));
            rows.push(row);
        }
        rows.push(vec![String::new()]);
    }
    for level in Level::ALL {
        let attempts = scores
            .attempts
            .iter()
            .filter(|attempt| attempt.id.level == level);
        let attempts: Vec<_> = attempts.collect();
        if !attempts.is_empty() {
            let mut row = totals("all", level, &attempts);
            if let Some(rewards) = &scores.summary.rewards {
                row[3] = rewards.to_string();
            }
            rows.push(row);
        }
    }

    let header = [
        "Capsule",
        "Level",
        "Passed",
        match scores.summary.rewards {
            Some(_) => "Reward",
            None => "Questions",
        },
        "Time",
        "Cost",
        "Ending",
    ];
    let mut table = output::table(&header);
    table.add_rows(rows);
    for column in table.column_iter_mut().take(6).skip(2) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    output::print(format_args!("{}\n\n{}", table.trim_fmt(), verdict(scores)))
}

fn totals(name: &str, level: Level, attempts: &[&AttemptResult]) -> Vec<String> {
    let sum = |of: fn(&AttemptResult) -> usize| attempts.iter().map(|a| of(a)).sum::<usize>();
    let seconds: f64 = attempts.iter().map(|attempt| attempt.seconds).sum();
    vec![
        text::one_line(name, 40),
        level.to_string(),
        format!(
            "{}/{}",
            sum(|attempt| attempt.passed.into()),
            attempts.len()
        ),
        format!(
            "{}/{}",
            sum(AttemptResult::questions_correct),
            sum(|a| a.questions.len())
        ),
        format!("{seconds:.1}s"),
        dollars(attempts.iter().map(|attempt| attempt.cost_usd).sum()),
    ]
}

fn verdict(scores: &Scores) -> String {
    let summary = &scores.summary;
    let marks = match &summary.rewards {
        Some(rewards) => format!(". Mean reward: {rewards}"),
        None => format!(
            ", and {} of {} questions",
            summary.questions_correct, summary.questions
        ),
    };
    let mut verdict = format!(
        "Passed {} of {} attempts{marks}. Grader: {}. Network: {}. Cost: {}.",
        summary.passed,
        summary.attempts,
        text::one_line(&summary.grader_in_words(), 120),
        summary.network.as_deref().unwrap_or("unknown"),
        dollars(summary.cost_usd)
    );
    for (name, count) in [
        ("Faults", summary.faults),
        ("Not ended", summary.missing),
        ("Provider errors", summary.provider_errors),
        ("Grader errors", summary.grader_errors),
    ] {
        if count > 0 {
            let _ = write!(verdict, " {name}: {count}.");
        }
    }
    if summary.abandoned_tries > 0 {
        let (tries, cost) = (summary.abandoned_tries, dollars(summary.abandoned_cost_usd));
        let _ = write!(
            verdict,
            " Abandoned tries: {tries}, which cost {cost} more."
        );
    }
    if !summary.waived.is_empty() {
        let names = Vec::from_iter(summary.waived.iter().map(ToString::to_string));
        let _ = write!(verdict, " Waived limits: {}.", names.join(", "));
    }
    if summary.cost_by_model_usd.len() > 1 {
        for (model, cost) in &summary.cost_by_model_usd {
            let model = text::one_line(model, 120);
            let _ = write!(verdict, "\nCost of {model}: {}.", dollars(*cost));
        }
    }
    for task in &scores.skipped {
        let line = format!(
            "Skipped {} at {}: {}.",
            task.capsule, task.level, task.reason
        );
        let _ = write!(verdict, "\n{}", text::one_line(&line, 200));
    }
    verdict
}
