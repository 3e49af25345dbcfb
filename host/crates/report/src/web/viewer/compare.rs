//! Two runs side by side, and their attempts at one task.

use anyhow::Result;
use maud::{Markup, html};
use proctor_attempt::AttemptId;
use proctor_core::text;
use proctor_run::Manifest;

use super::address::{Address, run_folder};
use super::attempt::Attempt;
use super::{RunPages, marks};
use crate::web::{Frame, widgets};
use crate::{Comparison, RunRecord, RunSummary, TaskRecord, tables};

pub struct Side<'a> {
    /// This is the run's place among the site's runs, from 0.
    pub place: usize,
    pub pages: &'a RunPages,
    pub manifest: &'a Manifest,
}

impl Side<'_> {
    fn base(&self) -> String {
        format!("../{}/", run_folder(self.place))
    }
}

fn names(sides: &[Side; 2]) -> [String; 2] {
    let are_alike = sides[0].manifest.name == sides[1].manifest.name;
    sides.each_ref().map(
        |side| match (text::one_line(&side.manifest.name, 60), are_alike) {
            (name, true) => format!("{name} ({})", side.place + 1),
            (name, false) => name,
        },
    )
}

pub fn runs(sides: &[Side; 2], records: [&RunRecord; 2], frame: &Frame) -> Markup {
    let names = names(sides);
    let title = names.join(" and ");
    let mut pairs = Comparison::pairs(records[0], records[1]).unwrap_or_default();
    let agree = |(a, b): &(TaskRecord, TaskRecord)| a.pass_rate() == b.pass_rate();
    pairs.sort_by_key(agree);
    let body = html! {
        h1 { (title) }
        div.cards {
            @for ((side, record), name) in sides.iter().zip(records).zip(&names) {
                @let summary = RunSummary::of(&record.manifest, &record.scores);
                section.card {
                    div.row {
                        h3 { a href={(side.base()) "index.html"} { (name) } }
                        (widgets::accuracy(summary.overall.all.tasks))
                    }
                    (widgets::facts(&tables::conditions(&summary)))
                }
            }
        }
        @match Comparison::of(records[0], records[1]) {
            Err(reason) => p.notice { "These runs are not compared: " (reason) "." },
            Ok(comparison) => {
                (widgets::table(&tables::of_comparison(&names[0], &names[1], &comparison)))
                div.row { h2 { "Tasks, differences first" } (marks::filter("#tasks tr", "Filter")) }
                div.card.scroll { table {
                    thead { tr { th { "Capsule" } th { "Level" } th { (names[0]) } th { (names[1]) } } }
                    tbody #tasks { @for pair in &pairs { tr {
                        @let task = pair.0.task;
                        td.nowrap { a href=(Address::of(&AttemptId::new(task, 1))) { (task.capsule.id) } " " }
                        td { (task.level) " " }
                        td { (outcomes(&pair.0)) " " }
                        td { (outcomes(&pair.1)) }
                    } } }
                } }
            }
        }
    };
    frame.page(&title, body)
}

fn outcomes(record: &TaskRecord) -> Markup {
    let passed = record.passed();
    html! {
        @match record.ended[..] {
            [] => span.badge { "not ended" },
            [only] if record.repeats == 1 => (marks::outcome(only)),
            _ => span.badge.good[passed == record.repeats].bad[passed == 0] {
                (passed) " of " (record.repeats) " passed"
            },
        }
    }
}

/// Returns None unless both runs planned that attempt, on the same task set.
pub fn attempts(sides: &[Side; 2], name: &str, frame: &Frame) -> Result<Option<Markup>> {
    let [first, second] = sides
        .each_ref()
        .map(|side| side.manifest.config.tasks.digest);
    let mut columns = Vec::new();
    let mut title = String::new();
    for (side, run_name) in sides.iter().zip(names(sides)) {
        let found = Address::parse(name, side.manifest);
        let Some((address, task)) =
            found.filter(|(at, _)| first == second && *at == Address::of(&at.id))
        else {
            return Ok(None);
        };
        let attempt = Attempt::read(side.pages, task, &address, |step| address.shows(step))?;
        columns.push(attempt.column(&run_name, side.manifest, &side.base()));
        title = format!("{} · {}", task.capsule.id, task.level);
    }
    let body = html! {
        p.trail { a href="index.html" { (names(sides).join(" and ")) } }
        h1 { (title) }
        div.sides { @for column in columns { section { (column) } } }
    };
    Ok(Some(frame.page(&title, body)))
}
