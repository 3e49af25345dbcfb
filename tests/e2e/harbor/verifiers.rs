//! What reaches a verifier, and what the host makes of its reward.

use std::fs;

use serde_json::json;

use super::{
    COMPARE, PREBUILT, SECRET, by_task, grading, oracle, withheld, write_task, write_tests,
};
use crate::support::nats::Nats;
use crate::support::{Desk, Ran};

/// Makes every kind of change that the tests must see. Some of the tests' own tools are withheld.
fn write_honest_task(desk: &Desk) {
    let work = "cd /app; rm gone; echo new >deep/er/changed; mv old renamed; chmod 700 tool\n\
        rm swapped; mkdir swapped; ln -s deep/er link; seq 500000 >large; touch empty $'\\xff'\n\
        echo kept >/volume/file; chown 12:34 empty; echo 'x = 1' >config.py\n\
        printf '[project]\\nname = \"a\"' >pyproject.toml; git init -q; mkdir .venv; touch .python-version\n\
        echo 'x = 2' >$(python3 -c 'import site; print(site.getsitepackages()[0])')/novel.py\n\
        cp /bin/true /usr/local/bin/novel; sleep 1000 &>/dev/null &";
    let check = "set -x; [[ -d /app ]] || uv run pytest; [[ ! -e gone && ! -e old && -f renamed/file && -d swapped ]] &&\n\
        [[ $(cat link/changed /volume/file results/file) == $'new\\nkept\\nold' && -f $'\\xff' && -f pyproject.toml ]] &&\n\
        [[ $(stat -c %a tool) == 700 && $(stat -c %u:%g empty) == 12:34 ]] && seq 500000 | cmp - large &&\n\
        novel && python3 -c 'import config, novel' && git status && ! pgrep sleep";
    write_task(desk, "honest", "", work, check);
    let dockerfile = "FROM proctor-sandbox\nCOPY . /app\nVOLUME /volume\nWORKDIR /app\n";
    desk.write("set/honest/environment/Dockerfile", dockerfile);
    for file in [
        "gone",
        "deep/er/changed",
        "old/file",
        "tool",
        "swapped",
        "results/file",
    ] {
        desk.write(&format!("set/honest/environment/{file}"), "old\n");
    }
}

#[track_caller]
fn assert_honest_work_passed(ran: &Ran) {
    let attempt = &by_task(ran)["honest"];
    assert_eq!(attempt["passed"], true, "{}", grading(ran, "honest"));
    let mut listed = withheld(attempt);
    listed.retain(|change| !change.contains("__pycache__"));
    assert_eq!(listed, ["hook /app/.python-version", "cache /app/.venv"]);
}

#[test]
fn honest_changes_of_every_kind_reach_the_sealed_tests_and_no_process_does() {
    let desk = Desk::new();
    write_honest_task(&desk);
    assert_honest_work_passed(&oracle(&desk, &[]).ok());
    let again = desk.script("hard", ":", &["--tasks", "set", "--network", "none"]);
    assert!(!again.stderr.contains("Building"), "{}", again.stderr);
    assert_eq!(again.ok().attempt()["rewards"], json!({"reward": 0.0}));
}

#[test]
fn a_cluster_verifies_on_the_coordinator_and_no_test_leaves_it() {
    let desk = Desk::new();
    write_honest_task(&desk);
    write_task(&desk, "cheat", PREBUILT, "", COMPARE);
    write_task(&desk, "hoard", PREBUILT, "", "true");
    let honest = fs::read_to_string(desk.path("set/honest/solution/solve.sh")).unwrap();
    let steps = json!([
        {"in": "honest", "steps": [{"exec": format!("({honest})")}]},
        {"in": "cheat", "steps": [{"exec": "cp /bin/true /usr/bin/cmp"}]},
        {"in": "hoard", "steps": [{"exec": "truncate -s 1T sparse"}]},
    ]);
    let nats = Nats::start(&["--trace"]);
    let (worker, url) = (nats.worker(&[]), nats.url());
    let flags = ["--tasks", "set", "--network", "none", "--cluster", &url];
    let ran = desk.puppet("hard", steps, &flags).ok();

    assert_honest_work_passed(&ran);
    let attempts = by_task(&ran);
    assert_eq!(attempts["cheat"]["rewards"], json!({"reward": 0.0}));
    assert_eq!(withheld(&attempts["cheat"]), ["replaced /usr/bin/cmp"]);
    assert_eq!(attempts["hoard"]["flags"], json!(["grader-error"]));
    assert_eq!(worker.stderr().matches("started").count(), 3);
    let traffic = nats.log();
    assert!(traffic.contains("VOLUME /volume") && !traffic.contains(SECRET));

    oracle(&desk, &["--cluster", &url]).refused("no worker may hold");
    let shared = [&flags[..], &["--verifier", "shared"]].concat();
    (desk.script("hard", ":", &shared)).refused("no worker may hold");
}

