//! One run: its attempts, and its statistics.

use std::collections::HashMap;

use maud::{Markup, html};
use proctor_attempt::AttemptId;
use proctor_core::task::Task;
use proctor_core::text;
use proctor_run::AttemptResult;

use super::address::Address;
use super::{RunPages, marks};
use crate::format::{self, counted, dollars, percent};
use crate::limits::ATTEMPTS_ON_PAGE;
use crate::web::{Frame, widgets};
use crate::{Accuracy, RunRecord, RunSummary, tables};

pub const STATISTICS: &str = "statistics.html";

pub struct Overview<'a> {
    run: &'a RunPages,
    record: &'a RunRecord,
    summary: RunSummary,
    is_running: bool,
}

pub fn page_name(page: usize) -> String {
    match page {
        1 => "index.html".to_owned(),
        _ => format!("index.page-{page}.html"),
    }
}

pub fn page_number(name: &str) -> Option<usize> {
    match name {
        "" | "index.html" => Some(1),
        _ => name
            .strip_prefix("index.page-")?
            .strip_suffix(".html")?
            .parse()
            .ok(),
    }
}

impl<'a> Overview<'a> {
    pub fn new(run: &'a RunPages, record: &'a RunRecord) -> Self {
        let summary = RunSummary::of(&record.manifest, &record.scores);
        Self {
            run,
            record,
            summary,
            is_running: run.folder.is_locked(),
        }
    }

    pub fn pages(&self) -> usize {
        self.record
            .manifest
            .attempt_count()
            .div_ceil(ATTEMPTS_ON_PAGE)
            .max(1)
    }

