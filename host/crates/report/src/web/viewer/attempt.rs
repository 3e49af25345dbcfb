//! One attempt: its verdicts, and a page of its steps.

use std::collections::HashSet;

use anyhow::Result;
use maud::{Markup, html};
use proctor_core::task::Task;
use proctor_core::text;
use proctor_run::{AttemptResult, Manifest};
use proctor_wasm::Grading;
use serde_json::Value;

use super::RunPages;
use super::address::{Address, page_of};
use super::marks::{self, block};
use super::step::StepWriter;
use crate::format::{self, counted, dollars};
use crate::steps::{self, Figure, Outline, Step};
use crate::web::{Frame, widgets};

pub struct Attempt<'a> {
    run: &'a RunPages,
    task: &'a Task,
    address: Address,
    result: Option<AttemptResult>,
    grading: Option<Grading>,
    outline: Outline,
    has_begun: bool,
    is_running: bool,
    /// These are the steps that were asked for, in order.
    steps: Vec<Step>,
    /// Each question has the step in which its answer first appeared.
    first_seen: Vec<Option<usize>>,
}

impl<'a> Attempt<'a> {
    /// Keeps only the steps whose numbers are `wanted`.
    pub fn read(
        run: &'a RunPages,
        task: &'a Task,
        address: &Address,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let (folder, id) = (&run.folder, &address.id);
        // The result is written last, so it is read first.
        let result = match address.earlier {
            None => folder.result(id)?,
            Some(_) => None,
        };
        let grading = (run.shows_reasons && result.is_some()).then(|| folder.grading(id));
        let questions = result.as_ref().map_or(&[][..], |result| &result.questions);
        let (mut steps, mut first_seen) = (Vec::new(), vec![None; questions.len()]);
        let path = run.transcript(address);
        let outline = steps::walk(&path, |step| {
            for (question, seen) in questions.iter().zip(&mut first_seen) {
                if question
                    .first_seen
                    .is_some_and(|line| step.lines.contains(&line))
                {
                    *seen = Some(step.number);
                }
            }
            if wanted(step.number) {
                steps.push(step);
            }
        });
        steps.sort_by_key(|step| step.number);
        Ok(Self {
            run,
            task,
            address: address.at_page(1),
            grading: grading.transpose()?.flatten(),
            has_begun: path.exists(),
            is_running: folder.is_locked(),
            result,
            outline,
            steps,
            first_seen,
        })
    }

    pub fn pages(&self) -> usize {
        page_of(self.outline.steps)
    }

