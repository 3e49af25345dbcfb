//! The steps of a transcript.

use std::collections::HashSet;

use maud::{Markup, html};

use super::marks::{block, readable};
use crate::report::format;
use crate::report::steps::{Account, Deed, Figure, Part, Step, Tone};
use crate::text;
use crate::transcript::{Blobs, Origin};

/// A longer subject is given again in full.
const SUBJECT_CHARACTERS: usize = 160;

pub struct StepWriter<'a> {
    pub blobs: Blobs,
    /// The way from the page to the run's own pages.
    pub base: &'a str,
    /// Gathers the figures that are shown.
    pub figures: &'a mut HashSet<Figure>,
}

impl StepWriter<'_> {
    /// `answers` are the numbers of the questions whose answers first appeared in it.
    pub fn step(&mut self, step: &Step, link: &str, answers: &[usize]) -> Markup {
        let account = Account::of(step, &self.blobs);
        let exchange = match &step.deed {
            Deed::Call(exchange) => Some(exchange),
            Deed::Print(..) | Deed::Notice(_) => None,
        };
        let subject = account.subject.trim();
        let is_cut = account.kind != "model"
            && (subject.contains('\n') || subject.chars().nth(SUBJECT_CHARACTERS).is_some());
        let heading = html! {
            a.index href=(link) title={"At " (format::seconds(step.ms as f64 / 1000.0))} { (step.number) }
            span class={"kind " (account.kind)} { (account.kind) }
            code.subject { (text::one_line(&readable(&text::clip(subject, 1000)), SUBJECT_CHARACTERS)) }
            span.meta {
                @for number in answers { span.badge.busy { "answer " (number) } }
                @if exchange.is_some_and(|call| call.origin == Origin::Container) {
                    span.badge { "container" }
                }
                @match &account.status {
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
        let is_bare = !is_cut && account.sent.is_empty() && account.received.is_empty();
        let is_open = !answers.is_empty() || !["read", "write", "list"].contains(&account.kind);
        html! {
            li.step id=[self.base.is_empty().then(|| format!("step-{}", step.number))] data-live {
                @if is_bare { div.heading { (heading) } } @else {
                    details open[is_open] {
                        summary.heading { (heading) }
                        div.body {
                            @if is_cut { div.given { (block(subject)) } }
                            @if account.kind == "model" && !account.sent.is_empty() {
                                details.sent { summary { "New in the request" } (self.parts(&account.sent)) }
                            } @else { (self.parts(&account.sent)) }
                            (self.parts(&account.received))
                        }
                    }
                }
            }
        }
    }

    fn parts(&mut self, parts: &[Part]) -> Markup {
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
        }
    }

    fn figure(&mut self, figure: Figure) -> Markup {
        self.figures.insert(figure);
        let link = format!("{}{}", self.base, figure.file_name());
        html! { a href=(link) { img.figure src=(link) alt="A figure from the workspace" loading="lazy"; } }
    }
}