    /// `page` is from 1 to `pages()`.
    pub fn attempts(&self, page: usize, frame: &Frame) -> Markup {
        let (manifest, scores) = (&self.record.manifest, &self.record.scores);
        let results = scores.attempts.iter().map(|attempt| (&attempt.id, attempt));
        let results: HashMap<_, _> = results.collect();
        let planned = manifest.tasks.iter();
        let planned =
            planned.flat_map(|task| (1..=manifest.config.repeats).map(move |n| (task, n)));
        let body = html! {
            div.card.scroll { table.attempts {
                thead { tr {
                    th { "Capsule" } th { "Level" } th { "Outcome" } th.number { @if self.summary.rewards.is_some() { "Reward" } @else { "Questions" } }
                    th.number.wide { "Model calls" } th.number.wide { "Time" } th.number.wide { "Cost" }
                } }
                tbody #attempts data-live="list" {
                    @for (task, repeat) in planned.skip((page - 1) * ATTEMPTS_ON_PAGE).take(ATTEMPTS_ON_PAGE) {
                        @let id = AttemptId::new(task, repeat);
                        (self.row(task, &id, results.get(&id).copied()))
                    }
                }
            } }
            (marks::pager(page, self.pages(), page_name))
            @for task in &scores.skipped {
                p.notice {
                    "Skipped " (text::one_line(&task.capsule, 100)) " at " (task.level) ": "
                    (text::one_line(&task.reason, 200)) "."
                }
            }
        };
        self.page(frame, true, body)
    }

    fn row(&self, task: &Task, id: &AttemptId, result: Option<&AttemptResult>) -> Markup {
        let capsule = &task.capsule;
        let about = format!(
            "{} · {} · {}",
            capsule.language, capsule.field, capsule.title
        );
        let link = Address::of(id);
        html! {
            tr data-live {
                td {
                    a.nowrap href=(link) { (id.capsule) } " "
                    small.wide { (text::one_line(&about, 110)) }
                }
                td.nowrap { (id.level) @if self.summary.repeats > 1 { " " small { "#" (id.repeat) } } " " }
                @if let Some(result) = result {
                    td { (marks::outcome(result)) " " }
                    td.number { (result.marks()) }
                    td.number.wide { (result.model_calls) }
                    td.number.wide { (format::seconds(result.seconds)) }
                    td.number.wide { (dollars(result.cost_usd)) }
                } @else {
                    td colspan="5" { (marks::unfinished(self.run.folder.transcript(id).exists(), self.is_running)) }
                }
            }
        }
    }

    pub fn statistics(&self, frame: &Frame) -> Markup {
        let tables = tables::of_run(&self.summary);
        let (manifest, totals) = (&self.record.manifest, &self.record.scores.summary);
        let conditions = &manifest.config.conditions;
        let limits = &conditions.limits;
        let denied = Vec::from_iter(conditions.denied.iter().map(ToString::to_string)).join(", ");
        let or_none = |text: Option<String>| {
            text.filter(|text| !text.is_empty())
                .unwrap_or("none".into())
        };
        let abandoned = format!(
            "{}, for {}",
            totals.abandoned_tries,
            dollars(totals.abandoned_cost_usd)
        );
        let body = html! {
            div #tables data-live {
                @for table in tables.iter().take(1) { (widgets::table(table)) }
                div.cards { @for table in tables.iter().skip(1) { (widgets::table(table)) } }
                p.remark { (tables::METHOD) }
                section.card {
                    h3 { "Configuration" }
                    (widgets::facts(&[
                        ("Time limit", format::seconds(limits.seconds)),
                        ("Cost limit", or_none(limits.cost_usd.map(|cost| dollars(Some(cost))))),
                        ("Token limit", or_none(limits.tokens.map(format::count))),
                        ("Memory", text::size(limits.memory_bytes)),
                        ("CPUs", limits.cpus.to_string()),
                        ("Image", conditions.image.clone()),
                        ("Withheld", or_none(Some(denied))),
                        match conditions.agent_version() {
                            Some(version) => ("Agent's version", version.to_owned()),
                            None => ("Agent's digest", conditions.agent.digest.short()),
                        },
                        ("Agent's files", or_none(conditions.agent_files.map(|files| files.short()))),
                        ("Grader's digest", totals.grader_digest.short()),
                        ("Abandoned tries", abandoned),
                        ("Proctor", manifest.proctor.clone()),
                    ]))
                }
            }
        };
        self.page(frame, false, body)
    }

    fn page(&self, frame: &Frame, lists_attempts: bool, body: Markup) -> Markup {
        let (summary, totals) = (&self.summary, &self.record.scores.summary);
        let (all, manifest) = (&summary.overall.all, &self.record.manifest);
        let current = |is: bool| is.then_some("page");
        let page = html! {
            p.trail { "Run of " (manifest.created.format("%-d %B %Y, %H:%M UTC")) }
            h1 { (text::one_line(&summary.name, 120)) }
            div #totals data-live {
                @if !self.is_running && !self.record.scores.is_complete() {
                    p.notice.stopped { "This run is not finished, and nothing is working on it." }
                }
                (widgets::facts(&tables::conditions(summary)))
                div.tiles {
                    (tile("Tasks passed", all.tasks))
                    @match &summary.rewards {
                        Some(rewards) => div.card { "Mean reward" b { (rewards) } (summary.grader) },
                        None => (tile("Questions correct", all.questions)),
                    }
                    div.card { "Cost" b { (dollars(totals.cost_usd)) } (dollars(all.mean_cost_usd)) " an attempt" }
                    div.card {
                        "Ended" b { (format::count(totals.attempts as u64)) }
                        "of " (counted(manifest.attempt_count(), "attempt"))
                        @if totals.missing > 0 { " " progress value=(totals.attempts) max=(manifest.attempt_count()) {} }
                    }
                }
            }
            div.row {
                nav.tabs {
                    a href="index.html" aria-current=[current(lists_attempts)] { "Attempts" }
                    a href=(STATISTICS) aria-current=[current(!lists_attempts)] { "Statistics" }
                }
                @if lists_attempts { (marks::filter("#attempts tr", "Filter: failed hard")) }
                @if self.run.can_search {
                    form action="search.html" {
                        input type="search" name="q" placeholder="Search every step"
                            aria-label="Search every step" required;
                    }
                }
            }
            (body)
        };
        let is_live = self.run.is_live && !self.record.scores.is_complete();
        frame.live_page(&summary.name, is_live, page)
    }
}

fn tile(name: &str, accuracy: Option<Accuracy>) -> Markup {
    html! {
        div.card {
            (name)
            @if let Some(found) = accuracy {
                b { (percent(found.value)) }
                (format::count(found.correct)) " of " (format::count(found.total))
                " · 95% interval " span.nowrap { (tables::interval(&found)) }
            } @else { b { "–" } }
        }
    }
}