    pub fn page(
        &self,
        page: usize,
        manifest: &Manifest,
        frame: &Frame,
        figures: &mut HashSet<Figure>,
    ) -> Markup {
        let id = &self.address.id;
        let title = format!("{} · {}", id.capsule, id.level);
        let pager = marks::pager(page, self.pages(), |page| {
            self.address.at_page(page).to_string()
        });
        let body = html! {
            p.trail { a href="index.html" { (text::one_line(&manifest.name, 80)) } " / " (id) }
            div #verdicts data-live {
                h1 { (title) " " (self.outcome()) }
                p.muted { (text::one_line(&self.task.capsule.title, 300)) }
                (self.facts(manifest))
                (self.notices())
                @if page == 1 { (self.questions("")) (self.background()) }
            }
            div.row {
                h2 #count data-live { (counted(self.outline.steps, "step")) }
                (marks::filter(".step", "Filter this page"))
                @if self.run.can_search && self.address.earlier.is_none() {
                    form action="search.html" {
                        input type="hidden" name="in" value=(self.address);
                        input type="search" name="q" placeholder="Search this attempt"
                            aria-label="Search this attempt" required;
                    }
                }
            }
            div #pages-above data-live { (pager) }
            ol.steps #steps data-live="list" { (self.steps(page, "", figures)) }
            div #pages-below data-live { (pager) }
        };
        let is_open = self.address.earlier.is_none()
            && self.result.as_ref().is_none_or(AttemptResult::is_fault);
        frame.live_page(&title, self.run.is_live && is_open, body)
    }

    /// Renders the attempt as one side of a comparison. `base` is the way to the run's own pages.
    pub fn column(&self, name: &str, manifest: &Manifest, base: &str) -> Markup {
        html! {
            h2 { a href={(base) (self.address)} { (text::one_line(name, 80)) } " " (self.outcome()) }
            (self.facts(manifest))
            div { (self.notices()) (self.questions(base)) }
            div {
                ol.steps { (self.steps(1, base, &mut HashSet::new())) }
                @if self.pages() > 1 {
                    p { a href={(base) (self.address.at_page(2))} { "The later steps" } }
                }
            }
        }
    }

    fn outcome(&self) -> Markup {
        match (&self.result, self.address.earlier) {
            (Some(result), _) => marks::outcome(result),
            (None, Some(number)) => html! { span.badge.warn { "abandoned try " (number) } },
            (None, None) => marks::unfinished(self.has_begun, self.is_running),
        }
    }

    fn facts(&self, manifest: &Manifest) -> Markup {
        let spend = self.outline.spend;
        let (seconds, cost_usd, model_calls, usage) = match &self.result {
            Some(result) => (
                result.seconds,
                result.cost_usd,
                result.model_calls,
                result.usage,
            ),
            None => (
                self.outline.last_ms as f64 / 1000.0,
                spend.cost_usd,
                spend.model_calls,
                spend.usage,
            ),
        };
        let (capsule, config) = (&self.task.capsule, &manifest.config);
        let network = config.conditions.network_in_force();
        let about = if usage.estimated { "about " } else { "" };
        widgets::facts(&[
            ("Language", capsule.language.clone()),
            ("Field", capsule.field.clone()),
            (
                "Repeat",
                format!("{} of {}", self.address.id.repeat, config.repeats),
            ),
            ("Time", format::seconds(seconds)),
            ("Cost", dollars(cost_usd)),
            ("Model calls", format::count(model_calls)),
            ("Tokens", format!("{about}{}", format::count(usage.total()))),
            ("Grader", format::short_path(&config.scorer())),
            ("Network", network.describe(std::slice::from_ref(self.task))),
        ])
    }

    fn notices(&self) -> Markup {
        html! {
            @if let Some(result) = &self.result {
                @if let Some(detail) = &result.detail {
                    div.notice { b { (result.ending) } (block(detail)) }
                }
                @for error in &result.provider_errors { p.notice { b { "provider error" } " " (error) } }
                @for flag in &result.flags { p.notice { b { (flag) } " " (marks::meaning(*flag)) } }
            }
            @if let Some(error) = self.grading.as_ref().and_then(|grading| grading.error.as_ref()) {
                div.notice.bad { b { "The grader's error" } (block(error)) }
            }
            @if let Some(damage) = &self.outline.damage {
                p.notice.bad { "The transcript is damaged: " (self.run.explain(damage)) }
            }
        }
    }

    fn questions(&self, base: &str) -> Markup {
        let result = self.result.as_ref();
        if self.task.capsule.environment.is_some() {
            return result.map(verification).unwrap_or_default();
        }
        let verdicts = self
            .grading
            .as_ref()
            .map_or(&[][..], |grading| &grading.verdicts);
        html! {
            ol.card.questions {
                @for (index, question) in self.task.capsule.questions.iter().enumerate() {
                    @let graded = result.and_then(|result| result.questions.get(index));
                    li {
                        @match graded.map(|graded| graded.correct) {
                            Some(true) => span.badge.good { "correct" },
                            Some(false) => span.badge.bad { "wrong" },
                            None => span.badge { "ungraded" },
                        }
                        div {
                            p { (index + 1) ". " (text::one_line(question, 2000)) }
                            @if let Some(result) = result {
                                p.answer { (self.answer(index, result.report.get(question), base)) }
                            }
                            @if let Some(verdict) = verdicts.get(index) {
                                p.reason { (text::one_line(&verdict.reason, 1000)) }
                            }
                        }
                    }
                }
            }
        }
    }

    fn answer(&self, index: usize, answer: Option<&Value>, base: &str) -> Markup {
        html! {
            @match answer {
                Some(answer) => code { (text::clip(&text::printable(&answer.to_string()), 1000)) },
                None => span.muted { "No answer under this key" },
            }
            @if let Some(&Some(step)) = self.first_seen.get(index) {
                " " a href={(base) (self.address.link_to_step(step))} { "first seen in step " (step) }
            }
        }
    }

    /// Renders what is folded away: the task, the report as written, and earlier tries.
    fn background(&self) -> Markup {
        let blobs = self.run.folder.blobs();
        let report = self.result.as_ref().and_then(|result| result.report_digest);
        let report = report.and_then(|digest| blobs.get(digest).ok());
        let printed = self.grading.as_ref().map(|grading| &grading.printed);
        let tries = self.run.earlier_tries(&self.address.id);
        html! {
            div.folds {
                @if let Some(start) = &self.outline.start {
                    details { summary { "The task" } (block(&start.assignment.prompt)) }
                }
                @if let Some(report) = report {
                    details { summary { "report.json" } (block(&text::decode_lossy(&report))) }
                }
                @if let Some(printed) = printed.filter(|printed| !printed.is_empty()) {
                    details { summary { "What the grader printed" } (block(printed)) }
                }
                @for (number, address) in (1..).zip(&tries) {
                    a href=(address) { "Abandoned try " (number) }
                }
                @if !tries.is_empty() { a href=(Address::of(&self.address.id)) { "Last try" } }
            }
        }
    }

    fn steps(&self, page: usize, base: &str, figures: &mut HashSet<Figure>) -> Markup {
        let blobs = self.run.folder.blobs();
        let mut writer = StepWriter {
            blobs,
            base,
            figures,
        };
        let first = self
            .steps
            .partition_point(|step| page_of(step.number) < page);
        let steps = self.steps[first..]
            .iter()
            .take_while(|step| page_of(step.number) == page);
        let mut steps = Vec::from_iter(steps);
        steps.sort_by_cached_key(|step| step.nested_order());
        html! {
            @for step in steps {
                @let seen = (1..).zip(&self.first_seen).filter(|(_, seen)| **seen == Some(step.number));
                @let answers = Vec::from_iter(seen.map(|(question, _)| question));
                @let link = format!("{base}{}", self.address.link_to_step(step.number));
                (writer.step(step, &link, &answers))
            }
        }
    }
}

/// Shows what a task's own tests gave, and which of the agent's changes they did not see.
fn verification(result: &AttemptResult) -> Markup {
    let more = result.more_withheld.map_or(0, usize::from);
    let verifier = result.verifier.map(|mode| mode.to_string());
    html! {
        section.card {
            (widgets::facts(&[("Reward", result.marks()), ("Verifier", verifier.unwrap_or_default())]))
            @if !result.withheld.is_empty() {
                details {
                    summary { (counted(result.withheld.len().saturating_add(more), "change")) " withheld" }
                    ul {
                        @for change in &result.withheld {
                            li { span.badge { (change.reason) } " " code { (text::one_line(&change.path, 300)) } }
                        }
                        @if more > 0 { li { "and " (more) " more" } }
                    }
                }
            }
        }
    }
}
