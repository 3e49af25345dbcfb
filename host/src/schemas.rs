//! These are the JSON Schemas in docs/schemas. The snapshot tests write and check them.

use proctor_board::{Entry, Settings};
use proctor_report::RunSummary;
use proctor_run::Scores;
use proctor_tasks::TaskFile;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, RestrictFormats};
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use crate::operate_json::{Accounts, Costs, Submissions, Tokens};
use crate::run::dry_run::DryRun;
use crate::{replay, report, serve, tasks};

/// This is a run's scores, or with `--dry-run` its plan.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Run<'a> {
    Scores(&'a Scores),
    DryRun(&'a DryRun<'a>),
}

/// This is a submission, as the server's API gave it. A field is null where it does not apply.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Submitted {
    #[schemars(flatten)]
    entry: Entry,
    /// After `--wait`, a public score has its run's statistics, as `proctor report` gives them.
    breakdowns: Option<RunSummary>,
}

/// Returns each schema, with the name of its file. A command's name has dashes for its spaces.
pub fn all() -> Vec<(&'static str, Value)> {
    let read = SchemaSettings::draft2020_12;
    let printed = || read().for_serialize();
    let toml = read().with_transform(RecursiveTransform(remove_null));
    vec![
        schema::<TaskFile>("task-file", read()),
        schema::<Settings>("board-file", toml),
        output::<Run>("run", printed()),
        output::<Scores>("grade", printed()),
        output::<Scores>("shell", printed()),
        output::<report::Json>("report", printed()),
        output::<replay::Json>("replay", printed()),
        output::<tasks::list::Json>("tasks-list", printed()),
        output::<tasks::new::Json>("tasks-new", printed()),
        output::<tasks::check::Json>("tasks-check", printed()),
        output::<tasks::clean::Json>("tasks-clean", printed()),
        output::<tasks::record::Json>("tasks-record", printed()),
        output::<tasks::vary::Json>("tasks-vary", printed()),
        output::<serve::Json>("serve-check", printed()),
        output::<Tokens>("serve-token-list", printed()),
        output::<Accounts>("serve-account-list", printed()),
        output::<Submissions>("serve-list", printed()),
        output::<Costs>("serve-spending", printed()),
        // The server may be of an earlier release, so only the fields that Proctor needs are sure.
        output::<Submitted>("submit", read()),
    ]
}

fn output<T: JsonSchema>(name: &str, settings: SchemaSettings) -> (&str, Value) {
    schema::<T>(
        name,
        settings.with_transform(RecursiveTransform(leave_open)),
    )
}

fn schema<T: JsonSchema>(name: &str, settings: SchemaSettings) -> (&str, Value) {
    let settings = settings
        .with_transform(RecursiveTransform(tidy))
        .with_transform(RestrictFormats::default());
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.insert("title".into(), name.into());
    (name, schema.to_value())
}

fn tidy(schema: &mut Schema) {
    // A doc comment's later paragraphs are for those who change the code.
    if let Some(Value::String(text)) = schema.get_mut("description") {
        let first = text.lines().take_while(|line| !line.is_empty());
        *text = Vec::from_iter(first).join(" ");
    }
    // Proctor reads a set from any list.
    schema.remove("uniqueItems");
}

/// A later release may add fields to an output, and only an input has defaults.
fn leave_open(schema: &mut Schema) {
    if schema.get("additionalProperties") == Some(&false.into()) {
        schema.remove("additionalProperties");
    }
    schema.remove("default");
}

/// TOML has no null: a key is left out instead.
fn remove_null(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    keywords.retain(|_, value| !value.is_null());
    if let Some(Value::Object(default)) = keywords.get_mut("default") {
        default.retain(|_, value| !value.is_null());
    }
    if let Some(Value::Array(types)) = keywords.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &types[..] {
            keywords["type"] = only.clone();
        }
    }
    if let Some(Value::Array(choices)) = keywords.get("anyOf")
        && let [Value::Object(only), null] = &choices[..]
        && null["type"] == "null"
    {
        let only = only.clone();
        keywords.shift_remove("anyOf");
        keywords.extend(only);
    }
}
