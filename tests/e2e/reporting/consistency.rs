//! The consistency of repeats, and tokens against accuracy.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use serde_json::{Value, json};

use super::{ATTEMPT, write_report};
use crate::support::{Desk, corebench_data};

/// An attempt has a capsule, a repeat, whether it passed, and its tokens.
type Attempt<'a> = (&'a str, u32, bool, u64);

/// The desk's `run-1` is real, and is the pattern for made-up runs.
fn desk() -> Desk {
    let desk = Desk::with_capsule();
    desk.puppet("easy", json!([write_report(0)]), &[]).ok();
    desk
}

fn write_run(desk: &Desk, name: &str, attempts: &[Attempt]) {
    let mut result = desk.read_json(&format!("run-1/attempts/{ATTEMPT}/result.json"));
    for &(capsule, repeat, passed, tokens) in attempts {
        (result["capsule"], result["repeat"]) = (capsule.into(), repeat.into());
        (result["passed"], result["usage"]["input"]) = (passed.into(), tokens.into());
        let path = format!("{name}/attempts/{capsule}-easy-{repeat}/result.json");
        desk.write(&path, result.to_string());
    }
    let mut manifest = desk.read_json("run-1/run.json");
    let capsules = BTreeSet::from_iter(attempts.iter().map(|attempt| attempt.0));
    let tasks = Value::from_iter(capsules.into_iter().map(|id| {
        let mut task = manifest["tasks"][0].clone();
        task["capsule"]["id"] = id.into();
        task
    }));
    (manifest["name"], manifest["tasks"]) = (name.into(), tasks);
    manifest["config"]["repeats"] = json!(attempts.iter().map(|attempt| attempt.1).max());
    desk.write(&format!("{name}/run.json"), manifest.to_string());
}

fn rows(name: &str) -> Vec<HashMap<String, String>> {
    let reader = csv::Reader::from_path(corebench_data().join("v1.1").join(name)).unwrap();
    reader.into_deserialize().map(Result::unwrap).collect()
}

#[test]
#[cfg_attr(without_corebench, ignore = "needs PROCTOR_COREBENCH_DATA")]
fn the_statistics_are_the_authors_for_their_five_agents() {
    let (desk, attempts, agents) = (desk(), rows("attempts.csv"), rows("reliability.csv"));
    assert_eq!(agents.len(), 5);
    for agent in agents {
        let name = &agent["agent_id"];
        let own = (attempts.iter())
            .filter(|row| row["split"] == "reliability" && row["agent_id"] == *name);
        let own = own.map(|row| {
            let [repeat, tokens] =
                ["rep_idx", "total_tokens"].map(|key| row[key].parse::<f64>().unwrap());
            (
                row["capsule_id"].as_str(),
                repeat as u32 + 1,
                row["successful"] == "True",
                tokens as u64,
            )
        });
        write_run(&desk, name, &Vec::from_iter(own));
        let report = desk.proctor(&["report", "--json", name]).ok().json();
        for (column, pointer) in [
            ("n_tasks", "/resource_consistency/tasks"),
            ("pass_at_1", "/tasks/value"),
            ("pass_at_least_1_of_k", "/pass_k/4/any"),
            ("pass_all_k", "/pass_k/4/all"),
            ("outcome_consistency", "/outcome_consistency/value"),
            (
                "outcome_consistency_se",
                "/outcome_consistency/standard_error",
            ),
            ("resource_consistency", "/resource_consistency/value"),
            (
                "resource_consistency_se",
                "/resource_consistency/standard_error",
            ),
        ] {
            let found = report["runs"][0]["overall"].pointer(pointer).unwrap();
            let gap = found.as_f64().unwrap() - agent[column].parse::<f64>().unwrap();
            assert!(gap.abs() < 1e-12, "{name}: {column} is {found}");
        }
    }
}

#[test]
fn consistency_is_shown_only_where_it_is_measured_and_tokens_have_a_frontier() {
    let desk = desk();
    let run = |name, passed: [bool; 4], tokens: [u64; 4]| {
        let attempt = |n: usize| (["a", "b"][n / 2], n as u32 % 2 + 1, passed[n], tokens[n]);
        write_run(&desk, name, &[0, 1, 2, 3].map(attempt));
    };
    run("frugal", [true, false, false, false], [1000, 1000, 0, 0]);
    run("lavish", [true, false, false, false], [9_000_000; 4]);
    run("good", [true; 4], [1000, 3000, 1000, 3000]);
    let names = ["report", "frugal", "lavish", "good"];
    let report = desk
        .proctor(&[&names[..], &["--json"]].concat())
        .ok()
        .json();
    assert_eq!(report["rankings"][0]["token_frontier"], json!([0, 2]));
    assert_eq!(
        report["runs"][0]["overall"]["resource_consistency"],
        json!({"value": 1.0, "standard_error": null, "tasks": 1})
    );
    let once = desk.proctor(&["report", "--json", "run-1"]).ok().json();
    assert_eq!(
        once["runs"][0]["overall"]["outcome_consistency"],
        Value::Null
    );

    let plot = ["--markdown", "--plot-tokens", "tokens.svg"];
    let shown = desk.proctor(&[&names[..], &plot].concat()).ok().stdout;
    for part in [
        "| easy | 0.500 ± 0.500 | 1.000 |",
        "| 0.493 ± 0.000 |",
        "| 9,000,000 | no |",
    ] {
        assert!(shown.contains(part), "no {part} in {shown}");
    }
    let svg = fs::read_to_string(desk.path("tokens.svg")).unwrap();
    assert!(
        svg.contains("Mean tokens of an attempt") && !svg.contains('$'),
        "{svg}"
    );
    assert_eq!(svg.matches("point best").count(), 2);
}
