//! A view sorts, filters and groups a ranking. It goes only by what an entry shows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use bytes::Bytes;
use serde::Deserialize;
use url::form_urlencoded;

use super::entry::Entry;
use super::offers::NO_MODEL;
use super::problem::Problem;
use super::snapshot::Snapshot;
use crate::limits::SEARCH_WORDS;

/// A blank filter lets everything through.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct View {
    /// Each of these words must be in the name, the account or the organisation.
    pub search: String,
    pub agent: String,
    pub model: String,
    pub audit: String,
    pub sort: Sort,
    pub group: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sort {
    #[default]
    Accuracy,
    Cost,
    Date,
    Name,
}

/// A row is one run, or a group of repeated runs.
pub struct Row<'a> {
    pub rank: usize,
    /// The oldest comes first, and there is at least one.
    pub runs: Vec<&'a Entry>,
    /// These two are means over the runs.
    pub accuracy: f64,
    pub cost_usd: Option<f64>,
}

impl<S: Sync> FromRequestParts<S> for View {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let view = Query::try_from_uri(&request.uri);
        view.map(|Query(view)| view)
            .map_err(|why| Problem::invalid(why.body_text()))
    }
}

impl Sort {
    pub const ALL: [Self; 4] = [Self::Accuracy, Self::Cost, Self::Date, Self::Name];

    pub fn name(self) -> &'static str {
        match self {
            Self::Accuracy => "accuracy",
            Self::Cost => "cost",
            Self::Date => "date",
            Self::Name => "name",
        }
    }
}

/// Each of these gives the value that the filter of its name compares.
pub fn agent_of(entry: &Entry) -> String {
    entry
        .agent
        .clone()
        .unwrap_or_else(|| entry.kind.to_string())
}

pub fn model_of(entry: &Entry) -> String {
    let called = entry
        .model_name
        .as_deref()
        .filter(|_| entry.model_called != Some(false));
    called.unwrap_or(NO_MODEL).to_owned()
}

pub fn audit_of(entry: &Entry) -> String {
    entry
        .audit_status()
        .map_or_else(|| "none".to_owned(), |status| status.to_string())
}

impl View {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Only the default view is cached, since a visitor can ask for any number of others.
    pub fn page(
        &self,
        snapshot: &Snapshot,
        (kind, number): (&'static str, usize),
        make: impl FnOnce() -> Option<String>,
    ) -> Option<Bytes> {
        match self.is_default() {
            true => snapshot.cached(kind, number, make),
            false => make().map(Bytes::from),
        }
    }

    pub fn admits(&self, entry: &Entry) -> bool {
        let fits = |asked: &str, of: fn(&Entry) -> String| asked.is_empty() || asked == of(entry);
        let is_found = |word: &str| {
            let word = word.to_lowercase();
            let texts = [
                entry.name.as_ref(),
                Some(&entry.submitter),
                entry.organisation.as_ref(),
            ];
            texts
                .into_iter()
                .flatten()
                .any(|text| text.to_lowercase().contains(&word))
        };
        fits(&self.agent, agent_of)
            && fits(&self.model, model_of)
            && fits(&self.audit, audit_of)
            && self
                .search
                .split_whitespace()
                .take(SEARCH_WORDS)
                .all(is_found)
    }

    /// A row keeps the rank that it has on the whole board.
    pub fn rows<'a>(&self, snapshot: &'a Snapshot) -> Vec<Row<'a>> {
        let mut rows = match self.group {
            true => groups(snapshot),
            false => snapshot
                .ranked()
                .map(|entry| Row::of(vec![entry]))
                .collect(),
        };
        rows.retain(|row| row.runs.iter().any(|entry| self.admits(entry)));
        match self.sort {
            Sort::Accuracy => {}
            Sort::Cost => rows.sort_by(|a, b| a.cost_for_order().total_cmp(&b.cost_for_order())),
            Sort::Date => rows.sort_by_key(|row| Reverse(row.latest().id)),
            Sort::Name => rows.sort_by_cached_key(|row| row.latest().title().to_lowercase()),
        }
        rows
    }

    /// Returns the start of a query that keeps this view, to which a page number is added.
    pub fn query(&self) -> String {
        if self.is_default() {
            return String::new();
        }
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs([
            ("search", self.search.as_str()),
            ("agent", self.agent.as_str()),
            ("model", self.model.as_str()),
            ("audit", self.audit.as_str()),
            ("sort", self.sort.name()),
            ("group", if self.group { "true" } else { "false" }),
        ]);
        query.finish() + "&"
    }
}

impl<'a> Row<'a> {
    fn of(runs: Vec<&'a Entry>) -> Self {
        let mean = |value: fn(&Entry) -> Option<f64>| {
            let sum: Option<f64> = runs.iter().map(|entry| value(entry)).sum();
            Some(sum? / runs.len() as f64)
        };
        Self {
            rank: runs[0].rank.unwrap_or_default(),
            accuracy: mean(|entry| entry.accuracy).unwrap_or_default(),
            cost_usd: mean(Entry::cost_usd),
            runs,
        }
    }

    pub fn latest(&self) -> &'a Entry {
        self.runs[self.runs.len() - 1]
    }

    fn cost_for_order(&self) -> f64 {
        self.cost_usd.unwrap_or(f64::INFINITY)
    }
}

/// Ranks groups by their means, so that trying again and again gains nothing.
fn groups(snapshot: &Snapshot) -> Vec<Row<'_>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for entry in snapshot.entries.iter().filter(|entry| entry.rank.is_some()) {
        groups.entry(entry.group).or_default().push(entry);
    }
    let mut rows = Vec::from_iter(groups.into_values().map(Row::of));
    // Equal means can differ in their last bits.
    let score = |row: &Row<'_>| Reverse((row.accuracy * 1e9).round() as u64);
    rows.sort_by(|a, b| {
        score(a)
            .cmp(&score(b))
            .then(a.cost_for_order().total_cmp(&b.cost_for_order()))
    });
    for index in 0..rows.len() {
        let is_tied = index > 0 && score(&rows[index]) == score(&rows[index - 1]);
        rows[index].rank = if is_tied {
            rows[index - 1].rank
        } else {
            index + 1
        };
    }
    rows
}
