//! `proctor report`.

use std::fs;
use std::process::Command;

use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{ATTEMPT, edit_json, write_report};
use crate::support::{Desk, Ran, repository, tool};

/// A desk whose `run-1` is real, and is the pattern for made-up runs.
fn desk() -> Desk {
    let desk = Desk::with_capsule();
    desk.puppet("easy", json!([write_report(0)]), &[]).ok();
    desk
}

/// 45 capsules at every level, which differ in difficulty and in their questions.
fn make_up(desk: &Desk, name: &str, repeats: u32, skill: f64, cost: f64) {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(skill.to_bits());
    let mut manifest = desk.read_json("run-1/run.json");
    let mut result = desk.read_json(&format!("run-1/attempts/{ATTEMPT}/result.json"));
    let (mut capsule, mut tasks) = (manifest["tasks"][0]["capsule"].take(), Vec::new());
    for number in 0..45 {
        let id = format!("capsule-{number}");
        let questions = &["fig a", "b", "c", "fig d"][number % 2..2 + number % 3];
        let language = ["Python", "R"][number / 23];
        let field = ["Computer Science", "Medical Sciences", "Social Sciences"][number / 3 % 3];
        capsule["id"] = json!(id);
        capsule["questions"] = json!(questions);
        for known in [&mut capsule, &mut result] {
            known["language"] = json!(language);
            known["field"] = json!(field);
        }
        let chance = skill + (number % 5) as f64 / 10.0;
        for level in ["easy", "medium", "hard"] {
            tasks.push(json!({"capsule": capsule, "level": level}));
            for repeat in 1..=repeats {
                let graded = Vec::from_iter(questions.iter().map(|text| {
                    let kind = if text.starts_with("fig ") {
                        "vision"
                    } else {
                        "written"
                    };
                    json!({"text": text, "kind": kind, "correct": random.random_bool(chance)})
                }));
                result["passed"] = json!(graded.iter().all(|question| question["correct"] == true));
                result["questions"] = json!(graded);
                result["capsule"] = json!(id);
                result["level"] = json!(level);
                result["repeat"] = json!(repeat);
                result["cost_usd"] = json!(cost * random.random_range(0.5..1.5));
                result["seconds"] = json!(random.random_range(10.0..900.0));
                let path = format!("{name}/attempts/{id}-{level}-{repeat}/result.json");
                desk.write(&path, result.to_string());
            }
        }
    }
    manifest["name"] = json!(name);
    manifest["tasks"] = json!(tasks);
    manifest["config"]["repeats"] = json!(repeats);
    desk.write(&format!("{name}/run.json"), manifest.to_string());
}

#[test]
fn the_statistics_agree_with_scipy() {
    let desk = desk();
    make_up(&desk, "once", 1, 0.4, 1.0);
    make_up(&desk, "often", 5, 0.5, 2.0);
    let alone = ["once", "often"].map(|run| {
        let printed = desk.proctor(&["report", "--json", run]).ok().stdout;
        desk.write(&format!("{run}.json"), printed)
    });
    let mut scipy = Command::new(tool("scipy/bin/python"));
    scipy
        .arg(repository("tests/e2e/reporting/expected.py"))
        .args(alone);
    let expected = Ran::of(&mut scipy).ok().json();
    let expected = expected.as_object().unwrap();

    let report = desk
        .proctor(&["report", "--json", "once", "often"])
        .ok()
        .json();
    assert!(expected.len() > 600, "{}", expected.len());
    for (pointer, expected) in expected {
        let found = report
            .pointer(pointer)
            .and_then(Value::as_f64)
            .expect(pointer);
        let expected = expected.as_f64().unwrap();
        assert!(
            (found - expected).abs() < 1e-9,
            "{pointer}: {found}, not {expected}"
        );
    }
    assert_eq!(report["summary"]["attempts"], 6 * 135);
    assert_eq!(report["attempts"].as_array().unwrap().len(), 6 * 135);
}

