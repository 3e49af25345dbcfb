//! What a task's folder asks for, and how far it gets it.

use serde_json::json;

use super::{COMPARE, PREBUILT, SECRET, by_task, grading, oracle, write_task};
use crate::support::{Desk, Ran, Site};

#[test]
fn what_cannot_run_is_skipped_by_name_with_the_reason() {
    let desk = Desk::new();
    let cases = [
        ("compose", "", "Docker Compose"),
        ("mcp", "mcp_servers = [{name = 'a'}]", "MCP servers"),
        ("steps", "[[steps]]\nname = 'a'", "several steps"),
        ("typo", "cpus = 'two'", "line 4"),
        ("windows", "os = 'windows'", "windows"),
    ];
    for (name, more, _) in cases {
        write_task(&desk, name, &format!("{PREBUILT}{more}"), "", COMPARE);
    }
    desk.write("set/compose/environment/docker-compose.yaml", "");
    let from_windows = format!("\u{feff}{PREBUILT}memory = '2G'").replace('\n', "\r\n");
    write_task(&desk, "fine", &from_windows, "", COMPARE);

    let list = desk
        .proctor(&["tasks", "list", "--json", "set"])
        .ok()
        .json();
    assert_eq!(list["capsules"][0]["capsule"], "fine");
    for (index, (name, _, reason)) in cases.into_iter().enumerate() {
        let skipped = &list["skipped"][index];
        assert_eq!(skipped["capsule"], name);
        assert!(skipped["reason"].to_string().contains(reason), "{skipped}");
    }
    let scores = oracle(&desk, &[]).ok().json();
    assert_eq!(scores["summary"]["skipped"], cases.len());
    assert_eq!(scores["skipped"][0]["reason"], list["skipped"][0]["reason"]);

    oracle(&desk, &["--capsule", "mcp"]).refused("MCP servers");
    oracle(&desk, &["--level", "easy"]).refused("one level");
    desk.run(&["--tasks", "set"]).refused("no default agent");
    oracle(&desk, &["--grader", "tolerant"]).refused("their own tests");
    oracle(&desk, &["--image", "other"]).refused("--image-for");
    desk.run(&["--verifier", "shared"])
        .refused("Harbor's format");
    (desk.proctor(&["tasks", "record", "--tasks", "set"])).refused("Harbor's format");
}

