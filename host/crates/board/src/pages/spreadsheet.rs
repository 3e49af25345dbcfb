//! The ranking and the matrix download as CSV, in which no cell can act as a formula.

use anyhow::Result;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use bytes::Bytes;
use proctor_core::task::Level;
use proctor_report::export::csv::inert;

use super::matrix::{check_public, with_passes};
use crate::Entry;
use crate::handler::{Reply, Shared};

type Column = (&'static str, fn(&Entry) -> Option<String>);

fn text(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

fn at_level(entry: &Entry, level: Level) -> Option<String> {
    text(entry.score.as_ref()?.levels.get(&level)?.value)
}

/// The first three name an entry in the matrix too.
const COLUMNS: [Column; 28] = [
    ("id", |it| text(it.id)),
    ("rank", |it| text(it.rank?)),
    ("claimed_name", |it| it.name.clone()),
    ("claimed_organisation", |it| it.organisation.clone()),
    ("claimed_source", |it| it.source.clone()),
    ("account", |it| text(&it.submitter)),
    ("submitted", |it| text(it.submitted.format("%FT%TZ"))),
    ("kind", |it| text(it.kind)),
    ("agent", |it| it.agent.clone()),
    ("agent_version", |it| it.agent_version.clone()),
    ("digest", |it| text(it.digest?)),
    ("group", |it| text(it.group?)),
    ("model", |it| it.model_name.clone()),
    ("model_called", |it| text(u8::from(it.model_called?))),
    ("other_models", |it| {
        text(Vec::from_iter(it.score.as_ref()?.other_models.clone()).join(" "))
    }),
    ("provider_errors", |it| {
        text(it.score.as_ref()?.provider_errors)
    }),
    ("accuracy", |it| text(it.accuracy?)),
    ("accuracy_low", |it| text(it.score.as_ref()?.tasks.low)),
    ("accuracy_high", |it| text(it.score.as_ref()?.tasks.high)),
    ("accuracy_easy", |it| at_level(it, Level::Easy)),
    ("accuracy_medium", |it| at_level(it, Level::Medium)),
    ("accuracy_hard", |it| at_level(it, Level::Hard)),
    ("unfinished", |it| text(it.score.as_ref()?.unfinished)),
    ("cost_usd", |it| text(it.score.as_ref()?.cost_usd?)),
    ("cost_from_usd", |it| text(it.cost_band?.from_usd)),
    ("cost_below_usd", |it| text(it.cost_band?.below_usd?)),
    ("audit", |it| text(it.audit?.status)),
    ("audit_coverage", |it| text(it.audit?.coverage?)),
];

fn names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|(name, _)| name.to_string()).collect()
}

fn cells(columns: &[Column], entry: &Entry) -> Vec<String> {
    let cell = |(_, cell): &Column| cell(entry).map(|cell| inert(&cell)).unwrap_or_default();
    columns.iter().map(cell).collect()
}

pub async fn ranking(State(server): Shared, Path(id): Path<String>) -> Reply {
    let (_, snapshot) = server.board(&id)?;
    let file = snapshot.try_cached("ranking.csv", 1, || {
        let entries = snapshot.ranked().chain(snapshot.set_apart());
        write(names(&COLUMNS), entries.map(|entry| cells(&COLUMNS, entry)))
    });
    download(&format!("{id}-ranking"), file?)
}

pub async fn matrix(State(server): Shared, Path(id): Path<String>) -> Reply {
    let (board, snapshot) = server.board(&id)?;
    check_public(board)?;
    let file = snapshot.try_cached("matrix.csv", 1, || {
        let (mut header, tasks) = (names(&COLUMNS[..3]), board.tasks.iter());
        header.extend(tasks.map(|task| format!("{}-{}", task.capsule.id, task.level)));
        let rows = with_passes(&server, snapshot.ranked())?
            .into_iter()
            .map(|(entry, passes)| {
                let (mut row, tasks) = (cells(&COLUMNS[..3], entry), board.tasks.iter());
                row.extend(tasks.map(|task| passes.at(&task.capsule.id, task.level).to_string()));
                row
            });
        write(header, rows)
    });
    download(&format!("{id}-matrix"), file?)
}

fn write(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> Result<Option<String>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in [header].into_iter().chain(rows) {
        writer.write_record(row)?;
    }
    Ok(Some(String::from_utf8(writer.into_inner()?)?))
}

fn download(name: &str, file: Option<Bytes>) -> Reply {
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename=\"{name}.csv\""),
        ),
    ];
    Ok((headers, file.unwrap_or_default()).into_response())
}