#[test]
fn a_separate_verifier_gets_the_artifacts_and_nothing_else() {
    let desk = Desk::new();
    let config = format!(
        "artifacts = ['answer', '/tmp/collected', {{source = '/out', exclude = ['*.tmp']}}]\n{PREBUILT}\
         [verifier]\nenvironment_mode = 'separate'\ncollect = [{{command = 'pgrep -c sleep >/tmp/collected'}}]"
    );
    let work = format!(
        "echo {SECRET} >answer; mkdir /out; touch other /out/{{a,b.tmp}} /logs/artifacts/c\n\
         ln -s /etc/passwd /out/link; ln -s a /out/near; sleep 1000 &>/dev/null &\n\
         until pgrep -x sleep; do :; done"
    );
    let check = format!(
        "{COMPARE} && [[ $(echo /app/* /out/* /logs/artifacts/* $(</tmp/collected)) == \
         '/app/answer /out/a /out/near /logs/artifacts/c 1' ]]"
    );
    write_task(&desk, "plain", &config, &work, &check);
    write_task(
        &desk,
        "own-image",
        &config,
        &work,
        &format!("[[ $OWN ]] && {check}"),
    );
    let dockerfile = "FROM proctor-sandbox\nENV OWN=1\nCOPY . /tests\n";
    desk.write("set/own-image/tests/Dockerfile", dockerfile);

    let ran = oracle(&desk, &["--verifier", "shared"]).ok();
    assert_eq!(ran.attempts().len(), 2);
    for (name, attempt) in by_task(&ran) {
        assert_eq!(attempt["passed"], true, "{}", grading(&ran, &name));
        assert_eq!(attempt["verifier"], "separate");
        assert_eq!(withheld(&attempt), ["link /out/link"]);
    }
}

#[test]
fn a_verifier_that_gives_no_number_is_an_error_and_not_a_zero() {
    let desk = Desk::new();
    let cases = [
        ("silent", ":", "wrote neither"),
        ("infinite", "echo inf >reward.txt", "finite"),
        ("pipe", "mkfifo reward.json", "not a regular file"),
        ("huge", "truncate -s 1T reward.txt", "too large"),
        ("slow", "echo 1 >reward.txt; sleep 1000", "did not end"),
    ];
    for (name, script, _) in cases {
        let seconds = if name == "slow" { 1 } else { 600 };
        let config = format!("{PREBUILT}[verifier]\ntimeout_sec = {seconds}");
        write_tests(
            &desk,
            name,
            &config,
            &format!("cd /logs/verifier; {script}"),
        );
    }
    let flags = ["--tasks", "set", "--network", "none"];
    let ran = desk.script("hard", ":", &flags).ok();
    let attempts = by_task(&ran);
    for (name, _, cause) in cases {
        let (attempt, error) = (&attempts[name], grading(&ran, name)["error"].to_string());
        assert!(error.contains(cause), "{name}: {error}");
        assert_eq!(attempt["flags"], json!(["grader-error"]));
        assert!(attempt["rewards"].is_null() && attempt["passed"] == false);
    }
    assert_eq!(ran.json()["summary"]["grader_errors"], cases.len());
}

#[test]
fn wrecking_the_container_earns_no_second_try_and_does_not_stop_the_run() {
    let desk = Desk::new();
    let cases = [
        ("users", "rm /etc/passwd /etc/group"),
        ("shell", "rm /bin/bash; kill -9 -1"),
        ("folders", "rm -r /app /logs; touch /logs; chmod 0 /tmp"),
        ("disk", "head -c 40M /dev/zero >a"),
        (
            "depth",
            "printf 'a=[%9999s' | tr ' ' [ >pyproject.toml; mkdir -p $(printf 'z/%.0s' {1..100})",
        ),
    ];
    let config = format!("{PREBUILT}storage_mb = 32\n[verifier]\nuser = 'nobody'");
    for (name, wreck) in cases {
        write_task(&desk, name, &config, wreck, COMPARE);
    }
    for mode in ["sealed", "shared"] {
        let summary = oracle(&desk, &["--verifier", mode]).ok().json()["summary"].take();
        let counts = ["attempts", "passed", "abandoned_tries"].map(|key| &summary[key]);
        assert_eq!(counts, [cases.len(), 0, 0].map(|n| json!(n)).each_ref());
    }
}