#[test]
fn one_run_is_reported_with_all_that_run_printed() {
    let desk = Desk::new();
    let ran = desk.run(&["--level", "easy"]).ok().json();
    let report = desk.proctor(&["report", "--json", "run-1"]).ok().json();
    for (key, value) in ran.as_object().unwrap() {
        assert_eq!(&report[key], value);
    }
    assert_eq!(
        report["runs"][0]["overall"]["tasks"]["correct"],
        ran["summary"]["passed"]
    );
    let shown = desk.proctor(&["report", "run-1"]).ok().stdout;
    let words = Vec::from_iter(shown.split_whitespace()).join(" ");
    for part in [
        "Grader corebench Network none",
        "Skipped tasks 0 Faults 0",
        "Medical Sciences",
        "finished 6",
    ] {
        assert!(words.contains(part), "no {part} in {shown}");
    }
}

#[test]
fn what_is_missing_counts_as_failed_and_is_shown() {
    let desk = desk();
    make_up(&desk, "run", 2, 0.5, 1.0);
    let whole = desk.proctor(&["report", "--json", "run"]).ok();
    let passed = whole
        .attempts()
        .into_iter()
        .find(|attempt| attempt["passed"] == true)
        .unwrap();
    let [capsule, level] = ["capsule", "level"].map(|key| passed[key].as_str().unwrap());
    fs::remove_dir_all(desk.path(&format!("run/attempts/{capsule}-{level}-1"))).unwrap();

    let part = desk.proctor(&["report", "--json", "run"]).exits(1);
    let [whole, part] = [whole, part].map(|ran| ran.json()["runs"][0]["overall"].take());
    assert_eq!(part["missing"], 1);
    assert_eq!(part["tasks"]["total"], 270);
    assert_eq!(part["questions"]["total"], whole["questions"]["total"]);
    assert_eq!(
        part["tasks"]["correct"],
        whole["tasks"]["correct"].as_u64().unwrap() - 1
    );
    let shown = desk
        .proctor(&["report", "--markdown", "run"])
        .exits(1)
        .stdout;
    assert!(
        shown.contains("- Not ended: 1") && shown.contains("pass@k"),
        "{shown}"
    );
}

#[test]
fn only_runs_on_the_same_tasks_are_ranked_paired_and_plotted() {
    let desk = desk();
    let runs = [
        ("cheap", 0.1, 0.05),
        ("wasteful", 0.2, 3.0),
        ("good", 0.55, 1.0),
        ("altered", 0.5, 1.0),
    ];
    for (name, skill, cost) in runs {
        make_up(&desk, name, 1, skill, cost);
    }
    edit_json(&desk.path("altered/run.json"), |run| {
        run["config"]["tasks"]["digest"] = json!("ab".repeat(32));
        run["config"]["tasks"]["variant"] = json!(true);
    });
    let all = ["report", "cheap", "wasteful", "good", "altered"];
    let report = desk.proctor(&[&all[..], &["--json"]].concat()).ok().json();
    assert_eq!(
        report["rankings"],
        json!([{"runs": [2, 1, 0], "frontier": [0, 2]}, {"runs": [3], "frontier": [3]}])
    );
    let attempts = report["attempts"].as_array().unwrap();
    assert_eq!(
        [&attempts[0]["run"], &attempts[attempts.len() - 1]["run"]],
        [0, 3]
    );
    let pairs = report["comparisons"].as_array().unwrap().iter();
    let pairs = Value::from_iter(pairs.map(|pair| json!([pair["baseline"], pair["run"]])));
    assert_eq!(pairs, json!([[0, 1], [0, 2]]));
    let shown = desk.proctor(&all).ok().stdout;
    assert!(
        shown.contains("good against cheap") && shown.contains("(variants, ababab"),
        "{shown}"
    );

    let plot = ["--plot", "plots/cost.svg"];
    desk.proctor(&[&all[..], &plot].concat())
        .refused("different tasks");
    desk.proctor(&[&all[..4], &plot].concat()).ok();
    let svg = fs::read_to_string(desk.path("plots/cost.svg")).unwrap();
    assert_eq!(svg.matches("<circle").count(), 3);
    assert_eq!(svg.matches("point best").count(), 2);
    assert!(svg.contains("Grader: corebench") && svg.contains("Network: "));
}
