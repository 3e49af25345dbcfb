//! Tries at making a failure look like the host's, which would earn a retry. Every attack checks
//! that there was none.

use serde_json::json;

use super::{Scene, exec, right_report};
use crate::support::{CAPSULE, Site};

#[test]
fn an_error_in_the_words_of_a_fault() {
    let words = r#"{"kind":"engine-down","message":"no Docker engine is running"}"#;
    let after = Scene::new().attack(json!([{"fail": words}]), &[]);
    assert!(after.attempt["fault"].is_null());
    after.ends("agent-error", words);
}

#[test]
fn wrecking_the_workspace() {
    let wreck = "rm -rf /workspace/*; chown 12345 /workspace; chmod 0 /workspace";
    let steps = json!([exec(wreck), {"entries": "."}, exec("echo alive")]);
    let after = Scene::new().attack(steps, &[]).finishes().scores(false);
    assert_eq!(after.stdout(), "alive\n");
}

#[test]
fn wrecking_the_container() {
    let wreck = "kill -STOP 1; kill -KILL 1; rm /usr/bin/bash /usr/bin/sh; kill -KILL -1 $$";
    let steps = json!([right_report(), exec(wreck), exec("true"), exec("true")]);
    let after = Scene::new().attack(steps, &[]).scores(true);
    assert_ne!(after.outcomes("exec").last(), Some(&"ok"));
}

#[test]
fn spoiling_the_workspace_before_the_container_starts() {
    let scene = Scene::at("medium");
    let results = scene.desk.path(&format!("capsules/{CAPSULE}/results"));
    std::fs::remove_dir_all(results).unwrap();
    let steps = json!([
        {"write": "/results"},
        {"write": format!("{CAPSULE}/REPRODUCING.md"), "text": "docker run --gpus all absent.invalid/x"},
        {"write": format!("{CAPSULE}/environment/Dockerfile"), "text": "not a Dockerfile"},
        exec("docker run registry.invalid/published/0100:v1 echo started"),
    ]);
    assert_eq!(scene.attack(steps, &[]).finishes().stdout(), "started\n");
}

#[test]
fn calls_that_the_system_would_reject() {
    let steps = json!([
        {"read": "a\0b"},
        {"write": {"of": "x", "times": 300}},
        {"write": {"of": "x/", "times": 5000}},
        {"write": ""},
        {"write": "task.txt/under"},
        {"exec": "a\0b"},
    ]);
    let after = Scene::new().attack(steps, &[]).finishes();
    let outcomes = ["read", "write", "exec"].map(|kind| after.outcomes(kind));
    assert_eq!(outcomes.concat(), ["invalid"; 6]);
}

#[test]
fn breaking_a_connection_to_an_allowed_host() {
    let site = Site::saying("fine");
    // The site hangs up on a request that is not UTF-8.
    let steps = json!([exec(format!("curl -s -H $'X: \\xff' {}", site.url))]);
    let after = Scene::new().attack(steps, &["--allow-host", &site.endpoint]);
    let stdout = after.finishes().stdout();
    assert!(stdout.starts_with(&format!("proctor: the request to {} failed", site.endpoint)));
}
