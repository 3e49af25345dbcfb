//! The steps of a transcript.

use std::collections::HashSet;

use maud::{Markup, html};
use proctor_core::text;
use proctor_core::transcript::{Blobs, Origin};

use super::marks::{block, readable};
use crate::format;
use crate::limits::{PART_BYTES, SHOWN_PARTS_BYTES, SHOWN_TEXT_BYTES};
use crate::steps::{Description, Figure, Part, Step, StepKind, Tone};

/// A longer subject is given again in full.
const SUBJECT_CHARACTERS: usize = 160;
/// These are long and seldom read, so a reader opens them.
const FOLDED_KINDS: [&str; 5] = ["read", "write", "list", "stderr", "program"];

pub struct StepWriter<'a> {
    pub blobs: Blobs,
    /// This is the way from the page to the run's own pages.
    pub base: &'a str,
    /// This gathers the figures that are shown.
    pub figures: &'a mut HashSet<Figure>,
}

impl StepWriter<'_> {
    /// `answers` are the numbers of the questions whose answers first appeared in it.
    pub fn step(&mut self, step: &Step, link: &str, answers: &[usize]) -> Markup {
        let description = Description::of(step, &self.blobs);
        let exchange = match &step.kind {
            StepKind::Call(exchange) => Some(exchange),
            StepKind::Print(..) | StepKind::Notice(_) => None,
        };
        let subject = description.subject.trim();
        let is_cut = description.kind != "model"
            && (subject.contains('\n') || subject.chars().nth(SUBJECT_CHARACTERS).is_some());
        let heading = html! {
            a.index href=(link) title={"At " (format::seconds(step.ms as f64 / 1000.0))} { (step.number) }
            span class={"kind " (description.kind)} { (description.kind) }
            code.subject { (text::one_line(&readable(&text::clip(subject, 1000)), SUBJECT_CHARACTERS)) }
            span.meta {
                @for number in answers { span.badge.busy { "answer " (number) } }
                @if step.times > 1 { span.badge.warn { (format::count(step.times)) " times" } }
                @if let Some(agent) = &step.sub_agent {
                    span.badge.delegate { "sub-agent " (agent.number) }
                } @else if description.kind != "model" && exchange.is_some_and(|call| call.origin == Origin::Container) {
                    span.badge { "container" }
                }
                @match &description.status {
                    Some((Tone::Plain, words)) => span { (words) },
                    Some((Tone::Warning, words)) => span.badge.warn { (words) },
                    Some((Tone::Failure, words)) => span.badge.bad { (words) },
                    None => {}
                }
                @if let Some(ms @ 1..) = exchange.and_then(|call| call.took_ms) {
                    span { (format::seconds(ms as f64 / 1000.0)) }
                }
            }
        };
        let is_bare = !is_cut && description.sent.is_empty() && description.received.is_empty();
        let is_open = !answers.is_empty() || !FOLDED_KINDS.contains(&description.kind);
        let depth = step.sub_agent.as_ref().map(|agent| agent.lineage.len());
        html! {
            li.step id=[self.base.is_empty().then(|| format!("step-{}", step.number))] data-depth=[depth] data-live {
                @if is_bare { div.heading { (heading) } } @else {
                    details open[is_open] {
                        summary.heading { (heading) }
                        div.body {
                            @if is_cut { div.given { (block(subject)) } }
                            @if description.kind == "model" && !description.sent.is_empty() {
                                details.sent { summary { "New in the request" } (self.parts(&description.sent)) }
                            } @else { (self.parts(&description.sent)) }
                            (self.parts(&description.received))
                        }
                    }
                }
            }
        }
    }

    fn parts(&mut self, parts: &[Part]) -> Markup {
        let (parts, rest) = parts.split_at(count_that_fit(parts));
        html! {
            @for part in parts {
                @match part {
                    Part::Text(label, text) => {
                        @if !label.is_empty() { p.label { (text::one_line(label, 80)) } }
                        @if !text.trim().is_empty() { (block(text)) }
                    }
                    Part::Figure(figure) => (self.figure(*figure)),
                    Part::Remark(text) => p.remark { (text) },
                }
            }
            @if !rest.is_empty() {
                p.remark { "Left out here: " (format::counted(rest.len(), "more part")) ". The run's folder has it all." }
            }
        }
    }

    fn figure(&mut self, figure: Figure) -> Markup {
        self.figures.insert(figure);
        let link = format!("{}{}", self.base, figure.file_name());
        html! { a href=(link) { img.figure src=(link) alt="A figure from the workspace" loading="lazy"; } }
    }
}

/// One request may have thousands of messages, and a leaderboard makes its page for anyone who asks.
fn count_that_fit(parts: &[Part]) -> usize {
    let mut bytes = 0;
    let fitting = parts.iter().take_while(|part| {
        bytes += PART_BYTES;
        if let Part::Text(_, text) = part {
            bytes += text.len().min(SHOWN_TEXT_BYTES);
        }
        bytes <= SHOWN_PARTS_BYTES
    });
    fitting.count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_shows_a_bounded_share_of_its_parts() {
        let shown = |count: usize, bytes: usize| {
            let parts = (0..count).map(|_| Part::Text(String::new(), "x".repeat(bytes)));
            count_that_fit(&Vec::from_iter(parts))
        };
        assert_eq!(shown(3, 1 << 20), 3);
        assert_eq!(shown(100, SHOWN_TEXT_BYTES), 3);
        assert_eq!(shown(20_000, 0), 512);
    }
}
