//! The JSON Schemas in docs/schemas are snapshots of the types behind them.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::{assert_snapshot, helps, path};

const FOLDER: &str = "../../docs/schemas";

fn names() -> BTreeSet<String> {
    let all = proctor::schemas::all().into_iter();
    all.map(|(name, _)| name.to_owned()).collect()
}

#[test]
fn the_schemas_are_current() {
    for (name, schema) in proctor::schemas::all() {
        assert_snapshot(format!("{FOLDER}/{name}.json"), &format!("{schema:#}\n"));
    }
    let files = fs::read_dir(path(FOLDER)).unwrap().map(Result::unwrap);
    let files = files.map(|file| file.file_name().into_string().unwrap());
    let stored = files.filter_map(|name| Some(name.strip_suffix(".json")?.to_owned()));
    assert_eq!(BTreeSet::from_iter(stored), names(), "delete the others");
}

#[test]
fn every_command_that_prints_json_has_a_schema() {
    let has_flag = |help: &str| help.lines().any(|line| line.trim().starts_with("--json"));
    let commands = helps().into_iter().filter(|(_, help)| has_flag(help));
    let commands = commands.map(|(command, _)| command["proctor ".len()..].replace(' ', "-"));
    let others = ["task-file", "board-file", "serve-check"].map(String::from);
    let needed = BTreeSet::from_iter(commands.chain(others));
    assert_eq!(names(), needed, "they are listed in host/src/schemas.rs");
}

#[test]
fn every_field_has_a_description() {
    let mut bare = BTreeSet::new();
    for (name, schema) in proctor::schemas::all() {
        let types = schema["$defs"].as_object().into_iter().flatten();
        let types = types.map(|(name, schema)| (name.as_str(), schema));
        for (owner, schema) in types.chain([(name, &schema)]) {
            let fields = schema["properties"].as_object().into_iter().flatten();
            let fields = fields.filter(|(_, field)| field["description"] == Value::Null);
            bare.extend(fields.map(|(field, _)| format!("{owner}.{field}")));
        }
    }
    assert!(bare.is_empty(), "these need a doc comment: {bare:?}");
}
