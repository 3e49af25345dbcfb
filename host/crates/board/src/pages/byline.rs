//! These parts say whose agent an entry is. What the board verified looks unlike what was claimed.

use maud::{Markup, html};

use crate::Entry;
use crate::audit::AuditStatus;

pub fn legend() -> Markup {
    html! {
        p.remark {
            span.verified { "Verified" } " by the board. "
            span.claimed { "Claimed" } " by the submitter, and not checked."
        }
    }
}

/// Names are isolated, so that one in another script cannot turn its neighbours around.
pub fn name(entry: &Entry) -> Markup {
    html! { a.claimed href={"/submissions/" (entry.id)} { bdi { (entry.title()) } } }
}

pub fn agent(entry: &Entry) -> Markup {
    html! { span.verified { (entry.agent_in_words()) } }
}

/// A private board does not say whether the model was called, since the agent decides that.
pub fn model(entry: &Entry) -> Markup {
    html! {
        @match (entry.model_name.as_ref().or(entry.model.as_ref()), entry.model_called) {
            (None, _) => span.verified { "no model" },
            (Some(model), Some(true)) => span.verified { (model) },
            (Some(model), Some(false)) => span.verified.unused { "never called " (model) },
            (Some(model), None) => span.verified { "may call " (model) },
        }
        @for other in entry.score.iter().flat_map(|score| &score.other_models) { " " span.verified { (other) } }
    }
}

pub fn account(entry: &Entry) -> Markup {
    html! { span.verified { bdi { (entry.submitter) } } }
}

pub fn organisation(entry: &Entry) -> Markup {
    html! { @if let Some(organisation) = &entry.organisation { bdi.claimed { (organisation) } } }
}

pub fn source(entry: &Entry, words: &str) -> Markup {
    html! { @if let Some(link) = &entry.source { a.claimed href=(link) rel="nofollow ugc noopener" { (words) } } }
}

pub fn audit(entry: &Entry) -> Markup {
    let Some(audit) = entry.audit else {
        return html! { span.badge { "not audited" } };
    };
    let tone = match audit.status {
        AuditStatus::Held => "good",
        AuditStatus::Pending => "busy",
        AuditStatus::Inconclusive => "warn",
        AuditStatus::Failed => "bad",
    };
    html! {
        span class={"badge " (tone)} { "audit " (audit.status) }
        @if let Some(share) = audit.coverage {
            " " small.nowrap title="The share of the score that the audit covered" {
                "covers " (format!("{:.0}%", share * 100.0))
            }
        }
    }
}
