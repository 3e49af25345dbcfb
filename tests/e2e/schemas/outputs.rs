//! What each command prints as JSON fits its schema, which describes every field of it.

use serde_json::json;

use super::departures;
use super::files::check;
use crate::board::{BOARD, Server};
use crate::harbor::{COMPARE, PREBUILT, write_task};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{Desk, Ran, install};

#[track_caller]
fn assert_fits(schema: &str, ran: &Ran) {
    let desk = Desk::new();
    let file = desk.write("output.json", ran.json().to_string());
    assert_eq!(departures(schema, &file, &["--closed"]), "", "{schema}");
}

/// Runs the words with `--json`, and holds the output against the schema of the command.
#[track_caller]
fn fitting(desk: &Desk, command: &str, flags: &str) -> Ran {
    let line = format!("{command} {flags} --json");
    let ran = desk.proctor(&Vec::from_iter(line.split_whitespace()));
    assert_fits(&command.replace(' ', "-"), &ran);
    ran
}

#[test]
fn runs_and_their_reports_fit() {
    let desk = Desk::new();
    fitting(&desk, "tasks list", "").ok();
    fitting(&desk, "run", "--level easy --dry-run").ok();
    fitting(&desk, "run", "--level easy --repeats 2 --out a").ok();
    fitting(&desk, "run", "--level easy --deny files --out b").ok();
    fitting(&desk, "replay", "a").ok();
    fitting(&desk, "report", "a").ok();
    let report = fitting(&desk, "report", "a b --grader tolerant").ok();
    assert_eq!(report.json()["comparisons"][0]["run"], 1);
    assert_eq!(report.json()["grader_comparisons"][0]["run"], 0);
    fitting(&desk, "grade", "a --grader tolerant").ok();
}

#[test]
fn an_output_may_gain_a_field_but_not_lose_or_change_one() {
    let desk = Desk::with_capsule();
    let mut scores = desk.run(&["--level", "easy"]).ok().json();
    let departures = |scores: &serde_json::Value, flags| {
        departures("grade", &desk.write("out.json", scores.to_string()), flags)
    };
    scores["later"] = json!(1);
    scores["attempts"][0]["later"] = json!(1);
    assert_eq!(departures(&scores, &[]), "");
    assert_eq!(departures(&scores, &["--closed"]).lines().count(), 2);

    scores["summary"]["passed"] = json!("all");
    let attempt = scores["attempts"][0].as_object_mut().unwrap();
    attempt.remove("detail");
    let found = departures(&scores, &[]);
    assert!(found.contains("$.summary.passed"), "{found}");
    assert!(found.contains("'detail' is a required"), "{found}");
}

#[test]
fn runs_with_a_model_or_tests_of_their_own_fit() {
    install("image");
    let desk = Desk::with_capsule();
    let provider = Provider::script([Reply::text("Hello.")]);
    let steps = json!([{"chat": {"messages": [{"user": "Hello?"}]}}]);
    let ran = desk
        .puppet("easy", steps, &provider.flags(Wire::ALL[0]))
        .ok();
    assert!(ran.attempt()["spend_by_model"].is_object());
    assert_fits("run", &ran);

    let solution = "cp /bin/true /usr/bin/cmp";
    write_task(&desk, "a", PREBUILT, solution, COMPARE);
    write_task(&desk, "b", PREBUILT, "", COMPARE);
    desk.write("set/b/environment/docker-compose.yaml", "");
    let listed = fitting(&desk, "tasks list", "set").ok();
    assert!(listed.json()["skipped"].is_array());
    let flags = "--tasks set --agent oracle --network none --out tested";
    let attempt = fitting(&desk, "run", flags).ok().attempt();
    assert!(attempt["rewards"].is_object() && attempt["withheld"].is_array());
    fitting(&desk, "report", "tested").ok();
}

#[test]
fn the_authors_commands_fit() {
    install("image");
    let desk = Desk::new();
    let analysis = "seed = 8913\nprint('test accuracy:', seed / 10000)\n";
    desk.write("paper/main.py", analysis);
    desk.write("paper/README.md", "The test accuracy is 0.8913.\n");
    fitting(&desk, "tasks new", "paper --tasks set --pick all").ok();
    fitting(&desk, "tasks record", "--tasks set").ok();
    fitting(&desk, "tasks check", "--tasks set --no-run").ok();
    fitting(&desk, "tasks clean", "--tasks set --out clean").ok();
    let flags = "--tasks set --seed secret --runs 4 --out varied";
    fitting(&desk, "tasks vary", flags).ok();
    fitting(&desk, "shell", "--tasks set --capsule paper --level easy").ok();
    for set in ["set", "clean", "varied"] {
        let file = desk.path(set).join("tasks.json");
        assert_eq!(departures("task-file", &file, &[]), "", "{set}");
    }
}

#[test]
fn a_leaderboards_commands_fit() {
    assert_fits("serve-check", &check(include_str!("every_key.toml")).0.ok());

    let desk = Desk::with_capsule();
    let secret = BOARD.replace("main", "secret") + "private = true\nrelease_after = '1s'";
    let server = Server::start(&desk, &format!("{BOARD}{secret}"));
    let to_server = format!("--server {} --token {}", server.url, server.token("ada"));
    let submit = |flags: &str| {
        let submitted = fitting(&desk, "submit", &format!("rules {to_server} {flags}"));
        submitted.ok().json()
    };
    assert!(submit("--board main --wait")["breakdowns"].is_object());
    assert!(submit("--board secret --wait")["cost_band"].is_object());
    submit("--board main");
    for command in ["list", "spending", "token list", "account list"] {
        fitting(&desk, &format!("serve {command}"), "").ok();
    }
}
