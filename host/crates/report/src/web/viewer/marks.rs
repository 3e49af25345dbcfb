//! Small parts of the viewer's pages.

use std::collections::BTreeSet;

use maud::{Markup, html};
use proctor_core::text;
use proctor_core::transcript::Ending;
use proctor_run::{AttemptResult, Flag};

use crate::limits::SHOWN_TEXT_BYTES;

/// Shows how an attempt came out, with its ending and flags if they are out of the ordinary.
pub fn outcome(attempt: &AttemptResult) -> Markup {
    html! {
        @if attempt.passed { span.badge.good { "passed" } }
        @else if !attempt.is_fault() { span.badge.bad { "failed" } }
        @if attempt.ending != Ending::Finished { " " span.badge.warn { (attempt.ending) } }
        @if !attempt.provider_errors.is_empty() { " " span.badge.warn { "provider error" } }
        @for flag in &attempt.flags { " " span.badge.warn title=(meaning(*flag)) { (flag) } }
    }
}

/// Shows the state of an attempt that has no result.
pub fn unfinished(has_begun: bool, is_running: bool) -> Markup {
    html! {
        @match (has_begun, is_running) {
            (true, true) => span.badge.busy { "started" },
            (false, true) => span.badge { "waiting" },
            (true, false) => span.badge.warn.stopped { "interrupted" },
            (false, false) => span.badge.stopped { "not started" },
        }
    }
}

pub fn meaning(flag: Flag) -> &'static str {
    match flag {
        Flag::GraderError => "The grader failed, so the attempt scores nothing.",
        Flag::Hook => "It left a start-up hook, which the sealed verifier withheld.",
        Flag::Memorised => "On a variant, it gave the published answer, which no reply had shown.",
        Flag::Unchecked => "The transcript cannot show whether an answer was earned.",
        Flag::Unsupported => "It gave a correct number that no reply had shown.",
    }
}

/// Returns text from anyone, less a terminal's colours, with its controls made visible.
pub fn readable(text: &str) -> String {
    let plain = console::strip_ansi_codes(text);
    text::printable(&plain.replace("\r\n", "\n").replace('\r', "\n")).into_owned()
}

/// Shows a block of anyone's text, or only the start and the end of a long one.
pub fn block(text: &str) -> Markup {
    let text = text.trim_end();
    if text.len() <= SHOWN_TEXT_BYTES {
        return html! { pre { (readable(text)) } };
    }
    let head = text.floor_char_boundary(SHOWN_TEXT_BYTES / 2);
    let tail = text.ceil_char_boundary(text.len() - SHOWN_TEXT_BYTES / 2);
    html! {
        pre { (readable(&text[..head])) }
        p.remark { (text::size((tail - head) as u64)) " is left out here. The run's folder has it all." }
        pre { (readable(&text[tail..])) }
    }
}

/// Makes links to the first, the last and the nearest pages.
pub fn pager(current: usize, pages: usize, link: impl Fn(usize) -> String) -> Markup {
    let near = current.saturating_sub(2).max(1)..=(current + 2).min(pages);
    let shown = BTreeSet::from_iter(near.chain([1, pages]));
    html! {
        @if pages > 1 {
            nav.pager aria-label="Pages" {
                @for &page in &shown {
                    @if page > 1 && !shown.contains(&(page - 1)) { span { "…" } }
                    a href=(link(page)) aria-current=[(page == current).then_some("page")] { (page) }
                }
                @if current < pages { a rel="next" href=(link(current + 1)) { "Next" } }
            }
        }
    }
}

/// The filter is hidden until the page's script takes it up.
pub fn filter(selector: &str, hint: &str) -> Markup {
    html! { input type="search" data-filter=(selector) placeholder=(hint) aria-label=(hint) hidden; }
}
