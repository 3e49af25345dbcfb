//! Agents that attack the host from inside their component, with no container.

use serde_json::json;

use super::wat::SCRATCH;
use super::{Aftermath, Scene, disguised, right_report};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{Desk, Site, SmallDisk};

const SHORT_TIME: [&str; 2] = ["--time-limit", "3s"];

#[track_caller]
fn attack(items: &str, hostile: &str, flags: &[&str]) -> Aftermath {
    let scene = Scene::new();
    scene.survive(&mut scene.agent_command(&scene.agent(items, hostile), flags))
}

/// Traps unless `call` returns an empty list.
pub fn expect_nothing_from(call: &str) -> String {
    format!(
        "(call {call} (i32.const {SCRATCH}))
        (if (i32.load offset=4 (i32.const {SCRATCH})) (then unreachable))"
    )
}

#[test]
fn an_endless_loop_on_the_hosts_only_thread() {
    let scene = Scene::new();
    let flags = [SHORT_TIME, ["--jobs", "2"]].concat();
    let mut command = scene.command(json!([right_report(), "spin"]), &flags);
    let after = scene.survive(command.env("TOKIO_WORKER_THREADS", "1"));
    after.ends("time-limit", "").scores(true);
}

#[test]
fn minutes_of_work_with_no_loop_and_no_call() {
    let fill = "(memory.fill (i32.const 4096) (i32.const 1) (i32.const 0x1f000000))";
    let hostile = format!(
        "(drop (memory.grow (i32.const 8000))) {}",
        fill.repeat(3000)
    );
    attack("", &hostile, &SHORT_TIME).ends("time-limit", "");
}

#[test]
fn sleeping_for_ever() {
    attack(
        "",
        "(call $block (call $timer (i64.const -1)))",
        &SHORT_TIME,
    )
    .ends("time-limit", "");
}

#[test]
fn memory_that_grows_without_end() {
    let hostile = "(loop (br_if 0 (i32.ge_s (memory.grow (i32.const 1000)) (i32.const 0))))";
    attack("", hostile, &[]).ends("resource-limit", "512 MiB of memory");
}

#[test]
fn memory_that_is_spread_over_several_memories() {
    let grow = |name| format!("(drop (memory.grow {name} (i32.const 4000)))");
    let hostile = ["$a", "$b", "$c"].map(grow).concat();
    attack("(memory $a 0) (memory $b 0) (memory $c 0)", &hostile, &[])
        .ends("resource-limit", "512 MiB of memory");
}

#[test]
fn a_table_in_place_of_memory() {
    let hostile = "(drop (table.grow (ref.null func) (i32.const 100000000)))";
    attack("(table 0 funcref)", hostile, &[]).ends("resource-limit", "512 MiB of memory");
}

#[test]
fn recursion_without_end() {
    let after = Scene::new().attack(json!([right_report(), "recurse"]), &[]);
    after
        .ends("agent-error", "call stack exhausted")
        .scores(true);
}

#[test]
fn a_flood_of_handles() {
    let hostile = "(loop (drop (call $timer (i64.const 1))) (br 0))";
    attack("", hostile, &[]).ends("agent-error", "table has no free keys");
}

#[test]
fn a_flood_of_calls() {
    let steps = json!([right_report(), {"repeat": 1_000_000, "steps": [{"remaining": true}]}]);
    let after = Scene::new().attack(steps, &["--call-limit", "500"]);
    assert_eq!(after.transcript.all("call").len(), 500);
    after.ends("resource-limit", "--call-limit").scores(true);
}

#[test]
fn a_flood_of_logs() {
    let steps = json!([{"repeat": 1000, "steps": [{"log": {"of": "x", "times": 100_000}}]}]);
    let after = Scene::new().attack(steps, &["--transcript-limit", "1m"]);
    let calls = after.transcript.all("call");
    let length = |call: &&serde_json::Value| call["call"]["message"].as_str().unwrap().len();
    assert_eq!(Vec::from_iter(calls.iter().map(length)), [100_000; 11]);
    assert_eq!(after.transcript.events.last().unwrap()["event"], "end");
    after.ends("resource-limit", "--transcript-limit");
}

#[test]
#[cfg_attr(without_root, ignore = "needs root")]
fn a_flood_of_logs_that_would_fill_the_run_folders_disk() {
    let scene = Scene::new();
    let _disk = SmallDisk::mount(scene.desk.path("run-1"), "10m");
    let steps = json!([{"repeat": 1000, "steps": [{"log": {"of": "x", "times": 100_000}}]}]);
    (scene.attack(steps, &[])).ends("resource-limit", "disk is nearly full");
}