#[test]
fn an_agent_has_the_tasks_user_folder_files_and_limits_and_none_of_its_answers() {
    let desk = Desk::new();
    let config = "[agent]\nuser = 'nobody'\n[environment]\ndocker_image = 'elsewhere/base:1'\n\
                  workdir = '/tmp'\nmemory_mb = 256\ncpus = 64\nenv = {GREETING = 'hello'}";
    let check = "cmp /tmp/answer /tmp/data.txt";
    write_task(&desk, "a", config, &format!("echo {SECRET}"), check);
    desk.write(
        "set/a/instruction.md",
        "<!-- canary GUID 1 -->\n\nCopy it.\n",
    );
    desk.write("set/a/environment/data.txt", "data");
    let memory = "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes";
    let steps = json!([
        {"exec": format!("echo $(whoami) $PWD $GREETING $OMP_NUM_THREADS $({memory}) $(ls /tests /solution)")},
        {"read": "data.txt"}, {"write": "answer", "text": "data"}, {"entries": "."},
        {"read": "/etc/shadow"}, {"write": "/etc/new", "text": ""},
    ]);
    let flags = ["--tasks", "set/a", "--network", "none", "--cpus", "1"];
    let image = ["--image-for", "elsewhere/base:1=proctor-sandbox"];
    let ran = desk.puppet("hard", steps, &[&flags[..], &image].concat());
    let transcript = ran.transcript();
    assert_eq!(transcript.stdouts(), ["nobody /tmp hello 1 268435456\n"]);
    let text = transcript.text();
    assert!(text.contains(r#""prompt":"Copy it.\n""#) && !text.contains(SECRET));
    for kind in ["read", "write"] {
        let [own, roots] = transcript.results(kind).try_into().unwrap();
        assert!(own.get("ok").is_some() && roots.get("error").is_some());
    }
    let entries = transcript.results("entries")[0].to_string();
    assert!(entries.contains("data.txt") && entries.contains("answer"));
    assert_eq!(ran.ok().attempt()["passed"], true);
}

#[test]
fn a_named_agent_works_as_the_tasks_user_in_its_folder() {
    let desk = Desk::new();
    let config = "[agent]\nuser = 'nobody'\n[environment]\ndocker_image = 'proctor-sandbox'\nworkdir = '/tmp'";
    let check = "grep 'Write the constant' /tmp/nobody && [[ ! $OPENAI_BASE_URL ]]";
    write_task(&desk, "a", config, "", check);
    let recipe = "format = 1\ncommand = 'cp \"$PROCTOR_PROMPT_FILE\" $(whoami)'";
    desk.write("copy.toml", recipe);
    let ran = desk.run(&[
        "--tasks",
        "set",
        "--agent",
        "copy.toml",
        "--network",
        "none",
    ]);
    assert_eq!(ran.ok().attempt()["passed"], true);
}

#[test]
fn an_agent_stops_at_the_tasks_time_and_its_work_is_still_tested() {
    let desk = Desk::new();
    let config = format!("{PREBUILT}[agent]\ntimeout_sec = 1");
    write_task(&desk, "a", &config, "sleep 1000", "! pgrep sleep");
    let attempt = oracle(&desk, &["--time-limit", "1h"]).ok().attempt();
    assert_eq!(attempt["ending"], "time-limit");
    assert_eq!(attempt["passed"], true);
}

#[test]
fn a_task_reads_only_the_hosts_variables_that_the_operator_names() {
    let desk = Desk::new();
    for (name, value) in [("needs", "${TEST_TOKEN}"), ("wants", "${TEST_TOKEN:-none}")] {
        let config = format!("{PREBUILT}env = {{TOKEN = '{value}'}}");
        write_task(&desk, name, &config, "", "[[ $TOKEN == token-9182 ]]");
    }
    let run = |more: &[&str]| {
        let flags = ["--tasks", "set", "--agent", "oracle", "--network", "none"];
        let mut command = desk.run_command(&[&flags, more].concat());
        Ran::of(command.env("TEST_TOKEN", "token-9182")).ok()
    };
    let unnamed = run(&[]);
    assert_eq!(unnamed.attempt()["rewards"], json!({"reward": 0.0}));
    let skipped = unnamed.json()["skipped"][0].to_string();
    assert!(skipped.contains("needs") && skipped.contains("--task-env"));

    let named = run(&["--task-env", "TEST_TOKEN"]);
    assert_eq!(named.json()["summary"]["passed"], 2);
    let manifest = std::fs::read_to_string(named.folder.join("run.json")).unwrap();
    assert!(!manifest.contains("token-9182"));
}

#[test]
fn a_task_narrows_the_operators_network_and_never_widens_it() {
    let (desk, allowed, other) = (Desk::new(), Site::saying("a"), Site::saying("b"));
    let fetch = |site: &Site| format!("curl -fsS {}", site.url);
    let list = "network_mode = 'allowlist'\nallowed_hosts = ['127.0.0.2']";
    let offline = "allow_internet = false";
    let tests_online = format!("{offline}\n[verifier]\nnetwork_mode = 'public'");
    for (name, policy, site) in [
        ("open", "", &allowed),
        ("offline", offline, &allowed),
        ("tests-online", &tests_online, &allowed),
        ("wider", list, &other),
    ] {
        let config = format!("{PREBUILT}{policy}");
        write_task(&desk, name, &config, &fetch(site), &fetch(site));
    }
    let ran = oracle(&desk, &["--allow-host", &allowed.endpoint]).ok();
    let attempts = by_task(&ran);
    let reached = |name: &str| {
        let attempt = &attempts[name];
        [attempt["ending"] == "finished", attempt["passed"] == true]
    };
    assert_eq!(
        ["open", "offline", "tests-online", "wider"].map(reached),
        [[true; 2], [false; 2], [false, true], [false; 2]]
    );
    assert_eq!((allowed.requests().len(), other.connections()), (3, 0));
    // Tests that could not fetch what they need have not judged the agent.
    let error = grading(&ran, "wider")["error"].to_string();
    assert!(error.contains("failed to reach 127.0.0.2"), "{error}");
}

#[test]
fn check_finds_the_tasks_that_need_a_shared_verifier_and_those_that_are_unsound() {
    let desk = Desk::new();
    let solve = format!("echo {SECRET} >answer");
    let service = "sleep 1000 &>/dev/null & until pgrep -x sleep; do :; done";
    let patch = "echo patched >/usr/bin/zcat";
    for (name, solution, check) in [
        ("fit", &*solve, COMPARE),
        ("free", "", "true"),
        ("patch", patch, "grep patched /usr/bin/zcat"),
        ("service", service, "pgrep -x sleep"),
    ] {
        let config = format!("{PREBUILT}allow_internet = false");
        write_task(&desk, name, &config, solution, check);
    }
    let checked = desk.proctor(&["tasks", "check", "--tasks", "set", "--jobs", "2"]);
    let printed = checked.exits(1).stdout;
    let needs =
        "FAILED     solution: it passes only with --verifier shared, so it needs a live process";
    for line in [
        "fit\n  passed     format, idle, solution\n",
        "free\n  passed     format, solution\n  FAILED     idle: an agent that does nothing passes\n",
        &format!("{needs}, or a change that is withheld, such as /usr/bin/zcat (replaced)\n"),
        &format!("service\n  passed     format, idle\n  {needs}\n"),
        "1 of 4 capsules failed no check.",
    ] {
        assert!(printed.contains(line), "{printed}");
    }
}
