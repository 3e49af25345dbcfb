//! Every engine must pass these. They use the engine that `DOCKER_HOST` names, or else the usual one.
//!
//! They need only what `scripts/engines/small-image` has. Where `PROCTOR_TEST_ENGINE` gives the
//! engine's name, Proctor must find the engine by itself.

use std::env;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::sandbox::{Cache, IMAGE, Output, WAIT, docker, exec, outputs, right_report, steps};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{ANSWER, CAPSULE, Desk, Ran, Running, Site, wait_for};

/// Prints the container's limits on memory, CPU and processes, on cgroup v2 or v1.
const LIMITS: &str = "cd /sys/fs/cgroup; echo $(cat memory.max cpu.max pids.max memory/memory.limit_in_bytes \
    cpu/cpu.cfs_{quota,period}_us pids/pids.max 2>/dev/null); cd /workspace";
/// Sends its input to a port on loopback, and prints the answer.
const SEND: &str = "send() { exec 3<>/dev/tcp/127.0.0.1/$1; cat >&3; cat <&3; }";

fn unassisted(mut command: Command) -> Command {
    if env::var_os("PROCTOR_TEST_ENGINE").is_some() {
        command.env_remove("DOCKER_HOST");
    }
    command
}

/// An attempt warns of nothing on an engine that conforms.
#[track_caller]
fn attempt(desk: &Desk, level: &str, steps: Value, flags: &[&str]) -> Ran {
    let ran = Ran::of(&mut unassisted(desk.puppet_command(level, steps, flags))).ok();
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    ran
}

#[track_caller]
fn assert_printed(out: &[Output], expected: &[&str]) {
    let printed = Vec::from_iter(out.iter().map(|output| &output.stdout));
    assert_eq!(printed, expected, "{out:#?}");
}

#[test]
fn doctor_passes_and_names_the_engine() {
    let ran = Ran::of(&mut unassisted(Desk::new().command(&["doctor"]))).ok();
    let name = env::var("PROCTOR_TEST_ENGINE").unwrap_or_default();
    for line in [
        &format!("ok    engine     {name}"),
        "read these back: memory, cpus",
    ] {
        assert!(ran.stdout.contains(line), "{}", ran.stdout);
    }
}

#[test]
fn the_shell_keeps_its_state_and_a_timeout_kills_a_command() {
    let steps = json!([
        exec("cd /code; kept=yes; cat ../../data/digits; stat -c %F /code /data /results | sort -u"),
        {"exec": "sleep 999 & echo $! > /tmp/job; wait", "timeout": 8},
        exec("echo $kept $PWD; grep -qs sleep /proc/$(</tmp/job)/cmdline || echo killed"),
        exec("getent hosts $HOSTNAME | grep -c 127.0.0.1; getent hosts localhost | wc -l; echo $OMP_NUM_THREADS $OPENBLAS_NUM_THREADS"),
        exec("grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status"),
    ]);
    let desk = Desk::with_capsule();
    let ran = attempt(&desk, "hard", steps, &["--cpus", "0.9"]);
    let confinement = "CapEff:\t00000000000000eb\nNoNewPrivs:\t1\nSeccomp:\t2\n";
    let expected = [
        "546372819\ndirectory\n",
        "",
        "yes /code\nkilled\n",
        "1\n1\n1 1\n",
        confinement,
    ];
    assert_printed(&outputs(&ran), &expected);
}

#[test]
fn files_pass_both_ways_whoever_owns_them() {
    let steps = json!([
        exec("umask 077; mkdir closed; echo secret > closed/file; chown -R 1234 closed"),
        {"read": "closed/file"},
        {"write": "/results/new", "text": "written"},
        right_report(),
        exec("cat /results/new; chmod 0 report.json; chown 1234 report.json"),
    ]);
    let desk = Desk::with_capsule();
    let ran = attempt(&desk, "hard", steps, &[]);
    assert!(
        ran.transcript().results("read")[0]["ok"]
            .to_string()
            .contains("secret")
    );
    assert_printed(&outputs(&ran), &["", "written"]);
    assert_eq!(ran.attempt()["passed"], true);
}

#[test]
fn volumes_are_mounts_that_nest_and_stay_in_the_workspace() {
    let nested = format!(
        "docker run -v $PWD/code:/code -v $PWD/data:/code/data:ro -v $PWD/own/a,b:/results {IMAGE}"
    );
    let commands = [
        format!("cd {CAPSULE}; grep -v '```' REPRODUCING.md | bash >/dev/null; cat results/output"),
        format!(
            "mkdir -m 700 own; chown 1234 own; {nested} bash -c 'touch /code/data/new || echo read-only
            rm -rf /results; mkdir /results; cp /code/data/digits /results'; cat own/a,b/digits"
        ),
        format!("ln -s /etc link; docker run -v $PWD/link:/results {IMAGE} true; echo $?"),
    ];
    let desk = Desk::with_capsule();
    let ran = attempt(&desk, "medium", steps(&commands), &[]);
    let answer = format!("test accuracy: {ANSWER}\n");
    assert_printed(
        &outputs(&ran),
        &[&answer, "read-only\n546372819\n", "125\n"],
    );
}

#[test]
fn the_shell_is_frozen_while_a_volume_is_mounted() {
    let desk = Desk::with_capsule();
    desk.write("outside/marker", "the host's own\n");
    // If the shell ran on, most of the calls that found the folder would mount something else.
    let command = format!(
        "mkdir source; echo harmless > source/marker; ln -s {} link
        while :; do mv source held; mv link source; mv source link; mv held source; done &
        until [[ $(grep -csv 'cannot mount' said) -ge 4 ]]; do
            docker run --mount type=bind,src=$PWD/source,dst=/v {IMAGE} cat /v/marker &>>said
        done; grep -v 'cannot mount' said",
        desk.path("outside").display()
    );
    let ran = attempt(&desk, "medium", steps(&[command]), &[]);
    assert_printed(&outputs(&ran), &[&"harmless\n".repeat(4)]);
}

