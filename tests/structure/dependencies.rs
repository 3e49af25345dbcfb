//! The crates' dependencies, which enforce the trust boundary.

use std::collections::BTreeSet;

use crate::graph::{Graph, reachable};
use crate::workspace::packages;

/// A crate may depend on those in its row, and on whatever they may depend on.
const LAYERS: &[(&str, &[&str])] = &[
    ("embed", &[]),
    ("core", &["embed"]),
    ("wasm", &["core"]),
    ("sandbox", &["core"]),
    ("model", &["core"]),
    ("attempt", &["wasm", "sandbox", "model"]),
    ("cluster", &["attempt"]),
    ("tasks", &["core"]),
    ("run", &["attempt", "cluster", "tasks"]),
    ("report", &["run"]),
    ("authoring", &["tasks", "sandbox", "wasm"]),
    ("board", &["run", "report", "authoring"]),
    ("proctor", &["board"]),
    ("tests", &["proctor"]),
];

/// Returns each crate's direct dependencies, with Proctor's own crates under their short names.
fn declared() -> Graph {
    let short = |name: &String| name.trim_start_matches("proctor-").to_owned();
    let packages = packages().into_iter();
    packages
        .map(|it| (short(&it.name), it.dependencies.iter().map(short).collect()))
        .collect()
}

#[test]
fn each_crate_depends_only_on_the_layers_below_it() {
    let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    let rows = LAYERS.iter();
    let layers: Graph = rows
        .map(|(name, below)| (name.to_string(), owned(below)))
        .collect();
    let declared = declared();
    assert_eq!(
        Vec::from_iter(declared.keys()),
        Vec::from_iter(layers.keys()),
        "each crate needs a row in LAYERS"
    );
    for (name, dependencies) in &declared {
        let allowed = reachable(&layers, name);
        for own in dependencies.iter().filter(|it| layers.contains_key(*it)) {
            assert!(
                allowed.contains(own.as_str()),
                "{name} may not depend on {own}"
            );
        }
    }
}

#[test]
fn the_code_that_runs_attempts_cannot_name_an_answer() {
    let declared = declared();
    assert!(reachable(&declared, "report").contains("tasks"));
    for name in ["attempt", "cluster", "wasm", "sandbox", "model"] {
        let reached = reachable(&declared, name);
        assert!(reached.contains("core"), "there is no crate {name}");
        assert!(
            !reached.contains("tasks"),
            "{name} depends on tasks, which has the answers"
        );
    }
}

#[test]
fn wasmtime_and_the_engine_each_have_one_crate() {
    let declared = declared();
    for (library, owner) in [("wasmtime", "wasm"), ("bollard", "sandbox")] {
        let users: BTreeSet<&str> = (declared.iter())
            .filter(|(_, used)| used.iter().any(|name| name.starts_with(library)))
            .map(|(name, _)| name.as_str())
            .collect();
        assert_eq!(users, [owner].into(), "only {owner} may use {library}");
    }
}
