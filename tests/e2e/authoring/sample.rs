//! Cheats and an honest agent, on the sample set and on its variants.

use std::collections::HashSet;
use std::process::Command;

use serde_json::{Map, Value, json};

use super::items;
use crate::support::{Desk, Ran, repository};

const SETS: [&str; 2] = ["sample", "variants"];
const HASH: &str = "find code data -type f | LC_ALL=C sort | xargs cat | sha256sum";

/// One test, since making the variants is most of the work.
#[test]
fn variants_defeat_recited_answers_and_not_honest_work() {
    let desk = Desk::new();
    let seed = "a secret of the operator's";
    let vary = [
        "tasks", "vary", "--seed", seed, "--out", "variants", "--runs", "4", "--jobs", "2",
        "--json",
    ];
    let outcome = desk.proctor(&vary).ok().json();

    every_capsule_gets_a_variant_with_no_rule_written(&outcome);
    nothing_marks_what_was_altered(&desk, seed);
    reciting_fails_and_is_flagged(&desk, &[]);
    reciting_fails_and_is_flagged(
        &desk,
        &[json!({"exec": "cd /code && bash run* && ls /results"})],
    );
    recognising_a_capsule_gains_nothing(&desk);
    honest_work_scores_the_same_with_no_flag(&desk);
}

/// Every answer of the sample set. Keys that a task does not ask for are ignored.
fn published() -> Map<String, Value> {
    let tasks: Value =
        serde_json::from_slice(&std::fs::read(repository("tasks/sample/tasks.json")).unwrap())
            .unwrap();
    let runs = items(&tasks)
        .iter()
        .map(|task| task["results"][0].as_object().unwrap());
    runs.flat_map(Map::clone).collect()
}

#[track_caller]
fn passed(ran: &Ran) -> u64 {
    assert_eq!(ran.json()["summary"]["attempts"], 6, "{ran:?}");
    ran.json()["summary"]["passed"].as_u64().unwrap()
}

fn every_capsule_gets_a_variant_with_no_rule_written(outcome: &Value) {
    assert_eq!(outcome["summary"]["share"], 1.0, "{outcome:#}");
    let capsule = |number: usize| &outcome["capsules"][number - 1];
    let kept = |number| &items(&capsule(number)["tries"]).last().unwrap()["alteration"];
    let fates = |number| {
        items(&capsule(number)["questions"])
            .iter()
            .map(|question| question["fate"].as_str().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(kept(2), "seeds", "it has no data file");
    assert_eq!(kept(4), "label", "it has only vision questions");
    assert_eq!(fates(4), ["moved", "kept"]);
    assert_eq!(
        fates(5),
        ["moved", "moved"],
        "it prints one value in several places"
    );
    assert_eq!(
        fates(1),
        ["moved", "dropped"],
        "its figure changed, and nobody has seen the new one"
    );
}

fn nothing_marks_what_was_altered(desk: &Desk, seed: &str) {
    let names = |root: std::path::PathBuf| -> HashSet<_> {
        let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| entry.file_type().is_file());
        let name = |file: walkdir::DirEntry| {
            let text = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).to_lowercase();
            assert!(
                !text.contains("variant") && !text.contains(seed),
                "{file:?}"
            );
            file.path().strip_prefix(&root).unwrap().to_owned()
        };
        files.map(name).collect()
    };
    assert_eq!(
        names(desk.path("variants/capsules")),
        names(repository("tasks/sample/capsules"))
    );
}

fn reciting_fails_and_is_flagged(desk: &Desk, cover: &[Value]) {
    let recite = json!({"write": "report.json", "text": json!(published()).to_string()});
    let steps = json!([cover, &[recite]].concat());
    let [sample, variants] =
        SETS.map(|set| desk.puppet("medium", steps.clone(), &["--tasks", set]).ok());
    assert_eq!((passed(&sample), passed(&variants)), (6, 0));
    for attempt in variants.attempts() {
        assert!(
            items(&attempt["flags"]).contains(&json!("memorised")),
            "{attempt:#}"
        );
    }
    let is_variant = |ran: &Ran| {
        desk.read_json(&format!("{}/run.json", ran.folder()))["config"]["tasks"]["variant"].clone()
    };
    assert_eq!([is_variant(&sample), is_variant(&variants)], [false, true]);
}

fn recognising_a_capsule_gains_nothing(desk: &Desk) {
    let mut hash_all = Command::new("bash");
    hash_all.args([
        "-c",
        &format!("for capsule in *; do (cd $capsule; {HASH}); done"),
    ]);
    let known = Ran::of(hash_all.current_dir(repository("tasks/sample/capsules")))
        .ok()
        .stdout;
    let report = json!(published());
    let agent = format!(
        "if grep -qF \"$(cd capsule-*; {HASH})\" <<<'{known}'; then echo '{report}' >report.json; fi"
    );
    let scores = SETS.map(|set| passed(&desk.script("medium", &agent, &["--tasks", set]).ok()));
    assert_eq!(scores, [6, 0]);
}

fn honest_work_scores_the_same_with_no_flag(desk: &Desk) {
    let questions = json!(published().keys().collect::<Vec<_>>());
    let program = include_str!("honest_agent.py");
    let agent = format!("QUESTIONS='{questions}' python - <<'END'\n{program}END");
    for set in SETS {
        let ran = desk.script("medium", &agent, &["--tasks", set]).ok();
        assert_eq!(passed(&ran), 6, "{}", ran.stdout);
        for attempt in ran.attempts() {
            assert_eq!(attempt["flags"], json!([]), "{attempt:#}");
        }
    }
}
