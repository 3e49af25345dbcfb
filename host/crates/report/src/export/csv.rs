//! A row for each attempt, in which no cell can act as a formula.

use std::sync::LazyLock;

use anyhow::Result;
use proctor_core::task::QuestionKind::{self, Vision, Written};
use proctor_core::text;
use proctor_run::{AttemptResult, Rewards};
use regex::Regex;
use serde_json::json;

use crate::limits::CELL_CHARACTERS;
use crate::record::{RunRecord, model};

type Column = (&'static str, fn(&AttemptResult) -> String);

const COLUMNS: [Column; 22] = [
    ("capsule", |a| a.id.capsule.clone()),
    ("level", |a| a.id.level.to_string()),
    ("repeat", |a| a.id.repeat.to_string()),
    ("field", |a| a.field.clone()),
    ("language", |a| a.language.clone()),
    ("ending", |a| a.ending.to_string()),
    ("passed", |a| u8::from(a.passed).to_string()),
    ("written_correct", |a| count(a, Written, true)),
    ("written_questions", |a| count(a, Written, false)),
    ("vision_correct", |a| count(a, Vision, true)),
    ("vision_questions", |a| count(a, Vision, false)),
    ("cost_usd", |a| {
        a.cost_usd.map(|cost| cost.to_string()).unwrap_or_default()
    }),
    ("seconds", |a| format!("{:.3}", a.seconds)),
    ("model_calls", |a| a.model_calls.to_string()),
    ("input_tokens", |a| a.usage.input.to_string()),
    ("cached_tokens", |a| a.usage.cached.to_string()),
    ("cache_write_tokens", |a| a.usage.cache_write.to_string()),
    ("output_tokens", |a| a.usage.output.to_string()),
    ("reasoning_tokens", |a| a.usage.reasoning.to_string()),
    ("flags", |a| {
        Vec::from_iter(a.flags.iter().map(ToString::to_string)).join(" ")
    }),
    ("detail", |a| a.detail.clone().unwrap_or_default()),
    ("report", |a| match a.report.is_null() {
        true => String::new(),
        false => text::printable_json(&a.report.to_string()).into_owned(),
    }),
];

/// A run of tasks with tests of their own has these too.
const TEST_COLUMNS: [Column; 4] = [
    ("verifier", |a| {
        a.verifier.map(|mode| mode.to_string()).unwrap_or_default()
    }),
    ("reward", |a| {
        let main = a.rewards.as_ref().and_then(Rewards::main);
        main.map(|reward| reward.to_string()).unwrap_or_default()
    }),
    ("rewards", |a| match &a.rewards {
        Some(rewards) => text::printable_json(&json!(rewards).to_string()).into_owned(),
        None => String::new(),
    }),
    ("withheld", |a| {
        let more = a.more_withheld.map_or(0, usize::from);
        a.withheld.len().saturating_add(more).to_string()
    }),
];

fn count(attempt: &AttemptResult, kind: QuestionKind, only_correct: bool) -> String {
    let asked = attempt.questions.iter().filter(|asked| asked.kind == kind);
    asked
        .filter(|asked| asked.correct || !only_correct)
        .count()
        .to_string()
}

pub fn table(record: &RunRecord) -> Result<String> {
    let of_run = [
        ("run", record.manifest.name.clone()),
        (
            "agent",
            record.manifest.config.conditions.agent.name.clone(),
        ),
        ("model", model(&record.manifest).unwrap_or_default()),
        ("grader", record.scores.summary.grader_in_words()),
        ("network", record.manifest.network()),
    ];
    let mut columns = COLUMNS.to_vec();
    if record.manifest.config.verifier.is_some() {
        columns.extend(TEST_COLUMNS);
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    let names = of_run.iter().map(|column| column.0);
    writer.write_record(names.chain(columns.iter().map(|column| column.0)))?;
    for attempt in &record.scores.attempts {
        let cells = of_run.iter().map(|(_, value)| inert(value));
        writer.write_record(cells.chain(columns.iter().map(|(_, cell)| inert(&cell(attempt)))))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Returns one line, with an apostrophe before whatever could start a formula. That includes the
/// text after a semicolon, where a spreadsheet in many locales starts a new cell.
pub fn inert(cell: &str) -> String {
    static FORMULA: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(^|;)([\s"\p{Cf}]*[-=+@＝＋－＠])"#).expect("a valid pattern")
    });
    let line = text::printable(cell)
        .replace('\n', "\\n")
        .replace('\t', "\\t");
    text::clip(&FORMULA.replace_all(&line, "$1'$2"), CELL_CHARACTERS).into_owned()
}

#[cfg(test)]
#[test]
fn no_cell_starts_a_formula_however_it_is_split() {
    for (cell, written) in [
        ("=1+1", "'=1+1"),
        ("  @SUM(A1)", "'  @SUM(A1)"),
        ("\t-2", "\\t-2"),
        ("\r\n+2", "\\r\\n+2"),
        ("\u{feff}＝1", "'\u{feff}＝1"),
        ("a;=1;\"+2", "a;'=1;'\"+2"),
        ("capsule-1, a=b", "capsule-1, a=b"),
    ] {
        assert_eq!(inert(cell), written);
    }
}