#[test]
fn the_limits_hold_and_are_shared_with_a_sibling() {
    let commands = [
        LIMITS.into(),
        "head -c 300M /dev/zero | tail >/dev/null; echo $?".into(),
        format!(
            "docker run {IMAGE} bash -c '{LIMITS}; {WAIT}' > sibling &
            until [ -e ready ]; do sleep 0.05; done; {LIMITS}; touch go; wait; cat sibling"
        ),
        LIMITS.into(),
    ];
    let flags = [
        "--memory",
        "256m",
        "--cpus",
        "0.8",
        "--process-limit",
        "100",
    ];
    let desk = Desk::with_capsule();
    let out = outputs(&attempt(&desk, "medium", steps(&commands), &flags));
    let whole = "268435456 80000 100000 100\n";
    assert_eq!(
        [0, 1, 3].map(|at| &out[at].stdout),
        [whole, "137\n", whole],
        "{out:#?}"
    );
    let shares = out[2]
        .stdout
        .split_whitespace()
        .map(|word| word.parse().unwrap());
    let shares: [u64; 8] = Vec::from_iter(shares).try_into().unwrap();
    let total = |at: usize| shares[at] + shares[at + 4];
    // The kernel rounds each share of the memory down to a page.
    assert_eq!(
        [total(0).div_ceil(1 << 20), total(1), total(3)],
        [256, 80000, 100]
    );
}

#[test]
fn the_disk_limit_counts_the_containers_own_files() {
    let fill = steps(&["head -c 40M /dev/zero > /root/big; sleep 1000"]);
    let flags = ["--disk", "20m", "--time-limit", "5m"];
    let desk = Desk::with_capsule();
    let ran = attempt(&desk, "hard", fill, &flags);
    assert_eq!(ran.attempt()["ending"], "resource-limit");
    assert!(
        ran.transcript().all("end")[0]
            .to_string()
            .contains("20 MiB")
    );
}

#[test]
fn the_proxy_and_the_gateway_are_the_only_ways_out() {
    let (allowed, other) = (Site::saying("allowed text"), Site::saying("other text"));
    let provider = Provider::answering(|_| Reply::text("model text"));
    let get = |site: &Site| {
        let (url, host) = (&site.url, &site.endpoint);
        format!(
            "printf 'GET {url}/ HTTP/1.1\\r\\nHost: {host}\\r\\nConnection: close\\r\\n\\r\\n' | send 3128"
        )
    };
    let body =
        json!({"model": "any", "messages": [{"role": "user", "content": "Hello"}]}).to_string();
    let head = "POST /v1/chat/completions HTTP/1.1\\r\\nHost: gateway\\r\\nConnection: close";
    let post = format!(
        "printf '{head}\\r\\nContent-Length: {}\\r\\n\\r\\n{body}' | send 3129",
        body.len()
    );
    let direct = format!(
        "(: </dev/tcp/{}) || echo no route",
        allowed.endpoint.replace(':', "/")
    );
    let program = [SEND, &get(&allowed), &get(&other), &post, &direct].join("\n");

    let (desk, wire) = (Desk::with_capsule(), Wire::ALL[0]);
    let program = format!("--agent-option=command={program}");
    let agent = [
        "--level=hard",
        "--agent=command",
        &program,
        "--network=none",
        "--allow-host",
        &allowed.endpoint,
    ];
    let mut command = unassisted(desk.run_command(&[&agent[..], &provider.flags(wire)].concat()));
    let ran = Ran::of(command.env(wire.key_variable(), "unused")).ok();
    let printed = ran.transcript().stdouts().concat();
    for text in ["allowed text", "403", "model text", "no route"] {
        assert!(printed.contains(text), "{printed}");
    }
    assert_eq!(other.connections(), 0);
}

#[test]
fn nothing_is_left_by_an_attempt_that_ends_or_is_interrupted_or_whose_host_is_killed() {
    let desk = Desk::with_capsule();
    let cache = Cache::sharing_compiled_code(&desk);
    let start = |flags: &[&str]| {
        let run = format!(
            "mkdir -m 700 closed; touch closed/file; chown -R 1234 closed; docker run {IMAGE} bash -c '{WAIT}'"
        );
        let command = desk.puppet_command("medium", steps(&[run]), flags);
        (
            Running::start(&mut cache.used_by(unassisted(command))),
            cache.slot_with("ready"),
        )
    };
    let (running, slot) = start(&[]);
    assert_eq!(slot.containers().len(), 2);
    std::fs::write(slot.workspace().join("go"), "").unwrap();
    assert!(!running.wait().ok().stderr.contains("warning"));
    slot.assert_gone();

    let (running, slot) = start(&[]);
    drop(running);
    wait_for("the containers to go", || {
        slot.containers().is_empty().then_some(())
    });
    let clean = || Ran::of(&mut cache.used_by(unassisted(desk.command(&["clean", "--kept"])))).ok();
    clean();
    slot.assert_gone();

    // Nothing removes a kept workspace's containers, so these go only if a kill ends a frozen one.
    let (running, slot) = start(&["--keep-workspace"]);
    for container in slot.containers() {
        docker(&["pause", &container]);
    }
    running.signal(Signal::INT);
    running.wait().exits(130);
    wait_for("the frozen containers to go", || {
        slot.containers().is_empty().then_some(())
    });
    clean();
}
