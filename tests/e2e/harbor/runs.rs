//! The project's own tasks in this format, and their rewards in all that reads a run.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::by_task;
use crate::support::{Desk, Ran, repository, tool};

#[test]
fn the_science_tasks_pass_with_their_solutions_and_not_when_idle() {
    let (desk, tasks) = (Desk::new(), repository("tasks/harbor"));
    let flags = ["--tasks", tasks.to_str().unwrap(), "--network", "none"];
    let solved = desk.run(&[&flags[..], &["--agent", "oracle"]].concat());
    for (ran, n) in [(solved, 1.0), (desk.script("hard", ":", &flags), 0.0)] {
        let rewards = by_task(&ran.ok()).into_values();
        assert_eq!(
            Vec::from_iter(rewards.map(|mut attempt| attempt["rewards"].take())),
            [
                json!({"reward": n, "km": n, "vmax": n}),
                json!({"reward": n}),
                json!({"reward": n})
            ]
        );
    }
}

#[test]
fn rewards_are_resumed_signed_replayed_reported_viewed_and_exported() {
    let desk = Desk::new();
    for (name, reward) in [("a", 1.0), ("b", 0.5)] {
        let rewards = json!({"reward": reward, "<i>=x": 2});
        let script = format!("echo '{rewards}' >/logs/verifier/reward.json");
        super::write_tests(&desk, name, super::PREBUILT, &script);
    }
    let flags = ["--tasks", "set", "--network", "none"];
    let first = desk.script("hard", "mkdir '<b>'; touch '<b>/conftest.py'", &flags);
    let (run, first) = (first.folder().to_owned(), first.ok().json());
    let means = json!({"reward": 0.75, "<i>=x": 2.0});
    assert_eq!(first["summary"]["rewards"], means);
    let proctor =
        |arguments: &[&str]| desk.proctor(&[&arguments[..1], &[&run], &arguments[1..]].concat());

    fs::remove_file(desk.path("run-1/attempts/b-hard-1/result.json")).unwrap();
    let partial = proctor(&["report", "--json"]).json();
    assert_eq!(partial["runs"][0]["rewards"]["reward"], 0.5);
    let resume = |more: &[&str]| desk.proctor(&[&["run", "--resume", &run], more].concat());
    resume(&["--verifier", "shared"]).refused("verifier was \"sealed\"");
    let table = resume(&[]).ok().stdout;
    let verdict =
        "Passed 1 of 2 attempts. Mean reward: <i>=x 2, reward 0.75. Grader: sealed tests.";
    assert!(table.contains(verdict), "{table}");

    let report = proctor(&["report"]).ok().stdout;
    assert!(report.contains("0.750") && report.contains("sealed tests"));
    proctor(&["replay"]).ok();
    proctor(&["grade"]).refused("cannot be graded again");
    proctor(&["export", "--format", "corebench"]).refused("no place for rewards");
    let csv = proctor(&["export", "--format", "csv"]).ok().stdout;
    assert!(csv.contains(",verifier,reward,rewards,withheld\n") && csv.contains(",sealed,0.5,"));
    proctor(&["export", "--format", "atif", "--out", "atif"]).ok();
    let trajectory = desk.read_json("atif/b-hard-1.json");
    assert_eq!(trajectory["extra"]["result"]["rewards"]["reward"], 0.5);
    let mut validator = Command::new(tool("harbor/bin/python"));
    validator.args(["-m", "harbor.utils.trajectory_validator"]);
    Ran::of(validator.arg(desk.path("atif/b-hard-1.json"))).ok();

    proctor(&["view", "--out", "site"]).ok();
    let page =
        |name: &str| fs::read_to_string(desk.path(&format!("site/run-1/{name}.html"))).unwrap();
    assert!(page("index").contains("&lt;i&gt;=x 2, reward 0.75"));
    let attempt = page("b-hard-1");
    assert!(attempt.contains("reward 0.5") && attempt.contains("/app/&lt;b&gt;/conftest.py"));

    proctor(&["sign", "--key", "key", "--new-key"]).ok();
    proctor(&["verify", "--public-key", "key.pub"]).ok();
    let mut result = desk.read_json("run-1/attempts/b-hard-1/result.json");
    result["rewards"]["reward"] = json!(1.0);
    desk.write("run-1/attempts/b-hard-1/result.json", result.to_string());
    proctor(&["verify", "--public-key", "key.pub"]).exits(1);
    proctor(&["replay"]).exits(1);

    desk.write("set/a/tests/expected", "another");
    resume(&[]).refused("tasks.digest");
}
