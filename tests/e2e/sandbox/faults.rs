//! A dead container is the agent's failure. Only a dead engine is a fault.

use std::fs;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{Cache, IMAGE, engine_socket, exec, right_report, steps};
use crate::support::{Desk, Ran, Running, wait_for};

#[track_caller]
fn assert_graded_as_its_own(ran: &Ran) {
    let attempt = ran.attempt();
    assert_eq!(
        (&attempt["ending"], &attempt["passed"]),
        (&json!("resource-limit"), &json!(true)),
        "{ran:?}"
    );
    assert_eq!(ran.json()["summary"]["faults"], 0);
}

#[test]
fn an_agent_that_kills_its_container_is_graded_on_its_work_so_far() {
    for attack in [
        "prlimit --pid 1 --nofile=0:0; yes",
        "prlimit --pid 1 --cpu=1:1; yes",
    ] {
        let desk = Desk::with_capsule();
        let steps = json!([right_report(), exec(attack), exec("true")]);
        assert_graded_as_its_own(&desk.puppet("hard", steps, &[]).ok());
    }
}

#[test]
fn an_impostor_in_the_supervisors_place_earns_no_fault() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    Ran::of(&mut cache.used_by(desk.command(&["doctor"]))).ok();
    let folder = fs::read_dir(cache.0.join("supervisor"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    // It claims three limits of 1, a seccomp filter and signals.
    let limits = r"\1\1\0\0\0\0\0\0\0".repeat(3);
    let ready = format!(r"printf '\42\0\0\0\0\0\0\0\1{limits}\1\1'; head -c 1 >/dev/null");
    for lie in [
        "cat /dev/zero",
        r"printf '\5\0\0\0\1\0\0\0\4'; sleep 1000",
        "exit",
    ] {
        fs::write(
            folder.path().join("supervisor"),
            format!("#!/bin/bash\n{ready}; {lie}\n"),
        )
        .unwrap();
        let command = desk.puppet_command("hard", json!([right_report(), exec("true")]), &[]);
        assert_graded_as_its_own(&Ran::of(&mut cache.used_by(command)).ok());
    }
    assert_eq!(cache.slots(), []);
}

#[test]
fn a_sibling_that_dies_or_cannot_start_is_only_a_failed_command() {
    let commands = [
        format!(
            "docker run {IMAGE} bash -c 'prlimit --pid 1 --cpu=1:1; yes' | wc -c >/dev/null; echo $PIPESTATUS"
        ),
        format!("head -c 120M /dev/zero > /dev/shm/held; docker run {IMAGE} true; echo $?"),
        format!(
            "head -c 62M /dev/zero > /dev/held; docker run {IMAGE} true; echo $?; rm /dev/held /dev/shm/held"
        ),
        format!("docker run -u nonesuch {IMAGE} true; echo $?; docker run {IMAGE} echo well"),
    ];
    let out = super::perform("medium", steps(&commands), &["--memory", "256m"]);
    let stdouts = Vec::from_iter(out.iter().map(|output| &output.stdout));
    assert_eq!(stdouts, ["137\n", "0\n", "125\n", "125\nwell\n"], "{out:?}");
    assert!(out[2].stderr.contains("empty /dev/shm"), "{out:?}");
}

/// Passes connections to the real engine, until its list of them is taken away.
fn relay(socket: &Path) -> Arc<Mutex<Option<Vec<UnixStream>>>> {
    let listener = UnixListener::bind(socket).unwrap();
    let connections = Arc::new(Mutex::new(Some(Vec::new())));
    let open = connections.clone();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let mut open = open.lock().unwrap();
            let Some(open) = open.as_mut() else { return };
            let engine = UnixStream::connect(engine_socket()).unwrap();
            for (from, to) in [(&client, &engine), (&engine, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || {
                    let _ = std::io::copy(&mut from, &mut to);
                    to.shutdown(Shutdown::Write)
                });
            }
            open.push(client);
        }
    });
    connections
}

#[test]
fn an_engine_that_goes_down_is_a_fault() {
    let desk = Desk::with_capsule();
    let cache = Cache::of(&desk);
    let connections = relay(&desk.path("engine.sock"));
    let mut command =
        cache.used_by(desk.puppet_command("hard", steps(&["touch ready; sleep 1000"]), &[]));
    let running = Running::start(command.env(
        "DOCKER_HOST",
        format!("unix://{}", desk.path("engine.sock").display()),
    ));
    let slot = cache.slot_with("ready");
    for connection in connections.lock().unwrap().take().unwrap() {
        let _ = connection.shutdown(Shutdown::Both);
    }
    assert_eq!(running.wait().exits(1).attempt()["ending"], "fault");
    wait_for("the container to go", || {
        // The outage may catch it frozen, and then it would stay until the next start.
        for container in slot.containers() {
            let _ = Command::new("docker")
                .args(["unpause", &container])
                .output();
        }
        slot.containers().is_empty().then_some(())
    });
}

#[test]
fn with_no_engine_one_line_says_what_to_do() {
    let desk = Desk::new();
    let host = format!("unix://{}", desk.path("none.sock").display());
    let ran = Ran::of(desk.command(&["doctor"]).env("DOCKER_HOST", host)).exits(1);
    let line = ran
        .stdout
        .lines()
        .find(|line| line.starts_with("FAIL  engine"))
        .unwrap();
    assert!(
        line.contains("no Docker engine is running") && line.contains("install or start Docker")
    );
}

#[test]
fn a_runtime_that_the_engine_lacks_stops_the_run() {
    let desk = Desk::with_capsule();
    desk.puppet("hard", steps(&["true"]), &["--runtime", "nonesuch"])
        .refused("nonesuch");
    let ran = desk.proctor(&["doctor", "--runtime", "nonesuch"]).exits(1);
    assert!(ran.stdout.contains("FAIL  container"), "{ran:?}");
}