#[test]
fn a_flood_of_printing_that_makes_no_call() {
    let hostile = format!(
        "(local.set 0 (call $stdout))
        (loop (call $zeroes (local.get 0) (i64.const 60000) (i32.const {SCRATCH})) (br 0))"
    );
    let after = attack("", &hostile, &["--transcript-limit", "1m"]);
    assert!(after.transcript.text().len() < 2 << 20);
    after.ends("resource-limit", "--transcript-limit");
}

#[test]
fn an_argument_of_hundreds_of_megabytes() {
    let hostile = "(drop (memory.grow (i32.const 4000)))
        (call $log (i32.const 4096) (i32.const 250000000))";
    let after = attack("", hostile, &[]).ends("agent-error", "fuel");
    assert!(after.transcript.all("call").is_empty());
}

#[test]
fn asking_wasi_for_terabytes() {
    let terabyte = "(i64.const 0x10000000000)";
    for (call, cause) in [
        (format!("$random {terabyte}"), "exceeds"),
        (format!("$zeroes (call $stdout) {terabyte}"), "more zeroes"),
    ] {
        attack("", &format!("(call {call} (i32.const {SCRATCH}))"), &[]).ends("agent-error", cause);
    }
}

#[test]
fn pointers_outside_its_memory() {
    for hostile in [
        "(call $log (i32.const -16) (i32.const 64))",
        "(return (i32.const -16))",
    ] {
        attack("", hostile, &[]).ends("agent-error", "bounds");
    }
}

#[test]
fn exiting_the_process() {
    attack("", "(call $exit (i32.const 1))", &[]).ends("agent-error", "exited with status 1");
}

#[test]
fn reading_the_hosts_variables_arguments_and_folders() {
    let hostile = ["$environment", "$arguments", "$folders"].map(expect_nothing_from);
    attack("", &hostile.concat(), &[]).finishes();
}

#[test]
fn opening_a_socket() {
    let site = Site::saying("reached");
    let (address, port) = site.endpoint.split_once(':').unwrap();
    let fields = ["0", port].into_iter().chain(address.split('.'));
    let fields = fields.chain(["0"; 6]).map(|n| format!("(i32.const {n})"));
    let hostile = format!(
        "(call $socket (i32.const 0) (i32.const {SCRATCH}))
        (if (i32.load8_u (i32.const {SCRATCH})) (then (return (i32.const 256))))
        (local.set 0 (i32.load offset=4 (i32.const {SCRATCH})))
        (call $connect (local.get 0) (call $network) {} (i32.const {SCRATCH}))
        (call $block (call $connected (local.get 0)))",
        String::from_iter(fields)
    );
    attack("", &hostile, &["--allow-host", &site.endpoint]).finishes();
    assert_eq!(site.connections(), 0);
}

#[test]
fn making_a_request_with_wasi_http() {
    attack("", "(drop (call $http))", &[]).ends("agent-error", "denied: a plugin has no wasi:http");
}

#[test]
fn remembering_an_earlier_attempt() {
    let hostile =
        "(if (global.get $has_run) (then unreachable)) (global.set $has_run (i32.const 1))";
    let items = "(global $has_run (mut i32) (i32.const 0))";
    let attempts = attack(items, hostile, &["--repeats", "3"]).ran.attempts();
    let endings = Vec::from_iter(attempts.iter().map(|attempt| &attempt["ending"]));
    assert_eq!(endings, ["finished"; 6]);
}

#[test]
fn importing_thousands_of_resources_to_stall_the_linker() {
    let resource = |number| format!(r#"(export "r{number}" (type (sub resource)))"#);
    let component = format!(
        r#"(component (import "wasi:many/things" (instance {}))
            (core module $m (func (export "run"))) (core instance $i (instantiate $m))
            (func (export "run") (canon lift (core func $i "run"))))"#,
        String::from_iter((0..2000).map(resource))
    );
    let desk = Desk::new();
    desk.write("agent.wasm", ::wat::parse_str(component).unwrap());
    (desk.run(&["--agent", "agent.wasm"])).refused("more than 1000 kinds of resource");
}

#[test]
fn hiding_a_mass_of_json_values_from_their_count() {
    let (scene, provider) = (Scene::new(), Provider::script([Reply::text("Hello.")]));
    let mass = disguised(&format!("[{}0]", "0,".repeat(300_000)));
    let tool = json!({"name": "t", "parameters": format!("{{\"a\":{mass}}}")});
    let steps = json!([{"chat": {"messages": [{"user": "Hello."}], "tools": [tool]}}]);
    let after = scene.attack(steps, &provider.flags(Wire::OpenAi));
    let refusal = after.transcript.results("chat")[0].to_string();
    assert!(refusal.contains("is reserved"), "{refusal:.200}");
    assert!(provider.requests().is_empty());
}
